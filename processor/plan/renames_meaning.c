/* renames_meaning.c: a stored meaning under a table's present names, so that the two compare. */
#include <stdlib.h>

#include "base/text.h"
#include "processor/language/renames.h"
#include "processor/language/spelling.h"
#include "processor/plan/meaning.h"

/* The size of the quoted text that `text` starts with. */
static size_t quoted_size(struct slice text)
{
    char quote = text.data[0];
    size_t at = 1;
    while (at < text.size) {
        bool doubled = at + 1 < text.size && text.data[at + 1] == quote;
        if (text.data[at] == quote && !doubled)
            return at + 1;
        at += text.data[at] == quote || (text.data[at] == '\\' && quote == '\'') ? 2 : 1;
    }
    return text.size;
}

/* A column is in backticks. What follows a dot is a field inside one, and stays. */
static void rename_columns(const struct table *table, struct slice line, struct buffer *out,
                           struct arena *arena)
{
    for (size_t at = 0, size; at < line.size; at += size) {
        struct slice piece = slice_after(line, at);
        bool is_name = piece.data[0] == '`';
        piece.size = size = is_name || piece.data[0] == '\'' ? quoted_size(piece) : 1;
        struct pick read = {0};
        if (is_name && !(at && line.data[at - 1] == '.'))
            read = unspell_pick(piece, arena);
        if (read.count == 1)
            spell_column(out, renames_resolve(table, slice_of(read.names[0])).data,
                         SPELLING_CANONICAL);
        else
            buffer_append(out, piece);
    }
}

/* The names of a pick are sorted, so it is spelled afresh. */
static void restate_line(const struct table *table, struct slice line, struct buffer *out,
                         struct arena *arena)
{
    static const char *const pick_leads[] = {"\nCOLUMNS ", "\nTRACK HISTORY ON ",
                                             "\nIGNORE NULL UPDATES ON "};
    for (size_t i = 0; i < ARRAY_COUNT(pick_leads); i++) {
        struct slice lead = slice_of(pick_leads[i]);
        if (!slice_starts_with(line, lead) || slice_starts_with(line, SLICE("\nCOLUMNS TO ")))
            continue;
        struct pick pick = unspell_pick(slice_after(line, lead.size), arena);
        pick.names = renames_resolve_all(table, pick.names, &pick.count, arena);
        buffer_append(out, lead);
        spell_pick(out, &pick, SPELLING_CANONICAL);
        return;
    }
    rename_columns(table, line, out, arena);
}

void renames_restate(const struct table *table, const char *meaning, struct buffer *out)
{
    if (table->renames.count == 0) {
        buffer_append(out, slice_of(meaning));
        return;
    }
    struct arena arena = {0};
    struct buffer line = {0};
    LIST(const char *) declared = {0};
    for (size_t size; *meaning; meaning += size) {
        size = 1 + strcspn(meaning + 1, "\n");
        line.size = 0;
        restate_line(table, (struct slice){meaning, size}, &line, &arena);
        if (text_starts_with(meaning, MEANING_COLUMN)) {
            LIST_PUSH(declared, arena_text(&arena, buffer_slice(&line)));
            continue;
        }
        if (declared.count)
            qsort(declared.items, declared.count, sizeof *declared.items, text_compare_pointed);
        for (size_t i = 0; i < declared.count; i++)
            if (i == 0 || strcmp(declared.items[i], declared.items[i - 1]) != 0)
                buffer_append(out, slice_of(declared.items[i]));
        declared.count = 0;
        buffer_append(out, buffer_slice(&line));
    }
    free(declared.items);
    buffer_free(&line);
    arena_free(&arena);
}
