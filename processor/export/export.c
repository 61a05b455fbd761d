#include "processor/export/export.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "processor/export/origin.h"
#include "processor/export/typing.h"

/* A file ends at the first pause after so much of the feed's text. */
#define FILE_FEED_BYTES (512 * MIB)

/* In following: between looks at a quiet feed, and after a file, so that files are not tiny. */
#define LOOK_PAUSE_MS 500
#define FILE_PAUSE_MS 10000
#define NAP_MS 100

#define ERROR_INTERRUPTED "interrupted"

struct exporter {
    const struct export_options *options;
    struct target *target;
    struct export_origin origin;
    struct export_place reached; /* The target's place, or past it where there was no record. */
    struct arena arena;
    int64_t record_count, file_count;

    /* Of a round. */
    struct span span;
    struct typing typing;
    size_t file_feed_bytes;
};

static bool check_running(const struct exporter *exporter, struct error *err)
{
    if (!atomic_load(exporter->options->interrupted))
        return true;
    error_set(err, ERROR_FATAL, ERROR_INTERRUPTED, "the export was stopped before its end");
    return error_hint(err, "Give the command again. It goes on from its last file.");
}

static bool profile_record(void *context, struct slice record, struct error *err)
{
    struct exporter *exporter = context;
    return check_running(exporter, err) && typing_profile(&exporter->typing, record, err);
}

static bool profile(struct exporter *exporter, bool with_types, struct error *err)
{
    typing_forget_profile(&exporter->typing);
    return (!with_types || origin_read_columns(exporter->options, &exporter->typing.stored, err)) &&
           span_read(&exporter->span, (struct span_visitor){profile_record, NULL, exporter}, err);
}

/* The table's types are costly to get, and only a new column needs them. */
static bool choose_types(struct exporter *exporter, struct error *err)
{
    struct typing *typing = &exporter->typing;
    columns_copy(&typing->columns, &exporter->target->columns);
    bool is_first = typing->columns.count == 0;
    if (!profile(exporter, is_first, err) ||
        (!is_first && typing_has_new(typing) && !profile(exporter, true, err)))
        return false;
    typing_settle(typing);
    return true;
}

static bool write_record(void *context, struct slice record, struct error *err)
{
    struct exporter *exporter = context;
    const struct slice *cells = typing_cells(&exporter->typing, record, err);
    exporter->file_feed_bytes += record.size;
    return cells && check_running(exporter, err) &&
           target_add(exporter->target, &exporter->typing.columns, cells, err);
}

static bool commit(struct exporter *exporter, struct error *err)
{
    int64_t count = exporter->target->row_count;
    if (!target_commit(exporter->target, &exporter->span.place, err))
        return false;
    place_assign(&exporter->reached, &exporter->span.place);
    exporter->record_count += count;
    exporter->file_count += count > 0;
    exporter->file_feed_bytes = 0;
    return true;
}

static bool commit_if_full(void *context, struct error *err)
{
    struct exporter *exporter = context;
    uint64_t most = exporter->options->batch_records_max;
    return (exporter->file_feed_bytes < FILE_FEED_BYTES &&
            (!most || (uint64_t)exporter->target->row_count < most)) ||
           commit(exporter, err);
}

/* The target is loaded before the table is looked at, and so is never ahead of it. */
static bool find_span(struct exporter *exporter, struct error *err)
{
    const struct export_options *options = exporter->options;
    if (!exporter->target) {
        exporter->target = target_load(options->folder, options->format, err);
        if (!exporter->target)
            return false;
        place_free(&exporter->reached);
        place_assign(&exporter->reached, &exporter->target->place);
    }
    arena_reset(&exporter->arena);
    if (!origin_find(&exporter->origin, options, &exporter->arena, err))
        return false;
    int64_t *table = place_number(&exporter->reached, "table");
    if (exporter->target->next > 0 && *table != exporter->origin.token) {
        span_refuse_foreign(exporter->origin.feed.location, err);
        return error_detail(err, "That was of another table or group.");
    }
    *table = exporter->origin.token;
    exporter->span.feed = exporter->origin.feed;
    return span_find(&exporter->span, &exporter->reached, err);
}

static bool export_round(struct exporter *exporter, struct error *err)
{
    struct span_visitor writer = {write_record, commit_if_full, exporter};
    bool done = find_span(exporter, err) &&
                (exporter->span.is_empty ||
                 (choose_types(exporter, err) && span_read(&exporter->span, writer, err) &&
                  commit(exporter, err)));
    span_free(&exporter->span);
    typing_free(&exporter->typing);
    exporter->span = (struct span){0};
    exporter->typing = (struct typing){0};
    exporter->file_feed_bytes = 0;
    return done;
}

static bool catch_up(struct exporter *exporter, struct error *err)
{
    while (!export_round(exporter, err)) {
        target_free(exporter->target);
        exporter->target = NULL;
        if (!error_is(err, ERROR_EXPORT_OVERTAKEN))
            return false;
        log_info("%s, so this export goes on from what is there", err->message);
    }
    return true;
}

static bool await_news(struct exporter *exporter, int64_t pause_ms, struct error *err)
{
    for (bool has_news = false; !has_news; pause_ms = LOOK_PAUSE_MS) {
        for (; pause_ms > 0 && !atomic_load(exporter->options->interrupted); pause_ms -= NAP_MS)
            clock_sleep_ms(NAP_MS);
        if (!check_running(exporter, err) ||
            !span_has_news(exporter->origin.feed, &exporter->reached, &has_news, err))
            return false;
    }
    return true;
}

/* It ends only by a failure or a signal. */
static bool follow(struct exporter *exporter, struct error *err)
{
    for (;;) {
        int64_t file_count = exporter->file_count;
        if (!catch_up(exporter, err) ||
            !await_news(exporter, exporter->file_count > file_count ? FILE_PAUSE_MS : LOOK_PAUSE_MS,
                        err))
            return error_is(err, ERROR_INTERRUPTED);
    }
}

bool export_run(const struct export_options *options, struct error *err)
{
    struct exporter exporter = {.options = options};
    bool done = options->follows ? follow(&exporter, err) : catch_up(&exporter, err);
    if (done || exporter.file_count)
        log_info("exported %" PRId64 " record%s in %" PRId64 " file%s to \"%s\"",
                 exporter.record_count, exporter.record_count == 1 ? "" : "s", exporter.file_count,
                 exporter.file_count == 1 ? "" : "s", options->folder);
    target_free(exporter.target);
    place_free(&exporter.reached);
    arena_free(&exporter.arena);
    return done;
}
