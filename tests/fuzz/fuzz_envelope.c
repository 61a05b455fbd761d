/* Every format refuses a message with a hint, or gives events whose columns are JSON. The input is
 * a value, and after a line feed perhaps its Kafka key, which also serves as a header. */
#include <assert.h>

#include "schemas/envelope/format.h"

static struct json_document value, key, cell;
static struct record record;

static bool get_header(const void *handle, size_t index, struct header *header)
{
    (void)handle;
    *header = (struct header){SLICE("__sequence"), record.key};
    return index == 0;
}

static const struct json_token *get_key(void *context)
{
    struct error err;
    (void)context;
    return record.key.size && json_parse(&key, record.key, 1, &err) ? key.tokens : NULL;
}

static void check_row(const struct json_token *row)
{
    struct error err;
    assert(!row || row->kind == JSON_OBJECT);
    for (size_t i = 1; row && i < row->span; i += row[i].span) {
        assert(json_parse(&cell, row[i].text, 0, &err));
        assert(cell.tokens->kind == row[i].kind);
    }
}

static void read_as(const struct format *format, struct reading *reading)
{
    struct error err = {0};
    const struct slice *names;
    if (!json_parse(&value, record.value, format->flat ? 1 : FORMAT_DEPTH, &err) ||
        value.tokens->kind != JSON_OBJECT)
        return;
    reading_begin(reading, &record, value.tokens);
    const struct format *detected = format_detect(format->option, reading);
    assert(!detected || strcmp(detected->option, format->option) == 0);
    for (bool more = true; more; reading->index++) {
        struct event event = {0};
        if (!format->decode(reading, &event, &err)) {
            assert(err.class == ERROR_RECORD && err.message[0] && err.hint[0]);
            break;
        }
        assert(event.row || event.kind != EVENT_UPSERT);
        assert(event.position.count <= POSITION_PARTS_MAX && event.time_ns >= 0);
        assert(reading->index < record.value.size);
        check_row(event.row);
        check_row(event.old_row);
        check_row(event.marks);
        more = event.more;
    }
    if (format->name_keys)
        format->name_keys(reading, &names);
    if (format->key_row)
        check_row(format->key_row(reading));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct format *const formats[] = {
        &format_debezium,
        &format_mongodb,
        &format_flattened,
        &format_maxwell,
        &format_canal,
        &format_goldengate,
        &format_dms,
        &format_delta,
        &format_iud,
        &format_cloudevents,
        &format_cloudevents_mongodb,
    };
    const uint8_t *end = size ? memchr(data, '\n', size) : NULL;
    struct slice input = {(const char *)data, size};
    record = (struct record){.value = {input.data, end ? (size_t)(end - data) : size},
                             .headers.get = get_header};
    if (end)
        record.key = slice_after(input, record.value.size + 1);
    struct reading reading = {.key = get_key};
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
        read_as(formats[i], &reading);
    reading_free(&reading);
    return 0;
}
