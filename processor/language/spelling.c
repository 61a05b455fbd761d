#include "processor/language/spelling.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "processor/expr/condition_tree.h"
#include "processor/language/lexer.h"

const char *const spelling_formats[] = {
    [FORMAT_AUTO] = "auto",         [FORMAT_PLAIN] = "plain",
    [FORMAT_DEBEZIUM] = "debezium", [FORMAT_MAXWELL] = "maxwell",
    [FORMAT_CANAL] = "canal",       [FORMAT_GOLDENGATE] = "goldengate",
    [FORMAT_DMS] = "dms",           [FORMAT_DELTA_CDF] = "delta-cdf",
    [FORMAT_IUD] = "iud",           NULL};
const char *const spelling_encodings[] = {
    [ENCODING_AUTO] = "auto", [ENCODING_JSON] = "json",       [ENCODING_AVRO] = "avro",
    [ENCODING_CSV] = "csv",   [ENCODING_PARQUET] = "parquet", NULL};
const char *const spelling_parts[] = {
    [PARTS_AUTO] = "auto", [PARTS_NEVER] = "false", [PARTS_ALWAYS] = "true", NULL};
const char *const spelling_escapes[] = {[CSV_ESCAPE_AUTO] = "auto",
                                        [CSV_ESCAPE_QUOTE] = "quote",
                                        [CSV_ESCAPE_BACKSLASH] = "backslash",
                                        NULL};
const char *const spelling_date_orders[] = {[DATE_ORDER_UNKNOWN] = "auto",
                                            [DATE_ORDER_DAY_FIRST] = "dmy",
                                            [DATE_ORDER_MONTH_FIRST] = "mdy",
                                            NULL};
const char *const spelling_loads[] = {
    [LOAD_IMAGE] = "image",           [LOAD_FULL] = "full",
    [LOAD_DELTA] = "delta",           [LOAD_DELTA_IMAGE] = "deltaimage",
    [LOAD_RELOAD] = "reload",         [LOAD_OVERWRITE] = "overwrite",
    [LOAD_ADDITIONAL] = "additional", NULL};
const char *const spelling_deletes[] = {
    [DELETES_REMOVE] = "remove", [DELETES_MARK] = "mark", [DELETES_IGNORE] = "ignore", NULL};
const char *const spelling_missing_keys[] = {[MISSING_KEYS_STOP] = "stop",
                                             [MISSING_KEYS_CLOSE] = "close",
                                             [MISSING_KEYS_KEEP] = "keep",
                                             NULL};
const char *const spelling_new_columns[] = {
    [NEW_COLUMNS_ADD] = "add", [NEW_COLUMNS_IGNORE] = "ignore", [NEW_COLUMNS_STOP] = "stop", NULL};
const char *const spelling_shapes[] = {
    [SHAPE_IUD] = "iud", [SHAPE_DEBEZIUM] = "debezium", [SHAPE_UPSERT] = "upsert", NULL};
const char *const spelling_feed_encodings[] = {
    [FEED_JSON] = "json", [FEED_CONNECT_JSON] = "connect-json", [FEED_AVRO] = "avro", NULL};
const char *const spelling_rows[] = {[false] = "all", [true] = "current", NULL};
const char *const spelling_source_tables[] = {[SOURCE_TABLES_AUTO] = "auto",
                                              [SOURCE_TABLES_SEPARATE] = "separate",
                                              [SOURCE_TABLES_ONE] = "one",
                                              NULL};
const char *const spelling_repartitions[] = {
    [REPARTITION_AUTO] = "auto", [REPARTITION_TRUE] = "true", [REPARTITION_FALSE] = "false", NULL};
const char *const spelling_on_errors[] = {[false] = "stop", [true] = "dead-letter", NULL};

static void spell_quoted(struct buffer *out, struct slice text, char quote)
{
    buffer_append_byte(out, (unsigned char)quote);
    for (; text.size; text = slice_after(text, 1)) {
        unsigned char byte = (unsigned char)text.data[0];
        if (quote == '\'' && byte < ' ') {
            buffer_format(out, "\\u%04x", byte);
            continue;
        }
        if (text.data[0] == quote || (quote == '\'' && byte == '\\') ||
            slice_starts_with(text, SLICE("${")))
            buffer_append_byte(out, byte);
        buffer_append_byte(out, byte);
    }
    buffer_append_byte(out, (unsigned char)quote);
}

void spell_string(struct buffer *out, struct slice text)
{
    spell_quoted(out, text, '\'');
}

/* Whether the word can stand without backticks wherever a name can. */
static bool is_plain_word(struct slice word)
{
    static const char *const keywords[] = {
        "AND",       "OR",    "NOT",  "IN",     "IS",           "BETWEEN",           "NULL",
        "TRUE",      "FALSE", "LIVE", "STRUCT", "CURRENT_DATE", "CURRENT_TIMESTAMP", "CURRENT_USER",
        "CONSTRAINT"};
    if (word.size == 0 || isdigit((unsigned char)word.data[0]))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(keywords); i++)
        if (text_equal_folded(word, slice_of(keywords[i])))
            return false;
    while (word.size)
        if (!lexer_is_word_character(text_take_character(&word)))
            return false;
    return true;
}

void spell_name(struct buffer *out, const char *name)
{
    bool plain = true;
    for (const char *part = name, *end; plain; part = end + 1) {
        end = strchrnul(part, '.');
        plain = is_plain_word((struct slice){part, (size_t)(end - part)});
        if (*end == '\0')
            break;
    }
    if (plain)
        buffer_append(out, slice_of(name));
    else
        spell_quoted(out, slice_of(name), '`');
}

void spell_column(struct buffer *out, const char *name, enum spelling spelling)
{
    if (spelling == SPELLING_CANONICAL) {
        struct buffer folded = {0};
        text_fold(&folded, slice_of(name));
        spell_quoted(out, buffer_slice(&folded), '`');
        buffer_free(&folded);
    } else if (is_plain_word(slice_of(name))) {
        buffer_append(out, slice_of(name));
    } else {
        spell_quoted(out, slice_of(name), '`');
    }
}

void spell_type(struct buffer *out, struct type type)
{
    static const char *const words[] = {
        [TYPE_BOOLEAN] = "BOOLEAN",     [TYPE_DECIMAL] = "DECIMAL",
        [TYPE_STRING] = "STRING",       [TYPE_BYTES] = "BINARY",
        [TYPE_DATE] = "DATE",           [TYPE_TIME] = "TIME",
        [TYPE_TIMESTAMP] = "TIMESTAMP", [TYPE_INSTANT] = "TIMESTAMP_LTZ",
        [TYPE_NESTED] = "VARIANT"};
    const char *word = words[type.kind];
    int size = type.precision;
    if (type.kind == TYPE_INTEGER)
        word = size == 8 ? "TINYINT" : size == 16 ? "SMALLINT" : size == 32 ? "INT" : "BIGINT";
    if (type.kind == TYPE_FLOAT)
        word = size == 32 ? "FLOAT" : "DOUBLE";
    buffer_append(out, slice_of(word));
    if (type.kind == TYPE_DECIMAL && type.scale != SCALE_VARIABLE && size)
        buffer_format(out, "(%d,%d)", size, type.scale);
    else if (type.kind == TYPE_DECIMAL && type.scale != SCALE_VARIABLE)
        buffer_format(out, "(*,%d)", type.scale);
    if (type.kind == TYPE_TIME || type.kind == TYPE_TIMESTAMP || type.kind == TYPE_INSTANT)
        buffer_format(out, "(%d)", size);
}

void spell_field(struct buffer *out, const struct field *field, enum spelling spelling)
{
    for (size_t i = 0; i < field->part_count; i++) {
        if (i)
            buffer_append_byte(out, '.');
        spell_column(out, field->parts[i], spelling);
    }
}

void spell_columns(struct buffer *out, const char *const *names, size_t count,
                   enum spelling spelling)
{
    buffer_append_byte(out, '(');
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_append(out, SLICE(", "));
        spell_column(out, names[i], spelling);
    }
    buffer_append_byte(out, ')');
}

static void spell_sorted(struct buffer *out, const struct pick *pick)
{
    struct arena arena = {0};
    struct buffer folded = {0};
    const char **names = arena_zeroed(&arena, pick->count, sizeof *names);
    for (size_t i = 0; i < pick->count; i++) {
        folded.size = 0;
        text_fold(&folded, slice_of(pick->names[i]));
        names[i] = arena_text(&arena, buffer_slice(&folded));
    }
    qsort(names, pick->count, sizeof *names, text_compare_pointed);
    spell_columns(out, names, pick->count, SPELLING_CANONICAL);
    buffer_free(&folded);
    arena_free(&arena);
}

void spell_pick(struct buffer *out, const struct pick *pick, enum spelling spelling)
{
    if (pick->kind == PICK_ALL) {
        buffer_append_byte(out, '*');
        return;
    }
    if (pick->kind == PICK_EXCEPT)
        buffer_append(out, SLICE("* EXCEPT "));
    if (spelling == SPELLING_CANONICAL)
        spell_sorted(out, pick);
    else
        spell_columns(out, pick->names, pick->count, spelling);
}

static void spell_literal(struct buffer *out, struct datum literal)
{
    bool truth;
    if (literal.kind == JSON_STRING)
        spell_string(out, literal.text);
    else if (literal.kind == JSON_NUMBER)
        buffer_append(out, literal.text);
    else if (datum_to_boolean(literal, &truth))
        buffer_format(out, truth ? "TRUE" : "FALSE");
    else
        buffer_format(out, "NULL");
}

/* What comes before operand number `index`. */
static void spell_operator(struct buffer *out, const struct condition *node, size_t index)
{
    const char *negation = node->negated ? "NOT " : "";
    if (node->kind == CONDITION_NOT)
        buffer_format(out, "NOT ");
    else if (index == 0)
        return;
    else if (node->kind == CONDITION_COMPARE)
        buffer_format(out, " %s ", node->comparison->symbol);
    else if (node->kind == CONDITION_IS)
        buffer_format(out, " IS %s", negation);
    else if (node->kind == CONDITION_IN && index == 1)
        buffer_format(out, " %sIN (", negation);
    else if (node->kind == CONDITION_IN)
        buffer_format(out, ", ");
    else if (node->kind == CONDITION_BETWEEN && index == 1)
        buffer_format(out, " %sBETWEEN ", negation);
    else
        buffer_format(out, node->kind == CONDITION_OR ? " OR " : " AND ");
}

/* Parentheses are written only where the grammar needs them, so that needless ones change no
 * meaning, and the text is never nested deeper than what was parsed. */
static bool needs_parentheses(const struct condition *parent, size_t index)
{
    enum condition_kind kind = parent->operands[index]->kind;
    if (parent->kind <= CONDITION_NOT)
        return kind < parent->kind;
    if (parent->kind != CONDITION_COMPARE && index == 0)
        return kind < CONDITION_COMPARE;
    return kind < CONDITION_FIELD;
}

void spell_condition(struct buffer *out, const struct condition *condition,
                     const struct field *fields, enum spelling spelling)
{
    if (condition->kind == CONDITION_LITERAL)
        spell_literal(out, condition->literal);
    if (condition->kind == CONDITION_FIELD)
        spell_field(out, &fields[condition->field], spelling);
    for (size_t i = 0; i < condition->operand_count; i++) {
        spell_operator(out, condition, i);
        bool enclosed = needs_parentheses(condition, i);
        if (enclosed)
            buffer_append_byte(out, '(');
        spell_condition(out, condition->operands[i], fields, spelling);
        if (enclosed)
            buffer_append_byte(out, ')');
    }
    if (condition->kind == CONDITION_IN)
        buffer_append_byte(out, ')');
}

static void spell_alteration(struct buffer *out, const char *table, const char *verb,
                             const char *column)
{
    buffer_format(out, "ALTER TABLE ");
    spell_name(out, table);
    buffer_format(out, " %s COLUMN ", verb);
    spell_column(out, column, SPELLING_READABLE);
}

void spell_rename(struct buffer *out, const char *table, const char *from, const char *to)
{
    spell_alteration(out, table, "RENAME", from);
    buffer_format(out, " TO ");
    spell_column(out, to, SPELLING_READABLE);
    buffer_append_byte(out, ';');
}

void spell_optional(struct buffer *out, const char *table, const char *column)
{
    spell_alteration(out, table, "ALTER", column);
    buffer_format(out, " SET OPTIONAL;");
}

struct pick unspell_pick(struct slice text, struct arena *arena)
{
    struct pick pick = {slice_starts_with(text, SLICE("* EXCEPT ")) ? PICK_EXCEPT
                        : slice_starts_with(text, SLICE("*"))       ? PICK_ALL
                                                                    : PICK_ONLY,
                        arena_zeroed(arena, text.size, sizeof *pick.names), 0};
    struct buffer name = {0};
    bool quoted = false;
    for (size_t i = 0; i < text.size; i++) {
        struct slice rest = slice_after(text, i);
        if (quoted &&
            (slice_starts_with(rest, SLICE("``")) || slice_starts_with(rest, SLICE("$${")))) {
            buffer_append_byte(&name, (unsigned char)text.data[i++]);
        } else if (text.data[i] == '`') {
            if (quoted)
                pick.names[pick.count++] = arena_text(arena, buffer_slice(&name));
            name.size = 0;
            quoted = !quoted;
        } else {
            buffer_append_byte(&name, (unsigned char)text.data[i]);
        }
    }
    buffer_free(&name);
    return pick;
}
