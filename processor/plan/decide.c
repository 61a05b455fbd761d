#include "processor/plan/decide.h"

#include "base/text.h"
#include "processor/bind/bind.h"
#include "processor/language/renames.h"
#include "processor/language/spelling.h"
#include "processor/plan/feed_targets.h"
#include "processor/plan/renaming.h"
#include "schemas/envelope/format.h"
#include "schemas/feed/typed.h"

struct definition *definition_draft(const struct table *table)
{
    struct arena arena = {0};
    struct buffer meaning = {0};
    table_meaning(table, &meaning);
    struct definition draft = {
        .table = table->name,
        .revision = 1,
        .meaning = buffer_text(&meaning),
        .scd_type = table->scd_type,
        .flows = arena_zeroed(&arena, table->flow_count, sizeof *draft.flows),
        .flow_count = table->flow_count,
        .source_partitions = &(struct source_partition){0},
        .shard_count = 1,
        .key_shard_count = 1,
        .changelog_id = "",
        .inbox_id = "",
    };
    for (size_t i = 0; i < table->flow_count; i++)
        draft.flows[i] =
            (struct defined_flow){table->flows[i].source->location, "", .format = "",
                                  .files = table->flows[i].source->kind == SOURCE_PATH};
    struct definition *definition = definition_copy(&draft);
    buffer_free(&meaning);
    arena_free(&arena);
    return definition;
}

int32_t definition_count_key_shards(const struct definition *draft)
{
    int32_t count = draft->shard_count;
    while (count > 0 && draft->flows[draft->source_partitions[count - 1].flow].files)
        count--;
    return count ? count : draft->shard_count;
}

bool decide_check_stamp(const struct table *table, const struct change *change,
                        enum error_class class, struct error *err)
{
    if (table->scd_type == 1 || !change->enveloped || change->by_log || change->marked ||
        (value_kind_of(change->stamp.sort) == VALUE_INSTANT &&
         !table->flows[change->origin.flow].sequence_is_struct))
        return true;
    error_set(
        err, class, "sequence_not_a_timestamp",
        "SCD TYPE 2 on an envelope needs a sequence that is a timestamp, and this one is not");
    error_detail(err, "A delete has no sequence value, so the version that it closes ends at its "
                      "commit time.");
    return error_hint(err, "Use SEQUENCE BY _commit_timestamp, a column of ISO 8601 text, or one "
                           "that is declared a TIMESTAMP.");
}

/* The first records of a flow, and the revision that is being made of them. */
struct evidence {
    const struct table *table;
    struct definition *draft;
    uint32_t flow;
    const struct record *records;
    size_t count;
    struct schema_registry registry;
};

static struct binder *open_binder(const struct evidence *evidence)
{
    return binder_new(evidence->table, evidence->draft, evidence->flow, evidence->registry);
}

/* One stray record at the start of a topic must not make plain rows of the envelopes after it. */
static const struct format *detect_format(const struct evidence *evidence, struct error *err)
{
    if (evidence->table->flows[evidence->flow].snapshot)
        return format_default(spelling_formats[FORMAT_PLAIN]);
    struct binder *binder = open_binder(evidence);
    const struct format *format = NULL;
    bool sound = true;
    for (size_t i = 0; i < MIN(evidence->count, FORMAT_SAMPLES_MAX) && sound && !format; i++)
        sound =
            bind_detect(binder, &evidence->records[i], &format, err) || err->class == ERROR_RECORD;
    binder_free(binder);
    const struct source *source = evidence->table->flows[evidence->flow].source;
    return format || !sound ? format : format_default(bind_format_option(source));
}

static bool names_log_order(const struct format *format, struct slice name)
{
    return text_equal_folded(name, SLICE("_commit_timestamp")) ||
           text_equal_folded(name, SLICE("_position")) ||
           (format->position_mark.size && text_equal_folded(name, format->position_mark));
}

/* A column of the row that has the metadata's name wins over it. */
static bool in_log_order(const struct evidence *evidence, const struct format *format)
{
    const struct flow *flow = &evidence->table->flows[evidence->flow];
    const struct field *field = &flow->fields[flow->sequence[0]];
    if (!format->enveloped || flow->sequence_is_struct || field->part_count > 1 ||
        !names_log_order(format, slice_of(field->parts[0])))
        return false;
    struct binder *binder = open_binder(evidence);
    struct arena arena = {0};
    struct binding binding;
    struct error ignored;
    bind_record(binder, evidence->records, &arena, &binding, &ignored);
    bool row_has_it = bind_row_has(binder, field->parts[0]);
    arena_free(&arena);
    binder_free(binder);
    return !row_has_it;
}

static bool decide_format(const struct evidence *evidence, struct error *err)
{
    struct defined_flow *defined = &evidence->draft->flows[evidence->flow];
    const struct format *format = detect_format(evidence, err);
    if (!format)
        return false;
    defined->format = format->name;
    defined->log_order = in_log_order(evidence, format);
    return true;
}

/* Rows are found by the columns that all of the first ones have, since one may be newer than
 * others. It leaves the binder at another record. */
static bool take_image(const struct evidence *evidence, struct binder *binder, struct error *err)
{
    static const char *keys[] = {ROW_ID_COLUMN};
    struct route found = {0};
    struct arena arena = {0};
    for (size_t i = 0; i < evidence->count; i++) {
        struct binding binding;
        struct error ignored;
        if (bind_record(binder, &evidence->records[i], &arena, &binding, &ignored))
            bind_narrow_image(binder, &found, &evidence->draft->arena);
    }
    arena_free(&arena);
    found.keys = keys;
    found.key_count = ARRAY_COUNT(keys);
    evidence->draft->route = found;
    return found.image_count > 0 ||
           bind_refuse_imageless(evidence->table, "one without a row to store", err);
}

static bool take_own_keys(const struct evidence *evidence, struct binder *binder, struct error *err)
{
    struct route *route = &evidence->draft->route;
    if (bind_may_go_keyless(binder))
        return take_image(evidence, binder, err);
    if (!bind_name_keys(binder, &evidence->draft->arena, &route->keys, &route->key_count, err))
        return false;
    route->keys = renames_resolve_all(evidence->table, route->keys, &route->key_count,
                                      &evidence->draft->arena);
    for (size_t i = 0; i < route->key_count; i++) {
        if (pick_includes(&evidence->table->flows[evidence->flow].columns,
                          slice_of(route->keys[i])))
            continue;
        error_set(err, ERROR_TABLE, "key_not_stored",
                  "COLUMNS drops \"%s\", which is in the Kafka key", route->keys[i]);
        return error_hint(err, "Store the column, or name other KEYS.");
    }
    return true;
}

static bool decide_keys(const struct evidence *evidence, struct binder *binder, struct error *err)
{
    evidence->draft->route.keys = evidence->table->keys;
    evidence->draft->route.key_count = evidence->table->key_count;
    return evidence->table->key_count > 0 || take_own_keys(evidence, binder, err);
}

/* Under its keys alone, a type 2 feed's last record is often a closed version. */
static bool check_versions(const struct evidence *evidence, struct binder *binder,
                           struct error *err)
{
    const struct route *route = &evidence->draft->route;
    if (strcmp(evidence->draft->flows[evidence->flow].format, spelling_formats[FORMAT_IUD]) != 0 ||
        !bind_row_has(binder, "__START_AT") || !bind_row_has(binder, "__END_AT"))
        return true;
    for (size_t i = 0; i < route->key_count; i++)
        if (text_equal_folded(slice_of(route->keys[i]), SLICE("__START_AT")))
            return true;
    error_set(err, ERROR_TABLE, "versions_share_key",
              "the source is a type 2 feed, whose rows the key does not tell apart");
    return error_hint(err, "Add __START_AT to KEYS, or read a feed with rows = 'current'.");
}

/* Binds the first record whole. If it is the first with a key, it decides the key's columns. */
static bool try_first(const struct evidence *evidence, struct error *err)
{
    struct binder *binder = open_binder(evidence);
    struct columns columns = {0};
    struct arena arena = {0};
    struct binding binding;
    bool good = bind_record(binder, evidence->records, &arena, &binding, err);
    while (good && binding.kind == BOUND_NOTHING && binding.more)
        good = bind_next(binder, &arena, &binding, err);
    if (good && binding.kind == BOUND_UNDECIDED)
        good = decide_keys(evidence, binder, err);
    if (good && binding.kind == BOUND_CHANGES) {
        struct change *own = &binding.changes[binding.count - 1];
        good = check_versions(evidence, binder, err) &&
               decide_check_stamp(evidence->table, own, ERROR_TABLE, err) &&
               (own->kind != CHANGE_UPSERT ||
                (bind_row(binder, own, &columns, &arena, err) &&
                 typed_check_known(feeds_strictest(evidence->table), &columns, own->row, err)));
    }
    arena_free(&arena);
    columns_free(&columns);
    binder_free(binder);
    return good;
}

static bool learn_route(const struct evidence *evidence, struct error *err)
{
    struct binder *binder = open_binder(evidence);
    bool learned =
        bind_learn_route(binder, evidence->draft, evidence->records, evidence->count, err);
    binder_free(binder);
    struct definition *draft = evidence->draft;
    draft->route = renaming_route(evidence->table, &draft->route, &draft->arena);
    return learned;
}

static bool reads_any(const struct evidence *evidence)
{
    struct binder *binder = open_binder(evidence);
    const struct format *format;
    struct error ignored;
    bool read = false;
    for (size_t i = 0; i < MIN(evidence->count, FORMAT_SAMPLES_MAX) && !read; i++)
        read = evidence->records[i].value.size &&
               bind_detect(binder, &evidence->records[i], &format, &ignored);
    binder_free(binder);
    return read;
}

static void add_excepted(struct definition *draft, const char *name, int64_t since_ms)
{
    for (size_t i = 0; i < draft->excepted_count; i++)
        if (text_equal_folded(slice_of(draft->excepted[i].name), slice_of(name)))
            return;
    struct excepted *all = arena_zeroed(&draft->arena, draft->excepted_count + 1, sizeof *all);
    for (size_t i = 0; i < draft->excepted_count; i++)
        all[i] = draft->excepted[i];
    all[draft->excepted_count++] =
        (struct excepted){arena_text(&draft->arena, slice_of(name)), since_ms};
    draft->excepted = all;
}

/* Older records of other partitions count too: the first may come from after a rename. */
static void learn_excepted(const struct evidence *evidence)
{
    struct binder *binder = open_binder(evidence);
    struct arena arena = {0};
    for (size_t i = 0; i < evidence->count; i++) {
        const struct record *record = &evidence->records[i];
        struct binding binding;
        struct error ignored;
        if (i && record->timestamp_ms >= evidence->records->timestamp_ms)
            continue;
        bool bound = bind_record(binder, record, &arena, &binding, &ignored);
        for (; bound; bound = binding.more && bind_next(binder, &arena, &binding, &ignored)) {
            size_t cursor = 0;
            for (const char *name;
                 binding.kind == BOUND_UNDECIDED && (name = bind_next_excepted(binder, &cursor));)
                add_excepted(evidence->draft, name, record->timestamp_ms);
        }
    }
    arena_free(&arena);
    binder_free(binder);
}

static bool decide_into(const struct evidence *evidence, struct error *err)
{
    const struct definition *draft = evidence->draft;
    size_t key_count = draft->route.key_count;
    if (!draft->flows[evidence->flow].format[0] && !decide_format(evidence, err))
        return false;
    if (evidence->table->from_pattern)
        learn_excepted(evidence);
    if (!try_first(evidence, err)) {
        if (error_is(err, "encoding_unsupported") && !reads_any(evidence))
            err->class = ERROR_TABLE;
        return false;
    }
    if (draft->route.key_count == key_count)
        return true;
    return try_first(evidence, err) && learn_route(evidence, err);
}

struct definition *decide(const struct table *table, const struct definition *current,
                          uint32_t flow, const struct record *records, size_t count,
                          struct schema_registry registry, struct error *err)
{
    struct definition *draft = definition_copy(current);
    draft->revision++;
    bool decided =
        decide_into(&(struct evidence){table, draft, flow, records, count, registry}, err);
    struct definition *proposal = decided ? definition_copy(draft) : NULL;
    definition_free(draft);
    return proposal;
}
