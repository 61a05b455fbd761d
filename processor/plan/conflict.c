#include "processor/plan/conflict.h"

#include "processor/bind/bind.h"
#include "processor/language/renames.h"
#include "processor/language/spelling.h"
#include "processor/plan/impact.h"
#include "processor/plan/meaning.h"
#include "processor/plan/renaming.h"

static bool has_line(const char *text, struct slice line)
{
    for (const char *at = text; *at; at += *at == '\n') {
        size_t size = strcspn(at, "\n");
        if (slice_equal((struct slice){at, size}, line))
            return true;
        at += size;
    }
    return false;
}

static void list_lines_only_in(struct buffer *out, const char *label, const char *text,
                               const char *other)
{
    for (const char *at = text; *at; at += *at == '\n') {
        struct slice line = {at, strcspn(at, "\n")};
        if (!has_line(other, line))
            buffer_format(out, "%s%s%.*s", out->size ? "\n" : "", label, SLICE_ARGS(line));
        at += line.size;
    }
}

static bool has_whole_typed_feed(const struct definition *stored)
{
    for (size_t i = 0; i < stored->feed_count; i++)
        if (stored->feeds[i].style.encoding != FEED_JSON && !stored->feeds[i].partial &&
            !stored->feeds[i].removed)
            return true;
    return false;
}

static bool declares_new_key(const struct definition *stored, const char *meaning)
{
    struct buffer line = {0};
    bool declares = false;
    for (size_t i = 0; !declares && i < stored->route.key_count; i++) {
        buffer_set(&line, SLICE(MEANING_COLUMN));
        spell_column(&line, stored->route.keys[i], SPELLING_CANONICAL);
        buffer_append_byte(&line, ' ');
        const char *start = buffer_text(&line);
        declares = strstr(meaning, start) && !strstr(stored->meaning, start);
    }
    buffer_free(&line);
    return declares;
}

/* A feed that needs types stops its table at a value without one, and asks for a declaration. So no
 * stored value is in an undecoded form. A key is another matter: a new type could make it another.
 */
static bool is_bearable(const struct definition *stored, const char *meaning)
{
    enum meaning_change change = meaning_compare(stored->meaning, meaning);
    if (change != MEANING_COLUMN_ADDED)
        return change != MEANING_ALTERED;
    return has_whole_typed_feed(stored) && !declares_new_key(stored, meaning) &&
           !strstr(stored->meaning, MEANING_OTHERS "'ignore'");
}

static bool refuse(const struct table *table, const struct definition *stored,
                   enum meaning_change change, const char *difference, struct error *err)
{
    error_set(err, ERROR_USAGE, "definition_changed",
              "table \"%s\" is stored under another definition", table->name);
    error_detail(err, "%s", difference[0] ? difference : "The order of its flows differs.");
    struct impact impact = impact_of(stored->meaning, table);
    bool refolds = change == MEANING_ALTERED && !impact_needs_source(&impact, table);
    return error_hint(
        err,
        "%s Put the definition back, or apply it with\n`tideline replay PIPELINE --table %s --from "
        "%s`.",
        change == MEANING_COLUMN_ADDED
            ? "Stored rows may hold a newly declared column in another form, or may have dropped "
              "it. Only a table that has had new_columns = 'stop' from its start can declare more."
            : "The stored rows would change their meaning.",
        table->name, refolds ? "stored" : "source");
}

/* Offsets are kept even where no row is, so the sources must stay. */
static bool same_sources(const struct table *table, const struct definition *stored)
{
    if (table->flow_count != stored->flow_count)
        return false;
    for (size_t i = 0; i < table->flow_count; i++) {
        const struct source *source = table->flows[i].source;
        bool files = source->kind == SOURCE_PATH;
        if (files != stored->flows[i].files ||
            (!files && strcmp(source->location, stored->flows[i].source) != 0))
            return false;
    }
    return true;
}

/* The definition with its meaning in the table's present names. It borrows from both arguments. */
static struct definition restate(const struct table *table, const struct definition *stored,
                                 struct buffer *meaning)
{
    struct definition restated = *stored;
    renames_restate(table, stored->meaning, meaning);
    restated.meaning = buffer_text(meaning);
    return restated;
}

static bool check_meaning(const struct table *table, const struct definition *stored,
                          struct error *err)
{
    struct buffer meaning = {0};
    struct buffer difference = {0};
    table_meaning(table, &meaning);
    enum meaning_change change = meaning_compare(stored->meaning, buffer_text(&meaning));
    const struct pick keys = {PICK_ONLY, stored->route.keys, stored->route.key_count};
    bool retypes = change == MEANING_WIDENED && meaning_retypes(stored->meaning, table, &keys);
    bool same = !retypes && is_bearable(stored, meaning.data) && same_sources(table, stored);
    list_lines_only_in(&difference, "stored: ", stored->meaning, meaning.data);
    list_lines_only_in(&difference, "now:    ", meaning.data, stored->meaning);
    if (same)
        difference.size = 0;
    for (size_t i = 0; same && i < table->flow_count; i++) {
        const char *asked = bind_format_option(table->flows[i].source);
        const struct format *used = format_named(stored->flows[i].format);
        if (asked && used && strcmp(asked, used->option) != 0) {
            buffer_format(&difference, "stored: format = '%s'\nnow:    format = '%s'", used->option,
                          asked);
            same = false;
        }
    }
    if (!same)
        refuse(table, stored, change, buffer_text(&difference), err);
    buffer_free(&meaning);
    buffer_free(&difference);
    return same;
}

bool conflict_check_meaning(const struct table *table, const struct definition *stored,
                            struct error *err)
{
    if (!definition_is_used(stored) && same_sources(table, stored))
        return true;
    struct buffer meaning = {0};
    struct definition restated = restate(table, stored, &meaning);
    bool same = check_meaning(table, &restated, err);
    buffer_free(&meaning);
    return same;
}

bool conflict_check(const struct table *table, const struct definition *stored, struct error *err)
{
    return conflict_check_meaning(table, stored, err) &&
           renaming_check_keys(table, &stored->route, err);
}

struct definition *conflict_replace(const struct table *table, const struct definition *stored)
{
    struct buffer meaning = {0};
    struct buffer restated = {0};
    table_meaning(table, &meaning);
    struct definition next = restate(table, stored, &restated);
    next.revision++;
    next.scd_type = table->scd_type;
    if (!definition_is_used(stored) ||
        meaning_compare(next.meaning, buffer_text(&meaning)) != MEANING_KEPT)
        next.meaning = buffer_text(&meaning);
    bool stays = strcmp(next.meaning, stored->meaning) == 0;
    struct definition *replacement = stays ? NULL : definition_copy(&next);
    buffer_free(&meaning);
    buffer_free(&restated);
    return replacement;
}

bool conflict_is_absent(const struct table *table, const struct definition *later,
                        const struct definition *earlier)
{
    struct buffer before = {0};
    struct buffer after = {0};
    struct definition restated = restate(table, earlier, &before);
    bool absent = definition_keeps(later, earlier) &&
                  (!definition_is_used(earlier) ||
                   is_bearable(&restated, restate(table, later, &after).meaning));
    buffer_free(&before);
    buffer_free(&after);
    return absent;
}
