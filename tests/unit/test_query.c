/* The commands that read, on stores that are written here entry by entry. */
#include "processor/cli/call.h"
#include "processor/fold/fold.h"
#include "schemas/change/entry.h"
#include "schemas/row/row.h"
#include "state/definition.h"
#include "state/notes.h"
#include "state/progress.h"
#include "tests/unit/store_support.h"

#define SHARD_COUNT 3

/* A change to the key {id}. Those of one key are listed in their order. */
struct stored_change {
    int32_t shard;
    const char *id, *stamp;
    const char *value; /* NULL for a delete. */
    const char *note;  /* Untracked, and only in shard 1. */
};

static const struct stored_change changes[] = {
    {0, "10", "5", "\"a\"", NULL},  {0, "10", "10", "\"a\"", NULL}, {0, "10", "12", "\"b\"", NULL},
    {0, "10", "12", "\"c\"", NULL}, {0, "10", "15", NULL, NULL},    {0, "10", "16", NULL, NULL},
    {0, "10", "20", "\"c\"", NULL}, {1, "9", "1", NULL, NULL},      {1, "9", "2", "1.0", "1"},
    {1, "9", "3", "1", "2"},        {1, "\"9\"", "7", "0", NULL},   {0, "-1", "4", NULL, NULL},
    {0, "2", "8", "0", NULL},       {0, "2", "8", NULL, NULL},
};

static void put_notes(struct shard_state *state, int scd_type, int32_t index)
{
    struct buffer name = {0};
    struct buffer note = {0};
    definition_pack(
        &note,
        &(struct definition){
            .table = "Orders",
            .revision = 1,
            .meaning = "",
            .scd_type = scd_type,
            .flows = &(struct defined_flow){"shop.orders", "", .format = "plain"},
            .flow_count = 1,
            .source_partitions =
                (struct source_partition[]){{.partition = 0}, {.partition = 1}, {.partition = 2}},
            .shard_count = SHARD_COUNT,
            .key_shard_count = SHARD_COUNT,
            .changelog_id = "",
            .inbox_id = "",
            .route = {.keys = (const char *[]){"id"},
                      .key_count = 1,
                      .pieces = &(struct key_piece){.key = 0}}});
    shard_state_put_note(state, NOTE_DEFINITION, buffer_slice(&note));

    /* Shard 1 met the columns in another order, and shard 2 has met none. */
    static const char *const names[SHARD_COUNT][4] = {{"id", "v"}, {"note", "V", "id"}, {NULL}};
    for (size_t i = 0; names[index][i]; i++) {
        note.size = 0;
        column_pack(&note, &(struct column){.name = slice_of(names[index][i]),
                                            .tracked = strcmp(names[index][i], "note") != 0});
        shard_state_put_note(state, note_numbered(&name, NOTE_COLUMN, i), buffer_slice(&note));
    }
    note.size = 0;
    progress_pack(&note, &(struct progress){
                             .commit = 1, .source_offset = 10 + index, .counts[COUNT_ROWS] = 1});
    shard_state_put_note(state, NOTE_PROGRESS, buffer_slice(&note));
    buffer_free(&name);
    buffer_free(&note);
}

static void append_cell(struct buffer *row, const char *text)
{
    row_append(row, (struct cell){text ? slice_of(text) : NO_SLICE, CELL_OWN});
}

/* A stamp that is an object is the STRUCT {"txn":DIGIT,"step":DIGIT}. */
static struct stamp make_stamp(struct buffer *sort, const char *text)
{
    if (text[0] != '{') {
        value_encode_sequence(sort, slice_of(text));
    } else {
        value_encode_sequence(sort, (struct slice){strchr(text, ':') + 1, 1});
        value_encode_sequence(sort, (struct slice){strrchr(text, ':') + 1, 1});
    }
    return (struct stamp){buffer_slice(sort), slice_of(text)};
}

static void put_change(struct shard_state *state, int scd_type, const struct stored_change *change,
                       size_t offset)
{
    struct buffer key = {0}, sort = {0}, order = {0}, row = {0}, packed = {0}, head = {0};
    value_encode(&key, slice_of(change->id));
    pack_ordered(&order, offset);
    if (change->value) {
        append_cell(&row, change->shard == 1 ? change->note : change->id);
        append_cell(&row, change->value);
        if (change->shard == 1)
            append_cell(&row, change->id);
    }
    struct stamp stamp = make_stamp(&sort, change->stamp);
    entry_pack(&packed, &(struct entry){.flags = change->value ? 0 : ENTRY_DELETE,
                                        .stamp = stamp,
                                        .effective = stamp,
                                        .origin = {0, change->shard, (int64_t)offset},
                                        .row = buffer_slice(&row)});
    struct key_slot *slot = fetch_one(state, buffer_slice(&key));
    if (scd_type == 2)
        shard_state_put_entry(state, slot, buffer_slice(&order), buffer_slice(&packed));
    struct summary summary;
    assert_true(summary_unpack(&summary, head_read(key_slot_head(slot)).summary));
    const char *before = summary.start.sort.size ? change[-1].value : NULL;
    if (!before || !change->value || !value_equal(slice_of(before), slice_of(change->value)))
        summary.start = stamp;
    summary.feed_sequence++;
    if (scd_type == 1 && key_slot_head(slot).size)
        buffer_set(&head, key_slot_head(slot));
    else
        head_pack(&head, &summary, NULL, 0, &row);
    pack_bytes(&head, buffer_slice(&order));
    pack_bytes(&head, buffer_slice(&packed));
    shard_state_put_head(state, slot, buffer_slice(&head), false);
    struct buffer *used[] = {&key, &sort, &order, &row, &packed, &head};
    for (size_t i = 0; i < ARRAY_COUNT(used); i++)
        buffer_free(used[i]);
}

static void write_store(int scd_type, const struct stored_change *list, size_t count,
                        bool last_is_stale)
{
    struct error err;
    struct store *store = store_open("tideline-state", "shop", SMALL_STORE_BYTES, &err);
    check_done(store, &err);
    struct shard_cache *cache = shard_cache_new(store, MIB);
    for (int32_t index = 0; index < SHARD_COUNT; index++) {
        struct shard_state *state = open_shard(cache, "Orders", index, 0);
        put_notes(state, scd_type, index);
        for (size_t i = 0; i < count; i++)
            if (list[i].shard == index)
                put_change(state, scd_type, &list[i], i);
        shard_state_log(state, NOTE_PROGRESS, NULL, NULL);
        shard_state_copy(state)->stale = last_is_stale && index == SHARD_COUNT - 1;
        checkpoint(cache);
        shard_state_close(state);
    }
    shard_cache_free(cache);
    store_close(store);
}

/* Returns what the command printed, or its error, for the caller to free. */
static char *perform(const char *line)
{
    char *words = memory_copy_text(line);
    const char *arguments[8];
    size_t count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        arguments[count++] = word;
    struct call call;
    struct error err;
    char *text = NULL;
    size_t size = 0;
    check_done(call_parse(&call, arguments, count, &err), &err);
    call.out = open_memstream(&text, &size);
    if (!call.command->perform(&call, &err))
        fprintf(call.out, "[%s] %s", err.code, err.hint);
    fclose(call.out);
    call_free(&call);
    free(words);
    return text;
}

static void check_prints(const char *line, const char *want)
{
    char *got = perform(line);
    check_bytes(line, slice_of(got), slice_of(want));
    free(got);
}

static void check_mentions(const char *line, const char *part)
{
    char *got = perform(line);
    if (!strstr(got, part))
        fail_msg("%s: no <%s> in <%s>", line, part, got);
    free(got);
}

#define HEADER "id,v,note,__START_AT,__END_AT\r\n"

static void test_dump_merges_the_shards_versions(void **state)
{
    (void)state;
    write_store(2, changes, ARRAY_COUNT(changes), false);
    check_prints("dump orders --output csv",
                 HEADER "9,1,2,2,\r\n10,a,,5,12\r\n10,c,,12,15\r\n10,c,,20,\r\n9,0,,7,\r\n");
    check_prints("dump orders --output csv --current",
                 HEADER "9,1,2,2,\r\n10,c,,20,\r\n9,0,,7,\r\n");
    check_prints("dump orders --output csv --as-of 1", HEADER);
    check_prints("dump orders --output csv --as-of 12.0",
                 HEADER "9,1,2,2,\r\n10,c,,12,15\r\n9,0,,7,\r\n");
    check_prints("dump orders --output csv --as-of 15", HEADER "9,1,2,2,\r\n9,0,,7,\r\n");
    check_prints("dump orders --as-of 2026-03-01", "[stamp_mismatch] Give a number.");
    check_prints("dump ordres", "[table_unknown] Did you mean \"Orders\"?");
}

static void test_type_1_is_each_heads_last_entry(void **state)
{
    (void)state;
    write_store(1, changes, ARRAY_COUNT(changes), false);
    check_prints("dump orders", "{\"id\":9,\"v\":1,\"note\":2}\n"
                                "{\"id\":10,\"v\":\"c\",\"note\":null}\n"
                                "{\"id\":\"9\",\"v\":0,\"note\":null}\n");
    check_mentions("dump orders --as-of 1", "[no_history]");
    check_mentions("history orders 10",
                   "\"v\":\"c\",\"note\":null,\"__changes\":[{\"op\":\"upsert\"");
}

#define CHANGE(op, stamp, partition, offset)                                                       \
    "{\"op\":\"" op "\",\"stamp\":" #stamp ",\"source\":\"shop.orders\",\"partition\":" #partition \
    ",\"offset\":" #offset "}"

static void test_history_shows_every_change(void **state)
{
    (void)state;
    write_store(2, changes, ARRAY_COUNT(changes), false);
    check_mentions("history orders 1e1",
                   "\"__END_AT\":12,\"__changes\":[" CHANGE("upsert", 5, 0, 0) "," CHANGE(
                       "upsert", 10, 0, 1) "]}\n");
    check_mentions("history orders 10",
                   CHANGE("delete", 15, 0, 4) "," CHANGE("delete", 16, 0, 5) "]}\n");
    check_mentions("history orders 9",
                   "\"__START_AT\":2,\"__END_AT\":null,\"__changes\":[" CHANGE("delete", 1, 1, 7));
    check_mentions("history orders 9", "}\n{\"id\":\"9\",\"v\":0,");
    check_prints("history orders -1",
                 "{\"id\":-1,\"v\":null,\"note\":null,\"__START_AT\":null,\"__END_AT\":null,\"__"
                 "changes\":[" CHANGE("delete", 4, 0, 11) "]}\n");
    check_prints("history orders 11", "");
    check_mentions("history orders 1 2", "[key_mismatch]");
}

static void test_a_struct_stamp_is_an_object_or_a_list(void **state)
{
    (void)state;
    static const struct stored_change steps[] = {
        {0, "1", "{\"txn\":1,\"step\":5}", "\"a\"", NULL},
        {0, "1", "{\"txn\":2,\"step\":1}", "\"b\"", NULL},
    };
    write_store(2, steps, ARRAY_COUNT(steps), false);
    check_mentions("dump orders --as-of 1,9", "\"a\"");
    check_mentions("dump orders --as-of 2,null", "\"a\"");
    check_mentions("dump orders --as-of 2,1", "\"b\"");
    check_mentions("dump orders --as-of {\"STEP\":9,\"txn\":1}", "\"a\"");
    static const char *const wrong[] = {"2", "2,1,1", "2,x", "{\"txn\":2}",
                                        "{\"txn\":2,\"stop\":1}"};
    for (size_t i = 0; i < ARRAY_COUNT(wrong); i++) {
        char *line = memory_format("dump orders --as-of %s", wrong[i]);
        check_mentions(line, "txn (a number), step (a number)");
        free(line);
    }
}

static void test_a_part_is_never_shown_as_the_whole(void **state)
{
    (void)state;
    write_store(2, changes, ARRAY_COUNT(changes), true);
    check_mentions("dump orders", "[state_partial] Add -b BROKERS --name shop");
    check_mentions("history orders 10", "[state_partial]");
    check_mentions("status", "\"rows\":2,");
    check_mentions("status", "\"partial\":true");
    check_mentions("status", "\"offset\":11,\"end\":null,\"lag\":null,\"state\":\"ok\"");
    check_mentions("status", "\"offset\":null,\"end\":null,\"lag\":null,\"state\":\"absent\"");
    check_mentions("dead-letters list", "[brokers_missing]");
}

int main(void)
{
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (flag_table[id].variable)
            unsetenv(flag_table[id].variable);
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_dump_merges_the_shards_versions),
        SCRATCH_TEST(test_type_1_is_each_heads_last_entry),
        SCRATCH_TEST(test_history_shows_every_change),
        SCRATCH_TEST(test_a_struct_stamp_is_an_object_or_a_list),
        SCRATCH_TEST(test_a_part_is_never_shown_as_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
