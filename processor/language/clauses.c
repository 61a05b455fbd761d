#include <strings.h>

#include "processor/language/grammar.h"
#include "schemas/record/limits.h"

/* Returns the field's index, adding it if it is new. */
static size_t number_field(struct parser *parser, struct flow_draft *flow, struct field field)
{
    struct buffer key = {0};
    for (size_t i = 0; i < field.part_count; i++) {
        buffer_append(&key, parser_fold(parser, field.parts[i]));
        buffer_append_byte(&key, '\0');
    }
    struct map_item *item = map_place(&flow->field_numbers, buffer_slice(&key));
    buffer_free(&key);
    if (!item->value) {
        size_t *index = arena_alloc(parser->arena, sizeof *index);
        *index = flow->field_count;
        item->value = index;
        PARSER_PUSH(parser, flow->fields, flow->field_count, field);
    }
    return *(size_t *)item->value;
}

static bool read_parts(struct parser *parser, struct field *field)
{
    const struct token *at = parser->next;
    *field = (struct field){0};
    do {
        struct label part;
        if (!parser_read_identifier(parser, &part))
            return false;
        PARSER_PUSH(parser, field->parts, field->part_count, part.text);
    } while (parser_at(parser, ".") && parser_accept(parser, "."));

    if (parser_at(parser, "("))
        return parser_unsupported(
            parser, at,
            arena_format(parser->arena, "the function call %s(...)", parser_shown(parser, at)),
            "Use the column itself, or compute the value upstream.");
    if (field->part_count <= NESTING_MAX)
        return true;
    PARSER_FAIL(parser, at, "nesting_too_deep", "this field is nested above the limit of %d",
                NESTING_MAX);
    return error_hint(parser->err, "No record can have such a field.");
}

bool clauses_fail_too_many_columns(struct parser *parser, const struct token *at)
{
    PARSER_FAIL(parser, at, "too_many_columns", "this is above the limit of %d columns",
                COLUMNS_MAX);
    return error_hint(parser->err, "Name fewer columns.");
}

bool clauses_read_field(struct parser *parser, struct flow_draft *flow, size_t *index)
{
    const struct token *at = parser->next;
    struct field field;
    if (!read_parts(parser, &field))
        return false;
    *index = number_field(parser, flow, field);
    return *index < COLUMNS_MAX || clauses_fail_too_many_columns(parser, at);
}

/* A stored column is never nested, but a field of the metadata _source is stored as a column. */
bool clauses_read_column(struct parser *parser, struct label *column)
{
    struct field field;
    *column = (struct label){"", parser->next};
    if (!read_parts(parser, &field))
        return false;
    if (field.part_count == 1) {
        column->text = field.parts[0];
    } else if (field.part_count == 2 && strcasecmp(field.parts[0], "_source") == 0) {
        column->text = arena_format(parser->arena, "%s.%s", field.parts[0], field.parts[1]);
    } else {
        PARSER_FAIL(parser, column->at, "pipeline_invalid",
                    "\"%s\" is a nested field, but this list takes top-level columns",
                    parser_shown(parser, column->at));
        return error_hint(parser->err, "Name the whole column. If the dot is part of its name, put "
                                       "the name in backticks.");
    }
    return true;
}

static bool add_column(struct parser *parser, struct pick_draft *draft, struct map *seen)
{
    struct label column;
    if (!clauses_read_column(parser, &column) ||
        !parser_define(parser, seen, "column", column, seen))
        return false;
    size_t place_count = draft->pick.count;
    PARSER_PUSH(parser, draft->places, place_count, column.at);
    PARSER_PUSH(parser, draft->pick.names, draft->pick.count, column.text);
    return draft->pick.count <= COLUMNS_MAX || clauses_fail_too_many_columns(parser, column.at);
}

static bool read_list(struct parser *parser, struct pick_draft *draft)
{
    bool enclosed = parser_accept(parser, "("), read;
    struct map seen = {0};
    do
        read = add_column(parser, draft, &seen);
    while (read && parser_accept(parser, ","));
    map_free(&seen);
    return read && (!enclosed || parser_expect(parser, ")"));
}

static bool read_pick(struct parser *parser, struct pick_draft *draft)
{
    if (!parser_accept(parser, "*"))
        draft->pick.kind = PICK_ONLY;
    else if (parser_accept(parser, "EXCEPT"))
        draft->pick.kind = PICK_EXCEPT;
    return draft->pick.kind == PICK_ALL || read_list(parser, draft);
}

static bool read_keys(struct parser *parser, struct flow_draft *flow)
{
    flow->keys.pick.kind = PICK_ONLY;
    return read_list(parser, &flow->keys);
}

/* As in Databricks, (a, b) is a STRUCT too, and (a) is the column. */
static bool read_sequence(struct parser *parser, struct flow_draft *flow)
{
    flow->sequence_at = flow->clause_at;
    bool is_struct = parser_accept(parser, "STRUCT");
    bool enclosed = parser_accept(parser, "(");
    do {
        size_t index;
        if (flow->sequence_count == COLUMNS_MAX)
            return clauses_fail_too_many_columns(parser, parser->next);
        if (!clauses_read_field(parser, flow, &index))
            return false;
        PARSER_PUSH(parser, flow->sequence, flow->sequence_count, index);
    } while ((is_struct || enclosed) && parser_accept(parser, ","));
    flow->sequence_is_struct = is_struct || flow->sequence_count > 1;
    if (enclosed)
        return parser_expect(parser, ")");
    if (!parser_at(parser, ","))
        return true;
    PARSER_FAIL(parser, parser->next, "pipeline_syntax", "SEQUENCE BY takes one column");
    return error_hint(parser->err, "For several, write SEQUENCE BY STRUCT(a, b).");
}

static bool read_type(struct parser *parser, struct flow_draft *flow)
{
    if (!parser_refuse(parser, "BITEMPORAL", "SCD TYPE 2 keeps history along one sequence.") ||
        !parser_expect(parser, "SCD TYPE"))
        return false;
    flow->scd_type = parser_accept(parser, "1") ? 1 : 2;
    return flow->scd_type == 1 || parser_expect(parser, "2");
}

static bool read_delete(struct parser *parser, struct flow_draft *flow)
{
    flow->delete_when = condition_read(parser, flow);
    return flow->delete_when != NULL;
}

static bool read_truncate(struct parser *parser, struct flow_draft *flow)
{
    flow->truncate_at = flow->clause_at;
    flow->truncate_when = condition_read(parser, flow);
    return flow->truncate_when != NULL;
}

static bool read_columns(struct parser *parser, struct flow_draft *flow)
{
    return read_pick(parser, &flow->columns);
}

static bool read_tracked(struct parser *parser, struct flow_draft *flow)
{
    flow->tracked_at = flow->clause_at;
    return read_pick(parser, &flow->tracked);
}

static bool read_where(struct parser *parser, struct flow_draft *flow)
{
    flow->where = condition_read(parser, flow);
    return flow->where != NULL;
}

static bool read_ignore_nulls(struct parser *parser, struct flow_draft *flow)
{
    flow->ignore_nulls_at = flow->clause_at;
    return !parser_accept(parser, "ON") || read_pick(parser, &flow->ignore_nulls);
}

static bool read_update_list(struct parser *parser, struct flow_draft *flow)
{
    flow->update_list_at = flow->clause_at;
    bool enclosed = parser_accept(parser, "(");
    if (!clauses_read_field(parser, flow, &flow->update_list))
        return false;
    if (!parser_at(parser, ","))
        return !enclosed || parser_expect(parser, ")");
    PARSER_FAIL(parser, parser->next, "pipeline_syntax", "COLUMNS TO UPDATE takes one column");
    return error_hint(parser->err, "Name the column in which each change lists, as an array of "
                                   "strings, the columns that it sets.");
}

/* A phrase comes before any that is its prefix. */
static const struct clause {
    const char *phrase;
    bool (*read)(struct parser *parser, struct flow_draft *flow); /* NULL if it is refused. */
    const char *way_out;
} clauses[] = {
    {"KEYS", .read = read_keys},
    {"SEQUENCE BY", .read = read_sequence},
    {"APPLY AS DELETE WHEN", .read = read_delete},
    {"APPLY AS TRUNCATE WHEN", .read = read_truncate},
    {"COLUMNS TO UPDATE", .read = read_update_list},
    {"COLUMNS", .read = read_columns},
    {"STORED AS", .read = read_type},
    {"TRACK HISTORY ON", .read = read_tracked},
    {"WHERE", .read = read_where},
    {"IGNORE NULL UPDATES", .read = read_ignore_nulls},
    {"SYSTEM SEQUENCE BY", .way_out = "It belongs to BITEMPORAL tables. SCD TYPE 2 keeps history "
                                      "along one sequence."},
};

/* Sets `*found` to the clause whose phrase it took, or to NULL. */
static bool take_clause(struct parser *parser, const struct clause **found)
{
    for (size_t i = 0; i < ARRAY_COUNT(clauses); i++) {
        const struct clause *clause = *found = &clauses[i];
        if (!clause->read && !parser_refuse(parser, clause->phrase, clause->way_out))
            return false;
        if (clause->read && parser_accept(parser, clause->phrase))
            return true;
    }
    *found = NULL;
    return true;
}

static bool read_each(struct parser *parser, struct flow_draft *flow)
{
    bool given[ARRAY_COUNT(clauses)] = {0};
    for (;;) {
        const struct clause *clause;
        flow->clause_at = parser->next;
        if (!take_clause(parser, &clause))
            return false;
        if (!clause)
            return true;
        if (given[clause - clauses]) {
            PARSER_FAIL(parser, flow->clause_at, "pipeline_duplicate", "%s is given twice",
                        clause->phrase);
            return error_hint(parser->err, "Merge the two, or remove one.");
        }
        given[clause - clauses] = true;
        if (!clause->read(parser, flow))
            return false;
    }
}

bool clauses_read(struct parser *parser, struct flow_draft *flow)
{
    static const char *default_sequence[] = {"_commit_timestamp"};
    flow->scd_type = 1;
    bool read = read_each(parser, flow);
    if (read && flow->sequence_count == 0)
        PARSER_PUSH(parser, flow->sequence, flow->sequence_count,
                    number_field(parser, flow, (struct field){default_sequence, 1}));
    map_free(&flow->field_numbers);
    return read;
}
