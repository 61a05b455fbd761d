/* repair.c: the commands replay, rollback, verify, resend and prune. */
#include "processor/repair/repair.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "processor/backup/checkpoint.h"
#include "processor/cli/repair_report.h"
#include "processor/cli/stored.h"
#include "processor/language/path.h"

struct repair_call {
    const struct call *call;
    struct pipeline *pipeline;
    struct run_options options;
    struct repair repair;
    struct repair_session session;
    struct repair_report report;
    LIST(const struct table *) tables;
    struct arena arena;
};

static void add_table(struct repair_call *job, const struct table *table)
{
    for (size_t i = 0; table && i < job->tables.count; i++)
        if (strcmp(job->tables.items[i]->name, table->name) == 0)
            return;
    if (table)
        LIST_PUSH(job->tables, table);
}

/* A table that has never run has nothing to repair, unless a checkpoint has it. */
static void list_tables(struct repair_call *job)
{
    const struct view *checkpoint = job->repair.checkpoint;
    for (size_t i = 0; i < job->session.table_names.count; i++) {
        const char *name = job->session.table_names.items[i];
        struct table_view stored = {name, .definition = (struct definition *)control_definition(
                                              job->session.control, name)};
        add_table(job, stored_match(job->pipeline, &stored, &job->arena));
    }
    for (size_t i = 0; checkpoint && i < checkpoint->tables.count; i++)
        add_table(job, stored_match(job->pipeline, &checkpoint->tables.items[i], &job->arena));
}

static bool choose_tables(struct repair_call *job, struct error *err)
{
    const char *only = call_text(job->call, FLAG_TABLE);
    list_tables(job);
    if (job->tables.count == 0) {
        error_set(err, ERROR_FATAL, "state_missing", "nothing is stored for the pipeline's tables");
        return error_hint(err,
                          "Check --state, or -b and --name. State that was lost comes back with "
                          "`rollback --to CHECKPOINT`.");
    }
    const char **names = arena_zeroed(&job->arena, job->tables.count, sizeof *names);
    for (size_t i = 0; only && i < job->tables.count; i++) {
        names[i] = job->tables.items[i]->name;
        if (text_equal_folded(slice_of(names[i]), slice_of(only))) {
            job->tables.items[0] = job->tables.items[i];
            job->tables.count = 1;
            return true;
        }
    }
    if (!only)
        return true;
    const char *nearest = text_nearest(slice_of(only), names, job->tables.count);
    error_set(err, ERROR_USAGE, "table_unknown", "the pipeline has no stored table \"%s\"", only);
    return nearest ? error_hint(err, "Did you mean \"%s\"?", nearest)
                   : error_hint(err, "`tideline status` lists the tables.");
}

/* `*recovered` is whether the table had first to be brought back. */
static bool repair_once(struct repair_call *job, const struct table *table, bool *recovered,
                        struct error *err)
{
    struct table_handle handle;
    bool done = table_handle_open(&handle, &job->session, table->name, err);
    handle.table = table;
    *recovered = job->session.broker && !handle.live.definition;
    if (done && handle.lost && job->repair.checkpoint)
        log_info("table \"%s\": its changelog is lost. It is rebuilt from the checkpoint up to the "
                 "group's offsets, "
                 "which the feed has already",
                 table->name);
    repair_report_begin(&job->report, table->name);
    done = done && repair_table(&job->repair, &handle, err);
    if (done)
        repair_report_end(&job->report, &job->repair);
    table_handle_close(&handle);
    return done;
}

static bool repair_one(struct repair_call *job, const struct table *table, struct error *err)
{
    bool recovered = false;
    if (repair_once(job, table, &recovered, err))
        return !recovered || job->repair.kind != REPAIR_ROLLBACK || !job->session.writes ||
               repair_once(job, table, &recovered, err);
    if (job->tables.count == 1 ||
        !(error_is(err, "no_history") || error_is(err, "table_unknown") ||
          error_is(err, "feed_unknown") || error_is(err, "stamp_mismatch")))
        return false;
    log_warning("%s, so it is left as it is", err->message);
    return true;
}

static bool conclude(struct repair_call *job, struct error *err)
{
    if (job->report.table_count == 0)
        return false;
    if (job->repair.kind != REPAIR_VERIFY) {
        if (!job->session.writes)
            log_info("nothing was changed: add --execute to do this");
        return true;
    }
    if (job->report.finding_count == 0) {
        log_info("the store is sound, and equals its rebuilt copy");
        return true;
    }
    error_set(err, ERROR_FATAL, ERROR_DIFFERENCE_FOUND, "found %" PRIu64 " difference%s",
              job->report.finding_count, job->report.finding_count == 1 ? "" : "s");
    return error_hint(
        err, "`tideline replay` with the same --from makes the table equal to the rebuilt one.");
}

static bool check_archive(struct repair_call *job, struct error *err)
{
    const char *folder = job->repair.archive;
    struct slice path = folder ? slice_of(path_absolute(&job->arena, folder)) : NO_SLICE;
    for (; path.size; path.size--) {
        if (path.data[path.size - 1] != '/' || !map_get(&job->pipeline->source_paths, path))
            continue;
        error_set(err, ERROR_USAGE, "repair_refused",
                  "the archive \"%s\" is inside a folder that a source reads", folder);
        return error_hint(err, "It would be read as input. Choose another folder.");
    }
    return true;
}

static bool perform(struct repair_call *job, const char *checkpoint, struct error *err)
{
    const struct call *call = job->call;
    job->pipeline = pipeline_load(call->operands[0], err);
    if (!job->pipeline || !check_archive(job, err))
        return false;
    if (checkpoint &&
        !(job->repair.checkpoint = checkpoint_open(call_text(call, FLAG_STATE), checkpoint, err)))
        return false;
    if (checkpoint && view_is_of_files(job->repair.checkpoint) !=
                          (!call->kafka && !job->pipeline->reads_topics)) {
        error_set(err, ERROR_USAGE, "repair_refused",
                  "the checkpoint is of a pipeline that runs %s brokers",
                  view_is_of_files(job->repair.checkpoint) ? "without" : "with");
        return error_hint(err, "Its offsets mean nothing here. Use a checkpoint of this pipeline, "
                               "or check -b and --name.");
    }
    job->options = stored_run_options(call, job->pipeline);
    bool writes = job->repair.kind != REPAIR_VERIFY && call_has(call, FLAG_EXECUTE);
    repair_report_open(&job->report, call, &job->repair, writes);
    bool done = session_open(&job->session, &job->options, writes, err) && choose_tables(job, err);
    for (size_t i = 0; done && i < job->tables.count; i++)
        done = repair_one(job, job->tables.items[i], err);
    repair_report_close(&job->report);
    done = done && conclude(job, err);
    session_close(&job->session);
    return done;
}

static bool run_job(const struct call *call, struct repair repair, const char *checkpoint,
                    struct error *err)
{
    static const enum flag_id shown[] = {FLAG_FROM, FLAG_TO, FLAG_BEFORE, FLAG_ARCHIVE, FLAG_FEED};
    struct buffer command = {0};
    buffer_append(&command, slice_of(call->command->name));
    for (size_t i = 0; i < ARRAY_COUNT(shown); i++)
        if (call->command->flags & FLAG_BIT(shown[i]) && call_text(call, shown[i]))
            buffer_format(&command, " %s %s", flag_table[shown[i]].name, call_text(call, shown[i]));
    struct repair_call job = {call, .repair = repair};
    job.repair.command = buffer_text(&command);
    bool done = perform(&job, checkpoint, err);
    view_close(job.repair.checkpoint);
    if (job.pipeline)
        pipeline_free(job.pipeline);
    free(job.tables.items);
    arena_free(&job.arena);
    buffer_free(&command);
    return done;
}

static const char *required(const struct call *call, enum flag_id id, const char *choices,
                            struct error *err)
{
    if (call_text(call, id))
        return call_text(call, id);
    error_set(err, ERROR_USAGE, "flag_missing", "%s needs %s", call->command->name,
              flag_table[id].name);
    error_hint(err, "Give %s %s.", flag_table[id].name, choices);
    return NULL;
}

static bool run_from(const struct call *call, enum repair_kind kind, const char *from,
                     struct error *err)
{
    enum repair_base base = strcmp(from, "stored") == 0   ? BASE_STORED
                            : strcmp(from, "source") == 0 ? BASE_SOURCE
                                                          : BASE_CHECKPOINT;
    return run_job(call, (struct repair){.kind = kind, .base = base},
                   base == BASE_CHECKPOINT ? from : NULL, err);
}

bool command_replay(const struct call *call, struct error *err)
{
    const char *from =
        required(call, FLAG_FROM, "stored, source, or a checkpoint's name or path", err);
    return from && run_from(call, REPAIR_REPLAY, from, err);
}

bool command_verify(const struct call *call, struct error *err)
{
    const char *from = call_text(call, FLAG_FROM);
    return run_from(call, REPAIR_VERIFY, from ? from : "source", err);
}

bool command_rollback(const struct call *call, struct error *err)
{
    const char *to = required(call, FLAG_TO, "empty, a stamp, or a checkpoint's name or path", err);
    if (!to)
        return false;
    struct repair repair = {.kind = REPAIR_ROLLBACK, .base = BASE_CHECKPOINT};
    if (strcmp(to, "empty") == 0) {
        repair.base = BASE_SOURCE;
    } else if (!checkpoint_is_named_by(to)) {
        repair.base = BASE_STORED;
        repair.stamp = to;
    }
    return run_job(call, repair, repair.base == BASE_CHECKPOINT ? to : NULL, err);
}

bool command_resend(const struct call *call, struct error *err)
{
    return run_job(call, (struct repair){.kind = REPAIR_RESEND, .feed = call_text(call, FLAG_FEED)},
                   NULL, err);
}

bool command_prune(const struct call *call, struct error *err)
{
    struct repair repair = {
        .kind = REPAIR_PRUNE,
        .stamp = required(call, FLAG_BEFORE, "the stamp before which history is to go", err),
        .archive = call_text(call, FLAG_ARCHIVE)};
    return repair.stamp && run_job(call, repair, NULL, err);
}
