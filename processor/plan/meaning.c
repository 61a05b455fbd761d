#include "processor/plan/meaning.h"

#include "base/text.h"
#include "processor/language/spelling.h"

/* Each line of `columns` starts with its line break. */
struct meaning_parts {
    struct slice clauses, columns, others;
};

static struct meaning_parts split(const char *meaning)
{
    const char *others = strstr(meaning, MEANING_OTHERS), *last = strrchr(meaning, '\n');
    const char *end = others ? others : last ? last : strchr(meaning, '\0');
    const char *columns = strstr(meaning, MEANING_COLUMN);
    if (!columns || columns > end)
        columns = end;
    return (struct meaning_parts){
        {meaning, (size_t)(columns - meaning)}, {columns, (size_t)(end - columns)}, slice_of(end)};
}

static struct slice first_line(struct slice lines)
{
    const char *next = memchr(lines.data + 1, '\n', lines.size - 1);
    return (struct slice){lines.data, next ? (size_t)(next - lines.data) : lines.size};
}

/* Both lists are in one order. */
static bool has_every_line(struct slice lines, struct slice wanted)
{
    while (lines.size && wanted.size) {
        struct slice line = first_line(lines);
        if (slice_equal(line, first_line(wanted)))
            wanted = slice_after(wanted, line.size);
        lines = slice_after(lines, line.size);
    }
    return wanted.size == 0;
}

enum meaning_change meaning_compare(const char *stored, const char *now)
{
    struct meaning_parts before = split(stored), after = split(now);
    if (!slice_equal(before.clauses, after.clauses) ||
        !has_every_line(after.columns, before.columns))
        return MEANING_ALTERED;
    bool added = after.columns.size > before.columns.size;
    if (slice_starts_with(before.others, SLICE(MEANING_OTHERS "'stop'")))
        return added || !slice_equal(before.others, after.others) ? MEANING_WIDENED : MEANING_KEPT;
    const struct slice ignoring = SLICE(MEANING_OTHERS "'ignore'");
    if (slice_starts_with(before.others, ignoring) != slice_starts_with(after.others, ignoring))
        return MEANING_ALTERED;
    return added ? MEANING_COLUMN_ADDED : MEANING_KEPT;
}

static bool is_in_use(const struct table *table, const struct pick *keys, struct slice name)
{
    bool used = pick_includes(keys, name);
    for (const struct flow *flow = table->flows; flow < table->flows + table->flow_count; flow++) {
        used |= name.data[0] == '_' && flow->columns.kind == PICK_ONLY &&
                pick_includes(&flow->columns, name);
        for (size_t i = 0; i < flow->field_count; i++)
            used |= text_equal_folded(slice_of(flow->fields[i].parts[0]), name);
    }
    return used;
}

bool meaning_retypes(const char *stored, const struct table *table, const struct pick *keys)
{
    struct buffer line = {0};
    bool retypes = false;
    for (size_t i = 0; i < table->declared_count && !retypes; i++) {
        buffer_set(&line, SLICE(MEANING_COLUMN));
        spell_column(&line, table->declared[i].name.data, SPELLING_CANONICAL);
        buffer_append_byte(&line, ' ');
        retypes =
            !strstr(stored, buffer_text(&line)) && is_in_use(table, keys, table->declared[i].name);
    }
    buffer_free(&line);
    return retypes;
}
