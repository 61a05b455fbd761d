/* sampled_rows.h: a sample, decoded: its format, the keys that it names, and its rows by column. */
#pragma once

#include "base/map.h"
#include "processor/init/sample.h"
#include "schemas/envelope/format.h"

#define SAMPLE_ROWS_MAX 1000

struct sampled_column {
    const char *name;
    const char *word; /* The name's ASCII letters and digits, in lower case. */
    bool has_placeholder;
    size_t value_count;
    struct slice values[SAMPLE_ROWS_MAX]; /* JSON. Empty if null, absent or a placeholder. */
};

/* The rows are those of upserts: a delete's may be filler. Zeroed, it is empty. */
struct sampled_rows {
    const struct format *format;
    size_t count;
    LIST(struct sampled_column *) columns; /* Without those whose names SQL cannot show plainly. */

    const char **keys; /* As the format or the Kafka key names them. */
    size_t key_count;
    bool keys_from_format;
    struct slice bare_keys[SAMPLE_ROWS_MAX]; /* Kafka keys that are one value: its content. */

    bool from_csv, has_schema;
    bool lacks_commit_time, lacks_kafka_time; /* Some row does. */
    struct map by_name;
    struct arena arena;
};

/* Bad records are passed over. It fails if no row is left, or if the registry fails. */
bool rows_decode(struct sampled_rows *rows, const struct sample *sample,
                 struct schema_registry registry, struct error *err);
void rows_free(struct sampled_rows *rows);

/* Ignores case. NULL if there is none. */
struct sampled_column *rows_find(const struct sampled_rows *rows, struct slice name);

/* A string's inside, still escaped, or any other value's text. */
static inline struct slice value_content(struct slice value)
{
    return value.size && json_kind_of(value) == JSON_STRING ? json_inside(value) : value;
}

/* Returns a name as sampled_column's `word`. */
const char *word_of(struct arena *arena, struct slice name);
