#include "processor/protocol/dead_letter.h"

#include <inttypes.h>

#include "base/text.h"
#include "schemas/csv/csv_record.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"
#include "schemas/json/json_write.h"

/* The headers that a dead letter gains, after the record's own. */
enum added {
    ADDED_SOURCE,
    ADDED_PARTITION,
    ADDED_OFFSET,
    ADDED_CONNECTOR,
    ADDED_TASK,
    ADDED_STAGE,
    ADDED_CODE,
    ADDED_MESSAGE,
    ADDED_TABLE,
    ADDED_SHARD,
    ADDED_FLOW,
    ADDED_SERIAL,
    ADDED_TIMESTAMP,
    ADDED_COUNT,
};

static const char *const added_names[ADDED_COUNT] = {
    [ADDED_SOURCE] = "__connect.errors.topic",
    [ADDED_PARTITION] = "__connect.errors.partition",
    [ADDED_OFFSET] = "__connect.errors.offset",
    [ADDED_CONNECTOR] = "__connect.errors.connector.name",
    [ADDED_TASK] = "__connect.errors.task.id",
    [ADDED_STAGE] = "__connect.errors.stage",
    [ADDED_CODE] = "__connect.errors.exception.class.name",
    [ADDED_MESSAGE] = "__connect.errors.exception.message",
    [ADDED_TABLE] = "__tideline.table",
    [ADDED_SHARD] = "__tideline.shard",
    [ADDED_FLOW] = "__tideline.flow",
    [ADDED_SERIAL] = "__tideline.serial",
    [ADDED_TIMESTAMP] = "__tideline.timestamp",
};

void dead_letter_copy(struct dead_letter *copy, const struct dead_letter *letter,
                      struct arena *arena)
{
    *copy = *letter;
    copy->table = arena_text(arena, slice_of(letter->table));
    copy->code = arena_text(arena, slice_of(letter->code));
    copy->message = arena_text(arena, slice_of(letter->message));
    copy->record = record_copy(&letter->record, arena);
}

void dead_letter_headers(const struct dead_letter *letter, const char *name, struct arena *arena,
                         struct header **headers, size_t *count)
{
    const struct record *record = &letter->record;
    const char *shard = arena_format(arena, "%" PRId32, letter->shard);
    const char *values[ADDED_COUNT] = {
        [ADDED_SOURCE] = record->source,
        [ADDED_PARTITION] = arena_format(arena, "%" PRId32, record->partition),
        [ADDED_OFFSET] = arena_format(arena, "%" PRId64, record->offset),
        [ADDED_CONNECTOR] = name[0] ? name : "tideline",
        [ADDED_TASK] = shard,
        [ADDED_STAGE] = "VALUE_CONVERTER",
        [ADDED_CODE] = letter->code,
        [ADDED_MESSAGE] = letter->message,
        [ADDED_TABLE] = letter->table,
        [ADDED_SHARD] = shard,
        [ADDED_FLOW] = arena_format(arena, "%" PRIu32, letter->flow),
        [ADDED_SERIAL] = arena_format(arena, "%" PRIu64, letter->serial),
        [ADDED_TIMESTAMP] = record->timestamp_ms == NO_TIMESTAMP
                                ? ""
                                : arena_format(arena, "%" PRId64, record->timestamp_ms),
    };
    *headers = record_list_headers(record, ADDED_COUNT, arena, count);
    for (size_t i = 0; i < ADDED_COUNT; i++)
        (*headers)[(*count)++] =
            (struct header){slice_of(added_names[i]), arena_copy(arena, slice_of(values[i]))};
}

/* Only the last of a name is ours: the record may have been a dead letter before. */
static struct slice take_last(struct header *items, size_t *count, const char *name)
{
    for (size_t i = *count; i-- > 0;) {
        if (!slice_equal(items[i].name, slice_of(name)))
            continue;
        struct slice value = items[i].value;
        memmove(&items[i], &items[i + 1], (--*count - i) * sizeof *items);
        return value;
    }
    return NO_SLICE;
}

static int64_t read_number(struct slice text, int64_t lowest, int64_t highest, bool *valid)
{
    bool negative = slice_starts_with(text, SLICE("-"));
    uint64_t size = 0;
    if (text_to_unsigned(slice_after(text, negative), &size) && size <= INT64_MAX) {
        int64_t number = negative ? -(int64_t)size : (int64_t)size;
        if (number >= lowest && number <= highest)
            return number;
    }
    *valid = false;
    return 0;
}

bool dead_letter_from_message(struct dead_letter *letter, const struct record *message,
                              struct arena *arena)
{
    size_t count;
    struct header *items = record_list_headers(message, 0, arena, &count);
    struct slice added[ADDED_COUNT];
    for (size_t i = 0; i < ADDED_COUNT; i++)
        added[i] = take_last(items, &count, added_names[i]);

    bool valid = added[ADDED_TABLE].size && added[ADDED_SOURCE].size;
    struct record record = {.key = message->key,
                            .value = message->value,
                            .headers = headers_of(arena, items, count),
                            .timestamp_ms = NO_TIMESTAMP,
                            .source = arena_text(arena, added[ADDED_SOURCE])};
    record.partition = (int32_t)read_number(added[ADDED_PARTITION], 0, INT32_MAX, &valid);
    record.offset = read_number(added[ADDED_OFFSET], 0, INT64_MAX, &valid);
    if (added[ADDED_TIMESTAMP].size)
        record.timestamp_ms = read_number(added[ADDED_TIMESTAMP], INT64_MIN, INT64_MAX, &valid);

    *letter = (struct dead_letter){.table = arena_text(arena, added[ADDED_TABLE]),
                                   .record = record,
                                   .code = arena_text(arena, added[ADDED_CODE]),
                                   .message = arena_text(arena, added[ADDED_MESSAGE])};
    letter->shard = (int32_t)read_number(added[ADDED_SHARD], 0, INT32_MAX, &valid);
    letter->flow = (uint32_t)read_number(added[ADDED_FLOW], 0, UINT32_MAX, &valid);
    letter->serial = (uint64_t)read_number(added[ADDED_SERIAL], 1, INT64_MAX, &valid);
    return valid;
}

void dead_letter_write_bytes(struct buffer *out, struct slice bytes)
{
    if (!bytes.data) {
        buffer_append(out, SLICE("null"));
    } else if (json_is_utf8(bytes)) {
        json_write_string(out, bytes);
    } else {
        buffer_append(out, SLICE("{\"base64\":"));
        json_write_base64(out, bytes);
        buffer_append_byte(out, '}');
    }
}

void dead_letter_write_line(struct buffer *out, const struct dead_letter *letter)
{
    const struct record *record = &letter->record;
    buffer_append(out, SLICE("{\"table\":"));
    json_write_string(out, slice_of(letter->table));
    buffer_append(out, SLICE(",\"source\":"));
    json_write_string(out, slice_of(record->source));
    buffer_format(out,
                  ",\"partition\":%" PRId32 ",\"offset\":%" PRId64 ",\"code\":", record->partition,
                  record->offset);
    json_write_string(out, slice_of(letter->code));
    buffer_append(out, SLICE(",\"message\":"));
    json_write_string(out, slice_of(letter->message));
    buffer_append(out, SLICE(",\"key\":"));
    dead_letter_write_bytes(out, record->key);
    buffer_append(out, SLICE(",\"value\":"));
    dead_letter_write_bytes(out, record->value);

    struct arena arena = {0};
    struct header *headers;
    size_t count;
    dead_letter_headers(letter, "", &arena, &headers, &count);
    buffer_append(out, SLICE(",\"headers\":"));
    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(out, i ? ',' : '{');
        json_write_string(out, headers[i].name);
        buffer_append_byte(out, ':');
        dead_letter_write_bytes(out, headers[i].value);
    }
    buffer_append(out, SLICE("}}"));
    arena_free(&arena);
}

static struct slice read_text(struct slice inside, struct arena *arena)
{
    struct buffer scratch = {0};
    struct slice text = arena_copy(arena, json_unescaped(&scratch, inside));
    buffer_free(&scratch);
    return text;
}

static bool read_base64(struct slice text, struct arena *arena, struct slice *bytes)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    while (text.size && text.data[text.size - 1] == '=')
        text.size--;
    char *decoded = arena_alloc(arena, text.size);
    *bytes = (struct slice){decoded, 0};
    uint32_t bits = 0;
    unsigned bit_count = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *letter = memchr(alphabet, text.data[i], sizeof alphabet - 1);
        if (!letter)
            return false;
        bits = bits << 6 | (uint32_t)(letter - alphabet);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            decoded[bytes->size++] = (char)(bits >> bit_count);
        }
    }
    return bit_count < 6;
}

/* The reverse of dead_letter_write_bytes. */
static bool read_bytes(struct slice json, struct arena *arena, struct slice *bytes)
{
    enum json_kind kind = json_kind_of(json);
    *bytes = kind == JSON_STRING ? read_text(json_inside(json), arena) : NO_SLICE;
    if (kind != JSON_OBJECT)
        return kind == JSON_STRING || kind == JSON_NULL;
    struct json_items members = json_items_of(json);
    struct slice name;
    struct slice value;
    return json_items_next(&members, &name, &value) && slice_equal(name, SLICE("base64")) &&
           json_kind_of(value) == JSON_STRING &&
           read_base64(read_text(json_inside(value), arena), arena, bytes);
}

static bool read_headers(struct slice object, struct arena *arena, struct headers *headers)
{
    struct slice name;
    struct slice value;
    size_t count = 0;
    for (struct json_items members = json_items_of(object);
         json_items_next(&members, &name, &value);)
        count++;
    struct header *items = arena_zeroed(arena, count, sizeof *items);
    *headers = headers_of(arena, items, count);
    for (struct json_items members = json_items_of(object);
         json_items_next(&members, &name, &value); items++) {
        items->name = read_text(name, arena);
        if (!read_bytes(value, arena, &items->value))
            return false;
    }
    return true;
}

static bool read_message(const struct json_token *root, struct arena *arena, struct record *message)
{
    const struct json_token *key = json_member(root, SLICE("key"));
    const struct json_token *value = json_member(root, SLICE("value"));
    const struct json_token *headers = json_member(root, SLICE("headers"));
    return key && value && headers && headers->kind == JSON_OBJECT &&
           read_bytes(key->text, arena, &message->key) &&
           read_bytes(value->text, arena, &message->value) &&
           read_headers(headers->text, arena, &message->headers);
}

bool dead_letter_from_line(struct dead_letter *letter, struct slice line, struct arena *arena)
{
    struct json_document document = {0};
    struct record message = {0};
    struct error err;
    bool valid = json_parse(&document, line, 1, &err) &&
                 read_message(document.tokens, arena, &message) &&
                 dead_letter_from_message(letter, &message, arena);
    json_document_free(&document);
    letter->record.from_file = true;
    if (valid)
        csv_record_restore(&letter->record, arena);
    return valid;
}
