/* workload.c: chooses the shape of the pipeline, and writes its text. */
#include "tests/simulation/workload.h"

#include "base/hash.h"
#include "tests/unit/checks.h"
#include "tests/unit/flow_support.h"

enum shape {
    SHAPE_ONE_FLOW,
    SHAPE_TWO_TABLES_OF_ONE_TOPIC,
    SHAPE_TWO_FLOWS_INTO_ONE_TABLE,
    SHAPE_PATTERN,
};

static bool once_in(struct workload *workload, size_t times)
{
    return draw(&workload->random, times) == 0;
}

static struct source_topic *add_topic(struct workload *workload, bool enveloped)
{
    struct source_topic *topic = &workload->topics[workload->topic_count];
    topic->name = arena_format(&workload->arena, "db.t%zu", workload->topic_count++);
    topic->partition_count = 1 + (int32_t)draw(&workload->random, 4);
    topic->enveloped = enveloped;
    if (once_in(workload, 2))
        topic->placement = enveloped ? PLACED_BY_OWN_RULE : 1 + draw(&workload->random, 3);
    topic->grows = topic->placement == PLACED_ANYWHERE && once_in(workload, 2);
    topic->truncates = once_in(workload, 2);
    topic->changes_keys = topic->moves_placeholders = enveloped && once_in(workload, 2);
    topic->has_bad_records = once_in(workload, 3);
    return topic;
}

static struct target_table *add_table(struct workload *workload, const struct source_topic *topic,
                                      int scd_type)
{
    struct target_table *table = &workload->tables[workload->table_count];
    *table = (struct target_table){
        .name = arena_format(&workload->arena, "t%zu", workload->table_count),
        .scd_type = scd_type,
        .topics = {topic},
        .topic_count = 1,
    };
    workload->table_count++;
    return table;
}

static void choose_shape(struct workload *workload, enum shape shape)
{
    int scd_type = once_in(workload, 2) ? 1 : 2;
    struct source_topic *first =
        add_topic(workload, shape == SHAPE_PATTERN || once_in(workload, 2));
    struct target_table *table = add_table(workload, first, scd_type);
    table->tracks_only_v = scd_type == 2 && shape != SHAPE_PATTERN && once_in(workload, 3);
    if (shape == SHAPE_TWO_TABLES_OF_ONE_TOPIC)
        add_table(workload, first, 3 - scd_type);
    if (shape == SHAPE_TWO_FLOWS_INTO_ONE_TABLE) {
        struct source_topic *second = add_topic(workload, once_in(workload, 2));
        table->topics[table->topic_count++] = second;
        /* Type 1 refuses such a key change if the other flow has overtaken it: old_row_gone. */
        if (scd_type == 1)
            first->moves_placeholders = second->moves_placeholders = false;
    }
    for (size_t more = shape == SHAPE_PATTERN ? 1 + draw(&workload->random, 2) : 0; more; more--) {
        struct source_topic *topic = add_topic(workload, true);
        topic->placement = first->placement;
        topic->late = once_in(workload, 2);
        add_table(workload, topic, scd_type);
    }
}

static const char *repartition_for(struct workload *workload, const struct source_topic *topic)
{
    if (topic->placement == PLACED_BY_OWN_RULE || topic->grows || once_in(workload, 6))
        return "true";
    return topic->placement == PLACED_BY_MURMUR2 && once_in(workload, 4) ? "false" : "auto";
}

static void write_flow(struct workload *workload, const struct target_table *table, size_t flow,
                       struct buffer *out)
{
    const struct source_topic *topic = table->topics[flow];
    buffer_format(out, "CREATE FLOW %s_%zu AS AUTO CDC INTO %s FROM STREAM(s%td)", table->name,
                  flow, table->name, topic - workload->topics);
    if (!topic->enveloped || table->topic_count > 1 || once_in(workload, 2))
        buffer_format(out, " KEYS (id)");
    if (!topic->enveloped || once_in(workload, 3))
        buffer_format(out, " SEQUENCE BY changed_at");
    if (!topic->enveloped)
        buffer_format(out, " APPLY AS DELETE WHEN op = 'D' APPLY AS TRUNCATE WHEN op = 'T'");
    buffer_format(out, " COLUMNS * EXCEPT (%schanged_at) STORED AS SCD TYPE %d%s;\n",
                  topic->enveloped ? "" : "op, ", table->scd_type,
                  table->tracks_only_v ? " TRACK HISTORY ON (v)" : "");
}

static void write_pipeline(struct workload *workload, enum shape shape, struct buffer *out)
{
    for (size_t i = 0; i < workload->table_count && !workload->stops_on_error; i++) {
        const struct target_table *table = &workload->tables[i];
        if (table->topics[0]->has_bad_records ||
            table->topics[table->topic_count - 1]->has_bad_records)
            buffer_format(out,
                          "CREATE STREAMING TABLE %s TBLPROPERTIES ('on_error' = 'dead-letter');\n",
                          table->name);
    }
    if (shape == SHAPE_PATTERN) {
        buffer_format(out,
                      "CREATE SOURCE db WITH (topic_pattern = 'db\\.(.*)', repartition = '%s');\n"
                      "CREATE FLOW everything AS AUTO CDC INTO * FROM STREAM(db)"
                      " COLUMNS * EXCEPT (changed_at) STORED AS SCD TYPE %d;\n",
                      repartition_for(workload, workload->topics), workload->tables->scd_type);
        return;
    }
    for (size_t i = 0; i < workload->topic_count; i++)
        buffer_format(out, "CREATE SOURCE s%zu WITH (topic = '%s', repartition = '%s');\n", i,
                      workload->topics[i].name, repartition_for(workload, &workload->topics[i]));
    for (size_t i = 0; i < workload->table_count; i++)
        for (size_t flow = 0; flow < workload->tables[i].topic_count; flow++)
            write_flow(workload, &workload->tables[i], flow, out);
}

static struct workload *begin(uint64_t seed)
{
    struct workload *workload = memory_zeroed(1, sizeof *workload);
    workload->random = hash_bytes((struct slice){(const char *)&seed, sizeof seed});
    workload->key_count = 2 + (int)draw(&workload->random, WORKLOAD_KEYS_MAX - 1);
    return workload;
}

static struct workload *complete(struct workload *workload, enum shape shape, size_t changes_max)
{
    for (size_t i = 0; i < workload->topic_count; i++)
        workload->stamps_are_instants |= workload->topics[i].enveloped;
    for (size_t i = 0; i < workload->topic_count; i++)
        workload_write_topic(workload, &workload->topics[i],
                             4 + draw(&workload->random, changes_max));

    struct buffer text = {0};
    write_pipeline(workload, shape, &text);
    workload->text = arena_text(&workload->arena, buffer_slice(&text));
    buffer_free(&text);
    workload->pipeline = flow_parse(workload->text);
    return workload;
}

struct workload *workload_new(uint64_t seed, size_t changes_max)
{
    struct workload *workload = begin(seed);
    enum shape shape = once_in(workload, 3) ? SHAPE_ONE_FLOW : 1 + draw(&workload->random, 3);
    choose_shape(workload, shape);
    workload->stamps_are_instants = once_in(workload, 2);
    for (size_t i = 0; i < workload->topic_count; i++)
        workload->stops_on_error |= workload->topics[i].has_bad_records && once_in(workload, 3);
    return complete(workload, shape, changes_max);
}

struct workload *workload_of_topic(uint64_t seed, size_t changes_max,
                                   const struct source_topic *topic, int scd_type)
{
    struct workload *workload = begin(seed);
    workload->topics[workload->topic_count++] = *topic;
    add_table(workload, workload->topics, scd_type);
    return complete(workload, SHAPE_ONE_FLOW, changes_max);
}

void workload_free(struct workload *workload)
{
    for (size_t i = 0; i < workload->topic_count; i++) {
        free(workload->topics[i].changes.items);
        free(workload->topics[i].postings.items);
    }
    pipeline_free(workload->pipeline);
    arena_free(&workload->arena);
    free(workload);
}

bool workload_fixes_feed(const struct target_table *table)
{
    const struct source_topic *topic = table->topics[0];
    if (table->topic_count > 1 || topic->grows)
        return false;
    return topic->partition_count == 1 ||
           (topic->placement != PLACED_ANYWHERE && !topic->truncates && !topic->changes_keys);
}
