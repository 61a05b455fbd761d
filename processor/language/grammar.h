/* grammar.h: the parts of the grammar, and the drafts that they fill in. See parser.h. */
#pragma once

#include "processor/language/feeds.h"
#include "processor/language/parser.h"

struct source_draft {
    struct source source;
    const struct token *at;
    const struct token *load_option_at; /* One that only FROM SNAPSHOT takes, or NULL. */
    bool read;                          /* By a flow. */
};

struct table_declaration {
    struct table *table;
    const struct token *at;
    struct typed_column *columns; /* All that are written, with the place of each. */
    const struct token **places;
    const struct token *new_columns_at; /* NULL if it is not given. */
};

struct feed_draft {
    struct feed_rule rule;
    const struct token *at, *table_at;
    const struct token *location_at; /* NULL for the default place. */
};

/* The list of KEYS, COLUMNS, TRACK HISTORY ON or IGNORE NULL UPDATES ON. */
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
    struct pick_draft keys, columns, tracked, ignore_nulls;
    const struct token *tracked_at; /* NULL without TRACK HISTORY ON, and so for the next two. */
    const struct token *ignore_nulls_at, *update_list_at;
    const struct token *clause_at; /* The start of the clause being read. */

    struct field *fields;
    size_t field_count;
    struct map field_numbers; /* From the folded parts to the index. Only while clauses are read. */

    size_t *sequence;
    size_t sequence_count;
    bool sequence_is_struct;
    const struct condition *where, *delete_when, *truncate_when;
    size_t update_list;
    bool once, snapshot;
    const struct token *sequence_at, *truncate_at; /* NULL without the clause. */
};

struct alteration {
    struct label table, column;
    struct label new_name; /* Its text is NULL for SET OPTIONAL. */
};

/* Reads what follows ALTER TABLE and the table's name. */
bool alter_read(struct parser *parser, struct label table);

/* Gives the tables their alterations, once they have their flows. */
bool alter_tables(struct parser *parser);

/* Fails if renames have made one column of a key and of another that COLUMNS leaves out. */
bool alter_check_keys(struct parser *parser, const struct table *table);

/* Reads every statement into the parser's drafts. */
bool statements_read(struct parser *parser);

/* These read "(name = value, ...)". */
bool options_read_source(struct parser *parser, struct source_draft *draft);
bool options_read_table(struct parser *parser, struct table_declaration *declaration);
bool options_read_feed(struct parser *parser, struct feed_draft *draft);

/* Reads the list that follows its opening parenthesis. */
bool declaration_read_columns(struct parser *parser, struct table_declaration *declaration);

/* Reads clauses for as long as there are any, and fills in the defaults. */
bool clauses_read(struct parser *parser, struct flow_draft *flow);

/* Reads a column or a nested field, and gives its index among the flow's fields. */
bool clauses_read_field(struct parser *parser, struct flow_draft *flow, size_t *index);

/* Reads the name of a column that can be stored. */
bool clauses_read_column(struct parser *parser, struct label *column);

bool clauses_fail_too_many_columns(struct parser *parser, const struct token *at);

/* Returns NULL on failure. */
const struct condition *condition_read(struct parser *parser, struct flow_draft *flow);

/* Checks that a flow and its source agree on FROM SNAPSHOT, and fills in what that implies. */
bool snapshot_complete(struct parser *parser, struct flow_draft *flow, struct source_draft *draft);

/* Checks a flow's clauses against each other and against its table. */
bool check_flow_columns(struct parser *parser, const struct flow_draft *flow,
                        const struct table *table);

/* Before the table has a shape: so the columns of type 2 pass, as Databricks requires them. */
bool check_table_columns(struct parser *parser, const struct table_declaration *declaration);

/* Builds the pipeline's tables and wildcards from the drafts. */
bool check_pipeline(struct parser *parser);
