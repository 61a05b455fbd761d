/* control_topic.c: this member's side of the control topic. */
#include "base/log.h"
#include "processor/group/worker_internal.h"
#include "processor/plan/topics.h"

/* A member takes up its definitions before it joins the group, where `drop` would see it. */
static bool check_none_dropped(const struct worker *worker, struct error *err)
{
    for (size_t i = 0; control_drop_count(worker->control) && i < worker->tables.count; i++) {
        const struct group_table *table = worker->tables.items[i];
        if (!table->definition || control_definition(worker->control, table->table->name))
            continue;
        error_set(err, ERROR_FATAL, "table_dropped", "table \"%s\" has just been dropped",
                  table->table->name);
        return error_hint(err, "Run all members with the pipeline that no longer has it. To start "
                               "the table afresh, run again.");
    }
    return true;
}

static bool take_control(struct stream_reader *reader, const struct delivery *deliveries,
                         size_t count, struct error *err)
{
    struct worker *worker = reader->owner;
    const struct record *record = &deliveries->record;
    (void)count;
    switch (deliveries->kind) {
    case DELIVERY_RECORD:
        worker->control_offset = record->offset + 1;
        worker->control_changed = true;
        return control_accept(worker->control, record->value, err) &&
               check_none_dropped(worker, err);
    case DELIVERY_END:
        worker->control_offset = MAX(worker->control_offset, record->offset);
        return true;
    default:
        error_set(err, ERROR_FATAL, "control_lost", "cannot read topic \"%s\" from offset %lld",
                  reader->stream->topic, (long long)worker->control_offset);
        return error_hint(
            err,
            "Check that this user may read it. It holds the tables' definitions: "
            "if its records were deleted, delete it, and use `tideline replay --from CHECKPOINT`.");
    }
}

static struct topic_spec spec_of(struct worker *worker, enum topic_role role)
{
    return (struct topic_spec){
        .info = {topic_name(&worker->scratch, worker->setup.name, NULL, role), 1},
        .role = role,
        .may_create = true,
    };
}

bool control_topic_begin(struct worker *worker, struct error *err)
{
    struct topic_spec specs[] = {spec_of(worker, TOPIC_CONTROL),
                                 spec_of(worker, TOPIC_DEAD_LETTERS)};
    if (!CALL(worker, prepare_topics, specs, ARRAY_COUNT(specs), err))
        return false;
    if (error_is(&specs[0].problem, "topic_not_created") && worker->setup.number == 0) {
        topic_check_report_topics(worker);
        if (specs[1].problem.class != ERROR_NONE)
            log_error(&specs[1].problem);
    }
    for (size_t i = 0; i < ARRAY_COUNT(specs); i++) {
        if (specs[i].problem.class == ERROR_NONE)
            continue;
        *err = specs[i].problem;
        err->class = ERROR_FATAL;
        return false;
    }
    struct partition_offset end = {.topic = specs[0].info.name};
    if (!CALL(worker, query_bounds, BOUND_NEWEST, &end, 1, err))
        return false;
    worker->control_target = end.offset;
    worker->control_producer = CALL(worker, open_producer_topic, specs[0].info.name, TOPIC_CONTROL);
    worker->dead_letter_producer =
        CALL(worker, open_producer_topic, specs[1].info.name, TOPIC_DEAD_LETTERS);
    worker->control_reader = (struct stream_reader){
        .take = take_control, .owner = worker, .offset = &worker->control_offset};
    reader_join(&worker->control_reader, &worker->streams, specs[0].info.name, 0);
    reader_start(&worker->control_reader);
    return true;
}

bool control_topic_caught_up(const struct worker *worker)
{
    return worker->control_producer && worker->control_offset >= worker->control_target;
}

bool control_topic_catch_up(struct worker *worker, struct error *err)
{
    struct partition_offset end = {.topic = worker->control_reader.stream->topic};
    if (!CALL(worker, query_bounds, BOUND_NEWEST, &end, 1, err))
        return false;
    worker->control_target = MAX(worker->control_target, end.offset);
    return true;
}

bool control_topic_append(struct worker *worker, struct buffer *message, struct error *err)
{
    int64_t offset = NO_OFFSET;
    bool appended = CALL(worker, append,
                         &(struct message){.producer_topic = worker->control_producer,
                                           .value = buffer_slice(message),
                                           .offset = &offset},
                         err);
    buffer_free(message);
    worker->control_target = MAX(worker->control_target, offset + 1);
    if (!appended && err->class == ERROR_TABLE)
        err->class = ERROR_FATAL;
    return appended;
}

bool control_topic_report_columns(struct worker *worker, struct error *err)
{
    for (size_t i = 0; i < worker->tasks.count; i++) {
        struct shard *shard = worker->tasks.items[i]->shard;
        if (!shard)
            continue;
        for (struct slice rest = buffer_slice(&shard->drift.unsent); rest.size;) {
            struct buffer message = {0};
            control_pack_reports(&message, shard->setup.table->name, &rest);
            if (!control_topic_append(worker, &message, err))
                return false;
        }
        shard->drift.unsent.size = 0;
    }
    return true;
}

static bool same_problem(const struct error *a, const struct error *b)
{
    return a && b ? strcmp(a->message, b->message) == 0 : a == b;
}

bool control_topic_publish(struct worker *worker, struct error *err)
{
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        const char *name = table->table->name;
        struct buffer message = {0};
        if (table->proposal) {
            control_pack_definition(&message, table->proposal);
            if (!control_topic_append(worker, &message, err))
                return false;
            definition_free(table->proposal);
            table->proposal = NULL;
        }
        if (table->problem_published || (!table->problem && !table->definition))
            continue;
        if (!same_problem(table->problem, control_problem(worker->control, name))) {
            control_pack_problem(&message, name, table->problem);
            if (!control_topic_append(worker, &message, err))
                return false;
        }
        table->problem_published = true;
    }
    return true;
}

/* For each table: bytes(name), whether it has a definition, and its problem. Then an empty name. */
bool control_topic_store_problems(struct worker *worker, struct error *err)
{
    if (worker->setup.number > 0 || !control_topic_caught_up(worker))
        return true;
    struct buffer packed = {0};
    struct buffer stored = {0};
    struct slice table;
    size_t cursor = 0;
    for (const struct error *problem;
         (problem = control_next_problem(worker->control, &cursor, &table));) {
        const char *name = arena_text(&worker->scratch, table);
        pack_bytes(&packed, table);
        buffer_append_byte(&packed, control_definition(worker->control, name) != NULL);
        stop_pack(&packed, problem);
    }
    bool any = packed.size > 0;
    pack_bytes(&packed, SLICE(""));
    bool kept = store_get_problems(worker->setup.store, &stored, err);
    if (kept && (stored.size ? !slice_equal(buffer_slice(&stored), buffer_slice(&packed)) : any))
        kept = store_put_problems(worker->setup.store, buffer_slice(&packed), err);
    buffer_free(&packed);
    buffer_free(&stored);
    return kept;
}

void control_topic_follow(struct worker *worker)
{
    worker->control_changed = false;
    for (size_t i = 0; i < worker->tables.count; i++) {
        struct group_table *table = worker->tables.items[i];
        const struct definition *ours = table->definition;
        const struct definition *agreed = control_definition(worker->control, table->table->name);
        once_raise_ends(worker, table);
        /* A member that does not have our problem has withdrawn it. */
        if (table->problem && control_topic_caught_up(worker) &&
            !control_problem(worker->control, table->table->name))
            table->problem_published = false;
        if (agreed == ours)
            continue;
        /* A decision needs no new look at the topics. */
        if (ours && ours->shard_count == agreed->shard_count &&
            extents_suit(agreed, table->table) && feeds_same(ours, agreed) &&
            strcmp(ours->meaning, agreed->meaning) == 0)
            table_registry_adopt(worker, table, agreed);
        else
            worker->topic_check_due = true;
    }
    for (size_t i = 0; i < worker->tasks.count; i++)
        if (worker->tasks.items[i]->shard && !worker->tasks.items[i]->table->problem)
            drift_follow(worker->tasks.items[i]->shard);
    if (worker->known_remedies == control_remedy_count(worker->control))
        return;
    worker->known_remedies = control_remedy_count(worker->control);
    for (size_t i = 0; i < worker->tasks.count; i++)
        if (worker->tasks.items[i]->shard && worker->tasks.items[i]->shard->progress.stop)
            task_start_inputs(worker->tasks.items[i]);
}
