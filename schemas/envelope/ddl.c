#include "schemas/envelope/ddl.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"

struct scanner {
    struct slice rest;
    struct slice token; /* With its quotes. Empty at the statement's end. */
    bool upper;
    struct slice database; /* From USE. */
    struct arena *arena;
    struct ddl_effect *first, **last;
};

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || byte & 0x80;
}

static size_t size_through(struct slice text, size_t from, struct slice end)
{
    const char *found = memmem(text.data + from, text.size - from, end.data, end.size);
    return found ? (size_t)(found - text.data) + end.size : text.size;
}

/* The size of the space or comment at the front. MySQL runs what a comment has after "!VERSION". */
static size_t size_of_gap(struct slice text, bool upper)
{
    if (slice_starts_with(text, SLICE("/*!")) || slice_starts_with(text, SLICE("/*M!"))) {
        size_t size = size_through(text, 0, SLICE("!"));
        while (size < text.size && isdigit((unsigned char)text.data[size]))
            size++;
        return size;
    }
    if (slice_starts_with(text, SLICE("/*")))
        return size_through(text, 2, SLICE("*/"));
    if (slice_starts_with(text, SLICE("--")) || (!upper && slice_starts_with(text, SLICE("#"))))
        return size_through(text, 0, SLICE("\n"));
    if (slice_starts_with(text, SLICE("*/")))
        return 2;
    return text.size && isspace((unsigned char)text.data[0]);
}

static bool is_quote(char byte)
{
    return byte == '`' || byte == '"' || byte == '\'';
}

static size_t size_of_token(struct slice text, bool upper)
{
    char first = text.data[0];
    size_t size = 1;
    while (is_word_byte(first) && size < text.size &&
           (is_word_byte(text.data[size]) || (upper && text.data[size] == '#')))
        size++;
    while (is_quote(first) && size < text.size) {
        char byte = text.data[size++];
        bool doubled = byte == first && size < text.size && text.data[size] == first;
        if (byte == first && !doubled)
            break;
        size += doubled || (byte == '\\' && first != '`' && !upper);
    }
    return MIN(size, text.size);
}

static void advance(struct scanner *in)
{
    for (size_t gap; (gap = size_of_gap(in->rest, in->upper));)
        in->rest = slice_after(in->rest, gap);
    bool ends = in->rest.size == 0 || in->rest.data[0] == ';';
    in->token = (struct slice){in->rest.data, ends ? 0 : size_of_token(in->rest, in->upper)};
    in->rest = slice_after(in->rest, in->token.size);
}

static bool is_at(const struct scanner *in, const char *const *words)
{
    while (*words && !text_equal_folded(in->token, slice_of(*words)))
        words++;
    return *words;
}

static bool take_any(struct scanner *in, const char *const *words)
{
    bool found = is_at(in, words);
    if (found)
        advance(in);
    return found;
}

/* Takes the token if it is one of these. */
#define TAKE(in, ...) take_any(in, WORDS(__VA_ARGS__))

static void skip_if_exists(struct scanner *in)
{
    if (TAKE(in, "IF"))
        TAKE(in, "EXISTS");
}

/* Empty if the token is no name. */
static struct slice take_name(struct scanner *in)
{
    struct slice token = in->token;
    bool quoted = token.size > 1 && is_quote(token.data[0]);
    if (!quoted && !(token.size && is_word_byte(token.data[0])))
        return NO_SLICE;
    advance(in);
    char *name = arena_alloc(in->arena, token.size);
    size_t size = 0;
    for (size_t i = quoted; i < token.size - quoted; i++) {
        char byte = token.data[i];
        name[size++] = (char)(in->upper && !quoted ? toupper((unsigned char)byte) : byte);
        i += quoted && byte == token.data[0];
    }
    return (struct slice){name, size};
}

/* Gives an effect of no kind. */
static struct ddl_effect take_table(struct scanner *in)
{
    struct ddl_effect effect = {.qualifier = in->database, .table = take_name(in)};
    while (TAKE(in, ".")) {
        effect.qualifier = effect.table;
        effect.table = take_name(in);
    }
    return effect;
}

static void append(struct scanner *in, struct ddl_effect effect)
{
    *in->last = memcpy(arena_alloc(in->arena, sizeof effect), &effect, sizeof effect);
    in->last = &(*in->last)->next;
}

static void add(struct scanner *in, enum ddl_kind kind, struct ddl_effect effect)
{
    effect.kind = kind;
    if (effect.table.size)
        append(in, effect);
}

/* gh-ost, pt-online-schema-change, Spirit, LHM, Facebook's tool and Vitess copy a table's rows to
 * one of another shape, and then swap the two. These are their names for the copy and the original.
 */
static const char *const copy_names[] = {"_*_gho",   "_*_new",    "lhmn_*", "__osc_new_*",
                                         "_*_vrepl", "_vt_vrp_*", NULL};
static const char *const original_names[] = {"_*_del",      "_*_old",     "_*_old_[0-9]*", "lhma_*",
                                             "__osc_old_*", "_vt_HOLD_*", "_vt_hld_*",     NULL};

static bool is_named(struct scanner *in, struct slice table, const char *const *patterns)
{
    const char *name = arena_text(in->arena, table);
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns;
}

static void add_rename(struct scanner *in, struct ddl_effect from, struct ddl_effect to)
{
    /* Oracle logs a drop as a move to its recycle bin too. */
    if (is_named(in, to.table, original_names) || is_named(in, from.table, copy_names) ||
        slice_starts_with(to.table, SLICE("BIN$")))
        return;
    add(in, DDL_RENAMES_TABLE, from);
    add(in, DDL_RENAMES_TABLE, to);
}

/* What is done to the columns of "_orders_gho" is about to be true of "orders". */
static void add_column(struct scanner *in, enum ddl_kind kind, struct ddl_effect effect,
                       struct slice column, struct slice new_name)
{
    if (column.size == 0 || text_equal_folded(column, new_name))
        return;
    effect.column = column;
    effect.new_name = new_name;
    add(in, kind, effect);
    if (is_named(in, effect.table, WORDS("_?*_gho", "_?*_new"))) {
        effect.table = (struct slice){effect.table.data + 1, effect.table.size - strlen("__gho")};
        add(in, kind, effect);
    }
}

static void read_drop_clause(struct scanner *in, struct ddl_effect table)
{
    if (TAKE(in, "PARTITION", "SUBPARTITION", "PARTITIONS", "SUBPARTITIONS")) {
        add(in, DDL_MOVES_ROWS, table);
        return;
    }
    struct scanner next = *in;
    advance(&next);
    /* These words can also name a column, which nothing then follows. */
    bool names_other = is_at(in, WORDS("SYSTEM", "PERIOD", "SUPPLEMENTAL", "UNUSED", "COLUMNS",
                                       "CLUSTERING", "MATERIALIZED")) &&
                       next.token.size && !is_at(&next, WORDS(","));
    if (names_other ||
        is_at(in, WORDS("INDEX", "KEY", "PRIMARY", "FOREIGN", "CHECK", "CONSTRAINT", "UNIQUE")))
        return;
    TAKE(in, "COLUMN");
    skip_if_exists(in);
    bool listed = TAKE(in, "(");
    do
        add_column(in, DDL_DROPS_COLUMN, table, take_name(in), NO_SLICE);
    while (listed && TAKE(in, ","));
}

static void read_rename_clause(struct scanner *in, struct ddl_effect table)
{
    if (TAKE(in, "COLUMN")) {
        skip_if_exists(in);
        struct slice column = take_name(in);
        if (TAKE(in, "TO"))
            add_column(in, DDL_RENAMES_COLUMN, table, column, take_name(in));
    } else if (!is_at(in, WORDS("INDEX", "KEY", "CONSTRAINT", "PARTITION", "SUBPARTITION"))) {
        TAKE(in, "TO", "AS", "=");
        add_rename(in, table, take_table(in));
    }
}

/* Rows pass between a partition and a table that the rest of the clause names. */
static void read_exchange(struct scanner *in, struct ddl_effect table)
{
    add(in, DDL_MOVES_ROWS, table);
    while (in->token.size && !TAKE(in, "TABLE"))
        advance(in);
    add(in, DDL_MOVES_ROWS, take_table(in));
}

static void read_clause(struct scanner *in, struct ddl_effect table)
{
    if (TAKE(in, "DROP") || (TAKE(in, "SET") && TAKE(in, "UNUSED"))) {
        read_drop_clause(in, table);
    } else if (TAKE(in, "RENAME")) {
        read_rename_clause(in, table);
    } else if (TAKE(in, "CHANGE")) {
        TAKE(in, "COLUMN");
        skip_if_exists(in);
        struct slice column = take_name(in);
        add_column(in, DDL_RENAMES_COLUMN, table, column, take_name(in));
    } else if (TAKE(in, "TRUNCATE")) {
        add(in, TAKE(in, "PARTITION") && TAKE(in, "ALL") ? DDL_EMPTIES : DDL_MOVES_ROWS, table);
    } else if (TAKE(in, "EXCHANGE") ||
               (TAKE(in, "CONVERT") && is_at(in, WORDS("PARTITION", "TABLE")))) {
        read_exchange(in, table);
    } else if (TAKE(in, "DISCARD", "IMPORT")) {
        add(in, DDL_MOVES_ROWS, table);
    }
}

/* Moves past the next comma that no parentheses enclose. False at the statement's end. */
static bool find_next_clause(struct scanner *in)
{
    for (size_t depth = 0; in->token.size; advance(in)) {
        char byte = in->token.data[0];
        if (byte == ',' && depth == 0)
            return TAKE(in, ",");
        depth += byte == '(';
        depth -= byte == ')' && depth > 0;
    }
    return false;
}

/* MariaDB lets a table's name be followed by how long to wait for its lock. */
static void skip_wait(struct scanner *in)
{
    if (TAKE(in, "WAIT"))
        advance(in);
    TAKE(in, "NOWAIT");
}

static void read_alter(struct scanner *in)
{
    while (TAKE(in, "ONLINE", "OFFLINE", "IGNORE"))
        continue;
    if (!TAKE(in, "TABLE"))
        return;
    skip_if_exists(in);
    struct ddl_effect table = take_table(in);
    skip_wait(in);
    do
        read_clause(in, table);
    while (find_next_clause(in));
}

static void read_drop(struct scanner *in)
{
    if (TAKE(in, "DATABASE", "SCHEMA")) {
        skip_if_exists(in);
        struct slice database = take_name(in);
        if (database.size)
            append(in, (struct ddl_effect){DDL_DROPS_TABLE, .qualifier = database});
    } else if (TAKE(in, "TABLE", "TABLES")) {
        skip_if_exists(in);
        do
            add(in, DDL_DROPS_TABLE, take_table(in));
        while (TAKE(in, ","));
    }
}

static void read_rename(struct scanner *in)
{
    if (!TAKE(in, "TABLE", "TABLES") && !in->upper)
        return;
    skip_if_exists(in);
    do {
        struct ddl_effect from = take_table(in);
        skip_wait(in);
        if (TAKE(in, "TO"))
            add_rename(in, from, take_table(in));
    } while (TAKE(in, ","));
}

/* Only the first statement counts: what follows a semicolon is the body of a routine. */
struct ddl_effect *ddl_read(struct slice sql, bool upper, struct arena *arena)
{
    struct scanner in = {.rest = sql, .upper = upper, .arena = arena};
    in.last = &in.first;
    advance(&in);
    if (TAKE(&in, "USE")) {
        in.database = take_name(&in);
        in.rest = slice_after(in.rest, MIN(in.rest.size, 1));
        advance(&in);
    }
    if (TAKE(&in, "SET") && TAKE(&in, "STATEMENT"))
        while (in.token.size && !TAKE(&in, "FOR"))
            advance(&in);
    if (TAKE(&in, "ALTER")) {
        read_alter(&in);
    } else if (TAKE(&in, "DROP")) {
        read_drop(&in);
    } else if (TAKE(&in, "RENAME")) {
        read_rename(&in);
    } else if (TAKE(&in, "TRUNCATE")) {
        TAKE(&in, "TABLE");
        add(&in, DDL_EMPTIES, take_table(&in));
    } else if (TAKE(&in, "CREATE") && TAKE(&in, "OR") && TAKE(&in, "REPLACE") &&
               TAKE(&in, "TABLE")) {
        add(&in, DDL_EMPTIES, take_table(&in));
    }
    return in.first;
}
