#include <stdio.h>

#include "state/shard_state_internal.h"
#include "tests/unit/store_support.h"

/* Writes each record as "KEY=VALUE ", with a "!" after the last and unprintable bytes in hex. */
static void show_record(void *context, struct slice key, struct slice value, bool last)
{
    struct buffer *out = context;
    buffer_format(out, "%.*s=%s", SLICE_ARGS(key), value.data ? "" : "null");
    for (size_t i = 0; value.data && i < value.size; i++)
        buffer_format(out, value.data[i] < ' ' ? "<%02x>" : "%c", (unsigned char)value.data[i]);
    buffer_append_byte(out, last ? '!' : ' ');
}

static void check_logged(struct shard_state *shard, const char *want)
{
    struct buffer got = {0};
    shard_state_put_note(shard, COMMIT, SLICE("P"));
    shard_state_log(shard, COMMIT, show_record, &got);
    check_written("records", &got, want);
    buffer_free(&got);
}

static void test_changelog_records_are_frozen(void **state)
{
    (void)state;
    struct one_shard one = one_shard_open("state", MIB);
    struct key_slot *slot = fetch_one(one.shard, SLICE("KEY"));
    shard_state_put_head(one.shard, slot, SLICE("\x01X"), false);
    shard_state_put_head(one.shard, slot, SLICE("\x01S"), false);
    shard_state_put_note(one.shard, SLICE("A"), SLICE("N"));
    check_logged(one.shard, "nA=<02>vN hKEY=<02>v<01>S ncommit=<02>cP!");

    shard_state_put_entry(one.shard, slot, SLICE("5"), SLICE("EE"));
    shard_state_put_head(one.shard, slot, SLICE("\001S\0015\002EE"), true);
    check_logged(one.shard, "eKEY5=<02>m<03><01>SEE ncommit=<02>cP!");

    /* A late change leaves the last entry as it was, but that record carries the new summary. */
    shard_state_put_head(one.shard, slot, SLICE("\001T\0015\002EE"), true);
    shard_state_put_entry(one.shard, slot, SLICE("3"), SLICE("L"));
    check_logged(one.shard, "eKEY3=<02>vL eKEY5=<02>m<03><01>TEE ncommit=<02>cP!");

    shard_state_put_entry(one.shard, slot, SLICE("5"), NO_SLICE);
    shard_state_put_entry(one.shard, slot, SLICE("3"), NO_SLICE);
    shard_state_put_head(one.shard, slot, NO_SLICE, false);
    shard_state_put_note(one.shard, SLICE("A"), NO_SLICE);
    check_logged(one.shard, "nA=null eKEY3=null eKEY5=null hKEY=null ncommit=<02>cP!");
    check_logged(one.shard, "ncommit=<02>cP!");
    one_shard_close(&one);
}

static void test_bad_changelog_records_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *key, *value, *code;
    } cases[] = {
        {"hK", "\077vX", "changelog_too_new"},
        {"?K", "\077?", "changelog_too_new"},
        {"", "\001vX", "changelog_damaged"},
        {"l", "\001vX", "changelog_damaged"},
        {"l", "", "changelog_damaged"},
        {"hK", "\001", "changelog_damaged"},
        {"hK", "\x81", "changelog_damaged"},
        {"hK", "\001v", "changelog_damaged"},
        {"hK", "\001?X", "changelog_damaged"},
        {"hK", "\001cX", "changelog_damaged"},
        {"hK", "\001m\001\001SE", "changelog_damaged"},
        {"eK", "\001m\002\001SE", "changelog_damaged"},
        {"eK5", "\001m\001\011SE", "changelog_damaged"},
        {"eK5", "\001m\001\001S", "changelog_damaged"},
    };
    struct one_shard one = one_shard_open("state", MIB);
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct error err;
        bool restored = shard_state_restore(one.shard, slice_of(cases[i].key),
                                            slice_of(cases[i].value), 7, &err);
        if (restored || err.class != ERROR_TABLE || !error_is(&err, cases[i].code))
            fail_msg("case %zu is not refused as %s", i, cases[i].code);
        assert_non_null(strstr(err.message, "offset 7"));
    }
    assert_int_equal(shard_state_copy(one.shard)->changelog_offset, 0);
    one_shard_close(&one);
}

static void test_an_interrupted_restore_is_partial(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", 1);
    struct shard_state *busy = open_shard(one.cache, "busy", 0, 0);
    shard_state_put_head(busy, fetch_one(busy, SLICE("K")), SLICE("unlogged"), false);
    check_done(shard_state_restore(one.shard, SLICE("hK"), SLICE("\001vH"), 4, &err), &err);
    check_stored_head(one.store, shard_state_space(busy), "K", "");
    shard_state_close(busy);
    one_shard_close(&one);

    one = one_shard_open("state", 1);
    const struct shard_copy *copy = shard_state_copy(one.shard);
    assert_true(copy->partial && copy->changelog_offset == 5);
    check_done(shard_state_restore(one.shard, SLICE("ncommit"), SLICE("\001cP"), 9, &err), &err);
    assert_true(!copy->partial && copy->changelog_offset == 10);
    check_bytes("head", key_slot_head(fetch_one(one.shard, SLICE("K"))), SLICE("H"));
    one_shard_close(&one);
}

static void test_shards_that_restore_at_once_share_the_budget(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", 256 * KIB);
    struct shard_state *shards[8];
    for (int32_t i = 0; i < 8; i++)
        shards[i] = open_shard(one.cache, "many", i, 0);
    for (int i = 0; i < 40000; i++) {
        char key[16], value[64];
        snprintf(key, sizeof key, "h%04d", i % 8000 / 8);
        snprintf(value, sizeof value, "\001v%d", i);
        check_done(shard_state_restore(shards[i % 8], slice_of(key), slice_of(value), i, &err),
                   &err);
        assert_in_range(shard_cache_bytes(one.cache), 0, 256 * KIB);
    }
    for (int i = 0; i < 8; i++) {
        char want[16];
        snprintf(want, sizeof want, "%d", 39992 + i);
        check_done(shard_state_restore_flush(shards[i], &err), &err);
        check_stored_head(one.store, shard_state_space(shards[i]), "0999", want);
        shard_state_close(shards[i]);
    }
    one_shard_close(&one);
}

static void test_the_claim_goes_to_the_highest_ticket(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", MIB);
    struct shard_cache *other = shard_cache_new(one.store, MIB);
    struct shard_state *first = open_shard(other, "t", 0, 5);
    check_failed(shard_state_healthy(one.shard, &err), &err, ERROR_RETRY, "shard_claimed");
    check_failed(shard_state_open(one.cache, "t", 0, 4, &err), &err, ERROR_RETRY, "shard_claimed");
    check_done(shard_state_healthy(first, &err), &err);

    struct shard_state *tied = open_shard(other, "t", 0, 5);
    assert_false(shard_state_healthy(first, &err));
    shard_state_close(tied);
    assert_false(shard_state_healthy(first, &err)); /* What it has cached may be out of date. */
    shard_state_close(open_shard(other, "t", 0, 1));
    shard_state_close(first);
    shard_cache_free(other);
    one_shard_close(&one);
}

static void test_a_state_without_its_claim_writes_nothing(void **state)
{
    (void)state;
    struct error err;
    struct one_shard one = one_shard_open("state", MIB);
    struct shard_state *kept = open_shard(one.cache, "t", 1, 0);
    struct shard_state *restoring = open_shard(one.cache, "t", 2, 0);
    put_logged(one.shard, SLICE("K"), SLICE("stalled"));
    put_logged(kept, SLICE("K"), SLICE("kept"));
    check_done(shard_state_restore(restoring, SLICE("hK"), SLICE("\001vH"), 0, &err), &err);

    struct shard_cache *other = shard_cache_new(one.store, MIB);
    struct shard_state *taker = open_shard(other, "t", 0, 1);
    shard_state_close(open_shard(other, "t", 2, 1));
    put_logged(taker, SLICE("K"), SLICE("taker"));
    checkpoint(other);
    checkpoint(one.cache);
    check_failed(shard_state_wipe(one.shard, &err), &err, ERROR_RETRY, "shard_claimed");
    check_failed(shard_state_restore_flush(restoring, &err), &err, ERROR_RETRY, "shard_claimed");
    check_stored_head(one.store, shard_state_space(taker), "K", "taker");
    check_stored_head(one.store, shard_state_space(kept), "K", "kept");
    check_stored_head(one.store, shard_state_space(restoring), "K", "");

    shard_state_close(taker);
    shard_cache_free(other);
    shard_state_close(kept);
    shard_state_close(restoring);
    one_shard_close(&one);
}

struct rival {
    struct store *store;
    atomic_ulong *next_ticket;
    uint64_t increments;
};

static uint64_t read_counter(struct shard_state *shard)
{
    struct unpacker in = {.rest = key_slot_head(fetch_one(shard, SLICE("K")))};
    return unpack_fixed(&in);
}

/* Takes the shard again and again, and adds one to a counter if it still holds the claim. */
static void *compete(void *context)
{
    struct rival *rival = context;
    struct shard_cache *cache = shard_cache_new(rival->store, MIB);
    struct buffer head = {0};
    struct error err;
    for (int round = 0; round < 150; round++) {
        struct shard_state *shard = shard_state_open(cache, "t", 0, ++*rival->next_ticket, &err);
        if (!shard)
            continue;
        head.size = 0;
        pack_fixed(&head, read_counter(shard) + 1);
        while (round % 4 == 0 && head.size < 100 * KIB)
            pack_fixed(&head, 0);
        put_logged(shard, SLICE("K"), buffer_slice(&head));
        if (shard_cache_checkpoint(cache, false, &err) && shard_cache_unwritten_bytes(cache) == 0)
            rival->increments++;
        shard_state_close(shard);
    }
    buffer_free(&head);
    shard_cache_free(cache);
    return NULL;
}

static void test_threads_that_compete_for_a_shard_lose_no_write(void **state)
{
    (void)state;
    struct one_shard one = one_shard_open("state", MIB);
    atomic_ulong next_ticket = 0;
    struct rival rivals[3];
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++) {
        rivals[i] = (struct rival){one.store, &next_ticket, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, compete, &rivals[i]), 0);
    }
    uint64_t increments = 0;
    for (size_t i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        increments += rivals[i].increments;
    }
    shard_state_close(one.shard);
    one.shard = open_shard(one.cache, "t", 0, 0);
    assert_true(increments > 0);
    assert_int_equal(read_counter(one.shard), increments);
    one_shard_close(&one);
}

static struct slice numbered(char text[static 16], size_t number)
{
    snprintf(text, 16, "%08zu", number);
    return slice_of(text);
}

static void test_the_cache_keeps_to_its_budget(void **state)
{
    (void)state;
    static const char head[200] = "head";
    struct one_shard one = one_shard_open("state", MIB);
    size_t checkpoints = 0;
    char key[16];
    for (size_t i = 0; i < 30000; i++) {
        put_logged(one.shard, numbered(key, i * 7919 % 30000), (struct slice){head, sizeof head});
        if (shard_cache_trim(one.cache)) {
            checkpoint(one.cache);
            checkpoints++;
            assert_false(shard_cache_trim(one.cache));
        }
        assert_in_range(shard_cache_bytes(one.cache), 0, MIB);
    }
    assert_in_range(checkpoints, 7, 12); /* The keys take about 8 MiB. */
    for (size_t i = 0; i < 30000; i++) {
        assert_int_equal(key_slot_head(fetch_one(one.shard, numbered(key, i))).size, sizeof head);
        shard_cache_trim(one.cache);
    }
    one_shard_close(&one);
}

static void test_idle_shards_hold_no_memory(void **state)
{
    (void)state;
    struct one_shard one = one_shard_open("state", MIB);
    struct shard_state *shards[360];
    for (int32_t i = 0; i < 360; i++) {
        shards[i] = open_shard(one.cache, "idle", i, 0);
        check_logged(shards[i], "ncommit=<02>cP!");
    }
    checkpoint(one.cache);
    assert_int_equal(shard_cache_bytes(one.cache), 0);
    uint64_t writes = rocksdb_get_latest_sequence_number(one.store->database);
    checkpoint(one.cache);
    assert_int_equal(rocksdb_get_latest_sequence_number(one.store->database), writes);
    for (size_t i = 0; i < 360; i++)
        shard_state_close(shards[i]);
    one_shard_close(&one);
}

static void count_record(void *context, struct slice key, struct slice value, bool last)
{
    (void)key, (void)value, (void)last;
    ++*(size_t *)context;
}

/* A tree that did not balance, or a log that walked all of it, would take hours or the stack. */
static void test_a_key_can_have_very_many_entries(void **state)
{
    (void)state;
    const size_t count = 200000;
    struct one_shard one = one_shard_open("state", MIB);
    shard_state_put_note(one.shard, COMMIT, SLICE("P"));
    size_t records = 0;
    char text[16];
    for (size_t i = 0; i < count; i++) {
        struct key_slot *slot = fetch_one(one.shard, SLICE("K"));
        struct slice order = numbered(text, i < count / 2 ? 2 * i : 2 * (count - i) - 1);
        shard_state_put_entry(one.shard, slot, order, order);
        shard_state_put_head(one.shard, slot, SLICE("H"), false);
        shard_state_log(one.shard, COMMIT, count_record, &records);
        if (i + 1 == count / 2)
            checkpoint(one.cache);
    }
    assert_int_equal(records, 3 * count);

    struct key_slot *slot = fetch_one(one.shard, SLICE("K"));
    struct slice order = NO_SLICE, entry;
    size_t seen = 0;
    while (shard_state_seek_entry(one.shard, slot, SEEK_AFTER, order, &order, &entry))
        check_bytes("entry", entry, numbered(text, seen++));
    assert_int_equal(seen, count);
    one_shard_close(&one);
}

/* Key n has the even orders from 2 to 2n. Short histories are read whole, and long ones in part. */
static void test_stored_histories_of_any_length_are_sought_in_any_order(void **state)
{
    (void)state;
    const size_t count = 2 * TAIL_ENTRIES_MAX + 2;
    struct one_shard one = one_shard_open("state", MIB);
    shard_state_put_note(one.shard, COMMIT, SLICE("P"));
    size_t records = 0;
    char key[16], text[16];
    for (size_t part = 0; part < 3; part++) {
        for (size_t n = 0; n < count; n++) {
            struct key_slot *slot = fetch_one(one.shard, numbered(key, n));
            for (size_t i = 1 + part; i <= n; i += 3)
                shard_state_put_entry(one.shard, slot, numbered(text, 2 * i), numbered(key, 2 * i));
            shard_state_put_head(one.shard, slot, SLICE("H"), false);
        }
        shard_state_log(one.shard, COMMIT, count_record, &records);
        checkpoint(one.cache);
        assert_true(database_flush(one.store, &(struct error){0}));
    }
    for (size_t turn = 0; turn < 20000; turn++) {
        size_t random = turn * 2654435761U >> 7, n = turn / 6 * 7 % count;
        size_t from = 1 + random / 2 % (2 * n + 2);
        bool after = random % 2;
        size_t wanted = after ? from / 2 * 2 + 2 : (from - 1) / 2 * 2;
        struct slice order, entry;
        bool found = shard_state_seek_entry(one.shard, fetch_one(one.shard, numbered(key, n)),
                                            after ? SEEK_AFTER : SEEK_BEFORE, numbered(text, from),
                                            &order, &entry);
        assert_int_equal(found, wanted >= 2 && wanted <= 2 * n);
        if (found) {
            check_bytes("order", order, numbered(text, wanted));
            check_bytes("entry", entry, order);
        }
    }
    one_shard_close(&one);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_changelog_records_are_frozen),
        SCRATCH_TEST(test_bad_changelog_records_are_refused),
        SCRATCH_TEST(test_an_interrupted_restore_is_partial),
        SCRATCH_TEST(test_shards_that_restore_at_once_share_the_budget),
        SCRATCH_TEST(test_the_claim_goes_to_the_highest_ticket),
        SCRATCH_TEST(test_a_state_without_its_claim_writes_nothing),
        SCRATCH_TEST(test_threads_that_compete_for_a_shard_lose_no_write),
        SCRATCH_TEST(test_the_cache_keeps_to_its_budget),
        SCRATCH_TEST(test_idle_shards_hold_no_memory),
        SCRATCH_TEST(test_a_key_can_have_very_many_entries),
        SCRATCH_TEST(test_stored_histories_of_any_length_are_sought_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
