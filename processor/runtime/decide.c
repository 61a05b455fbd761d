#include "processor/runtime/decide.h"

#include <strings.h>

#include "base/text.h"
#include "processor/apply/bind.h"
#include "processor/apply/members.h"
#include "processor/apply/route.h"
#include "schemas/envelope/format.h"
#include "schemas/limits.h"

#define FORMAT_SAMPLES_MAX 16

const char *source_format_name(const struct source *source)
{
    return source->format == FORMAT_PLAIN      ? format_plain.name
           : source->format == FORMAT_DEBEZIUM ? format_debezium.name
                                               : NULL;
}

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
        .anchors = &(struct anchor){0},
        .shard_count = 1,
        .key_shard_count = 1,
        .changelog_id = "",
        .inbox_id = "",
    };
    for (size_t i = 0; i < table->flow_count; i++)
        draft.flows[i] = (struct defined_flow){table->flows[i].source->location, "", "", false};
    struct definition *definition = definition_copy(&draft);
    buffer_free(&meaning);
    arena_free(&arena);
    return definition;
}

bool decide_check_stamp(const struct table *table, const struct change *change,
                        enum error_class class, struct error *err)
{
    if (table->scd_type == 1 || !change->enveloped || change->by_log ||
        (value_kind_of(change->stamp.sort) == VALUE_INSTANT &&
         !table->flows[change->origin.flow].sequence_is_struct))
        return true;
    error_set(
        err, class, "sequence_not_a_timestamp",
        "SCD TYPE 2 on an envelope needs a sequence that is a timestamp, and this one is not");
    error_detail(err, "A delete has no sequence value, so the version that it closes ends at its "
                      "commit time.");
    return error_hint(err, "Use SEQUENCE BY _commit_timestamp, or a column of ISO 8601 text.");
}

static const struct json_token *parse_object(struct json_document *document, struct slice text,
                                             unsigned depth)
{
    struct error ignored;
    bool parsed =
        text.size && text.size <= RECORD_BYTES_MAX && json_parse(document, text, depth, &ignored);
    return parsed && document->tokens->kind == JSON_OBJECT ? document->tokens : NULL;
}

/* One stray record at the start of a topic must not make plain rows of the envelopes after it. */
static const struct format *detect_format(const struct record *records, size_t count,
                                          struct json_document *document)
{
    const struct format *format = &format_plain;
    for (size_t i = 0; i < MIN(count, FORMAT_SAMPLES_MAX) && format == &format_plain; i++) {
        const struct json_token *message = parse_object(document, records[i].value, FORMAT_DEPTH);
        if (message && !format_is_tombstone(message))
            format = format_detect(message);
    }
    return format;
}

static bool in_log_order(const struct flow *flow, const struct format *format, struct slice value)
{
    const struct field *field = &flow->fields[flow->sequence[0]];
    if (!format->enveloped || flow->sequence_is_struct || field->part_count > 1 ||
        strcasecmp(field->parts[0], "_commit_timestamp") != 0)
        return false;
    struct json_document document = {0};
    struct buffer scratch = {0};
    struct event event = {0};
    struct error ignored;
    const struct json_token *message = parse_object(&document, value, FORMAT_DEPTH);
    bool row_has_it = message && format->decode(message, &event, &ignored) && event.row &&
                      member_text(event.row->text, slice_of(field->parts[0]), &scratch).size;
    json_document_free(&document);
    buffer_free(&scratch);
    return !row_has_it;
}

static bool decide_format(const struct flow *flow, struct defined_flow *defined,
                          const struct record *records, size_t count, struct error *err)
{
    const char *asked = source_format_name(flow->source);
    struct json_document document = {0};
    const struct format *format =
        asked ? format_named(asked) : detect_format(records, count, &document);
    json_document_free(&document);
    if (!format->decode) {
        error_set(err, ERROR_TABLE, "format_unsupported",
                  "the records look like %s, which is not supported by this version", format->name);
        return error_hint(err,
                          "It reads plain rows, and whole Debezium envelopes written with "
                          "schemas.enable=false. If these are plain rows, say so: CREATE SOURCE "
                          "... WITH (format = 'plain').");
    }
    defined->format = format->name;
    defined->log_order = in_log_order(flow, format, records->value);
    return true;
}

static bool refuse_keyless(const struct record *record, struct error *err)
{
    error_set(err, record->from_file && !record->key.data ? ERROR_TABLE : ERROR_RECORD, "null_key",
              "the flow has no KEYS, and the record has no Kafka key to take them from");
    error_detail(err, "That needs a JSON object of the key columns, without an inline schema.");
    return error_hint(err, "Name the key columns in the flow: KEYS (id).");
}

static bool take_kafka_keys(const struct flow *flow, const struct record *record,
                            struct route *route, struct arena *arena, struct error *err)
{
    struct json_document document = {0};
    struct buffer scratch = {0};
    const struct json_token *key = parse_object(&document, record->key, 1);
    bool taken = (key && key->span > 1 &&
                  !(json_member(key, SLICE("schema")) && json_member(key, SLICE("payload")))) ||
                 refuse_keyless(record, err);
    route->key_count = key && taken ? key->span - 1 : 0;
    route->keys = arena_zeroed(arena, route->key_count, sizeof *route->keys);
    for (size_t i = 0; taken && i < route->key_count; i++) {
        route->keys[i] = arena_text(arena, json_unescaped(&scratch, key[i + 1].name));
        if (!pick_includes(&flow->columns, slice_of(route->keys[i]))) {
            error_set(err, ERROR_TABLE, "key_not_stored",
                      "COLUMNS drops \"%s\", which is in the Kafka key", route->keys[i]);
            taken = error_hint(err, "Store the column, or name other KEYS.");
        }
    }
    json_document_free(&document);
    buffer_free(&scratch);
    return taken;
}

/* Binds the first record whole. `*keyed` is whether it has a key. */
static bool try_first(const struct table *table, const struct definition *draft, uint32_t flow,
                      const struct record *record, bool *keyed, struct error *err)
{
    struct binder *binder = binder_new(table, draft, flow);
    struct columns columns = {0};
    struct arena arena = {0};
    struct binding binding;
    bool good = bind_record(binder, record, &arena, &binding, err);
    *keyed = good && binding.kind == BOUND_UNDECIDED;
    if (good && binding.kind == BOUND_CHANGES) {
        struct change *own = &binding.changes[binding.count - 1];
        good = decide_check_stamp(table, own, ERROR_TABLE, err) &&
               (own->kind != CHANGE_UPSERT || bind_row(binder, own, &columns, &arena, err));
    }
    arena_free(&arena);
    columns_free(&columns);
    binder_free(binder);
    return good;
}

static void learn_route(const struct table *table, struct definition *draft, uint32_t flow,
                        const struct record *records, size_t count)
{
    struct binder *binder = binder_new(table, draft, flow);
    struct arena arena = {0};
    struct route_sample *samples = arena_zeroed(&arena, count, sizeof *samples);
    size_t sampled = 0;
    for (size_t i = 0; i < count; i++) {
        struct binding binding;
        struct error ignored;
        if (bind_record(binder, &records[i], &arena, &binding, &ignored) &&
            binding.kind == BOUND_CHANGES && binding.changes[0].kind != CHANGE_TRUNCATE)
            samples[sampled++] =
                (struct route_sample){&records[i], binding.changes[binding.count - 1].key};
    }
    binder_free(binder);
    route_learn(draft, samples, sampled, format_named(draft->flows[flow].format)->enveloped,
                &draft->arena);
    arena_free(&arena);
}

static bool decide_into(const struct table *table, struct definition *draft, uint32_t flow,
                        const struct record *records, size_t count, struct error *err)
{
    bool keyed;
    if (!draft->flows[flow].format[0] &&
        !decide_format(&table->flows[flow], &draft->flows[flow], records, count, err))
        return false;
    if (!try_first(table, draft, flow, records, &keyed, err))
        return false;
    if (!keyed)
        return true;
    draft->route.keys = table->keys;
    draft->route.key_count = table->key_count;
    if (table->key_count == 0 &&
        !take_kafka_keys(&table->flows[flow], records, &draft->route, &draft->arena, err))
        return false;
    if (!try_first(table, draft, flow, records, &keyed, err))
        return false;
    learn_route(table, draft, flow, records, count);
    return true;
}

struct definition *decide(const struct table *table, const struct definition *current,
                          uint32_t flow, const struct record *records, size_t count,
                          struct error *err)
{
    struct definition *draft = definition_copy(current);
    draft->revision++;
    bool decided = decide_into(table, draft, flow, records, count, err);
    struct definition *proposal = decided ? definition_copy(draft) : NULL;
    definition_free(draft);
    return proposal;
}
