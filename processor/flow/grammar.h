/* grammar.h: the parts of the grammar, and the drafts that they fill in. See parser.h. */
#pragma once

#include "processor/flow/parser.h"

struct source_draft {
    struct source source;
    const struct token *at;
    bool read; /* By a flow. */
};

/* The list of KEYS, COLUMNS or TRACK HISTORY ON. */
struct pick_draft {
    struct pick pick;
    const struct token **places; /* Of each name. */
};

struct flow_draft {
    const struct token *at;
    struct label name;  /* Its text is NULL if the flow has none. */
    struct label table; /* Its text is NULL for INTO *. */
    struct label source;

    int scd_type;
    struct pick_draft keys, columns, tracked;
    const struct token *tracked_at; /* NULL without TRACK HISTORY ON. */
    const struct token *clause_at;  /* The start of the clause being read. */

    struct field *fields;
    size_t field_count;
    struct map field_numbers; /* From the folded parts to the index. Only while clauses are read. */

    size_t *sequence;
    size_t sequence_count;
    bool sequence_is_struct;
    const struct condition *delete_when, *truncate_when;
};

/* Reads every statement into the parser's drafts. */
bool statements_read(struct parser *parser);

/* These read "(name = value, ...)". */
bool options_read_source(struct parser *parser, struct source_draft *draft);
bool options_read_table(struct parser *parser, struct table *table);

/* Reads clauses for as long as there are any, and fills in the defaults. */
bool clauses_read(struct parser *parser, struct flow_draft *flow);

/* Reads a column or a nested field, and gives its index among the flow's fields. */
bool clauses_read_field(struct parser *parser, struct flow_draft *flow, size_t *index);

/* Returns NULL on failure. */
const struct condition *condition_read(struct parser *parser, struct flow_draft *flow);

/* Builds the pipeline's tables and wildcards from the drafts. */
bool check_pipeline(struct parser *parser);
