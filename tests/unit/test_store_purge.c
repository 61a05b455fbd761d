/* What was removed leaves the store's files, which these tests search byte by byte. */
#include <glob.h>
#include <stdio.h>

#include "base/hash.h"
#include "tests/unit/store_support.h"

#define VALUE_BYTES 200
#define SOUGHT_BYTES 32

/* Bytes that no compression changes. Valid until the next call. */
static struct slice noise(uint64_t seed)
{
    static uint64_t words[VALUE_BYTES / 8];
    for (size_t i = 0; i < ARRAY_COUNT(words); i++)
        words[i] = hash_bytes((struct slice){(const char *)(uint64_t[]){seed, i}, 16});
    return (struct slice){(const char *)words, sizeof words};
}

/* Returns the size of all the files. */
static size_t read_store(struct buffer *bytes)
{
    glob_t found;
    assert_int_equal(glob("state/store/*", GLOB_MARK, NULL, &found), 0);
    struct error gone; /* A folder, or a file that a compaction has just removed. */
    for (size_t i = 0; i < found.gl_pathc; i++)
        disk_read_file(found.gl_pathv[i], 100 * MIB, bytes, &gone);
    globfree(&found);
    return bytes->size;
}

static bool is_on_disk(uint64_t seed)
{
    struct buffer bytes = {0};
    size_t size = read_store(&bytes);
    bool found =
        memmem(buffer_text(&bytes), size, noise(seed).data + VALUE_BYTES / 2, SOUGHT_BYTES);
    buffer_free(&bytes);
    return found;
}

/* One checkpoint, large enough to go in as a file. Key N gets the noise of `seed` + N. */
static void fill(struct shard_cache *cache, struct shard_state *shard, uint64_t seed)
{
    for (uint64_t i = 0; i < 1000; i++) {
        char key[16];
        snprintf(key, sizeof key, "k%04d", (int)i);
        put_logged(shard, slice_of(key), noise(seed + i));
    }
    checkpoint(cache);
}

static void put_small(struct one_shard *one, const char *key, struct slice head)
{
    put_logged(one->shard, slice_of(key), head);
    checkpoint(one->cache);
}

static bool purge(struct one_shard *one, const char *prefix, struct error *err)
{
    return store_purge(one->store, shard_state_space(one->shard), FAMILY_HEAD, slice_of(prefix),
                       err);
}

static void check_head(struct store *store, uint32_t space, const char *key, struct slice want)
{
    struct error err;
    struct buffer head = {0};
    check_done(store_get(store, space, FAMILY_HEAD, slice_of(key), &head, &err), &err);
    assert_true(slice_equal(buffer_slice(&head), want));
    buffer_free(&head);
}

static void test_old_values_leave_the_log_and_every_level(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", MIB);
    fill(one.cache, one.shard, 1000);
    fill(one.cache, one.shard, 2000);
    check_done(purge(&one, "k", &err), &err); /* These are now at the bottom. */
    fill(one.cache, one.shard, 3000);
    put_small(&one, "k0007", noise(1));
    put_small(&one, "k0007", NO_SLICE);
    put_small(&one, "k0008", noise(2));
    static const uint64_t old[] = {2007, 3007, 1, 2008, 3008};
    for (size_t i = 0; i < ARRAY_COUNT(old); i++)
        assert_true(is_on_disk(old[i]));

    check_done(purge(&one, "k000", &err), &err);
    for (size_t i = 0; i < ARRAY_COUNT(old); i++)
        assert_false(is_on_disk(old[i]));
    one_shard_close(&one);
    one = one_shard_open("state", MIB);
    check_head(one.store, 1, "k0007", NO_SLICE);
    check_head(one.store, 1, "k0008", noise(2));
    check_head(one.store, 1, "k0500", noise(3500));
    one_shard_close(&one);
}

static void test_a_value_that_was_only_ever_in_the_log_leaves(void **state)
{
    (void)state;
    struct error err;
    for (uint64_t reopened = 0; reopened < 2; reopened++) {
        struct one_shard one = one_shard_open("state", MIB);
        put_small(&one, "k", noise(reopened));
        put_small(&one, "k", NO_SLICE);
        assert_true(is_on_disk(reopened));
        if (reopened) {
            one_shard_close(&one);
            one = one_shard_open("state", MIB);
        }
        check_done(purge(&one, "k", &err), &err);
        assert_false(is_on_disk(reopened));
        one_shard_close(&one);
    }
}

static void test_a_second_purge_rewrites_nothing(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", MIB);
    fill(one.cache, one.shard, 1000);
    fill(one.cache, one.shard, 2000);
    glob_t before, after;
    check_done(purge(&one, "k0001", &err), &err);
    assert_int_equal(glob("state/store/*.sst", 0, NULL, &before), 0);
    check_done(purge(&one, "k0900", &err), &err);
    assert_int_equal(glob("state/store/*.sst", 0, NULL, &after), 0);
    assert_false(is_on_disk(1900));
    assert_int_equal(before.gl_pathc, after.gl_pathc);
    for (size_t i = 0; i < before.gl_pathc; i++)
        assert_string_equal(before.gl_pathv[i], after.gl_pathv[i]);
    globfree(&before);
    globfree(&after);
    one_shard_close(&one);
}

static void test_a_purge_does_not_succeed_while_a_cursor_holds_an_old_file(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", MIB);
    fill(one.cache, one.shard, 1000);
    struct store_cursor *cursor = store_cursor_new(one.store, 1, FAMILY_HEAD);
    put_small(&one, "k0007", NO_SLICE);
    check_failed(purge(&one, "k0007", &err), &err, ERROR_RETRY, "state_busy");
    assert_true(is_on_disk(1007));
    check_done(store_cursor_close(cursor, &err), &err);
    check_done(purge(&one, "k0007", &err), &err);
    assert_false(is_on_disk(1007));
    one_shard_close(&one);
}

static void check_only_table(struct store *store, const char *table)
{
    struct error err;
    struct arena arena = {0};
    struct stored_shard *shards;
    size_t count;
    check_done(store_list_shards(store, &arena, &shards, &count, &err), &err);
    assert_int_equal(count, 1);
    assert_string_equal(shards[0].table, table);
    check_head(store, shards[0].space, "k0003", noise(1003));
    arena_free(&arena);
}

static void test_a_dropped_table_frees_its_disk_and_starts_empty(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", MIB);
    fill(one.cache, one.shard, 1000);
    for (int32_t i = 0; i < 4; i++) {
        struct shard_state *shard = open_shard(one.cache, "tt", i, 0);
        fill(one.cache, shard, 2000 + 1000 * (uint64_t)i);
        shard_state_close(shard);
    }
    struct buffer before = {0}, after = {0};
    read_store(&before);
    check_done(store_drop_table(one.store, "tt", &err), &err);
    check_done(store_drop_table(one.store, "tt", &err), &err);
    assert_true(read_store(&after) < before.size / 3);
    assert_false(is_on_disk(2003));
    assert_false(is_on_disk(5003));
    check_only_table(one.store, "t");
    buffer_free(&before);
    buffer_free(&after);

    for (int reopened = 0; reopened < 2; reopened++) {
        struct shard_state *shard = open_shard(one.cache, "tt", 0, 0);
        assert_int_equal(key_slot_head(fetch_one(shard, SLICE("k0003"))).size, 0);
        fill(one.cache, shard, 7000);
        shard_state_close(shard);
        check_done(store_drop_table(one.store, "tt", &err), &err);
        one_shard_close(&one);
        one = one_shard_open("state", MIB);
        check_only_table(one.store, "t");
    }
    one_shard_close(&one);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_old_values_leave_the_log_and_every_level),
        SCRATCH_TEST(test_a_value_that_was_only_ever_in_the_log_leaves),
        SCRATCH_TEST(test_a_second_purge_rewrites_nothing),
        SCRATCH_TEST(test_a_purge_does_not_succeed_while_a_cursor_holds_an_old_file),
        SCRATCH_TEST(test_a_dropped_table_frees_its_disk_and_starts_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
