/* spelling.h: writes the pieces of a pipeline back as SQL. */
#pragma once

#include "processor/language/pipeline.h"

/* The values of options, by their number in pipeline.h. Each list ends with NULL. */
extern const char *const spelling_formats[];
extern const char *const spelling_encodings[];
extern const char *const spelling_repartitions[];
extern const char *const spelling_date_orders[];
extern const char *const spelling_parts[];
extern const char *const spelling_escapes[];
extern const char *const spelling_loads[];
extern const char *const spelling_deletes[];
extern const char *const spelling_missing_keys[];
extern const char *const spelling_new_columns[];
extern const char *const spelling_shapes[];
extern const char *const spelling_feed_encodings[];
extern const char *const spelling_source_tables[];
extern const char *const spelling_rows[];
extern const char *const spelling_on_errors[];

enum spelling {
    SPELLING_READABLE, /* Names as the user wrote them, in backticks only where needed. */

    /* For stored text: names are folded and always in backticks, so that new keywords change
     * nothing, and a pick's names are sorted. */
    SPELLING_CANONICAL,
};

void spell_string(struct buffer *out, struct slice text);

/* The name of a source, table or flow. */
void spell_name(struct buffer *out, const char *name);

void spell_column(struct buffer *out, const char *name, enum spelling spelling);

/* As a table's list of columns takes it. The kind is not TYPE_UNKNOWN. */
void spell_type(struct buffer *out, struct type type);

void spell_field(struct buffer *out, const struct field *field, enum spelling spelling);

/* Writes "(a, b)", in the given order. */
void spell_columns(struct buffer *out, const char *const *names, size_t count,
                   enum spelling spelling);

void spell_pick(struct buffer *out, const struct pick *pick, enum spelling spelling);

/* `fields` are those of the condition's flow. */
void spell_condition(struct buffer *out, const struct condition *condition,
                     const struct field *fields, enum spelling spelling);

/* The two forms of ALTER TABLE, each with its semicolon. */
void spell_rename(struct buffer *out, const char *table, const char *from, const char *to);
void spell_optional(struct buffer *out, const char *table, const char *column);

/* Reads back what spell_pick wrote canonically, into `arena`. */
struct pick unspell_pick(struct slice text, struct arena *arena);
