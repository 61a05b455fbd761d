#include "connectors/files/kcat_line.h"

#include "base/text.h"
#include "connectors/files/file_lines.h"

enum kcat_field {
    FIELD_TOPIC,
    FIELD_PARTITION,
    FIELD_OFFSET,
    FIELD_TIME,
    FIELD_KEY,
    FIELD_PAYLOAD,
    FIELD_FIRST_OPTIONAL,
    FIELD_HEADERS = FIELD_FIRST_OPTIONAL,
    FIELD_TIME_TYPE,
    FIELD_BROKER,
    FIELD_KEY_SCHEMA,
    FIELD_VALUE_SCHEMA,
    FIELD_COUNT,
};

#define QUOTED(name)                                                                               \
    {                                                                                              \
        "\"" name "\"", sizeof(name) + 1                                                           \
    }
#define KIND(kind) (1U << (kind))
#define ANY_KIND (~0U)

static const struct {
    struct slice quoted_name;
    unsigned kinds;
} fields[FIELD_COUNT] = {
    [FIELD_TOPIC] = {QUOTED("topic"), KIND(JSON_STRING)},
    [FIELD_PARTITION] = {QUOTED("partition"), KIND(JSON_NUMBER)},
    [FIELD_OFFSET] = {QUOTED("offset"), KIND(JSON_NUMBER)},
    [FIELD_TIME] = {QUOTED("ts"), KIND(JSON_NUMBER)},
    [FIELD_KEY] = {QUOTED("key"), ANY_KIND},
    [FIELD_PAYLOAD] = {QUOTED("payload"), ANY_KIND},
    [FIELD_HEADERS] = {QUOTED("headers"), KIND(JSON_ARRAY) | KIND(JSON_OBJECT)},
    [FIELD_TIME_TYPE] = {QUOTED("tstype"), KIND(JSON_STRING)},
    [FIELD_BROKER] = {QUOTED("broker"), KIND(JSON_NUMBER)},
    [FIELD_KEY_SCHEMA] = {QUOTED("key_schema_id"), KIND(JSON_NUMBER)},
    [FIELD_VALUE_SCHEMA] = {QUOTED("value_schema_id"), KIND(JSON_NUMBER)},
};

/* The field whose quoted name `text` starts with, or FIELD_COUNT. */
static enum kcat_field field_at(struct slice text)
{
    enum kcat_field field = 0;
    while (field < FIELD_COUNT &&
           !(text.size > 1 && text.data[1] == fields[field].quoted_name.data[1] &&
             slice_starts_with(text, fields[field].quoted_name)))
        field++;
    return field;
}

/* Spares ordinary lines the parser. It does not rely on the members' order, which jq may change. */
static bool looks_like_kcat(struct slice line)
{
    line = line_content(line);
    if (!slice_starts_with(line, SLICE("{")) ||
        field_at(line_content(slice_after(line, 1))) == FIELD_COUNT)
        return false;
    for (enum kcat_field field = 0; field < FIELD_FIRST_OPTIONAL; field++) {
        struct slice name = fields[field].quoted_name;
        if (!memmem(line.data, line.size, name.data, name.size))
            return false;
    }
    return true;
}

/* kcat copies binary keys and headers into its strings as they are, so its lines need not be UTF-8.
 * Such a line is parsed as a copy with only ASCII. Returns what the tokens point into, or NULL. */
static const char *parse(struct kcat_reader *reader, struct slice line)
{
    struct error ignored;
    if (json_parse(&reader->document, line, 1, &ignored))
        return line.data;
    struct buffer *copy = &reader->scratch;
    buffer_set(copy, line);
    for (size_t i = 0; i < copy->size; i++)
        if ((unsigned char)copy->data[i] >= 0x80)
            copy->data[i] = '?';
    return json_parse(&reader->document, buffer_slice(copy), 1, &ignored) ? copy->data : NULL;
}

static bool find_fields(struct kcat_reader *reader, struct slice line, struct slice *texts)
{
    const char *parsed = parse(reader, line);
    if (!parsed)
        return false;
    for (size_t i = 1; i < reader->document.count; i++) {
        const struct json_token *member = &reader->document.tokens[i];
        enum kcat_field field =
            field_at((struct slice){member->name.data - 1, member->name.size + 2});
        if (field == FIELD_COUNT || texts[field].data ||
            !(fields[field].kinds & KIND(member->kind)))
            return false;
        texts[field] = (struct slice){line.data + (member->text.data - parsed), member->text.size};
    }
    for (enum kcat_field field = 0; field < FIELD_FIRST_OPTIONAL; field++)
        if (!texts[field].data)
            return false;
    return true;
}

static struct slice unescape(struct kcat_reader *reader, struct slice inside)
{
    struct slice bytes = json_unescaped(&reader->scratch, inside);
    return bytes.data == inside.data ? bytes : arena_copy(&reader->arena, bytes);
}

static struct slice bytes_of(struct kcat_reader *reader, struct slice text)
{
    if (!text.data || json_kind_of(text) == JSON_NULL)
        return NO_SLICE;
    return json_kind_of(text) == JSON_STRING ? unescape(reader, json_inside(text)) : text;
}

/* Names and values take turns in an array. Older versions of kcat write an object. */
static bool next_header(struct json_items *items, struct slice *name, struct slice *value)
{
    if (!json_items_next(items, name, value))
        return false;
    if (items->named)
        return true;
    if (json_kind_of(*value) != JSON_STRING)
        return false;
    struct slice unused;
    *name = json_inside(*value);
    return json_items_next(items, &unused, value);
}

/* The message's own headers, then those of its place. */
static struct headers read_headers(struct kcat_reader *reader, const struct slice *texts)
{
    const struct header place[] = {
        {KCAT_TOPIC_HEADER, bytes_of(reader, texts[FIELD_TOPIC])},
        {KCAT_PARTITION_HEADER, texts[FIELD_PARTITION]},
        {KCAT_OFFSET_HEADER, texts[FIELD_OFFSET]},
    };
    struct slice text = texts[FIELD_HEADERS].data ? texts[FIELD_HEADERS] : SLICE("[]");
    struct slice name, value;
    size_t count = ARRAY_COUNT(place);
    for (struct json_items items = json_items_of(text); next_header(&items, &name, &value);)
        count++;
    struct header *list = arena_alloc(&reader->arena, count * sizeof *list);
    count = 0;
    for (struct json_items items = json_items_of(text); next_header(&items, &name, &value);)
        list[count++] = (struct header){unescape(reader, name), bytes_of(reader, value)};
    for (size_t i = 0; i < ARRAY_COUNT(place); i++)
        list[count++] = place[i];
    return headers_of(&reader->arena, list, count);
}

bool kcat_reader_read(struct kcat_reader *reader, struct slice line, struct record *record)
{
    if (!looks_like_kcat(line))
        return false;
    struct slice texts[FIELD_COUNT] = {0};
    if (!find_fields(reader, line, texts))
        return false;
    uint64_t time_ms;
    bool timed = text_to_unsigned(texts[FIELD_TIME], &time_ms) && time_ms <= INT64_MAX;
    record->timestamp_ms = timed ? (int64_t)time_ms : NO_TIMESTAMP;
    record->key = bytes_of(reader, texts[FIELD_KEY]);
    record->value = bytes_of(reader, texts[FIELD_PAYLOAD]);
    record->headers = read_headers(reader, texts);
    return true;
}

void kcat_reader_reset(struct kcat_reader *reader)
{
    arena_reset(&reader->arena);
}

void kcat_reader_free(struct kcat_reader *reader)
{
    json_document_free(&reader->document);
    buffer_free(&reader->scratch);
    arena_free(&reader->arena);
}
