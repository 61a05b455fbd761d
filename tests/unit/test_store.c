#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "state/database.h"
#include "tests/unit/store_support.h"

static uint64_t fingerprint_sum;

static int add_to_fingerprint(const char *path, const struct stat *status, int type)
{
    struct error err;
    struct buffer bytes = {0};
    buffer_format(&bytes, "%s %ld", path, (long)status->st_mtim.tv_nsec);
    if (type == FTW_F)
        check_done(disk_read_file(path, SIZE_MAX, &bytes, &err), &err);
    fingerprint_sum += hash_bytes(buffer_slice(&bytes));
    buffer_free(&bytes);
    return 0;
}

/* Changes with the name, time or content of anything in the folder. */
static uint64_t fingerprint(const char *folder)
{
    fingerprint_sum = 0;
    assert_int_equal(ftw(folder, add_to_fingerprint, 8), 0);
    return fingerprint_sum;
}

static void make_small_store(const char *folder)
{
    struct one_shard one = one_shard_open(folder, MIB);
    struct key_slot *slot = fetch_one(one.shard, SLICE("K"));
    shard_state_put_entry(one.shard, slot, SLICE("O"), SLICE("E"));
    shard_state_put_note(one.shard, SLICE("N"), SLICE("V"));
    put_logged(one.shard, SLICE("K"), SLICE("H"));
    *shard_state_copy(one.shard) =
        (struct shard_copy){100, "id", 3, .partial = true, .stale = true};
    checkpoint(one.cache);
    one_shard_close(&one);
}

static void check_small_store(struct store *store)
{
    static const char *const want[] = {
        "00 00 00 00 73 74 00 00 00 00 00",
        "01",
        "00 00 00 01 65 4b 4f",
        "45",
        "00 00 00 01 68 4b",
        "48",
        "00 00 00 01 6c",
        "c8 01 02 69 64 06 03",
        "00 00 00 01 6e 4e",
        "56",
    };
    struct buffer got = {0};
    struct database_range all;
    database_range_open(&all, store, NO_SLICE, true);
    rocksdb_iter_seek_to_first(all.iterator);
    for (size_t i = 0; i < ARRAY_COUNT(want); i += 2, rocksdb_iter_next(all.iterator)) {
        assert_true(database_range_valid(&all));
        buffer_set(&got, database_range_key(&all));
        check_hex("key", &got, want[i]);
        buffer_set(&got, database_range_value(&all));
        check_hex("value", &got, want[i + 1]);
    }
    assert_false(database_range_valid(&all));
    database_range_close(&all);
    buffer_free(&got);
}

static void test_stored_bytes_are_frozen(void **state)
{
    (void)state;
    make_small_store("state");
    struct store *store = open_store("state");
    check_small_store(store);
    store_close(store);

    struct error err;
    struct buffer label = {0};
    store_close(store_open("named", "shop", MIB, &err));
    check_done(disk_read_file("named/store/TIDELINE", KIB, &label, &err), &err);
    check_written("label", &label, "tideline store 2\nshop");
    buffer_free(&label);
}

static void test_a_second_writer_is_told_who_holds_the_lock(void **state)
{
    (void)state;
    struct error err;
    struct store *store = open_store("state");
    check_failed(store_open("state", "", MIB, &err), &err, ERROR_FATAL, "state_locked");
    char want[40];
    snprintf(want, sizeof want, "Process %ld ", (long)getpid());
    assert_non_null(strstr(err.detail, want));
    store_close(store);
    store_close(open_store("state"));
}

static void test_a_store_keeps_its_owner(void **state)
{
    (void)state;
    struct error err;
    store_close(store_open("state", "shop", MIB, &err));
    check_failed(store_open("state", "", MIB, &err), &err, ERROR_USAGE, "state_other_owner");
    check_failed(store_open("state", "shop2", MIB, &err), &err, ERROR_USAGE, "state_other_owner");
    assert_non_null(strstr(err.detail, "--name shop."));
    struct store *reader = store_open_reader("state", MIB, &err);
    check_done(reader, &err);
    assert_string_equal(store_owner(reader), "shop");
    store_close(reader);
}

static void test_a_newer_or_foreign_store_is_left_untouched(void **state)
{
    (void)state;
    struct error err;
    make_small_store("state");
    put_file("state/store/TIDELINE", O_TRUNC, SLICE("tideline store 99\nand more"));
    uint64_t before = fingerprint("state");
    check_failed(store_open("state", "", MIB, &err), &err, ERROR_FATAL, "state_too_new");
    check_failed(store_open_reader("state", MIB, &err), &err, ERROR_FATAL, "state_too_new");
    assert_int_equal(fingerprint("state"), before);

    assert_int_equal(unlink("state/store/TIDELINE") | unlink("state/lock"), 0);
    before = fingerprint("state");
    check_failed(store_open("state", "", MIB, &err), &err, ERROR_USAGE, "state_foreign");
    check_failed(store_open_reader("state", MIB, &err), &err, ERROR_USAGE, "state_foreign");
    assert_int_equal(fingerprint("state"), before);
}

static void test_what_a_kill_leaves_behind_opens(void **state)
{
    (void)state;
    struct error err;
    check_done(disk_make_folder("draft/store", &err) && disk_make_folder("bare/store", &err), &err);
    put_file("draft/store/TIDELINE.new", O_TRUNC, SLICE("tidel"));
    put_file("bare/store/TIDELINE", O_TRUNC, SLICE("tideline store 1\n"));
    put_file("bare/store/MANIFEST-000001", O_TRUNC, SLICE("torn"));
    check_failed(store_open_reader("draft", MIB, &err), &err, ERROR_FATAL, "state_missing");
    check_failed(store_open_reader("bare", MIB, &err), &err, ERROR_FATAL, "state_missing");
    make_small_store("draft");
    make_small_store("bare");

    put_file("bare/store/incoming/0.sst", O_TRUNC, SLICE("torn"));
    struct store *store = open_store("bare");
    assert_int_equal(access("bare/store/incoming/0.sst", F_OK), -1);
    check_small_store(store);
    store_close(store);
}

static void test_a_reader_writes_nothing_and_can_be_copied(void **state)
{
    (void)state;
    struct error err;
    check_failed(store_open_reader("state", MIB, &err), &err, ERROR_FATAL, "state_missing");
    assert_int_equal(access("state", F_OK), -1);

    make_small_store("state");
    uint64_t before = fingerprint("state");
    struct store *reader = store_open_reader("state", MIB, &err), *copy = open_store("copy");
    check_done(reader && store_copy(reader, copy, &err), &err);
    store_close(reader);
    assert_int_equal(fingerprint("state"), before);
    check_small_store(copy);

    struct shard_cache *cache = shard_cache_new(copy, MIB);
    struct shard_state *added = open_shard(cache, "a", 0, 0), *old = open_shard(cache, "t", 0, 0);
    assert_int_equal(shard_state_space(added), 2);
    check_bytes("head", key_slot_head(fetch_one(old, SLICE("K"))), SLICE("H"));
    shard_state_close(added);
    shard_state_close(old);
    shard_cache_free(cache);
    store_close(copy);
}

static void check_listing(struct store *store, const char *want)
{
    struct error err;
    struct arena arena = {0};
    struct buffer got = {0};
    struct stored_shard *shards;
    size_t count;
    check_done(store_list_shards(store, &arena, &shards, &count, &err), &err);
    for (size_t i = 0; i < count; i++)
        buffer_format(&got, "%s/%d=%u%s ", shards[i].table, shards[i].index, shards[i].space,
                      shards[i].copy.stale ? ",stale" : "");
    check_written("shards", &got, want);
    buffer_free(&got);
    arena_free(&arena);
}

static void test_shards_are_listed_in_order_and_marked_stale(void **state)
{
    (void)state;
    struct one_shard one = one_shard_open("state", MIB);
    shard_state_close(open_shard(one.cache, "t1", 0, 0));
    shard_state_close(open_shard(one.cache, "t", 256, 0));
    shard_state_close(open_shard(one.cache, "t", 2, 0));
    check_listing(one.store, "t/0=1 t/2=4 t/256=3 t1/0=2 ");

    struct shard_state *gone = open_shard(one.cache, "t", 2, 0);
    shard_state_copy(gone)->stale = true;
    checkpoint(one.cache);
    shard_state_close(gone);
    check_listing(one.store, "t/0=1 t/2=4,stale t/256=3 t1/0=2 ");
    one_shard_close(&one);
}

static void check_rest(struct store_cursor *cursor, const char *want)
{
    struct buffer got = {0};
    struct slice key, value;
    while (store_cursor_next(cursor, &key, &value))
        buffer_format(&got, "%.*s=%.*s ", SLICE_ARGS(key), SLICE_ARGS(value));
    assert_false(store_cursor_next(cursor, &key, &value));
    check_written("records", &got, want);
    buffer_free(&got);
}

static void test_a_cursor_seeks_within_a_fixed_view(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", MIB);
    shard_state_put_note(one.shard, SLICE("n"), SLICE("other family"));
    put_logged(one.shard, SLICE("b"), SLICE("1"));
    put_logged(one.shard, SLICE("d"), SLICE("2"));
    checkpoint(one.cache);
    struct store_cursor *cursor =
        store_cursor_new(one.store, shard_state_space(one.shard), FAMILY_HEAD);
    put_logged(one.shard, SLICE("c"), SLICE("later"));
    checkpoint(one.cache);

    check_rest(cursor, "b=1 d=2 ");
    store_cursor_seek(cursor, SLICE("c"));
    check_rest(cursor, "d=2 ");
    store_cursor_seek(cursor, SLICE("b"));
    check_rest(cursor, "b=1 d=2 ");
    store_cursor_seek(cursor, SLICE("e"));
    check_rest(cursor, "");
    check_done(store_cursor_close(cursor, &err), &err);
    one_shard_close(&one);
}

static struct slice numbered(char *room, size_t size, int number)
{
    return (struct slice){room, (size_t)snprintf(room, size, "%040d", number)};
}

static void check_numbers(struct store_cursor *cursor, int first, int end)
{
    char room[64];
    struct slice key, value;
    for (int number = first; number < end; number++) {
        assert_true(store_cursor_next(cursor, &key, &value));
        assert_true(slice_equal(key, numbered(room, sizeof room, number)));
        assert_true(slice_equal(value, numbered(room, sizeof room, -number)));
    }
}

/* There are more cursors than threads to read ahead of them. */
static void test_reading_ahead_changes_nothing(void **state)
{
    (void)state;
    enum {
        KEYS = 15000,
        CURSORS = 12
    };
    struct error err;
    char room[64], other[64];
    struct slice key, value;
    struct one_shard one = one_shard_open("state", 16 * MIB);
    for (int i = 0; i < KEYS; i++)
        put_logged(one.shard, numbered(room, sizeof room, i), numbered(other, sizeof other, -i));
    checkpoint(one.cache);

    struct store_cursor *cursors[CURSORS];
    for (int i = 0; i < CURSORS; i++) {
        cursors[i] = store_cursor_new(one.store, shard_state_space(one.shard), FAMILY_HEAD);
        store_cursor_allow_reading_ahead(cursors[i]);
        check_numbers(cursors[i], 0, 5000);
        check_done(store_cursor_check(cursors[i], &err), &err);
    }
    for (int i = 0; i < CURSORS; i++) {
        if (i % 3 == 0) {
            store_cursor_seek(cursors[i], numbered(room, sizeof room, 7));
            check_numbers(cursors[i], 7, 5000);
        }
        if (i % 3 == 2) {
            assert_true(store_cursor_next(cursors[i], &key, &value));
            store_cursor_seek(cursors[i], key);
        }
        if (i % 3 != 1) {
            check_numbers(cursors[i], 5000, KEYS);
            assert_false(store_cursor_next(cursors[i], &key, &value));
            assert_false(store_cursor_next(cursors[i], &key, &value));
        }
        check_done(store_cursor_close(cursors[i], &err), &err);
    }
    one_shard_close(&one);
}

/* The table is several chunks on disk, so two lanes take turns. */
static void test_a_reader_reads_ahead_in_two_lanes(void **state)
{
    (void)state;
    enum {
        KEYS = 100000
    };
    struct error err;
    char room[64], other[64];
    struct slice key, value;
    struct one_shard one = one_shard_open("state", 64 * MIB);
    for (int i = 0; i < KEYS; i++)
        put_logged(one.shard, numbered(room, sizeof room, i), numbered(other, sizeof other, -i));
    checkpoint(one.cache);
    uint32_t space = shard_state_space(one.shard);
    one_shard_close(&one);

    struct store *reader = store_open_reader("state", 16 * MIB, &err);
    check_done(reader, &err);
    struct store_cursor *cursor = store_cursor_new(reader, space, FAMILY_HEAD);
    store_cursor_allow_reading_ahead(cursor);
    check_numbers(cursor, 0, KEYS / 2);
    for (int first = 0; first < KEYS; first += KEYS / 5) {
        store_cursor_seek(cursor, numbered(room, sizeof room, first));
        check_numbers(cursor, first, KEYS);
        assert_false(store_cursor_next(cursor, &key, &value));
    }
    check_done(store_cursor_close(cursor, &err), &err);
    store_close(reader);
}

static void test_a_checkpoint_can_span_several_files(void **state)
{
    (void)state;
    struct one_shard one = one_shard_open("state", 1);
    char *head = memory_zeroed(MIB, 1);
    for (int i = 0; i < 40; i++) {
        char key = (char)i;
        head[MIB - 1] = key;
        put_logged(one.shard, (struct slice){&key, 1}, (struct slice){head, MIB});
    }
    checkpoint(one.cache);
    assert_int_equal(one.store->incoming_count, 3);
    for (int i = 0; i < 40; i++) {
        char key = (char)i;
        head[MIB - 1] = key;
        assert_true(slice_equal(key_slot_head(fetch_one(one.shard, (struct slice){&key, 1})),
                                (struct slice){head, MIB}));
    }
    free(head);
    one_shard_close(&one);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_stored_bytes_are_frozen),
        SCRATCH_TEST(test_a_second_writer_is_told_who_holds_the_lock),
        SCRATCH_TEST(test_a_store_keeps_its_owner),
        SCRATCH_TEST(test_a_newer_or_foreign_store_is_left_untouched),
        SCRATCH_TEST(test_what_a_kill_leaves_behind_opens),
        SCRATCH_TEST(test_a_reader_writes_nothing_and_can_be_copied),
        SCRATCH_TEST(test_shards_are_listed_in_order_and_marked_stale),
        SCRATCH_TEST(test_a_cursor_seeks_within_a_fixed_view),
        SCRATCH_TEST(test_reading_ahead_changes_nothing),
        SCRATCH_TEST(test_a_reader_reads_ahead_in_two_lanes),
        SCRATCH_TEST(test_a_checkpoint_can_span_several_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
