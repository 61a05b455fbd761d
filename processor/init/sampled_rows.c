#include "processor/init/sampled_rows.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "connectors/remote.h"
#include "schemas/decode/decoder.h"
#include "schemas/json/display.h"
#include "schemas/record/limits.h"

#define NAME_SHOWN_BYTES_MAX 200
struct sample_reader {
    struct sampled_rows *rows;
    struct decoder *values, *keys;
    const struct record *record;
    struct decoded decoded;
    struct reading reading;
    struct buffer scratch;
};

const char *word_of(struct arena *arena, struct slice name)
{
    char *word = arena_alloc(arena, name.size + 1), *end = word;
    for (size_t i = 0; i < name.size; i++)
        if (isalnum((unsigned char)name.data[i]))
            *end++ = (char)tolower((unsigned char)name.data[i]);
    *end = '\0';
    return word;
}

/* Backticks can hold anything but a line break, yet the result may be printed on a terminal. */
static bool can_be_shown(struct slice name)
{
    struct buffer shown = {0};
    display_text(&shown, name);
    bool plain = slice_equal(buffer_slice(&shown), name);
    buffer_free(&shown);
    return plain && name.size > 0 && name.size <= NAME_SHOWN_BYTES_MAX;
}

struct sampled_column *rows_find(const struct sampled_rows *rows, struct slice name)
{
    struct buffer folded = {0};
    text_fold(&folded, name);
    struct sampled_column *column = map_get(&rows->by_name, buffer_slice(&folded));
    buffer_free(&folded);
    return column;
}

static struct sampled_column *find_or_add(struct sampled_rows *rows, struct slice name)
{
    struct sampled_column *column = rows_find(rows, name);
    if (column || rows->columns.count == COLUMNS_MAX || !can_be_shown(name))
        return column;
    column = arena_zeroed(&rows->arena, 1, sizeof *column);
    column->name = arena_text(&rows->arena, name);
    column->word = word_of(&rows->arena, name);
    struct buffer folded = {0};
    text_fold(&folded, name);
    map_place(&rows->by_name, buffer_slice(&folded))->value = column;
    buffer_free(&folded);
    LIST_PUSH(rows->columns, column);
    return column;
}

/* Waits out a brief outage of the registry. */
static bool decode(struct decoder *decoder, const struct record *record, unsigned depth,
                   struct decoded *decoded, struct error *err)
{
    int64_t started_ms = clock_steady_ms();
    while (!decoder_read(decoder, record, depth, decoded, err))
        if (!remote_should_retry(started_ms, err))
            return false;
    return true;
}

static const struct json_token *read_key(void *context)
{
    struct sample_reader *reader = context;
    struct decoded key;
    struct error ignored;
    return decode(reader->keys, reader->record, 1, &key, &ignored) ? key.root : NULL;
}

/* On success, the reading has a message unless the record is a tombstone. */
static bool begin(struct sample_reader *reader, const struct record *record, unsigned depth,
                  struct error *err)
{
    reader->record = record;
    if (!record_check(record, err) || !decode(reader->values, record, depth, &reader->decoded, err))
        return false;
    const struct json_token *root = reader->decoded.root;
    reading_begin(&reader->reading, record, root);
    if (!root || root->kind == JSON_OBJECT)
        return true;
    error_set(err, ERROR_RECORD, "not_an_object", "the record is not an object");
    return error_hint(err, "Each record must be one object: a row, or an envelope.");
}

static void name_keys(struct sample_reader *reader)
{
    struct sampled_rows *rows = reader->rows;
    const struct slice *own = NULL;
    size_t count = rows->format->name_keys ? rows->format->name_keys(&reader->reading, &own) : 0;
    const struct json_token *key = rows->format->name_keys ? NULL : read_key(reader);
    if (key && key->kind == JSON_OBJECT)
        count = key->span - 1;
    rows->keys = arena_zeroed(&rows->arena, count, sizeof *rows->keys);
    for (size_t i = 0; i < count; i++) {
        struct slice name = key ? json_unescaped(&reader->scratch, key[i + 1].name) : own[i];
        if (!can_be_shown(name))
            return;
        rows->keys[i] = arena_text(&rows->arena, name);
    }
    rows->key_count = count;
    rows->keys_from_format = !key;
}

static void add_row(struct sample_reader *reader, const struct event *event)
{
    struct sampled_rows *rows = reader->rows;
    const struct json_token *row = event->row;
    for (const struct json_token *at = row + 1; at < row + row->span; at += at->span) {
        struct sampled_column *column =
            find_or_add(rows, json_unescaped(&reader->scratch, at->name));
        if (!column || at->kind == JSON_NULL || column->values[rows->count].size)
            continue;
        if (rows->format->is_placeholder && rows->format->is_placeholder(at->text)) {
            column->has_placeholder = true;
            continue;
        }
        column->values[rows->count] = arena_copy(&rows->arena, at->text);
        column->value_count++;
    }
    if (rows->key_count == 0)
        name_keys(reader);
    const struct json_token *key = rows->key_count ? NULL : read_key(reader);
    rows->bare_keys[rows->count] =
        key ? arena_copy(&rows->arena, value_content(key->text)) : reader->record->key;
    rows->from_csv |= reader->record->from_csv;
    rows->has_schema |= reader->decoded.schema_id || event->types;
    rows->lacks_commit_time |= !event->has_time && !event->stamp;
    rows->lacks_kafka_time |= reader->record->timestamp_ms < 0;
    rows->count++;
}

static bool add_record(struct sample_reader *reader, const struct record *record, struct error *err)
{
    const struct format *format = reader->rows->format;
    if (!begin(reader, record, format->flat ? 1 : FORMAT_DEPTH, err))
        return false;
    for (bool more = reader->decoded.root; more && reader->rows->count < SAMPLE_ROWS_MAX;
         reader->reading.index++) {
        struct event event = {0};
        if (!format->decode(&reader->reading, &event, err))
            return false;
        if (event.kind == EVENT_UPSERT && event.row)
            add_row(reader, &event);
        more = event.more;
    }
    return true;
}

static bool detect(struct sample_reader *reader, const struct sample *sample, struct error *err)
{
    const struct format *format = NULL;
    for (size_t i = 0; !format && i < MIN(sample->records.count, FORMAT_SAMPLES_MAX); i++) {
        bool begun = begin(reader, &sample->records.items[i], FORMAT_DEPTH, err);
        if (!begun && err->class != ERROR_RECORD)
            return false;
        if (begun && reader->decoded.root && !format_is_undecisive(NULL, &reader->reading))
            format = format_detect(NULL, &reader->reading);
    }
    reader->rows->format = format ? format : format_default(NULL);
    return true;
}

static bool read_records(struct sample_reader *reader, const struct sample *sample,
                         struct error *err)
{
    struct error first = {0};
    for (size_t i = 0; i < sample->records.count; i++) {
        if (add_record(reader, &sample->records.items[i], err))
            continue;
        if (err->class != ERROR_RECORD)
            return false;
        if (first.class == ERROR_NONE)
            first = *err;
    }
    if (reader->rows->count)
        return true;
    if (first.class != ERROR_NONE) {
        *err = first;
        return error_locate(err, "cannot read \"%s\"", sample->location);
    }
    error_set(err, ERROR_FATAL, "source_empty", "\"%s\" has no row to sample", sample->location);
    return error_hint(err, "Try again when it has an insert or an update.");
}

bool rows_decode(struct sampled_rows *rows, const struct sample *sample,
                 struct schema_registry registry, struct error *err)
{
    struct sample_reader reader = {
        .rows = rows,
        .values = decoder_new(RECORD_VALUE, ENCODING_AUTO, registry),
        .keys = decoder_new(RECORD_KEY, ENCODING_AUTO, registry),
        .reading = {.key = read_key, .context = &reader},
    };
    bool decoded = detect(&reader, sample, err) && read_records(&reader, sample, err);
    decoder_free(reader.values);
    decoder_free(reader.keys);
    reading_free(&reader.reading);
    buffer_free(&reader.scratch);
    return decoded;
}

void rows_free(struct sampled_rows *rows)
{
    free(rows->columns.items);
    map_free(&rows->by_name);
    arena_free(&rows->arena);
}
