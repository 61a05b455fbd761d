/* The bytes that a record leaves behind. Stores, changelogs and feeds that exist depend on them: to
 * change one, raise FORMAT_VERSION and keep reading the old form. */
#include "processor/partition/route.h"
#include "schemas/feed/iud.h"
#include "state/keyspace.h"
#include "tests/unit/bind_support.h"
#include "tests/unit/fold_support.h"
#include "tests/unit/store_support.h"

static const struct message update = {
    .key = "{\"id\":1}",
    .value = "{\"op\":\"u\",\"after\":{\"id\":1,\"v\":\"a\"},"
             "\"source\":{\"ts_ms\":1000,\"sequence\":\"[\\\"10\\\",\\\"20\\\"]\",\"lsn\":20}}",
};

/* What that update becomes, in type 2. */
#define KEY "5a 14"
#define PLACE "01 02 0a 02 14 00 01" /* Run 0, position (10, 20), the usual tier. */
#define ORDER PLACE " 01"            /* Arrival 0. */
#define STAMP "0a b0 80 00 00 00 01 00 00 00 00 00"
#define ROW "08 31 18 22 61 22"
/* Flags, life size, log size; stamp; time; truncates seen; origin; when applied; row. */
#define ENTRY "00 00 08 " STAMP " d0 0f 00 00 00 2a 07 " ROW
/* Flow; highest place; one run and its time; streamed time; no snapshot; one lane. */
#define RANKS "00 " PLACE " 01 80 a8 d6 b9 07 00 00 01 00"
/* Feed sequence, arrivals, truncates seen; start; no closed start, prior or move; ranks. */
#define SUMMARY "01 01 00 " STAMP " 00 " RANKS

static void check_slice(const char *name, struct slice bytes, const char *want)
{
    struct buffer copy = {0};
    buffer_set(&copy, bytes);
    check_hex(name, &copy, want);
    buffer_free(&copy);
}

static struct subject *fold_update(struct bench *bench)
{
    struct subject *subject = subject_new(2, ORDER_BY_LOG, true);
    assert_string_equal(bench_bind(bench, update), "upsert 1: 1 \"a\"");
    subject->fold.now_ms = 7;
    fold_load(&subject->fold, NO_SLICE);
    fold_change(&subject->fold, bench->binding.changes);
    assert_int_equal(subject->history.count, 1);
    return subject;
}

static void test_key_entry_head_and_feed_record(void **state)
{
    (void)state;
    struct bench *bench = bench_new("STORED AS SCD TYPE 2", update);
    struct subject *subject = fold_update(bench);
    struct buffer got = {0};
    keyspace_key(&got, 3, FAMILY_HEAD, bench->binding.changes[0].key);
    check_hex("key", &got, "00 00 00 03 68 " KEY);
    check_slice("order", subject->history.items[0].order, ORDER);
    check_slice("entry", subject->history.items[0].entry, ENTRY);
    check_slice("head", fold_save(&subject->fold), "22 " SUMMARY " 08 " ORDER " 1c " ENTRY);
    column_pack(&got, &bench->columns.items[0]);
    check_hex("column", &got, "01 02 69 64");

#define SECOND "\"1970-01-01T00:00:01.000000Z\""
    iud_write_key(&got, slice_of(update.key), subject->fold.differences.items);
    check_written("feed key", &got, "{\"id\":1,\"__START_AT\":" SECOND "}");
    iud_write_value(&got, &bench->columns, subject->fold.differences.items);
    check_written("feed value", &got,
                  "{\"id\":1,\"v\":\"a\",\"__START_AT\":" SECOND ",\"__END_AT\":null,"
                  "\"__change\":\"I\",\"__seq\":1,\"__stamp\":" SECOND ",\"__late\":false}");
    buffer_free(&got);
    subject_free(subject);
    bench_free(bench);
}

static void check_record(void *context, struct slice key, struct slice value, bool last)
{
    if (last)
        return;
    ++*(size_t *)context;
    check_slice("key", key, "65 " KEY " " ORDER);
    check_slice("value", value, "02 6d 02 22 " SUMMARY " " ENTRY);
}

static void test_changelog_record(void **state)
{
    (void)state;
    struct bench *bench = bench_new("STORED AS SCD TYPE 2", update);
    struct subject *subject = fold_update(bench);
    struct one_shard one = one_shard_open("state", MIB);
    struct key_slot *slot = fetch_one(one.shard, bench->binding.changes[0].key);
    shard_state_put_entry(one.shard, slot, subject->history.items[0].order,
                          subject->history.items[0].entry);
    shard_state_put_head(one.shard, slot, fold_save(&subject->fold), true);
    shard_state_put_note(one.shard, COMMIT, SLICE("P"));
    size_t count = 0;
    shard_state_log(one.shard, COMMIT, check_record, &count);
    assert_int_equal(count, 1);
    one_shard_close(&one);
    subject_free(subject);
    bench_free(bench);
}

#define FIVE "b0 80 00 00 00 05 00 00 00 00"
#define SEVEN "b0 80 00 00 00 07 00 00 00 00"

static void test_orders(void **state)
{
    (void)state;
    static const struct act upsert = {ACT_UPSERT,    "a-",      .x = 5,
                                      .position = 9, .time = 5, .flow = 1};
    static const struct act removal = {ACT_DELETE, .position = 10, .time = 7, .flow = 1};
    static const struct {
        int scd_type;
        enum ordering ordering;
        const char *upsert, *removal;
    } cases[] = {
        {1, ORDER_BY_SEQUENCE, FIVE " 01 02 09 02 09 00 01 01", "00 01 02 0a 02 0a 00 01 02 01"},
        {2, ORDER_BY_SEQUENCE, "00 " FIVE " 01 02 09 02 09 00 01 01", "01 02 0a 02 0a 00 01 02 01"},
        {2, ORDER_SHARED, FIVE " 02 01 01 02 09 02 09 00 01 01",
         SEVEN " 02 01 01 02 0a 02 0a 00 01 02 01"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct subject *subject = subject_new(cases[i].scd_type, cases[i].ordering, true);
        subject_apply(subject, &upsert);
        check_hex("upsert", &subject->order, cases[i].upsert);
        subject_apply(subject, &removal);
        check_hex("delete", &subject->order, cases[i].removal);
        subject_free(subject);
    }
}

static void test_truncates_and_raised_partial_entries(void **state)
{
    (void)state;
    struct subject *subject = subject_new(2, ORDER_BY_LOG, true);
    subject_apply(subject, &(struct act){ACT_UPSERT, "aX", .position = 1, .time = 7});
    subject_apply(subject,
                  &(struct act){ACT_UPSERT, "-?", .position = 2, .time = 5, .lsn_only = true});
    check_slice("raised and partial", subject->history.items[1].entry,
                "0e 00 09 0a " FIVE " 00 0a " SEVEN " 00 00 00 00 00 00 00 08 31 00 19 22 58 22");

    subject_apply(subject, &(struct act){ACT_TRUNCATE, .position = 3, .time = 7});
    check_hex("truncate", &subject->text, "01 0a " SEVEN " 00 02 03 02 03 00 b0 6d 00 00 00");
    subject_sweep(subject);
    check_slice("cut's order", subject->history.items[2].order, "01 02 02 02 02 00 01 02 01 ff");
    check_slice("cut", subject->history.items[2].entry,
                "21 00 00 0a " SEVEN " 00 00 00 00 00 00 00");
    subject_free(subject);
}

static void test_a_summary_with_its_rare_parts(void **state)
{
    (void)state;
    struct subject *subject = subject_new(2, ORDER_BY_LOG, true);
    subject_apply(subject, &(struct act){ACT_UPSERT, "a-", .position = 1, .time = 5});
    subject_apply(subject, &(struct act){ACT_UPSERT, "a-", .position = 2, .time = 6});
    subject_apply(subject, &(struct act){ACT_UPSERT, "b-", .position = 3, .time = 7});
    subject_apply(subject, &(struct act){ACT_UPSERT, "c-", .position = 4, .time = 7});
    fold_load(&subject->fold, subject->head);
    subject->fold.summary.awaited = (struct key_change){SLICE("K"), SLICE("P")};
    check_slice("summary", head_read(fold_save(&subject->fold)).summary,
                "04 04 00 0a " SEVEN " 00 01 0a " FIVE " 00 09 01 02 02 02 02 00 01 02 01 "
                "01 4b 01 50 00 00 01 02 04 02 04 00 01 00 00 00 01 00");
    subject_free(subject);
}

/* A key's shard is the partition that Kafka's murmur2 gives its compact JSON, as test_base.c has
 * them, however the row spells it. */
static void test_shards(void **state)
{
    (void)state;
    static const struct {
        const char *clauses, *row;
        int32_t of_12, of_97;
    } cases[] = {
        {"KEYS (order_id) SEQUENCE BY n", "{\"order_id\":1.0,\"n\":1}", 3, 92},
        {"KEYS (order_id) SEQUENCE BY n", "{\"ORDER_ID\":1.234567e6,\"n\":1}", 5, 38},
        {"KEYS (city) SEQUENCE BY n", "{\"city\":\"Z\\u00fcrich\",\"n\":1}", 8, 86},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct message message = {.value = cases[i].row};
        struct bench *bench = bench_new(cases[i].clauses, message);
        bench_bind(bench, message);
        struct slice key = bench->binding.changes[0].key;
        bench->definition->key_shard_count = 12;
        assert_int_equal(route_shard(bench->definition, key, &bench->text), cases[i].of_12);
        bench->definition->key_shard_count = 97;
        assert_int_equal(route_shard(bench->definition, key, &bench->text), cases[i].of_97);
        bench_free(bench);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_key_entry_head_and_feed_record),
        SCRATCH_TEST(test_changelog_record),
        cmocka_unit_test(test_orders),
        cmocka_unit_test(test_truncates_and_raised_partial_entries),
        cmocka_unit_test(test_a_summary_with_its_rare_parts),
        cmocka_unit_test(test_shards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
