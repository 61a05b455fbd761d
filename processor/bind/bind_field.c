/* bind_field.c: the values that a flow's clauses read, and the stamp made of them. */
#include <strings.h>

#include "base/text.h"
#include "processor/bind/bind_internal.h"
#include "processor/expr/condition.h"
#include "schemas/json/json_scan.h"
#include "schemas/record/limits.h"

enum metadata {
    METADATA_OP,
    METADATA_COMMIT_TIMESTAMP,
    METADATA_POSITION,
    METADATA_SOURCE,
    METADATA_TOPIC,
    METADATA_PARTITION,
    METADATA_OFFSET,
    METADATA_TIMESTAMP,
    METADATA_NONE,
};

#define SOURCE_PREFIX SLICE("_source.")

static enum metadata metadata_named(struct slice name)
{
    static const char *const names[] = {"_op",    "_commit_timestamp", "_position", "_source",
                                        "_topic", "_partition",        "_offset",   "_timestamp"};
    if (name.size == 0 || name.data[0] != '_')
        return METADATA_NONE;
    if (slice_starts_with(name, SOURCE_PREFIX))
        return METADATA_SOURCE;
    enum metadata kind = 0;
    while (kind < METADATA_NONE && !text_equal_folded(name, slice_of(names[kind])))
        kind++;
    return kind;
}

static const struct json_token *find_mark(const struct binder *binder, struct slice name)
{
    const struct json_token *marks = binder->event.marks;
    for (size_t i = 1; marks && i < marks->span; i += marks[i].span)
        if (text_equal_folded(marks[i].name, name))
            return &marks[i];
    return NULL;
}

bool bind_is_metadata(const struct binder *binder, struct slice name)
{
    return metadata_named(name) != METADATA_NONE || find_mark(binder, name);
}

bool bind_sequence_is_marked(const struct binder *binder)
{
    for (size_t i = 0; i < binder->flow->sequence_count; i++) {
        const struct member *member = binder->field_members[binder->flow->sequence[i]];
        if (members_token(&binder->members, member) || !find_mark(binder, member->name))
            return false;
    }
    return true;
}

struct type bind_metadata_type(struct slice name)
{
    static const struct type types[METADATA_NONE + 1] = {
        [METADATA_OP] = {TYPE_STRING, 0, 0},
        [METADATA_COMMIT_TIMESTAMP] = {TYPE_INSTANT, 6, 0},
        [METADATA_POSITION] = {TYPE_NESTED, 0, 0},
        [METADATA_TOPIC] = {TYPE_STRING, 0, 0},
        [METADATA_PARTITION] = {TYPE_INTEGER, 32, 0},
        [METADATA_OFFSET] = {TYPE_INTEGER, 64, 0},
        [METADATA_TIMESTAMP] = {TYPE_INSTANT, 3, 0},
    };
    return types[metadata_named(name)];
}

static void write_position(struct buffer *out, const struct position *position)
{
    for (size_t i = 0; i < position->count; i++) {
        buffer_append_byte(out, i ? ',' : '[');
        buffer_append_decimal(out, position->parts[i]);
    }
    if (position->count)
        buffer_append_byte(out, ']');
}

/* A line of kcat's output has the place that it had in Kafka, and any other that in its file. */
static void write_topic(struct buffer *out, const struct record *record)
{
    struct slice topic = record->from_file ? record_header(record, KCAT_TOPIC_HEADER) : NO_SLICE;
    json_write_string(out, topic.data && json_is_utf8(topic) ? topic : slice_of(record->source));
}

static void write_place(struct buffer *out, const struct record *record, struct slice header,
                        int64_t own)
{
    uint64_t number;
    bool logged = record->from_file && text_to_unsigned(record_header(record, header), &number);
    buffer_append_decimal(out, logged ? number : (uint64_t)own);
}

/* A flattened row's source is put together from its marks, and has no text of its own. */
static struct slice source_text(struct binder *binder, struct arena *arena)
{
    const struct json_token *source = binder->event.source;
    if (!source || binder->format != &format_flattened)
        return source ? source->text : NO_SLICE;
    struct buffer *out = &binder->text;
    buffer_set(out, SLICE("{"));
    for (const struct json_token *at = source + 1; at < source + source->span; at += at->span) {
        buffer_append(out, out->size > 1 ? SLICE(",\"") : SLICE("\""));
        buffer_append(out, at->name);
        buffer_append(out, SLICE("\":"));
        buffer_append(out, at->text);
    }
    buffer_append_byte(out, '}');
    return arena_copy(arena, buffer_slice(out));
}

struct slice bind_metadata(struct binder *binder, struct slice name, struct arena *arena)
{
    const struct event *event = &binder->event;
    const struct record *record = binder->record;
    struct buffer *out = &binder->text;
    out->size = 0;
    switch (metadata_named(name)) {
    case METADATA_OP:
        return event->operation ? event->operation->text : NO_SLICE;
    case METADATA_SOURCE: {
        struct slice source = source_text(binder, arena);
        return slice_starts_with(name, SOURCE_PREFIX)
                   ? member_text(source, slice_after(name, SOURCE_PREFIX.size), &binder->scratch)
                   : source;
    }
    case METADATA_COMMIT_TIMESTAMP:
        if (event->has_time)
            instant_write(out, instant_from_nanos(event->time_ns));
        break;
    case METADATA_POSITION:
        write_position(out, &event->position);
        break;
    case METADATA_TOPIC:
        write_topic(out, record);
        break;
    case METADATA_PARTITION:
        write_place(out, record, KCAT_PARTITION_HEADER, record->partition);
        break;
    case METADATA_OFFSET:
        write_place(out, record, KCAT_OFFSET_HEADER, record->offset);
        break;
    case METADATA_TIMESTAMP:
        if (record->timestamp_ms >= 0 && record->timestamp_ms < INT64_MAX / 1000000)
            instant_write(out, instant_from_nanos(record->timestamp_ms * 1000000));
        break;
    case METADATA_NONE: {
        const struct json_token *mark = find_mark(binder, name);
        return mark ? mark->text : NO_SLICE;
    }
    }
    return arena_copy(arena, buffer_slice(out));
}

static bool refuse_unmarked(const char *name, struct error *err)
{
    error_set(err, ERROR_TABLE, "column_missing",
              "the flow names _source.%s, and the flattened row has no such mark", name);
    return error_hint(err,
                      "Take it out of the flow. Or add source.%s to the transform's add.fields, "
                      "and load the table from a new snapshot.",
                      name);
}

bool bind_fields(struct binder *binder, struct arena *arena, struct error *err)
{
    const struct flow *flow = binder->flow;
    bool unsequenced = binder->log_order || (flow->snapshot && !flow->source->delta_column);
    if (unsequenced && !flow->delete_when && !flow->truncate_when && !flow->where &&
        !flow->update_list)
        return true;
    for (size_t i = 0; i < flow->field_count; i++) {
        const struct field *field = &flow->fields[i];
        struct member *member = binder->field_members[i];
        if (!bind_cast(binder, member, arena, err))
            return false;
        const struct json_token *token = members_token(&binder->members, member);
        struct slice text = token ? token->text : bind_metadata(binder, member->name, arena);
        member->is_metadata |= !token && text.size;
        for (size_t part = 1; part < field->part_count; part++)
            text = member_text(text, slice_of(field->parts[part]), &binder->scratch);
        if (!text.size && !token && field->part_count == 2 && binder->format == &format_flattened &&
            metadata_named(member->name) == METADATA_SOURCE)
            return refuse_unmarked(field->parts[1], err);
        binder->field_values[i] = null_as_empty(text);
    }
    return true;
}

static bool is_unchanged(struct binder *binder, const struct member *member)
{
    const struct json_token *token = members_token(&binder->members, member);
    if (token)
        return bind_is_placeholder(binder, token->text);
    return binder->event.sparse && !bind_is_metadata(binder, member->name) &&
           !bind_is_gone(binder, member->name);
}

bool bind_check_decided(struct binder *binder, const struct condition *condition,
                        struct arena *arena, struct error *err)
{
    size_t count = binder->flow->field_count;
    bool *unchanged = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!is_unchanged(binder, binder->field_members[i]))
            continue;
        unchanged = unchanged ? unchanged : arena_zeroed(arena, count, sizeof *unchanged);
        unchanged[i] = true;
    }
    const char *name =
        unchanged ? condition_hangs_on(condition, binder->field_values, unchanged) : NULL;
    if (!name)
        return true;
    error_set(
        err, ERROR_RECORD, "condition_undecided",
        "a condition needs column \"%s\", which this update leaves unchanged and does not send",
        name);
    return error_hint(err, "Have the producer send the column in every update, or test one that "
                           "it does send.");
}

static const char *last_part(const struct field *field)
{
    return field->parts[field->part_count - 1];
}

static bool refuse_no_time(const struct binder *binder, struct error *err)
{
    error_set(err, ERROR_RECORD, "null_sequence",
              "the record has no commit time, so its sequence _commit_timestamp is null");
    return error_hint(err, "Name the column that orders a key's changes in SEQUENCE BY%s.",
                      binder->record->timestamp_ms == NO_TIMESTAMP
                          ? " (with Kafka's times, SEQUENCE BY _timestamp would do)"
                          : ", or use Kafka's time with SEQUENCE BY _timestamp");
}

static bool refuse_null(const struct binder *binder, const struct field *field, struct error *err)
{
    if (strcasecmp(last_part(field), "_commit_timestamp") == 0)
        return refuse_no_time(binder, err);
    error_set(err, ERROR_RECORD, "null_sequence", "the sequence column \"%s\" is null or absent",
              last_part(field));
    return error_hint(err, "Every change needs a value there. Check the name in SEQUENCE BY.");
}

static bool encode_field(struct buffer *sort, const struct field *field, struct slice text,
                         struct error *err)
{
    bool nested = text.size && json_kind_of(text) >= JSON_ARRAY;
    if (!nested && text.size <= KEY_BYTES_MAX && value_encode_sequence(sort, text))
        return true;
    error_set(err, ERROR_RECORD, "bad_sequence", "the sequence column \"%s\" %s", last_part(field),
              nested ? "is an array or an object"
                     : "is above the limit of 64 KiB, or out of range");
    return error_hint(err, "A sequence is a number, a timestamp or a text; for several, write "
                           "SEQUENCE BY STRUCT(a.b, a.c).");
}

/* A date in another spelling than ISO 8601's would be ordered by its bytes, and so wrongly. */
static bool encode_sequence(struct binder *binder, size_t number, struct arena *arena,
                            struct error *err)
{
    const struct field *field = &binder->flow->fields[number];
    struct slice *text = &binder->field_values[number];
    struct buffer *sort = &binder->scratch;
    size_t start = sort->size;
    if (!encode_field(sort, field, *text, err))
        return false;
    if (value_kind_of(slice_after(buffer_slice(sort), start)) != VALUE_TEXT ||
        (field->part_count == 1 && binder->field_members[number]->declared))
        return true;
    binder->cast.size = 0;
    if (!cast_sequence(&binder->cast, *text, slice_of(last_part(field)),
                       binder->flow->source->date_order, err))
        return false;
    if (binder->cast.size == 0)
        return true;
    *text = arena_copy(arena, buffer_slice(&binder->cast));
    sort->size = start;
    return encode_field(sort, field, *text, err);
}

static struct slice write_struct(struct binder *binder)
{
    const struct flow *flow = binder->flow;
    struct buffer *out = &binder->text;
    out->size = 0;
    for (size_t i = 0; i < flow->sequence_count; i++) {
        size_t number = flow->sequence[i];
        const struct field *field = &flow->fields[number];
        struct slice text = binder->field_values[number];
        buffer_append_byte(out, i ? ',' : '{');
        json_write_string(out, slice_of(last_part(field)));
        buffer_append_byte(out, ':');
        buffer_append(out, text.size ? text : SLICE("null"));
    }
    buffer_append_byte(out, '}');
    return buffer_slice(out);
}

/* Returns the text, or nothing if the canonical form gives it back. */
static struct slice needed_text(struct binder *binder, struct slice sort, struct slice text)
{
    binder->text.size = 0;
    value_write(&binder->text, sort, JSON_SPELLING_PLAIN);
    return slice_equal(buffer_slice(&binder->text), text) ? NO_SLICE : text;
}

/* What a format gives in place of a commit time. An object was a STRUCT, and sorts as that did. */
static bool take_stamp(struct binder *binder, struct change *change, struct arena *arena,
                       struct error *err)
{
    const char *name = "_commit_timestamp";
    const struct field field = {.parts = &name, .part_count = 1};
    struct slice text = binder->event.stamp->text;
    struct slice part_name, part;
    if (binder->event.stamp->kind == JSON_OBJECT)
        for (struct json_items parts = json_items_of(text);
             json_items_next(&parts, &part_name, &part);)
            if (!encode_field(&binder->scratch, &field, part, err))
                return false;
    if (binder->scratch.size == 0 && !encode_field(&binder->scratch, &field, text, err))
        return false;
    change->stamp.sort = arena_copy(arena, buffer_slice(&binder->scratch));
    change->stamp.text = arena_copy(arena, needed_text(binder, change->stamp.sort, text));
    return true;
}

bool bind_stamp(struct binder *binder, struct change *change, struct arena *arena,
                struct error *err)
{
    const struct flow *flow = binder->flow;
    struct buffer *sort = &binder->scratch;
    sort->size = 0;
    if (change->by_log && binder->event.stamp)
        return take_stamp(binder, change, arena, err);
    if (change->by_log) {
        if (!binder->event.has_time && (binder->log_order || binder->table->scd_type == 2))
            return refuse_no_time(binder, err);
        value_encode_instant(sort, instant_from_nanos(change->time_ns));
        change->stamp = (struct stamp){arena_copy(arena, buffer_slice(sort)), NO_SLICE};
        return true;
    }
    const struct slice *first = &binder->field_values[flow->sequence[0]];
    if (flow->snapshot && (!flow->source->delta_column || first->size == 0))
        return true;
    if (!flow->sequence_is_struct && first->size == 0)
        return refuse_null(binder, &flow->fields[flow->sequence[0]], err);
    for (size_t i = 0; i < flow->sequence_count; i++)
        if (!encode_sequence(binder, flow->sequence[i], arena, err))
            return false;
    change->string_fields = binder->string_fields;
    change->stamp.sort = arena_copy(arena, buffer_slice(sort));
    change->stamp.text = arena_copy(arena, flow->sequence_is_struct
                                               ? write_struct(binder)
                                               : needed_text(binder, change->stamp.sort, *first));
    return true;
}
