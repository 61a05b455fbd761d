#include "processor/init/from_catalog.h"

#include "base/text.h"
#include "processor/init/catalog.h"
#include "processor/init/draft.h"
#include "processor/language/spelling.h"

#define INDENT "    "

static void write_derived_name(struct buffer *out, const struct catalog_table *table,
                               const char *suffix)
{
    struct buffer name = {0};
    buffer_format(&name, "%s%s", table->name, suffix);
    spell_name(out, buffer_text(&name));
    buffer_free(&name);
}

static void write_source(struct buffer *out, const struct catalog_table *table)
{
    buffer_format(out, "CREATE SOURCE ");
    write_derived_name(out, table, "_in");
    for (size_t i = 0; i < table->option_count; i++) {
        buffer_format(out, "%s%s = ", i ? ", " : " WITH (", table->options[i].name);
        spell_string(out, slice_of(table->options[i].value));
    }
    buffer_format(out, ");\n");
}

static bool is_operation(const struct catalog_table *table, const char *column)
{
    const struct catalog_setting *operation = &table->settings[PARAMETER_OPERATION_COLUMN];
    return operation->count &&
           text_equal_folded(slice_of(column), slice_of(operation->values->text));
}

static void write_columns(struct buffer *out, const struct catalog_table *table)
{
    size_t written = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct catalog_column *column = &table->columns[i];
        if (!column->type || is_operation(table, column->name))
            continue;
        buffer_format(out, "%s\n" INDENT, written++ ? "," : " (");
        spell_column(out, column->name, SPELLING_READABLE);
        buffer_format(out, " %s", column->type);
    }
    buffer_format(out, "%s", written ? "\n)" : "");
}

static void write_properties(struct buffer *out, const struct catalog_table *table)
{
    size_t written = 0;
    for (enum parameter id = PARAMETER_FIRST_PROPERTY; id < PARAMETER_COUNT; id++) {
        const struct catalog_setting *setting = &table->settings[id];
        if (setting->count == 0)
            continue;
        buffer_format(out, "%s\n" INDENT "-- From %s.\n" INDENT "'%s' = ",
                      written++ ? "," : " TBLPROPERTIES (", setting->origin, parameter_names[id]);
        spell_string(out, slice_of(setting->values->text));
    }
    buffer_format(out, "%s", written ? "\n)" : "");
}

/* Returns NULL, and writes nothing, if the parameter is not given. */
static const struct catalog_setting *begin_clause(struct buffer *out,
                                                  const struct catalog_table *table,
                                                  enum parameter id, const char *words)
{
    const struct catalog_setting *setting = &table->settings[id];
    if (setting->count == 0)
        return NULL;
    buffer_format(out, "\n" INDENT "-- From %s.\n" INDENT "%s", setting->origin, words);
    return setting;
}

static void write_names(struct buffer *out, const struct catalog_setting *setting)
{
    for (size_t i = 0; setting && i < setting->count; i++) {
        buffer_format(out, "%s", i ? ", " : "(");
        spell_column(out, setting->values[i].text, SPELLING_READABLE);
    }
    buffer_format(out, "%s", setting ? ")" : "");
}

static void write_deletes(struct buffer *out, const struct catalog_table *table)
{
    const struct catalog_setting *operation = &table->settings[PARAMETER_OPERATION_COLUMN];
    const struct catalog_setting *deletes = &table->settings[PARAMETER_DELETE_VALUE];
    if (operation->count == 0)
        return;
    buffer_format(out,
                  "\n" INDENT "-- The operation column is from %s, and its delete value from %s.",
                  operation->origin, deletes->origin);
    buffer_format(out, "\n" INDENT "APPLY AS DELETE WHEN ");
    spell_column(out, operation->values->text, SPELLING_READABLE);
    for (size_t i = 0; i < deletes->count; i++) {
        buffer_format(out, "%s", i ? ", " : deletes->count > 1 ? " IN (" : " = ");
        if (deletes->values[i].quoted)
            spell_string(out, slice_of(deletes->values[i].text));
        else
            buffer_format(out, "%s", deletes->values[i].text);
    }
    buffer_format(out, "%s\n" INDENT "COLUMNS * EXCEPT ", deletes->count > 1 ? ")" : "");
    write_names(out, operation);
}

static void write_sequence(struct buffer *out, const struct catalog_table *table)
{
    const struct catalog_setting *sequence =
        begin_clause(out, table, PARAMETER_SEQUENCE_BY, "SEQUENCE BY ");
    if (sequence && sequence->count == 1) {
        spell_column(out, sequence->values->text, SPELLING_READABLE);
    } else if (sequence) {
        buffer_format(out, "STRUCT");
        write_names(out, sequence);
    } else if (!catalog_option(table, "load")) {
        buffer_format(out,
                      "\n" INDENT
                      "-- No sequence_by is given, so changes are ordered by _commit_timestamp.");
    }
}

static void write_flow(struct buffer *out, const struct catalog_table *table)
{
    const struct catalog_setting *nulls = &table->settings[PARAMETER_IGNORE_NULL_UPDATES];
    buffer_format(out, "CREATE FLOW ");
    write_derived_name(out, table, "_cdc");
    buffer_format(out, " AS AUTO CDC INTO ");
    spell_name(out, table->name);
    buffer_format(out, "\n" INDENT "FROM %s(",
                  catalog_option(table, "load") ? "SNAPSHOT" : "STREAM");
    write_derived_name(out, table, "_in");
    buffer_format(out, ")");
    write_names(out, begin_clause(out, table, PARAMETER_KEYS, "KEYS "));
    write_sequence(out, table);
    write_deletes(out, table);
    if (nulls->count && strcmp(nulls->values->text, "true") == 0)
        begin_clause(out, table, PARAMETER_IGNORE_NULL_UPDATES, "IGNORE NULL UPDATES");
    const struct catalog_setting *type =
        begin_clause(out, table, PARAMETER_SCD_TYPE, "STORED AS SCD TYPE ");
    buffer_format(out, "%s",
                  type ? type->values->text
                       : "\n" INDENT "-- The default.\n" INDENT "STORED AS SCD TYPE 1");
    write_names(out, begin_clause(out, table, PARAMETER_TRACK_HISTORY, "TRACK HISTORY ON "));
    buffer_format(out, ";\n");
}

static void write_table(struct buffer *out, const struct catalog_table *table)
{
    buffer_append_byte(out, '\n');
    write_source(out, table);
    buffer_format(out, "CREATE STREAMING TABLE ");
    spell_name(out, table->name);
    write_columns(out, table);
    write_properties(out, table);
    buffer_format(out, ";\n");
    write_flow(out, table);
}

static bool check_parses(struct slice text, struct error *err)
{
    struct pipeline *pipeline = pipeline_parse(text, "derived SQL", err);
    bool parsed = pipeline != NULL;
    pipeline_free(pipeline);
    return parsed;
}

static bool write_tables(struct buffer *out, const struct catalog_table *tables, size_t count,
                         struct error *err)
{
    draft_comment(out, "",
                  "Derived from a catalog of %zu table%s. Paths are as it has them, and "
                  "relative to this file.",
                  count, count == 1 ? "" : "s");
    for (size_t i = 0; i < count; i++) {
        size_t start = out->size;
        write_table(out, &tables[i]);
        if (!check_parses(slice_after(buffer_slice(out), start + 1), err))
            return error_locate(err, "table \"%.180s\"", tables[i].name);
    }
    return check_parses(buffer_slice(out), err);
}

bool init_from_catalog(const char *path, FILE *out, struct error *err)
{
    struct arena arena = {0};
    struct buffer text = {0};
    struct catalog_table *tables;
    size_t count;
    bool done = catalog_read(path, &arena, &tables, &count, err) &&
                (write_tables(&text, tables, count, err) || error_locate(err, "%s", path));
    if (done)
        fputs(buffer_text(&text), out);
    buffer_free(&text);
    arena_free(&arena);
    return done;
}
