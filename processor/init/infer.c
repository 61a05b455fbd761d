#include "processor/init/infer.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/log.h"
#include "connectors/files/file_dms.h"
#include "processor/bind/bind.h"
#include "processor/init/draft.h"
#include "processor/init/sample_take.h"
#include "processor/language/spelling.h"
#include "processor/plan/decide.h"
#include "schemas/json/display.h"

#define COMMENT_WIDTH 96
#define TABLE_NAME_BYTES_MAX 100

static void wrap(struct buffer *out, const char *indent, struct slice text)
{
    size_t room = COMMENT_WIDTH - strlen(indent) - strlen("-- ");
    while (text.size) {
        size_t size = MIN(room, text.size);
        while (size && size < text.size && text.data[size] != ' ')
            size--;
        if (size == 0)
            for (size = room; size < text.size && text.data[size] != ' ';)
                size++;
        buffer_format(out, "%s-- %.*s\n", indent, (int)size, text.data);
        text = slice_after(text, MIN(size + 1, text.size));
    }
}

void draft_comment(struct buffer *out, const char *indent, const char *format, ...)
{
    char text[4 * KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct buffer shown = {0};
    display_text(&shown, slice_of(text));
    wrap(out, indent, buffer_slice(&shown));
    buffer_free(&shown);
}

const char *draft_name(struct draft *draft, const char *name)
{
    struct buffer text = {0};
    spell_column(&text, name, SPELLING_READABLE);
    const char *copy = arena_text(&draft->arena, buffer_slice(&text));
    buffer_free(&text);
    return copy;
}

/* A topic's last part, or a file's name without its extensions. */
static const char *name_table(const struct sample *sample, struct arena *arena)
{
    char *name = arena_text(arena, slice_of(sample->location));
    char separator = sample->from_topic ? '.' : '/';
    for (size_t size = strlen(name); size && name[size - 1] == separator; size--)
        name[size - 1] = '\0';
    if (strrchr(name, separator))
        name = strrchr(name, separator) + 1;
    name[MIN(strcspn(name, "."), TABLE_NAME_BYTES_MAX)] = '\0';
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return name[strspn(name, "_")] ? name : "changes";
}

static void write_source(struct buffer *out, struct draft *draft, const char *name)
{
    const struct sample *sample = draft->sample;
    const struct format *format = draft->rows->format;
    if (sample->from_dms)
        draft_comment(out, "", "Format: the files are named as AWS DMS names them in S3.");
    else if (format == &format_plain)
        draft_comment(out, "", "Format: no envelope's marks were found, so each record is a row.");
    else
        draft_comment(out, "", "Format: the messages have the marks of %s.", format->name);
    if (draft->date_order != DATE_ORDER_UNKNOWN)
        draft_comment(out, "",
                      "Dates: some of those in the sample can be read only in this order.");
    if (!sample->from_topic && sample->location[0] != '/' && strcmp(sample->location, "-") != 0)
        draft_comment(out, "", "The path is relative to this file: save it where `init` was run.");

    buffer_format(out, "CREATE SOURCE %s WITH (%s = ", name, sample->from_topic ? "topic" : "path");
    spell_string(out, slice_of(sample->location));
    buffer_format(out, ", format = '%s'", format->option);
    if (sample->headerless)
        buffer_format(out, ", header = 'false'");
    if (draft->date_order != DATE_ORDER_UNKNOWN)
        buffer_format(out, ", date_order = '%s'", spelling_date_orders[draft->date_order]);
    buffer_format(out, ");\n\n");
}

static void write_pipeline(struct buffer *out, struct draft *draft)
{
    struct arena *arena = &draft->arena;
    const char *table = draft_name(draft, draft->table);
    const char *source = draft_name(draft, arena_format(arena, "%s_in", draft->table));
    write_source(out, draft, source);
    buffer_format(out, "%sCREATE STREAMING TABLE %s", buffer_text(&draft->table_notes), table);
    if (draft->columns.size)
        buffer_format(out, " (%s)", buffer_text(&draft->columns));
    buffer_format(out, ";\n");
    if (draft->sample->from_dms) {
        draft_comment(out, "", "The rows of the full load may lack the operation.");
        spell_optional(out, draft->table, DMS_OPERATION);
        buffer_append_byte(out, '\n');
    }
    buffer_format(out, "\nCREATE FLOW %s AS AUTO CDC INTO %s\n    FROM STREAM(%s)\n%s;\n",
                  draft_name(draft, arena_format(arena, "%s_cdc", draft->table)), table, source,
                  buffer_text(&draft->clauses));
}

/* Binds the sample as `run` would. */
struct trial {
    const struct table *table;
    struct schema_registry registry;
    struct definition *definition;
    struct binder *binder;
    struct columns columns;
    struct arena arena;
};

static bool adopt(struct trial *trial, struct definition *definition)
{
    if (!definition)
        return false;
    binder_free(trial->binder);
    definition_free(trial->definition);
    trial->definition = definition;
    trial->binder = binder_new(trial->table, definition, 0, trial->registry);
    return true;
}

/* Tries the first of the records. */
static bool try_record(struct trial *trial, const struct record *records, size_t count,
                       struct error *err)
{
    struct binding binding;
    arena_reset(&trial->arena);
    bool good = record_check(records, err) &&
                bind_record(trial->binder, records, &trial->arena, &binding, err);
    if (good && binding.kind == BOUND_UNDECIDED)
        good = adopt(trial, decide(trial->table, trial->definition, 0, records, count,
                                   trial->registry, err)) &&
               bind_record(trial->binder, records, &trial->arena, &binding, err);
    while (good) {
        struct change *own = &binding.changes[binding.count - 1];
        if (binding.kind == BOUND_CHANGES && own->kind == CHANGE_UPSERT)
            good = bind_row(trial->binder, own, &trial->columns, &trial->arena, err);
        if (!binding.more)
            break;
        good = good && bind_next(trial->binder, &trial->arena, &binding, err);
    }
    return good;
}

static void report_trial(struct buffer *out, const struct table *table, const struct sample *sample,
                         struct schema_registry registry)
{
    struct trial trial = {.table = table, .registry = registry};
    adopt(&trial, definition_draft(table));
    size_t count = sample->records.count, failed = 0;
    struct error first, later;
    for (size_t i = 0; i < count; i++)
        failed +=
            !try_record(&trial, &sample->records.items[i], count - i, failed ? &later : &first);
    if (failed) {
        log_warning("%zu of the %zu sampled records would stop the table: %s", failed, count,
                    first.message);
        draft_comment(out, "",
                      "WARNING: %zu of them would stop the table. The first: %s. %s To set such "
                      "records aside, give the table TBLPROPERTIES ('on_error' = 'dead-letter').",
                      failed, first.message, first.hint);
    }
    binder_free(trial.binder);
    definition_free(trial.definition);
    columns_free(&trial.columns);
    arena_free(&trial.arena);
}

static bool print_pipeline(struct draft *draft, struct schema_registry registry, FILE *out,
                           struct error *err)
{
    struct buffer head = {0}, body = {0};
    write_pipeline(&body, draft);
    struct pipeline *pipeline = pipeline_parse(buffer_slice(&body), "the new pipeline", err);
    size_t count = draft->sample->records.count;
    draft_comment(&head, "", "From a sample of %zu record%s.", count, count == 1 ? "" : "s");
    if (pipeline && !draft->keyless)
        report_trial(&head, pipeline->tables, draft->sample, registry);
    bool parsed = pipeline != NULL;
    if (parsed)
        fprintf(out, "%s\n%s", buffer_text(&head), buffer_text(&body));
    pipeline_free(pipeline);
    buffer_free(&head);
    buffer_free(&body);
    if (!parsed || !draft->keyless)
        return parsed;
    error_set(err, ERROR_USAGE, "keys_missing", "cannot tell the key of \"%s\"",
              draft->sample->location);
    return error_hint(err,
                      "The pipeline was printed without one. Name the key columns in its KEYS.");
}

bool init_from_sample(const struct init_options *options, FILE *out, struct error *err)
{
    struct sample sample = {0};
    struct sampled_rows rows = {0};
    struct draft draft = {.sample = &sample, .rows = &rows};
    bool done = sample_take(&sample, options->location, options->kafka, options->group, err) &&
                rows_decode(&rows, &sample, options->registry, err);
    if (done) {
        draft.table = name_table(&sample, &draft.arena);
        draft_choose_types(&draft);
        draft_choose_clauses(&draft);
        done = print_pipeline(&draft, options->registry, out, err);
    }
    buffer_free(&draft.table_notes);
    buffer_free(&draft.columns);
    buffer_free(&draft.clauses);
    arena_free(&draft.arena);
    rows_free(&rows);
    sample_free(&sample);
    return done;
}
