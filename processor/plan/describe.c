#include <stdlib.h>

#include "processor/language/pipeline.h"
#include "processor/language/spelling.h"
#include "processor/plan/meaning.h"
#include "schemas/types/instant.h"

/* Each clause below starts with `lead`, which ends the line before it. */
struct sql_writer {
    struct buffer *out;
    const char *lead;
    enum spelling spelling;
};

static void start_clause(const struct sql_writer *writer, const char *phrase)
{
    buffer_format(writer->out, "%s%s ", writer->lead, phrase);
}

static void write_keys(const struct sql_writer *writer, const struct table *table)
{
    if (table->key_count == 0) {
        buffer_format(writer->out, "%s-- KEYS: the fields of the Kafka key", writer->lead);
        return;
    }
    start_clause(writer, "KEYS");
    spell_columns(writer->out, table->keys, table->key_count, writer->spelling);
}

static void write_condition(const struct sql_writer *writer, const char *phrase,
                            const struct condition *condition, const struct flow *flow)
{
    if (!condition)
        return;
    start_clause(writer, phrase);
    spell_condition(writer->out, condition, flow->fields, writer->spelling);
}

static void write_sequence(const struct sql_writer *writer, const struct flow *flow)
{
    start_clause(writer, "SEQUENCE BY");
    if (flow->sequence_is_struct)
        buffer_format(writer->out, "STRUCT(");
    for (size_t i = 0; i < flow->sequence_count; i++) {
        if (i)
            buffer_format(writer->out, ", ");
        spell_field(writer->out, &flow->fields[flow->sequence[i]], writer->spelling);
    }
    if (flow->sequence_is_struct)
        buffer_format(writer->out, ")");
}

static void write_flow_clauses(const struct sql_writer *writer, const struct flow *flow)
{
    if (!flow->snapshot)
        write_sequence(writer, flow);
    write_condition(writer, "WHERE", flow->where, flow);
    write_condition(writer, "APPLY AS DELETE WHEN", flow->delete_when, flow);
    write_condition(writer, "APPLY AS TRUNCATE WHEN", flow->truncate_when, flow);
    start_clause(writer, "COLUMNS");
    spell_pick(writer->out, &flow->columns, writer->spelling);
    if (flow->ignore_nulls) {
        start_clause(writer, "IGNORE NULL UPDATES ON");
        spell_pick(writer->out, flow->ignore_nulls, writer->spelling);
    }
    if (flow->update_list) {
        start_clause(writer, "COLUMNS TO UPDATE");
        spell_field(writer->out, &flow->fields[*flow->update_list], writer->spelling);
    }
}

static void write_tracking(const struct sql_writer *writer, const struct table *table)
{
    if (table->scd_type != 2)
        return;
    start_clause(writer, "TRACK HISTORY ON");
    spell_pick(writer->out, &table->tracked, writer->spelling);
}

static void describe_start(struct start start, struct buffer *out)
{
    if (start.has_version) {
        buffer_append_decimal(out, (uint64_t)start.version);
        return;
    }
    if (start.kind != START_TIME) {
        buffer_format(out, start.kind == START_LATEST ? "'latest'" : "'earliest'");
        return;
    }
    size_t opening = out->size;
    instant_write(
        out, (struct instant){start.time_ms / 1000, (int32_t)(start.time_ms % 1000) * 1000000});
    out->data[opening] = out->data[out->size - 1] = '\'';
}

static void describe_load(const struct source *source, struct buffer *out)
{
    buffer_format(out, ",\n    load = '%s', allow_empty = '%s'", spelling_loads[source->load],
                  source->allow_empty ? "true" : "false");
    if (source->parts != PARTS_AUTO)
        buffer_format(out, ", parts = '%s'", spelling_parts[source->parts]);
    if (source->delta_column) {
        buffer_format(out, ", delta_column = ");
        spell_string(out, slice_of(source->delta_column));
    }
}

static void describe_source(const struct flow *flow, struct buffer *out)
{
    const struct source *source = flow->source;
    buffer_format(out, "CREATE SOURCE ");
    spell_name(out, source->name);
    buffer_format(out, " WITH (%s = ", source->kind == SOURCE_PATH ? "path" : "topic");
    spell_string(out, slice_of(source->location));
    buffer_format(out, ",\n    format = '%s', encoding = '%s', start = ",
                  spelling_formats[source->format], spelling_encodings[source->encoding]);
    describe_start(source->start, out);
    buffer_format(out, ", repartition = '%s'", spelling_repartitions[source->repartition]);
    if (source->trusts_keys)
        buffer_format(out, ",\n    check_keys = 'false'");
    if (source->date_order != DATE_ORDER_UNKNOWN)
        buffer_format(out, ",\n    date_order = '%s'", spelling_date_orders[source->date_order]);
    if (source->placeholder) {
        buffer_format(out, ",\n    unavailable_value_placeholder = ");
        spell_string(out, slice_of(source->placeholder));
    }
    if (flow->snapshot)
        describe_load(source, out);
    if (source->charset) {
        buffer_format(out, ",\n    charset = ");
        spell_string(out, slice_of(source->charset));
    }
    if (source->headerless)
        buffer_format(out, ",\n    header = 'false'");
    if (source->escape != CSV_ESCAPE_AUTO)
        buffer_format(out, ",\n    escape = '%s'", spelling_escapes[source->escape]);
    if (source->separator) {
        buffer_format(out, ",\n    separator = ");
        spell_string(out, source->separator == '\t' ? SLICE("tab")
                                                    : (struct slice){&source->separator, 1});
    }
    buffer_format(out, ");\n");
}

/* A declared name is terminated, like all of a pipeline's text. */
static void write_declared(struct buffer *out, struct typed_column column, enum spelling spelling)
{
    spell_column(out, column.name.data, spelling);
    buffer_append_byte(out, ' ');
    spell_type(out, column.type);
}

static void describe_declaration(const struct table *table, struct buffer *out)
{
    buffer_format(out, "CREATE STREAMING TABLE ");
    spell_name(out, table->name);
    for (size_t i = 0; i < table->declared_count; i++) {
        buffer_format(out, "%s\n    ", i ? "," : " (");
        write_declared(out, table->declared[i], SPELLING_READABLE);
    }
    buffer_format(
        out, "%s\n    TBLPROPERTIES ('deletes' = '%s', 'new_columns' = '%s', 'on_error' = '%s'",
        table->declared_count ? ")" : "", spelling_deletes[table->deletes],
        spelling_new_columns[table->new_columns], spelling_on_errors[table->dead_letters]);
    if (table->missing_keys != MISSING_KEYS_STOP)
        buffer_format(out, ",\n    'missing_keys' = '%s'",
                      spelling_missing_keys[table->missing_keys]);
    if (table->source_tables != SOURCE_TABLES_AUTO)
        buffer_format(out, ",\n    'source_tables' = '%s'",
                      spelling_source_tables[table->source_tables]);
    if (table->surrogate_key) {
        buffer_format(out, ",\n    'surrogate_key' = ");
        spell_string(out, slice_of(table->surrogate_key));
    }
    buffer_format(out, ");\n");
}

static void describe_alterations(const struct table *table, struct buffer *out)
{
    for (size_t i = 0; i < table->renames.count; i++) {
        spell_rename(out, table->name, table->renames.items[i].from, table->renames.items[i].to);
        buffer_append_byte(out, '\n');
    }
    for (size_t i = 0; i < table->optional.count; i++) {
        spell_optional(out, table->name, table->optional.names[i]);
        buffer_append_byte(out, '\n');
    }
}

static void describe_feed(const struct table *table, const struct feed *feed, struct buffer *out)
{
    buffer_format(out, "CREATE FEED ");
    spell_name(out, feed->name);
    buffer_format(out, " FROM ");
    spell_name(out, table->name);
    buffer_format(out, " WITH (");
    if (feed->location) {
        buffer_format(out, "%s = ", feed->path ? "path" : "topic");
        spell_string(out, slice_of(feed->location));
        buffer_format(out, ",\n    ");
    }
    buffer_format(out, "shape = '%s', encoding = '%s', rows = '%s');\n",
                  spelling_shapes[feed->style.shape], spelling_feed_encodings[feed->style.encoding],
                  spelling_rows[feed->style.current_only]);
}

static void describe_flow(const struct table *table, const struct flow *flow, struct buffer *out)
{
    const struct sql_writer writer = {out, "\n    ", SPELLING_READABLE};
    buffer_format(out, "CREATE FLOW ");
    spell_name(out, flow->name);
    buffer_format(out, " AS AUTO CDC %sINTO ", flow->once ? "ONCE " : "");
    spell_name(out, table->name);
    buffer_format(out, "%sFROM %s(", writer.lead, flow->snapshot ? "SNAPSHOT" : "STREAM");
    spell_name(out, flow->source->name);
    buffer_format(out, ")");
    if (!flow_numbers_rows(flow))
        write_keys(&writer, table);
    write_flow_clauses(&writer, flow);
    buffer_format(out, "%sSTORED AS SCD TYPE %d", writer.lead, table->scd_type);
    write_tracking(&writer, table);
    buffer_format(out, ";\n");
}

void table_describe(const struct table *table, struct buffer *out)
{
    for (size_t i = 0; i < table->flow_count; i++) {
        size_t first = 0;
        while (table->flows[first].source != table->flows[i].source)
            first++;
        if (first == i)
            describe_source(&table->flows[i], out);
    }
    describe_declaration(table, out);
    describe_alterations(table, out);
    for (size_t i = 0; i < table->flow_count; i++)
        describe_flow(table, &table->flows[i], out);
    for (size_t i = 0; i < table->feed_count; i++)
        if (table->feeds[i].name)
            describe_feed(table, &table->feeds[i], out);
}

static int compare_lines(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static void write_columns_meaning(const struct table *table, struct buffer *out)
{
    struct arena arena = {0};
    struct buffer line = {0};
    struct slice *lines = arena_zeroed(&arena, table->declared_count, sizeof *lines);
    for (size_t i = 0; i < table->declared_count; i++) {
        buffer_set(&line, SLICE(MEANING_COLUMN));
        write_declared(&line, table->declared[i], SPELLING_CANONICAL);
        lines[i] = arena_copy(&arena, buffer_slice(&line));
    }
    qsort(lines, table->declared_count, sizeof *lines, compare_lines);
    for (size_t i = 0; i < table->declared_count; i++)
        buffer_append(out, lines[i]);
    if (table->new_columns != NEW_COLUMNS_ADD)
        buffer_format(out, MEANING_OTHERS "'%s'", spelling_new_columns[table->new_columns]);
    buffer_free(&line);
    arena_free(&arena);
}

static void write_properties_meaning(const struct table *table, struct buffer *out)
{
    if (table->deletes != DELETES_REMOVE)
        buffer_format(out, "\ndeletes = '%s'", spelling_deletes[table->deletes]);
    if (table->surrogate_key) {
        buffer_format(out, "\nsurrogate_key = ");
        spell_column(out, table->surrogate_key, SPELLING_CANONICAL);
    }
}

void table_meaning(const struct table *table, struct buffer *out)
{
    const struct sql_writer writer = {out, "\n", SPELLING_CANONICAL};
    buffer_format(out, "STORED AS SCD TYPE %d", table->scd_type);
    write_keys(&writer, table);
    write_tracking(&writer, table);
    write_properties_meaning(table, out);
    for (size_t i = 0; i < table->flow_count; i++) {
        const struct source *source = table->flows[i].source;
        if (table->flows[i].snapshot) {
            buffer_format(out, MEANING_SNAPSHOT);
        } else if (source->kind == SOURCE_PATH) {
            buffer_format(out, "\nFROM FILES");
        } else {
            start_clause(&writer, "FROM TOPIC");
            spell_string(out, slice_of(source->location));
        }
        if (source->date_order != DATE_ORDER_UNKNOWN)
            buffer_format(out, "\ndate_order = '%s'", spelling_date_orders[source->date_order]);
        if (source->placeholder) {
            buffer_format(out, "\nunavailable_value_placeholder = ");
            spell_string(out, slice_of(source->placeholder));
        }
        write_flow_clauses(&writer, &table->flows[i]);
    }
    write_columns_meaning(table, out);
    buffer_append_byte(out, '\n');
}
