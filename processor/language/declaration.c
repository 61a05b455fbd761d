/* A table's list of columns: "(name type constraints, ...)". */
#include "base/text.h"
#include "processor/language/grammar.h"
#include "schemas/record/limits.h"

#define DECIMAL_DIGITS_MAX 1000
#define FRACTION_DIGITS_MAX 9
#define SINGLE_MANTISSA_BITS 24
#define DOUBLE_MANTISSA_BITS 53

#define PRIMARY_KEY_NOTICE "PRIMARY KEY is ignored; a flow's KEYS identify the rows"
#define CHECK_WAY_OUT "To drop the changes that fail it, give the flow a WHERE."

/* A phrase comes before any that is its prefix. The precision is that of the bare word. */
static const struct type_word {
    const char *phrase;
    enum type_kind kind;
    int16_t precision;
} type_words[] = {
    {"BOOLEAN", TYPE_BOOLEAN, 0},
    {"BOOL", TYPE_BOOLEAN, 0},
    {"TINYINT", TYPE_INTEGER, 8},
    {"BYTE", TYPE_INTEGER, 8},
    {"SMALLINT", TYPE_INTEGER, 16},
    {"SHORT", TYPE_INTEGER, 16},
    {"INT2", TYPE_INTEGER, 16},
    {"INT", TYPE_INTEGER, 32},
    {"INTEGER", TYPE_INTEGER, 32},
    {"MEDIUMINT", TYPE_INTEGER, 32},
    {"INT4", TYPE_INTEGER, 32},
    {"BIGINT", TYPE_INTEGER, 64},
    {"LONG", TYPE_INTEGER, 64},
    {"INT8", TYPE_INTEGER, 64},
    {"FLOAT", TYPE_FLOAT, 32},
    {"REAL", TYPE_FLOAT, 32},
    {"FLOAT4", TYPE_FLOAT, 32},
    {"DOUBLE PRECISION", TYPE_FLOAT, 64},
    {"DOUBLE", TYPE_FLOAT, 64},
    {"FLOAT8", TYPE_FLOAT, 64},
    {"DECIMAL", TYPE_DECIMAL, 0},
    {"NUMERIC", TYPE_DECIMAL, 0},
    {"DEC", TYPE_DECIMAL, 0},
    {"STRING", TYPE_STRING, 0},
    {"VARCHAR", TYPE_STRING, 0},
    {"CHARACTER VARYING", TYPE_STRING, 0},
    {"CHARACTER", TYPE_STRING, 0},
    {"CHAR", TYPE_STRING, 0},
    {"TEXT", TYPE_STRING, 0},
    {"UUID", TYPE_STRING, 0},
    {"BINARY", TYPE_BYTES, 0},
    {"VARBINARY", TYPE_BYTES, 0},
    {"BYTEA", TYPE_BYTES, 0},
    {"BLOB", TYPE_BYTES, 0},
    {"DATE", TYPE_DATE, 0},
    {"TIME", TYPE_TIME, 6},
    {"TIMESTAMP", TYPE_TIMESTAMP, 6},
    {"TIMESTAMP_NTZ", TYPE_TIMESTAMP, 6},
    {"DATETIME", TYPE_TIMESTAMP, 3}, /* Debezium sends it in milliseconds. */
    {"TIMESTAMP_LTZ", TYPE_INSTANT, 6},
    {"TIMESTAMPTZ", TYPE_INSTANT, 6},
    {"VARIANT", TYPE_NESTED, 0},
};

struct declaration_reader {
    struct parser *parser;
    struct label column; /* The one being read. */
    unsigned depth;
    bool unit_unstated;
};

static void notice_unenforced(const struct declaration_reader *reader, const struct token *at,
                              const char *what)
{
    struct parser *parser = reader->parser;
    parser_notice(parser, at,
                  arena_format(parser->arena, "%s of column \"%s\" is not enforced", what,
                               reader->column.text));
}

/* `what` is a noun, such as "scale". */
static bool read_size(struct parser *parser, const char *what, unsigned lowest, unsigned highest,
                      uint64_t *size)
{
    const struct token *token = parser_expect_kind(parser, TOKEN_NUMBER, "a number");
    if (!token)
        return false;
    if (text_to_unsigned(slice_of(token->text), size) && *size >= lowest && *size <= highest)
        return true;
    PARSER_FAIL(parser, token, "pipeline_invalid", "this %s is out of range", what);
    return error_hint(parser->err, "Give a whole number from %u to %u.", lowest, highest);
}

/* What a type has between parentheses. */
static bool read_sizes(const struct declaration_reader *reader, struct type *type)
{
    struct parser *parser = reader->parser;
    uint64_t size = 0, scale = 0;
    bool read;
    switch (type->kind) {
    case TYPE_INTEGER: /* MySQL's display width, which limits nothing. */
        return read_size(parser, "width", 1, UINT8_MAX, &size);
    case TYPE_STRING:
    case TYPE_BYTES:
        if (reader->depth == 0)
            notice_unenforced(reader, parser->next, "the length");
        return read_size(parser, "length", 1, INT32_MAX, &size);
    case TYPE_FLOAT:
        read = read_size(parser, "precision", 1, DOUBLE_MANTISSA_BITS, &size);
        size = size > SINGLE_MANTISSA_BITS ? 64 : (uint64_t)type->precision;
        break;
    case TYPE_DECIMAL:
        read =
            read_size(parser, "precision", 1, DECIMAL_DIGITS_MAX, &size) &&
            (!parser_accept(parser, ",") || read_size(parser, "scale", 0, (unsigned)size, &scale));
        break;
    default:
        read = read_size(parser, "precision", 0, FRACTION_DIGITS_MAX, &size);
    }
    type->precision = (int16_t)size;
    type->scale = (int16_t)scale;
    return read;
}

static void read_modifiers(struct parser *parser, struct type *type)
{
    if (type->kind == TYPE_INTEGER && parser_accept(parser, "UNSIGNED")) {
        *type = type->precision == 64
                    ? (struct type){TYPE_DECIMAL, 20, 0}
                    : (struct type){TYPE_INTEGER, (int16_t)(type->precision * 2), 0};
    } else if (type->kind == TYPE_TIMESTAMP && (parser_accept(parser, "WITH TIME ZONE") ||
                                                parser_accept(parser, "WITH LOCAL TIME ZONE"))) {
        type->kind = TYPE_INSTANT;
    } else if (type->kind == TYPE_TIMESTAMP || type->kind == TYPE_TIME) {
        parser_accept(parser, "WITHOUT TIME ZONE");
    }
}

static bool fail_unknown_type(struct parser *parser)
{
    const struct token *at = parser->next;
    if (at->kind != TOKEN_WORD)
        return parser_unexpected(parser, "a type");
    const char *words[ARRAY_COUNT(type_words) + 3] = {"ARRAY", "MAP", "STRUCT"};
    for (size_t i = 0; i < ARRAY_COUNT(type_words); i++)
        words[3 + i] = type_words[i].phrase;
    const char *nearest = text_nearest(at->written, words, ARRAY_COUNT(words));
    parser->next++;
    PARSER_FAIL(parser, at, "pipeline_invalid", "unknown type %s", parser_shown(parser, at));
    return error_hint(parser->err,
                      "%sUse BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p,s), "
                      "STRING, BINARY, DATE, TIME(p), TIMESTAMP(p), TIMESTAMP_LTZ(p), ARRAY<...>, "
                      "MAP<...>, STRUCT<...> or VARIANT.",
                      nearest ? arena_format(parser->arena, "Did you mean %s? ", nearest) : "");
}

static bool read_scalar_type(struct declaration_reader *reader, struct type *type)
{
    struct parser *parser = reader->parser;
    const struct type_word *word = type_words;
    while (!parser_at(parser, word->phrase))
        if (++word == type_words + ARRAY_COUNT(type_words))
            return fail_unknown_type(parser);
    parser_accept(parser, word->phrase);
    *type =
        (struct type){word->kind, word->precision, word->kind == TYPE_DECIMAL ? SCALE_VARIABLE : 0};

    bool sized = word->kind != TYPE_BOOLEAN && word->kind != TYPE_DATE && word->kind != TYPE_NESTED;
    reader->unit_unstated = reader->depth == 0 && !parser_at(parser, "(") &&
                            (word->kind == TYPE_TIMESTAMP || word->kind == TYPE_INSTANT);
    if (sized && parser_accept(parser, "(") &&
        !(read_sizes(reader, type) && parser_expect(parser, ")")))
        return false;
    read_modifiers(parser, type);
    return true;
}

static bool read_constraints(const struct declaration_reader *reader)
{
    static const char *const refused[] = {"DEFAULT", "GENERATED", "MASK",       "CHECK",
                                          "UNIQUE",  "COLLATE",   "REFERENCES", "CONSTRAINT"};
    struct parser *parser = reader->parser;
    for (;;) {
        const struct token *at = parser->next;
        for (size_t i = 0; i < ARRAY_COUNT(refused); i++)
            if (!parser_refuse(parser, refused[i],
                               "Leave it out: a column holds what its source sends."))
                return false;
        if (parser_accept(parser, "NOT NULL"))
            notice_unenforced(reader, at, "NOT NULL");
        else if (parser_accept(parser, "PRIMARY KEY"))
            parser_notice(parser, at, PRIMARY_KEY_NOTICE);
        else if (parser_accept(parser, "NULL"))
            continue;
        else if (!parser_accept(parser, "COMMENT"))
            return true;
        else if (!parser_expect_kind(parser, TOKEN_STRING, "a string"))
            return false;
    }
}

static bool read_type(struct declaration_reader *reader, struct type *type);

static bool read_struct_field(struct declaration_reader *reader)
{
    struct label name;
    struct type type;
    if (!parser_read_identifier(reader->parser, &name))
        return false;
    parser_accept(reader->parser, ":");
    return read_type(reader, &type) && read_constraints(reader);
}

/* What lies inside a nested value is kept as it came, so these types are only checked. */
static bool read_nested_type(struct declaration_reader *reader)
{
    struct parser *parser = reader->parser;
    struct type inner;
    if (parser_accept(parser, "ARRAY"))
        return parser_expect(parser, "<") && read_type(reader, &inner);
    if (parser_accept(parser, "MAP"))
        return parser_expect(parser, "<") && read_type(reader, &inner) &&
               parser_expect(parser, ",") && read_type(reader, &inner);
    bool read = parser_expect(parser, "STRUCT <") && read_struct_field(reader);
    while (read && parser_accept(parser, ","))
        read = read_struct_field(reader);
    return read;
}

static bool read_type(struct declaration_reader *reader, struct type *type)
{
    struct parser *parser = reader->parser;
    if (parser_at(parser, "ARRAY") || parser_at(parser, "MAP") || parser_at(parser, "STRUCT")) {
        if (++reader->depth > NESTING_MAX) {
            PARSER_FAIL(parser, parser->next, "nesting_too_deep",
                        "this type is nested above the limit of %d", NESTING_MAX);
            return error_hint(parser->err, "Declare the column as VARIANT.");
        }
        *type = (struct type){.kind = TYPE_NESTED};
        if (!read_nested_type(reader) || !parser_expect(parser, ">"))
            return false;
        reader->depth--;
    } else if (!read_scalar_type(reader, type)) {
        return false;
    }
    while (parser_at(parser, "[ ]") && parser_accept(parser, "[ ]"))
        *type = (struct type){.kind = TYPE_NESTED};
    return true;
}

static bool at_table_constraint(const struct parser *parser)
{
    return parser_at(parser, "CONSTRAINT") || parser_at(parser, "PRIMARY KEY") ||
           parser_at(parser, "FOREIGN KEY") || parser_at(parser, "CHECK (") ||
           parser_at(parser, "UNIQUE (");
}

static bool read_table_constraint(struct parser *parser)
{
    const struct token *at = parser->next;
    struct label name;
    if (parser_accept(parser, "CONSTRAINT") && !parser_read_identifier(parser, &name))
        return false;
    if (!parser_refuse(parser, "EXPECT", CHECK_WAY_OUT) ||
        !parser_refuse(parser, "CHECK", CHECK_WAY_OUT) ||
        !parser_refuse(parser, "UNIQUE", "Leave it out: only a flow's KEYS are unique.") ||
        !parser_refuse(parser, "FOREIGN KEY", "Leave it out: each table stands alone.") ||
        !parser_expect(parser, "PRIMARY KEY ("))
        return false;
    parser_notice(parser, at, PRIMARY_KEY_NOTICE);
    bool read;
    do
        read = parser_read_identifier(parser, &name);
    while (read && parser_accept(parser, ","));
    return read && parser_expect(parser, ")");
}

static bool read_item(struct parser *parser, struct table_declaration *declaration,
                      struct map *seen)
{
    if (at_table_constraint(parser))
        return read_table_constraint(parser);
    struct declaration_reader reader = {.parser = parser};
    struct type type;
    if (!clauses_read_column(parser, &reader.column) ||
        !parser_define(parser, seen, "column", reader.column, seen) || !read_type(&reader, &type) ||
        !read_constraints(&reader))
        return false;

    struct table *table = declaration->table;
    if (table->declared_count == COLUMNS_MAX)
        return clauses_fail_too_many_columns(parser, reader.column.at);
    size_t place_count = table->declared_count;
    PARSER_PUSH(parser, declaration->places, place_count, reader.column.at);
    PARSER_PUSH(parser, declaration->columns, table->declared_count,
                (struct typed_column){slice_of(reader.column.text), type});
    table->declared = declaration->columns;
    if (reader.unit_unstated)
        PARSER_PUSH(parser, table->unitless, table->unitless_count, reader.column.text);
    return true;
}

bool declaration_read_columns(struct parser *parser, struct table_declaration *declaration)
{
    struct map seen = {0};
    bool read;
    do
        read = read_item(parser, declaration, &seen);
    while (read && parser_accept(parser, ","));
    map_free(&seen);
    return read && parser_expect(parser, ")");
}
