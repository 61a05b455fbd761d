#include "processor/plan/impact.h"

#include <stdlib.h>

#include "base/text.h"
#include "processor/language/renames.h"
#include "processor/language/spelling.h"
#include "processor/plan/meaning.h"

#define PICK_LEAD "COLUMNS "

/* The parts of a meaning that are compared apart. */
enum meaning_part {
    PART_TYPE,
    PART_KEYS,
    PART_TRACKING,
    PART_DELETES,
    PART_SURROGATE,
    PART_SOURCES,
    PART_SEQUENCE,
    PART_PICKS,
    PART_DECLARED,
    PART_RULES,
    PART_COUNT,
};

struct impact_parts {
    struct buffer lines[PART_COUNT];
    size_t flow_count;
};

static enum meaning_part part_of(struct slice line)
{
    static const struct {
        const char *lead;
        enum meaning_part part;
    } leads[] = {
        {"STORED AS ", PART_TYPE},    {"KEYS ", PART_KEYS},
        {"-- KEYS", PART_KEYS},       {"TRACK HISTORY ", PART_TRACKING},
        {"deletes = ", PART_DELETES}, {"surrogate_key = ", PART_SURROGATE},
        {"FROM ", PART_SOURCES},      {"SEQUENCE BY ", PART_SEQUENCE},
        {"COLUMNS TO ", PART_RULES},  {PICK_LEAD, PART_PICKS},
        {"COLUMN ", PART_DECLARED},   {"new_columns = ", PART_DECLARED},
    };
    for (size_t i = 0; i < ARRAY_COUNT(leads); i++)
        if (slice_starts_with(line, slice_of(leads[i].lead)))
            return leads[i].part;
    return PART_RULES;
}

static void split(const char *meaning, struct impact_parts *parts)
{
    for (const char *at = meaning; *at; at += *at == '\n') {
        struct slice line = {at, strcspn(at, "\n")};
        enum meaning_part part = part_of(line);
        parts->flow_count += part == PART_SOURCES;
        if (part == PART_RULES)
            buffer_format(&parts->lines[part], "%zu ", parts->flow_count);
        buffer_format(&parts->lines[part], "%.*s\n", SLICE_ARGS(line));
        at += line.size;
    }
}

/* A star leaves these out, unless the row itself has them. */
static bool may_be_metadata(struct slice name)
{
    static const char *const names[] = {
        "_op",    "_commit_timestamp", "_position", "_commit_version",
        "_topic", "_partition",        "_offset",   "_timestamp"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        if (text_equal_folded(name, slice_of(names[i])))
            return true;
    return text_equal_folded((struct slice){name.data, MIN(name.size, strlen("_source."))},
                             SLICE("_source."));
}

static bool is_within(const struct pick *now, const struct pick *stored)
{
    for (size_t i = 0; now->kind == PICK_ONLY && i < now->count; i++) {
        struct slice name = slice_of(now->names[i]);
        if (!pick_includes(stored, name) || (stored->kind != PICK_ONLY && may_be_metadata(name)))
            return false;
    }
    for (size_t i = 0; now->kind != PICK_ONLY && i < stored->count; i++)
        if (stored->kind == PICK_ONLY || pick_includes(now, slice_of(stored->names[i])))
            return false;
    return true;
}

/* A stored row does not say which flow's COLUMNS it had, so all flows must have the same. */
static bool are_all_alike(struct slice lines, struct slice *first)
{
    const char *end = lines.size ? memchr(lines.data, '\n', lines.size) : NULL;
    if (!end)
        return false;
    *first = (struct slice){lines.data, (size_t)(end - lines.data) + 1};
    while (slice_starts_with(lines, *first))
        lines = slice_after(lines, first->size);
    return lines.size == 0;
}

static bool narrows(struct slice stored, struct slice now, const struct table *table)
{
    struct slice line;
    if (!are_all_alike(now, &line) || !are_all_alike(stored, &line))
        return false;
    struct arena arena = {0};
    struct pick before = unspell_pick(slice_after(line, strlen(PICK_LEAD)), &arena);
    bool within = is_within(&table->flows[0].columns, &before);
    arena_free(&arena);
    return within;
}

struct impact impact_of(const char *stored, const struct table *table)
{
    struct buffer restated = {0};
    renames_restate(table, stored, &restated);
    stored = buffer_text(&restated);
    struct buffer meaning = {0};
    struct impact_parts before = {0};
    struct impact_parts now = {0};
    table_meaning(table, &meaning);
    split(stored, &before);
    split(buffer_text(&meaning), &now);
    struct slice was[PART_COUNT];
    struct slice is[PART_COUNT];
    bool differs[PART_COUNT];
    for (size_t i = 0; i < PART_COUNT; i++) {
        was[i] = buffer_slice(&before.lines[i]);
        is[i] = buffer_slice(&now.lines[i]);
        differs[i] = !slice_equal(was[i], is[i]);
    }
    bool narrowed = differs[PART_PICKS] && narrows(was[PART_PICKS], is[PART_PICKS], table);
    struct impact impact = {
        .scd_type = differs[PART_TYPE],
        .keys = differs[PART_KEYS],
        .sequence = !slice_starts_with(is[PART_SEQUENCE], was[PART_SEQUENCE]),
        .sources = !slice_starts_with(is[PART_SOURCES], was[PART_SOURCES]),
        .flows = before.flow_count != now.flow_count,
        .rules = differs[PART_RULES],
        .declared =
            differs[PART_DECLARED] && meaning_compare(stored, meaning.data) > MEANING_WIDENED,
        .widened = differs[PART_PICKS] && !narrowed,
        .deletes = differs[PART_DELETES],
        .deletes_lost = differs[PART_DELETES] &&
                        slice_starts_with(was[PART_DELETES], SLICE("deletes = 'ignore'")),
        .surrogate_lost = differs[PART_SURROGATE] && was[PART_SURROGATE].size,
    };
    for (size_t i = 0; i < PART_COUNT; i++) {
        buffer_free(&before.lines[i]);
        buffer_free(&now.lines[i]);
    }
    buffer_free(&meaning);
    buffer_free(&restated);
    return impact;
}

const char *impact_needs_source(const struct impact *impact, const struct table *table)
{
    return impact->scd_type                   ? "its SCD type has changed"
           : table->scd_type != 2             ? "a type 1 table does not keep its changes"
           : impact->sources || impact->flows ? "its sources have changed"
           : impact->keys                     ? "its KEYS have changed"
           : impact->sequence                 ? "its SEQUENCE BY has changed"
           : impact->rules                    ? "a rule that reads the source's records has changed"
           : impact->widened                  ? "COLUMNS picks what was not stored"
           : impact->declared                 ? "its declared columns have changed"
           : impact->deletes_lost             ? "its deletes were ignored, and so not stored"
           : impact->surrogate_lost           ? "its surrogate key has changed"
                                              : NULL;
}
