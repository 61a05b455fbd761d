/* draft_clauses.c: a flow's clauses. What the messages do not say is guessed from a column's name,
 * checked against the sample, and called a guess. */
#include <ctype.h>

#include "base/text.h"
#include "connectors/files/file_dms.h"
#include "processor/expr/numeral.h"
#include "processor/init/draft.h"
#include "processor/language/spelling.h"

#define INDENT "    "
#define NOTE(draft, ...) draft_comment(&(draft)->clauses, INDENT, __VA_ARGS__)
#define CLAUSE(draft, format, ...) buffer_format(&(draft)->clauses, INDENT format "\n", __VA_ARGS__)

/* The likeliest come first. */
static const char *const sequence_words[] = {
    "seq",         "sequence",   "sequencenum", "sequencenumber", "seqno",      "lsn",
    "scn",         "rowversion", "changedat",   "updatedat",      "modifiedat", "lastmodified",
    "lastupdated", "lastupdate", "updatetime",  "modifieddate",   "updated",    "modified",
    "eventtime",   "eventts",    "changedon",   "updatedon",      "modifiedon", "version",
    "ts",          "timestamp",  NULL};

static bool is_listed(const char *word, const char *const *words)
{
    for (; *words; words++)
        if (strcmp(word, *words) == 0)
            return true;
    return false;
}

static const struct sampled_column *find_word(const struct sampled_rows *rows, const char *word)
{
    for (size_t i = 0; i < rows->columns.count; i++)
        if (strcmp(rows->columns.items[i]->word, word) == 0)
            return rows->columns.items[i];
    return NULL;
}

static bool has_numbers(const struct sampled_rows *rows, const struct sampled_column *column)
{
    struct numeral numeral;
    for (size_t i = 0; i < rows->count; i++)
        if (!numeral_parse(value_content(column->values[i]), &numeral))
            return false;
    return true;
}

static const struct sampled_column *find_sequence(const struct draft *draft)
{
    const struct sampled_rows *rows = draft->rows;
    for (const char *const *word = sequence_words; *word; word++) {
        const struct sampled_column *column = find_word(rows, *word);
        if (column && column->value_count == rows->count &&
            (has_numbers(rows, column) || draft_has_dates(draft, column)))
            return column;
    }
    return NULL;
}

static void write_sequence(struct draft *draft)
{
    const char *sequence = "_commit_timestamp";
    if (draft->sequence) {
        sequence = draft_name(draft, draft->sequence->name);
        NOTE(draft, "A guess by its name. Every sampled row has a number or a time there.");
    } else if (!draft->rows->lacks_commit_time) {
        NOTE(draft, "The messages give the order in which the source committed them.");
    } else if (!draft->rows->lacks_kafka_time) {
        sequence = "_timestamp";
        NOTE(draft, "No column looks like a sequence, so this is each record's Kafka time.");
    } else {
        sequence = "STRUCT(_partition, _offset)";
        NOTE(draft, "No column looks like a sequence, so the row that is read last wins.");
        if (strcmp(draft->sample->location, "-") == 0)
            NOTE(draft, "WARNING: on standard input this starts again with each run. Name a column "
                        "here if you run it twice on one --state.");
    }
    CLAUSE(draft, "SEQUENCE BY %s", sequence);
}

/* Whether no two rows agree on the column, and on `with` unless that is NULL. */
static bool is_unique(const struct sampled_rows *rows, const struct sampled_column *column,
                      const struct sampled_column *with)
{
    struct map seen = {0};
    struct buffer pair = {0};
    for (size_t i = 0; i < rows->count; i++) {
        buffer_set(&pair, column->values[i]);
        buffer_append_byte(&pair, '\0');
        buffer_append(&pair, with ? with->values[i] : NO_SLICE);
        map_place(&seen, buffer_slice(&pair));
    }
    bool unique = seen.count == rows->count;
    map_free(&seen);
    buffer_free(&pair);
    return unique;
}

static bool could_be_key(const struct draft *draft, const struct sampled_column *column)
{
    if (!column || column->value_count < draft->rows->count || column == draft->sequence ||
        column == draft->operation)
        return false;
    for (size_t i = 0; i < draft->rows->count; i++)
        if (json_kind_of(column->values[i]) >= JSON_ARRAY)
            return false;
    return true;
}

static const struct sampled_column *find_bare_key(const struct draft *draft)
{
    const struct sampled_rows *rows = draft->rows;
    for (size_t i = 0; i < rows->columns.count; i++) {
        const struct sampled_column *column = rows->columns.items[i];
        size_t row = 0;
        while (row < rows->count && rows->bare_keys[row].size &&
               slice_equal(value_content(column->values[row]), rows->bare_keys[row]))
            row++;
        if (row == rows->count)
            return column;
    }
    return NULL;
}

/* A column called id, or order_id in a table of orders. */
static const struct sampled_column *find_named_key(struct draft *draft)
{
    const char *table = word_of(&draft->arena, slice_of(draft->table));
    size_t size = strlen(table);
    int singular_size = (int)(size - (size && table[size - 1] == 's'));
    const char *const words[] = {"id", arena_format(&draft->arena, "%.*sid", singular_size, table),
                                 arena_format(&draft->arena, "%sid", table), "pk", "uuid"};
    for (size_t i = 0; i < ARRAY_COUNT(words); i++)
        if (could_be_key(draft, find_word(draft->rows, words[i])))
            return find_word(draft->rows, words[i]);
    return NULL;
}

/* Whether the name's last word is one that identifies: user_id and userId, but not paid. */
static bool ends_like_a_key(const char *name)
{
    static const char *const endings[] = {"id", "key", "no", "number", "code", "sku"};
    size_t start = strlen(name);
    while (start && isalpha((unsigned char)name[start - 1])) {
        start--;
        if (start && isupper((unsigned char)name[start]) && islower((unsigned char)name[start - 1]))
            break;
    }
    for (size_t i = 0; i < ARRAY_COUNT(endings); i++)
        if (text_equal_folded(slice_of(name + start), slice_of(endings[i])))
            return true;
    return false;
}

/* Whether the rows are known to be changes, among which a key repeats. */
static bool has_changes(const struct draft *draft)
{
    return draft->operation || draft->sample->from_dms || draft->rows->format != &format_plain;
}

/* Further on in a row, such a name is more often another table's key. */
static const struct sampled_column *find_leading_key(const struct draft *draft)
{
    const struct sampled_rows *rows = draft->rows;
    for (size_t i = 0; i < rows->columns.count; i++) {
        const struct sampled_column *column = rows->columns.items[i];
        /* DMS may put the time of the change before the row. */
        if (column == draft->sequence || column == draft->operation ||
            (draft->sample->from_dms && draft_has_dates(draft, column)))
            continue;
        bool likely = (ends_like_a_key(column->name) || draft->sample->headerless) &&
                      could_be_key(draft, column) &&
                      (has_changes(draft) || is_unique(rows, column, draft->sequence));
        return likely ? column : NULL;
    }
    return NULL;
}

static const struct sampled_column *guess_key(struct draft *draft)
{
    const struct sampled_column *key = find_named_key(draft);
    if (!key)
        key = find_leading_key(draft);
    if (!key)
        return NULL;
    NOTE(draft, "A guess by its %s: check it. No sampled row lacks it.",
         draft->sample->headerless ? "place" : "name");
    if (is_unique(draft->rows, key, NULL))
        NOTE(draft, "No two of the %zu rows have the same value.", draft->rows->count);
    else if (draft->sequence && is_unique(draft->rows, key, draft->sequence))
        NOTE(draft, "Rows with the same value differ in their sequence, as changes of one row do.");
    else if (!draft->sequence && has_changes(draft))
        NOTE(draft, "Its values repeat, as in changes of one row; so would part of a longer key.");
    else
        NOTE(draft, "WARNING: its values repeat. Unless those rows are changes of one row, the key "
                    "needs more columns.");
    return key;
}

static void write_keys(struct draft *draft)
{
    const struct sampled_rows *rows = draft->rows;
    if (rows->key_count) {
        NOTE(draft, "%s",
             rows->keys_from_format ? "The messages name their key."
                                    : "The fields of the Kafka key.");
        buffer_format(&draft->clauses, INDENT "KEYS ");
        spell_columns(&draft->clauses, rows->keys, rows->key_count, SPELLING_READABLE);
        buffer_append_byte(&draft->clauses, '\n');
        return;
    }
    const struct sampled_column *key = find_bare_key(draft);
    if (key)
        NOTE(draft, "This column equals the Kafka key in every sampled row.");
    else
        key = guess_key(draft);
    draft->keyless = !key;
    if (key) {
        bool versions = strcmp(rows->format->option, spelling_formats[FORMAT_IUD]) == 0 &&
                        rows_find(rows, SLICE("__START_AT"));
        if (versions)
            NOTE(draft, "In a type 2 feed, each version is a row.");
        CLAUSE(draft, "KEYS (%s%s)", draft_name(draft, key->name), versions ? ", __START_AT" : "");
        return;
    }
    NOTE(draft, "WARNING: the records have no key, and no column looks like one. Name it here:");
    NOTE(draft, "KEYS (...)");
}

static const char *const upsert_words[] = {"i",      "u",      "c",      "r",    "insert", "update",
                                           "upsert", "create", "append", "read", "merge",  NULL};
static const char *const delete_words[] = {"d", "delete", "remove", NULL};
static const char *const truncate_words[] = {"t", "truncate", NULL};

/* Only letters: so what is written of such a value is one of our own words, in some case. */
static bool spells_one_of(struct slice value, const char *const *words)
{
    for (; *words; words++)
        if (value_content(value).size == strlen(*words) &&
            text_equal_folded(value_content(value), slice_of(*words)))
            return true;
    return false;
}

static const struct sampled_column *find_operation(const struct sampled_rows *rows)
{
    static const char *const words[] = {"op",    "operation",    "optype",     "operationtype",
                                        "cdcop", "cdcoperation", "changetype", "action",
                                        NULL};
    for (size_t i = 0; i < rows->columns.count; i++) {
        const struct sampled_column *column = rows->columns.items[i];
        size_t row = 0;
        while (row < rows->count && (spells_one_of(column->values[row], upsert_words) ||
                                     spells_one_of(column->values[row], delete_words) ||
                                     spells_one_of(column->values[row], truncate_words)))
            row++;
        if (row == rows->count && is_listed(column->word, words))
            return column;
    }
    return NULL;
}

/* Writes the clause with each spelling that the sample has of the words. False if it has none. */
static bool write_operation(struct draft *draft, const char *action, const char *const *words)
{
    struct map seen = {0};
    struct buffer list = {0};
    for (size_t i = 0; i < draft->rows->count; i++) {
        struct slice value = draft->operation->values[i];
        size_t count = seen.count;
        if (spells_one_of(value, words))
            map_place(&seen, value);
        if (seen.count > count)
            buffer_format(&list, "%s'%.*s'", count ? ", " : "", SLICE_ARGS(value_content(value)));
    }
    const char *name = draft_name(draft, draft->operation->name);
    if (seen.count == 1)
        CLAUSE(draft, "APPLY AS %s WHEN %s = %s", action, name, buffer_text(&list));
    if (seen.count > 1)
        CLAUSE(draft, "APPLY AS %s WHEN %s IN (%s)", action, name, buffer_text(&list));
    bool written = seen.count > 0;
    map_free(&seen);
    buffer_free(&list);
    return written;
}

static void write_operations(struct draft *draft)
{
    const char *name = draft_name(draft, draft->operation->name);
    NOTE(draft, "%s has only the names of operations, so it is not stored.", name);
    if (!write_operation(draft, "DELETE", delete_words)) {
        NOTE(draft, "The sample has no delete, so these spellings are a guess.");
        CLAUSE(draft, "APPLY AS DELETE WHEN %s IN ('D', 'd', 'DELETE', 'Delete', 'delete')", name);
    }
    write_operation(draft, "TRUNCATE", truncate_words);
    CLAUSE(draft, "COLUMNS * EXCEPT (%s)", name);
}

static void write_deletes(struct draft *draft)
{
    const struct sampled_column *flag = find_word(draft->rows, "isdeleted");
    if (!flag)
        flag = find_word(draft->rows, "deleted");
    if (draft->operation)
        write_operations(draft);
    else if (draft->rows->format != &format_plain)
        NOTE(draft, "The format says which changes are deletes.");
    else if (flag)
        NOTE(draft, "Every row is an upsert. If %s marks deletes, name it in APPLY AS DELETE WHEN.",
             draft_name(draft, flag->name));
    else
        NOTE(draft, "No column looks like an operation, so every row is an upsert.");
}

static bool is_key(const struct sampled_rows *rows, const struct sampled_column *column)
{
    for (size_t i = 0; i < rows->key_count; i++)
        if (rows_find(rows, slice_of(rows->keys[i])) == column)
            return true;
    return false;
}

static void write_history(struct draft *draft)
{
    const struct sampled_rows *rows = draft->rows;
    struct buffer names = {0};
    for (size_t i = 0; i < rows->columns.count; i++) {
        const struct sampled_column *column = rows->columns.items[i];
        if (is_listed(column->word, sequence_words) && !is_key(rows, column))
            buffer_format(&names, "%s%s", names.size ? ", " : "", draft_name(draft, column->name));
    }
    NOTE(draft, "Type 1 keeps each key's last row. For every version, write TYPE 2.");
    if (names.size) {
        NOTE(draft,
             "WARNING: in type 2, every change of %s would open a version. If it is only "
             "bookkeeping, add:",
             buffer_text(&names));
        CLAUSE(draft, "-- TRACK HISTORY ON * EXCEPT (%s)", buffer_text(&names));
    }
    buffer_format(&draft->clauses, INDENT "STORED AS SCD TYPE 1");
    buffer_free(&names);
}

/* A column such as updated_at cannot order DMS's rows, since a delete has the row's old value. */
static void write_dms_clauses(struct draft *draft)
{
    draft->operation = rows_find(draft->rows, SLICE(DMS_OPERATION));
    write_keys(draft);
    NOTE(draft, "The time in the file's name, and the line. The full load counts as 1970.");
    CLAUSE(draft, "SEQUENCE BY %s", "STRUCT(_timestamp, _offset)");
    CLAUSE(draft, "APPLY AS DELETE WHEN %s = 'D'", DMS_OPERATION);
    CLAUSE(draft, "COLUMNS * EXCEPT (%s)", DMS_OPERATION);
    write_history(draft);
}

void draft_choose_clauses(struct draft *draft)
{
    if (draft->sample->from_dms) {
        write_dms_clauses(draft);
        return;
    }
    if (draft->rows->lacks_commit_time)
        draft->sequence = find_sequence(draft);
    if (draft->rows->format == &format_plain)
        draft->operation = find_operation(draft->rows);
    write_keys(draft);
    write_sequence(draft);
    write_deletes(draft);
    write_history(draft);
}
