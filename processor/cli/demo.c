/* The demo is the real job: run_pipeline as a member of a group on the embedded broker, with this
 * file as the producer on one side, and as a reader of the feed and the table on the other. */
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scratch.h"
#include "base/thread.h"
#include "connectors/kafka/embedded.h"
#include "connectors/remote.h"
#include "processor/cli/dump.h"
#include "processor/cli/stored.h"
#include "processor/plan/topics.h"
#include "processor/run/run.h"
#include "schemas/json/json_read.h"

#define GROUP "demo"
#define TABLE "orders"
#define SOURCE_TOPIC "shop.public.orders"
#define WAIT_PAUSE_MS 50

static const char pipeline_text[] =
    "CREATE FLOW orders_cdc AS AUTO CDC INTO " TABLE " FROM STREAM(" SOURCE_TOPIC ")\n"
    "KEYS (id) SEQUENCE BY _commit_timestamp COLUMNS (id, status, quantity)\n"
    "STORED AS SCD TYPE 2;\n";

/* Unedited records of tests/captures/orders. The last is out of its place: it is the late one. */
__asm__(".pushsection .rodata\n"
        ".globl demo_events\n"
        "demo_events:\n"
        ".incbin \"processor/cli/demo_events.jsonl\"\n"
        ".byte 0\n"
        ".popsection\n");
extern const char demo_events[];

static const char *const feed_names[] = {"__change",   "id",       "status", "quantity",
                                         "__START_AT", "__END_AT", "__late"};

struct demo {
    const struct call *call;
    bool coloured;
    struct broker *broker;
    const char *reader_folder;
    const char *unsent; /* The rest of demo_events. */
    uint64_t sent_count;
    LIST(struct slice) feed;
    size_t shown_count; /* Of the feed's records. */
    struct json_document document;
    struct arena arena;

    struct run_options options;
    atomic_bool stop_wanted, run_ended;
    bool run_done;
    struct error run_error;
};

static void *run_member(void *context)
{
    struct demo *demo = context;
    demo->run_done = run_pipeline(&demo->options, &demo->run_error);
    demo->run_ended = true;
    return NULL;
}

static PRINTF_LIKE(2, 3) void print_heading(const struct demo *demo, const char *format, ...)
{
    FILE *out = demo->call->out;
    fputs(demo->coloured ? "\n\033[1;36m" : "\n", out);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(out, format, arguments);
    va_end(arguments);
    fputs(demo->coloured ? "\033[0m\n" : "\n", out);
}

static struct slice member_text(const struct demo *demo, const char *name)
{
    const struct json_token *member = json_member(demo->document.tokens, slice_of(name));
    return member ? member->text : NO_SLICE;
}

static struct slice captured_bytes(struct demo *demo, const char *name)
{
    struct slice text = member_text(demo, name);
    if (text.size == 0 || json_kind_of(text) != JSON_STRING)
        return NO_SLICE;
    struct buffer bytes = {0};
    json_unescape(&bytes, json_inside(text));
    return cell_of_buffer(&demo->arena, &bytes);
}

static bool send_event(struct demo *demo, struct error *err)
{
    struct slice line = {demo->unsent, strcspn(demo->unsent, "\n")};
    demo->unsent += line.size + 1;
    demo->sent_count++;
    if (!json_parse(&demo->document, line, 1, err))
        return false;
    struct message message = {
        .producer_topic =
            demo->broker->calls->open_producer_topic(demo->broker, SOURCE_TOPIC, TOPIC_FEED),
        .key = captured_bytes(demo, "key"),
        .value = captured_bytes(demo, "value"),
    };
    return remote_append(demo->broker, &message, err);
}

static bool send_all_but_last(struct demo *demo, struct error *err)
{
    struct topic_spec source = {.info = {.name = SOURCE_TOPIC, .partition_count = 1},
                                .role = TOPIC_FEED,
                                .may_create = true};
    bool sent = remote_prepare_topics(demo->broker, &source, 1, err);
    while (sent && strchr(demo->unsent, '\n')[1])
        sent = send_event(demo, err);
    return sent;
}

static bool keep_feed_record(void *context, const struct record *record, struct error *err)
{
    (void)err;
    struct demo *demo = context;
    LIST_PUSH(demo->feed, arena_copy(&demo->arena, record->value));
    return true;
}

/* Sets `*table` once all that was sent is committed, and its feed has been read. */
static bool look(struct demo *demo, struct view *view, struct table_view **table, struct error *err)
{
    if (view->tables.count == 0)
        return true;
    struct table_view *found = stored_read_table(view, TABLE, err);
    if (!found)
        return false;
    if (table_view_stop(found)) {
        *err = *table_view_stop(found);
        return false;
    }
    if (table_view_count(found, COUNT_RECORDS) < demo->sent_count)
        return true;
    bool exists;
    demo->feed.count = 0;
    if (!remote_read_topic(demo->broker, topic_name(&demo->arena, GROUP, TABLE, TOPIC_FEED),
                           keep_feed_record, demo, &exists, err))
        return false;
    if (demo->feed.count >= table_view_count(found, COUNT_INSERTS) +
                                table_view_count(found, COUNT_UPDATES) +
                                table_view_count(found, COUNT_DELETES))
        *table = found;
    return true;
}

static bool may_wait(const struct demo *demo, int64_t started_ms, struct error *err)
{
    if (demo->run_ended && !demo->run_done) {
        *err = demo->run_error;
        return false;
    }
    if (*demo->call->interrupted)
        return error_set(err, ERROR_FATAL, "interrupted", "the demo was interrupted");
    if (clock_steady_ms() - started_ms > REMOTE_PATIENCE_MS) {
        error_set(err, ERROR_FATAL, "demo_stalled", "the demo's pipeline has not committed");
        return error_hint(err, "Run it again with --log-level debug to see why.");
    }
    clock_sleep_ms(WAIT_PAUSE_MS);
    return true;
}

static struct view *await_commit(struct demo *demo, struct table_view **table, struct error *err)
{
    *table = NULL;
    for (int64_t started_ms = clock_steady_ms(); may_wait(demo, started_ms, err);) {
        struct view *view = view_open_group(demo->broker, GROUP, demo->reader_folder, err);
        bool looked = view ? look(demo, view, table, err) : error_is(err, "state_missing");
        if (*table)
            return view;
        view_close(view);
        if (!looked)
            break;
    }
    return NULL;
}

static bool print_new_feed(struct demo *demo, struct error *err)
{
    struct printer *printer = printer_new(demo->call->out, OUTPUT_TABLE);
    printer_add_names(printer, feed_names, ARRAY_COUNT(feed_names));
    bool parsed = true;
    while (parsed && demo->shown_count < demo->feed.count) {
        parsed = json_parse(&demo->document, demo->feed.items[demo->shown_count++], 1, err);
        struct slice cells[ARRAY_COUNT(feed_names)];
        for (size_t i = 0; parsed && i < ARRAY_COUNT(feed_names); i++)
            cells[i] = member_text(demo, feed_names[i]);
        if (parsed)
            printer_row(printer, cells);
    }
    printer_close(printer);
    return parsed;
}

static bool show_effect(struct demo *demo, const char *table_heading, struct error *err)
{
    struct table_view *table;
    struct view *view = await_commit(demo, &table, err);
    bool shown = view && print_new_feed(demo, err);
    if (shown) {
        print_heading(demo, "%s", table_heading);
        shown =
            dump_rows(demo->call->out, OUTPUT_TABLE, view, table, &(struct scan_filter){0}, err);
    }
    view_close(view);
    return shown;
}

static bool tell(struct demo *demo, struct error *err)
{
    FILE *out = demo->call->out;
    fputs("Tideline on an embedded Kafka broker, with Debezium events captured from PostgreSQL.\n",
          out);
    print_heading(demo, "1. The pipeline");
    fputs(pipeline_text, out);
    print_heading(demo, "2. %zu events go in, and this feed comes out on topic %s",
                  (size_t)demo->sent_count, topic_name(&demo->arena, GROUP, TABLE, TOPIC_FEED));
    if (!show_effect(demo, "3. The type 2 table: a row for each version, and a delete closes one",
                     err))
        return false;
    print_heading(demo, "4. An older update arrives late, and the feed carries only the repair");
    if (!send_event(demo, err) ||
        !show_effect(demo, "5. The history is as if it had come in order", err))
        return false;
    print_heading(demo,
                  "Next, save that pipeline as orders.sql, name a topic of yours in it, and try");
    fputs("tideline run orders.sql -b localhost:9092 --name shop --once --dry-run\n", out);
    return true;
}

static bool run_and_tell(struct demo *demo, struct error *err)
{
    pthread_t member;
    if (!thread_start(&member, run_member, demo, err))
        return false;
    bool told = tell(demo, err);
    demo->stop_wanted = true;
    pthread_join(member, NULL);
    if (told && !demo->run_done)
        *err = demo->run_error;
    return told && demo->run_done;
}

static bool stage(const struct call *call, const struct pipeline *pipeline,
                  const struct kafka_settings *settings, const char *scratch, struct error *err)
{
    const char *no_colour = getenv("NO_COLOR");
    struct demo demo = {.call = call,
                        .coloured = call->out_is_terminal && !(no_colour && no_colour[0]),
                        .broker = stored_connect(settings, GROUP, err),
                        .reader_folder = scratch,
                        .unsent = demo_events};
    if (!demo.broker)
        return false;
    demo.options = (struct run_options){.pipeline = pipeline,
                                        .state_folder = scratch,
                                        .kafka = settings,
                                        .name = GROUP,
                                        .threads = 1,
                                        .memory_bytes = MEMORY_BYTES_DEFAULT,
                                        .checkpoint_interval_ms = CHECKPOINT_INTERVAL_MS_DEFAULT,
                                        .interrupted = &demo.stop_wanted};
    bool done = send_all_but_last(&demo, err) && run_and_tell(&demo, err);
    demo.broker->calls->close(demo.broker);
    free(demo.feed.items);
    json_document_free(&demo.document);
    arena_free(&demo.arena);
    return done;
}

bool command_demo(const struct call *call, struct error *err)
{
    if (!call->values[FLAG_LOG_LEVEL].given)
        log_set_level(LOG_LEVEL_ERROR);
    struct pipeline *pipeline = pipeline_parse(slice_of(pipeline_text), "orders.sql", err);
    if (!pipeline)
        return false;
    struct kafka_settings *settings = kafka_settings_new();
    struct scratch scratch = {0};
    struct kafka_embedded *embedded =
        scratch_make_temporary(&scratch, err) ? kafka_embedded_start(settings, err) : NULL;
    bool done = embedded && stage(call, pipeline, settings, scratch.path, err);
    kafka_embedded_stop(embedded);
    scratch_remove(&scratch);
    kafka_settings_free(settings);
    pipeline_free(pipeline);
    return done;
}
