#include "processor/monitor/metrics.h"

#include <inttypes.h>
#include <stddef.h>

#include "processor/monitor/overview.h"
#include "processor/monitor/usage.h"

/* What the metrics of one table, or of the process, are read from. */
struct subject {
    const char *table; /* NULL for the process. */
    struct counters counters;
    struct table_totals totals;
    int64_t stopped, committed_ms;

    const char *version;
    int64_t ready, started_ms;
    struct usage usage;
};

struct metric {
    const char *name, *type;
    enum {
        OF_TABLE,
        OF_PROCESS
    } scope;
    void (*write)(struct buffer *out, const struct metric *metric, const struct subject *subject);
    size_t field; /* Where the subject has its 64 bits, for the writers that take just one. */
    const char *help;
};

static void put_label(struct buffer *out, const char *name, const char *value)
{
    buffer_format(out, "%s%s=\"", out->data[out->size - 1] == '{' ? "" : ",", name);
    for (const char *at = value; *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, *at == '\n' ? 'n' : *at);
    }
    buffer_append_byte(out, '"');
}

/* Writes all of a sample's line before its value. `label` may be NULL. */
static void begin_sample(struct buffer *out, const struct metric *metric, const char *suffix,
                         const struct subject *subject, const char *label, const char *value)
{
    bool labelled = subject->table || label;
    buffer_format(out, "%s%s%s", metric->name, suffix, labelled ? "{" : "");
    if (subject->table)
        put_label(out, "table", subject->table);
    if (label)
        put_label(out, label, value);
    buffer_format(out, "%s ", labelled ? "}" : "");
}

static int64_t field_of(const struct metric *metric, const struct subject *subject)
{
    int64_t number;
    memcpy(&number, (const char *)subject + metric->field, sizeof number);
    return number;
}

/* What is not known has no sample, so that no alert takes it for 0. */
static void write_number(struct buffer *out, const struct metric *metric,
                         const struct subject *subject)
{
    if (field_of(metric, subject) == UNKNOWN)
        return;
    begin_sample(out, metric, "", subject, NULL, NULL);
    buffer_format(out, "%" PRId64 "\n", field_of(metric, subject));
}

static void write_seconds(struct buffer *out, const struct metric *metric,
                          const struct subject *subject)
{
    if (field_of(metric, subject) == UNKNOWN)
        return;
    begin_sample(out, metric, "", subject, NULL, NULL);
    monitor_write_seconds(out, field_of(metric, subject));
    buffer_append_byte(out, '\n');
}

static void write_kinds(struct buffer *out, const struct metric *metric,
                        const struct subject *subject)
{
    static const struct {
        const char *name;
        enum count count;
    } kinds[] = {{"insert", COUNT_INSERTS}, {"update", COUNT_UPDATES}, {"delete", COUNT_DELETES}};
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        begin_sample(out, metric, "", subject, "kind", kinds[i].name);
        buffer_format(out, "%" PRIu64 "\n", subject->counters.counts[kinds[i].count]);
    }
}

static void write_commits(struct buffer *out, const struct metric *metric,
                          const struct subject *subject)
{
    struct buffer bound = {0};
    uint64_t count = 0;
    for (size_t i = 0; i <= COMMIT_BOUND_COUNT; i++) {
        bound.size = 0;
        if (i < COMMIT_BOUND_COUNT)
            monitor_write_seconds(&bound, commit_bounds_ms[i]);
        count += subject->counters.commits[i];
        begin_sample(out, metric, "_bucket", subject, "le",
                     bound.size ? buffer_text(&bound) : "+Inf");
        buffer_format(out, "%" PRIu64 "\n", count);
    }
    buffer_free(&bound);
    begin_sample(out, metric, "_sum", subject, NULL, NULL);
    monitor_write_seconds(out, subject->counters.commit_sum_ms);
    buffer_append_byte(out, '\n');
    begin_sample(out, metric, "_count", subject, NULL, NULL);
    buffer_format(out, "%" PRIu64 "\n", count);
}

static void write_version(struct buffer *out, const struct metric *metric,
                          const struct subject *subject)
{
    begin_sample(out, metric, "", subject, "version", subject->version);
    buffer_format(out, "1\n");
}

#define NUMBER(member) write_number, offsetof(struct subject, member)
#define SECONDS(member) write_seconds, offsetof(struct subject, member)

static const struct metric metrics[] = {
    {"tideline_events_total", "counter", OF_TABLE, NUMBER(counters.counts[COUNT_RECORDS]),
     "Source records read, bad ones included."},
    {"tideline_feed_records_total", "counter", OF_TABLE, write_kinds, 0,
     "Inserts, updates and deletes published, each once however many feeds have it."},
    {"tideline_late_changes_total", "counter", OF_TABLE, NUMBER(counters.counts[COUNT_LATE]),
     "Changes that came after one that they precede."},
    {"tideline_repeated_changes_total", "counter", OF_TABLE,
     NUMBER(counters.counts[COUNT_REPEATED]), "Changes that the table already had."},
    {"tideline_tied_changes_total", "counter", OF_TABLE, NUMBER(counters.counts[COUNT_TIED]),
     "Changes that only their arrival could order."},
    {"tideline_columns_added_total", "counter", OF_TABLE,
     NUMBER(counters.counts[COUNT_COLUMNS_ADDED]), "Columns that the source has added."},
    {"tideline_columns_dropped_total", "counter", OF_TABLE,
     NUMBER(counters.counts[COUNT_COLUMNS_DROPPED]), "Columns that the source has dropped."},
    {"tideline_columns_retyped_total", "counter", OF_TABLE,
     NUMBER(counters.counts[COUNT_COLUMNS_RETYPED]),
     "Times that the source has given a column another type."},
    {"tideline_bad_records_total", "counter", OF_TABLE, NUMBER(counters.counts[COUNT_DEAD_LETTERS]),
     "Records set aside as dead letters."},
    {"tideline_lag_records", "gauge", OF_TABLE, NUMBER(totals.lag_records),
     "Offsets that are written and not yet committed."},
    {"tideline_lag_seconds", "gauge", OF_TABLE, SECONDS(totals.lag_ms),
     "How long the oldest record that is not committed has waited."},
    {"tideline_commit_duration_seconds", "histogram", OF_TABLE, write_commits, 0,
     "How long the commits took that the table was in."},
    {"tideline_last_commit_timestamp_seconds", "gauge", OF_TABLE, SECONDS(committed_ms),
     "When the table last committed, which an idle one does not."},
    {"tideline_restore_remaining_records", "gauge", OF_TABLE, NUMBER(totals.restore_remaining),
     "Changelog offsets that are yet to be restored."},
    {"tideline_state_bytes", "gauge", OF_TABLE, NUMBER(totals.state_bytes),
     "An estimate of the disk that the running shards take."},
    {"tideline_table_stopped", "gauge", OF_TABLE, NUMBER(stopped),
     "1 if an error has stopped the table, or one of its shards here."},
    {"tideline_shards_owned", "gauge", OF_TABLE, NUMBER(totals.shards_owned),
     "Shards that this process has."},
    {"tideline_ready", "gauge", OF_PROCESS, NUMBER(ready), "1 while /readyz gives 200."},
    {"tideline_build_info", "gauge", OF_PROCESS, write_version, 0, "1, with the version."},
    {"process_cpu_seconds_total", "counter", OF_PROCESS, SECONDS(usage.cpu_ms),
     "CPU time, in user and kernel mode."},
    {"process_resident_memory_bytes", "gauge", OF_PROCESS, NUMBER(usage.resident_bytes),
     "Resident memory."},
    {"process_open_fds", "gauge", OF_PROCESS, NUMBER(usage.open_files), "Open file descriptors."},
    {"process_max_fds", "gauge", OF_PROCESS, NUMBER(usage.open_files_max),
     "The limit on open file descriptors."},
    {"process_start_time_seconds", "gauge", OF_PROCESS, SECONDS(started_ms),
     "When the run started."},
};

static struct subject subject_of(const struct overview *overview,
                                 const struct table_overview *table)
{
    struct table_totals totals = overview_add_up(overview, table);
    return (struct subject){
        .table = table->reading->name,
        .counters = table->counters,
        .totals = totals,
        .stopped = totals.activity == ACTIVITY_STOPPED,
        .committed_ms = table->counters.committed_ms ? table->counters.committed_ms : UNKNOWN,
    };
}

void metrics_serve(const struct monitor_context *context, const struct http_request *request,
                   struct http_response *response)
{
    (void)request;
    struct overview overview;
    monitor_take_overview(context, &overview);
    struct subject process = {.version = context->setup.version,
                              .ready = !overview.unready,
                              .started_ms = context->started_ms,
                              .usage = usage_measure()};
    struct subject *tables = arena_zeroed(&overview.arena, overview.tables.count, sizeof *tables);
    for (size_t i = 0; i < overview.tables.count; i++)
        tables[i] = subject_of(&overview, overview.tables.items[i]);

    response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    for (const struct metric *metric = metrics; metric < metrics + ARRAY_COUNT(metrics); metric++) {
        buffer_format(&response->body, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help,
                      metric->name, metric->type);
        if (metric->scope == OF_PROCESS)
            metric->write(&response->body, metric, &process);
        for (size_t i = 0; metric->scope == OF_TABLE && i < overview.tables.count; i++)
            metric->write(&response->body, metric, &tables[i]);
    }
    overview_free(&overview);
}
