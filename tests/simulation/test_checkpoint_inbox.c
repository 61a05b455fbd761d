/* A group's checkpoint and the inbox messages between its shards, on topics that are written here
 * by hand. */
#include <inttypes.h>

#include "processor/backup/checkpoint.h"
#include "processor/protocol/inbox.h"
#include "state/notes.h"
#include "tests/simulation/fake_kafka.h"
#include "tests/unit/store_support.h"

#define CHANGELOG "shop.t.changelog"
#define INBOX "shop.t.inbox"
#define SHARD_COUNT 3

static const struct definition definition = {
    .table = "t",
    .revision = 1,
    .meaning = "",
    .scd_type = 1,
    .flows = &(struct defined_flow){"src", "", .format = "plain"},
    .flow_count = 1,
    .source_partitions =
        (struct source_partition[]){{.partition = 0}, {.partition = 1}, {.partition = 2}},
    .shard_count = SHARD_COUNT,
    .key_shard_count = SHARD_COUNT,
    .changelog_id = "",
    .inbox_id = "",
};

static struct fake_kafka *cluster;
static struct broker *broker;

static int set_up(void **state)
{
    cluster = fake_kafka_new(1);
    broker = fake_kafka_connect(cluster, "shop", "command");
    struct topic_spec specs[] = {
        {.info = {"shop.control", 1}, .role = TOPIC_CONTROL, .may_create = true},
        {.info = {CHANGELOG, SHARD_COUNT}, .role = TOPIC_CHANGELOG, .may_create = true},
        {.info = {INBOX, SHARD_COUNT}, .role = TOPIC_INBOX, .may_create = true},
    };
    struct error err;
    check_done(broker->calls->prepare_topics(broker, specs, ARRAY_COUNT(specs), &err), &err);
    struct buffer packed = {0};
    control_pack_definition(&packed, &definition);
    fake_kafka_produce(cluster, "shop.control", &(struct message){.value = buffer_slice(&packed)});
    buffer_free(&packed);
    return enter_scratch_folder(state);
}

static int tear_down(void **state)
{
    broker->calls->close(broker);
    fake_kafka_free(cluster);
    return leave_scratch_folder(state);
}

static void emit(void *shard, struct slice key, struct slice value, bool last)
{
    (void)last;
    fake_kafka_produce(
        cluster, CHANGELOG,
        &(struct message){.partition = *(int32_t *)shard, .key = key, .value = value});
}

static void commit(int32_t shard, struct progress progress)
{
    struct one_shard one = one_shard_open("member", MIB);
    struct buffer packed = {0};
    progress.commit = 1;
    progress_pack(&packed, &progress);
    shard_state_put_note(one.shard, NOTE_PROGRESS, buffer_slice(&packed));
    shard_state_log(one.shard, NOTE_PROGRESS, emit, &shard);
    buffer_free(&packed);
    one_shard_close(&one);
}

static void post(int32_t to, enum inbox_kind kind, int32_t from, int64_t offset)
{
    struct buffer packed = {0};
    inbox_pack(&packed,
               &(struct inbox_message){
                   kind, .record = {.source = "src", .partition = from, .offset = offset}});
    fake_kafka_produce(cluster, INBOX,
                       &(struct message){.partition = to, .value = buffer_slice(&packed)});
    buffer_free(&packed);
}

static bool create(struct error *err)
{
    char *path = checkpoint_create(broker, "shop", "state", "one", err);
    bool made = path != NULL;
    free(path);
    return made;
}

static bool spell(void *text, struct slice packed, struct error *err)
{
    static const char *const kinds[] = {"", "record", "redrive", "want", "answer"};
    struct arena arena = {0};
    struct inbox_message inbox_message;
    bool read = inbox_unpack(&inbox_message, packed, &arena, err);
    buffer_format(text, "%s %d@%" PRId64 ";", kinds[inbox_message.kind],
                  inbox_message.record.partition, inbox_message.record.offset);
    arena_free(&arena);
    return read;
}

static void check_inbox(int32_t shard, int64_t inbox_offset, const char *want)
{
    struct error err;
    struct buffer text = {0};
    struct view *view = checkpoint_open("state", "one", &err);
    check_done(view, &err);
    assert_string_equal(view->name, "shop");
    check_done(view_check_whole(view, &view->tables.items[0], &err), &err);
    assert_int_equal(view->tables.items[0].shards[shard].progress.inbox_offset, inbox_offset);
    check_done(checkpoint_inbox(view, "t", shard, spell, &text, &err), &err);
    assert_string_equal(buffer_text(&text), want);
    buffer_free(&text);
    view_close(view);
}

static void test_an_unread_message_is_kept_unless_its_sender_will_send_it_again(void **state)
{
    (void)state;
    commit(0, (struct progress){.source_offset = 10});
    commit(1, (struct progress){.source_offset = 20, .inbox_offset = 1});
    post(1, INBOX_RECORD, 0, 3);
    post(1, INBOX_RECORD, 0, 9);
    post(1, INBOX_RECORD, 0, 10);
    post(1, INBOX_RECORD, 2, 0); /* Shard 2 has never committed. */
    post(1, INBOX_RECORD, 3, 0); /* That partition came later. */
    post(1, INBOX_REDRIVE, 1, 25);
    post(1, INBOX_ROW_REQUEST, 0, 0);
    post(2, INBOX_RECORD, 1, 19);
    struct error err;
    check_done(create(&err), &err);
    check_inbox(0, 0, "");
    check_inbox(1, 1, "record 0@9;redrive 1@25;want 0@0;");
    check_inbox(2, 0, "record 1@19;");

    put_file("state/checkpoints/one/2.mail", 0, SLICE("x"));
    check_failed(checkpoint_open("state", "one", &err), &err, ERROR_FATAL, "checkpoint_damaged");
    assert_non_null(strstr(err.message, "one/2.mail"));
}

/* Shard 1 reads on, and trims its inbox, once the mirror has followed its changelog. */
static void outrun(void *done, struct broker *client, enum fake_step step)
{
    (void)client;
    if (step != FAKE_DESCRIBE || access("state/checkpoints", F_OK) != 0 || *(bool *)done)
        return;
    *(bool *)done = true;
    commit(1, (struct progress){.inbox_offset = 1});
    fake_kafka_expire(cluster, INBOX, 1, 1);
}

static void test_an_inbox_that_is_trimmed_meanwhile_is_followed_again(void **state)
{
    (void)state;
    commit(0, (struct progress){.source_offset = 10});
    post(1, INBOX_RECORD, 0, 3);
    post(1, INBOX_RECORD, 0, 4);
    bool done = false;
    fake_kafka_settings(cluster)->hook = outrun;
    fake_kafka_settings(cluster)->hook_context = &done;
    struct error err;
    check_done(create(&err), &err);
    fake_kafka_settings(cluster)->hook = NULL;
    check_inbox(1, 1, "record 0@4;");
}

static void test_a_lost_inbox_message_refuses_the_checkpoint(void **state)
{
    (void)state;
    struct error err;
    post(1, INBOX_RECORD, 0, 3);
    fake_kafka_expire(cluster, INBOX, 1, 1);
    check_failed(create(&err), &err, ERROR_FATAL, "inbox_trimmed");
    fake_kafka_delete_topic(cluster, INBOX);
    check_failed(create(&err), &err, ERROR_FATAL, "inbox_lost");
    assert_int_equal(rmdir("state/checkpoints"), 0);
}

#define GROUP_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        GROUP_TEST(test_an_unread_message_is_kept_unless_its_sender_will_send_it_again),
        GROUP_TEST(test_an_inbox_that_is_trimmed_meanwhile_is_followed_again),
        GROUP_TEST(test_a_lost_inbox_message_refuses_the_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
