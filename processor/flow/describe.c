#include "processor/flow/pipeline.h"
#include "processor/flow/spelling.h"

/* Each clause below starts with `lead`, which ends the line before it. */
struct writer {
    struct buffer *out;
    const char *lead;
    enum spelling spelling;
};

static void start_clause(const struct writer *writer, const char *phrase)
{
    buffer_format(writer->out, "%s%s ", writer->lead, phrase);
}

static void write_keys(const struct writer *writer, const struct table *table)
{
    if (table->key_count == 0) {
        buffer_format(writer->out, "%s-- KEYS: the fields of the Kafka key", writer->lead);
        return;
    }
    start_clause(writer, "KEYS");
    spell_columns(writer->out, table->keys, table->key_count, writer->spelling);
}

static void write_condition(const struct writer *writer, const char *phrase,
                            const struct condition *condition, const struct flow *flow)
{
    if (!condition)
        return;
    start_clause(writer, phrase);
    spell_condition(writer->out, condition, flow->fields, writer->spelling);
}

static void write_flow_clauses(const struct writer *writer, const struct flow *flow)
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

    write_condition(writer, "APPLY AS DELETE WHEN", flow->delete_when, flow);
    write_condition(writer, "APPLY AS TRUNCATE WHEN", flow->truncate_when, flow);
    start_clause(writer, "COLUMNS");
    spell_pick(writer->out, &flow->columns, writer->spelling);
}

static void write_tracking(const struct writer *writer, const struct table *table)
{
    if (table->scd_type != 2)
        return;
    start_clause(writer, "TRACK HISTORY ON");
    spell_pick(writer->out, &table->tracked, writer->spelling);
}

static void describe_source(const struct source *source, struct buffer *out)
{
    buffer_format(out, "CREATE SOURCE ");
    spell_name(out, source->name);
    buffer_format(out, " WITH (%s = ", source->kind == SOURCE_PATH ? "path" : "topic");
    spell_string(out, slice_of(source->location));
    buffer_format(out, ",\n    format = '%s', encoding = 'auto', start = 'earliest', ",
                  spelling_formats[source->format]);
    buffer_format(out, "repartition = '%s');\n", spelling_repartitions[source->repartition]);
}

static void describe_flow(const struct table *table, const struct flow *flow, struct buffer *out)
{
    const struct writer writer = {out, "\n    ", SPELLING_READABLE};
    buffer_format(out, "CREATE FLOW ");
    spell_name(out, flow->name);
    buffer_format(out, " AS AUTO CDC INTO ");
    spell_name(out, table->name);
    buffer_format(out, "%sFROM STREAM(", writer.lead);
    spell_name(out, flow->source->name);
    buffer_format(out, ")");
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
            describe_source(table->flows[i].source, out);
    }
    buffer_format(out, "CREATE STREAMING TABLE ");
    spell_name(out, table->name);
    buffer_format(out,
                  "\n    TBLPROPERTIES ('deletes' = 'remove', 'new_columns' = 'add', "
                  "'on_error' = '%s');\n",
                  spelling_on_errors[table->dead_letters]);
    for (size_t i = 0; i < table->flow_count; i++)
        describe_flow(table, &table->flows[i], out);
}

void table_meaning(const struct table *table, struct buffer *out)
{
    const struct writer writer = {out, "\n", SPELLING_CANONICAL};
    buffer_format(out, "STORED AS SCD TYPE %d", table->scd_type);
    write_keys(&writer, table);
    write_tracking(&writer, table);
    for (size_t i = 0; i < table->flow_count; i++) {
        const struct source *source = table->flows[i].source;
        if (source->kind == SOURCE_PATH) {
            buffer_format(out, "\nFROM FILES");
        } else {
            start_clause(&writer, "FROM TOPIC");
            spell_string(out, slice_of(source->location));
        }
        write_flow_clauses(&writer, &table->flows[i]);
    }
    buffer_append_byte(out, '\n');
}
