#include "processor/query/lookup.h"

#include <stdlib.h>

#include "base/text.h"
#include "processor/partition/route.h"
#include "processor/query/change_walk.h"
#include "schemas/change/string_stamp.h"
#include "schemas/json/json_read.h"

/* The readings of a key double with each column. Past this many, any shard may be its home. */
#define HOME_COLUMNS_MAX 8

/* Returns the value without the space around it, or nothing if `word` is not JSON. */
static struct slice as_json(struct slice word)
{
    struct json_document document = {0};
    struct error ignored;
    struct slice text = json_parse(&document, word, 0, &ignored) ? document.tokens->text : NO_SLICE;
    json_document_free(&document);
    return text;
}

static struct slice as_string(struct slice word, struct arena *arena)
{
    struct buffer quoted = {0};
    json_write_string(&quoted, word);
    struct slice text = arena_copy(arena, buffer_slice(&quoted));
    buffer_free(&quoted);
    return text;
}

struct key_search {
    struct view *view;
    const struct table_view *table;
    const char *const *words;
    size_t word_count;
    bool without_changes; /* Such keys count too. */
    bool partial;         /* Shards may be absent. */
    struct buffer prefix;
    LIST(struct found_key) found;
};

static bool find_prefix(const struct key_search *search, int32_t shard, bool *occurs,
                        struct error *err)
{
    struct slice prefix = buffer_slice(&search->prefix);
    if (!search->without_changes) {
        struct change_walk walk;
        change_walk_open(&walk, search->view, search->table, shard, prefix);
        *occurs = change_walk_next(&walk);
        return change_walk_close(&walk, err);
    }
    struct store_cursor *cursor =
        store_cursor_new(search->view->store, search->table->shards[shard].space, FAMILY_HEAD);
    struct slice key;
    struct slice head;
    store_cursor_seek(cursor, prefix);
    *occurs = store_cursor_next(cursor, &key, &head) && slice_starts_with(key, prefix);
    return store_cursor_close(cursor, err);
}

/* A reading is followed only while some key starts with it, so the tries do not multiply. */
static bool search_keys(struct key_search *search, int32_t shard, size_t column, struct error *err)
{
    struct arena *arena = &search->view->arena;
    if (column == search->word_count) {
        struct slice key = arena_copy(arena, buffer_slice(&search->prefix));
        LIST_PUSH(search->found, (struct found_key){key, shard});
        return true;
    }
    struct slice word = slice_of(search->words[column]);
    struct slice interpretations[] = {as_json(word), as_string(word, arena)};
    size_t size = search->prefix.size;
    for (size_t i = 0; i < ARRAY_COUNT(interpretations); i++) {
        search->prefix.size = size;
        if (interpretations[i].size == 0 || !value_encode(&search->prefix, interpretations[i]))
            continue;
        bool occurs = false;
        if (!find_prefix(search, shard, &occurs, err) ||
            (occurs && !search_keys(search, shard, column + 1, err)))
            return false;
    }
    return true;
}

static bool refuse_key_count(const struct table_view *table, size_t given, struct error *err)
{
    const struct route *route = &table->definition->route;
    struct buffer names = {0};
    for (size_t i = 0; i < route->key_count; i++)
        buffer_format(&names, "%s%s", i ? ", " : "", route->keys[i]);
    error_set(err, ERROR_USAGE, "key_mismatch", "table \"%s\" has %zu key column%s, not %zu",
              table->name, route->key_count, route->key_count == 1 ? "" : "s", given);
    error_hint(err, "Give one value for each, in this order: %s.", buffer_text(&names));
    buffer_free(&names);
    return false;
}

static int compare_found(const void *a, const void *b)
{
    return slice_compare(((const struct found_key *)a)->key, ((const struct found_key *)b)->key);
}

static bool find_keys(struct key_search search, struct found_key **keys, size_t *count,
                      struct error *err)
{
    struct view *view = search.view;
    const struct table_view *table = search.table;
    if (!(search.partial ? table_view_check_readable(table, err)
                         : view_check_whole(view, table, err)))
        return false;
    size_t key_count = table->definition->route.key_count;
    if (key_count && key_count != search.word_count)
        return refuse_key_count(table, search.word_count, err);

    bool searched = true;
    for (int32_t shard = 0; searched && shard < table->definition->key_shard_count; shard++) {
        search.prefix.size = 0;
        searched = !table->shards[shard].present || search_keys(&search, shard, 0, err);
    }
    *count = search.found.count;
    *keys = arena_zeroed(&view->arena, *count, sizeof **keys);
    for (size_t i = 0; i < *count; i++)
        (*keys)[i] = search.found.items[i];
    qsort(*keys, *count, sizeof **keys, compare_found);
    free(search.found.items);
    buffer_free(&search.prefix);
    return searched;
}

bool lookup_keys(struct view *view, const struct table_view *table, const char *const *words,
                 size_t word_count, struct found_key **keys, size_t *count, struct error *err)
{
    return find_keys((struct key_search){view, table, words, .word_count = word_count}, keys, count,
                     err);
}

bool lookup_known_keys(struct view *view, const struct table_view *table, const char *const *words,
                       size_t word_count, struct found_key **keys, size_t *count, struct error *err)
{
    return find_keys((struct key_search){view, table, words, word_count, .without_changes = true},
                     keys, count, err);
}

static void find_homes(struct key_search *search, size_t column, struct buffer *scratch,
                       bool *homes)
{
    if (column == search->word_count) {
        homes[route_shard(search->table->definition, buffer_slice(&search->prefix), scratch)] =
            true;
        return;
    }
    struct slice word = slice_of(search->words[column]);
    struct slice interpretations[] = {as_json(word), as_string(word, &search->view->arena)};
    size_t size = search->prefix.size;
    for (size_t i = 0; i < ARRAY_COUNT(interpretations); i++) {
        search->prefix.size = size;
        if (interpretations[i].size && value_encode(&search->prefix, interpretations[i]))
            find_homes(search, column + 1, scratch, homes);
    }
}

bool lookup_present_keys(struct view *view, const struct table_view *table,
                         const char *const *words, size_t word_count, struct found_key **keys,
                         size_t *count, bool *homes, struct error *err)
{
    struct key_search search = {view, table, words, word_count, .partial = true};
    if (!find_keys(search, keys, count, err))
        return false;
    bool routed = table->definition->route.key_count && word_count <= HOME_COLUMNS_MAX;
    for (int32_t shard = 0; shard < table->definition->key_shard_count; shard++)
        homes[shard] = !routed;
    struct buffer scratch = {0};
    if (routed)
        find_homes(&search, 0, &scratch, homes);
    buffer_free(&scratch);
    buffer_free(&search.prefix);
    return true;
}

struct stamp_field {
    struct slice name;    /* In a STRUCT. */
    enum value_kind kind; /* VALUE_NULL while the table has had no value of it. */
    struct slice typed;
};

struct stamp_shape {
    LIST(struct stamp_field) fields; /* None while the table has no stamps. */
    bool is_struct;
    bool has_strings; /* A stamp shows one, so a field of numbers may be hexadecimal. */
    struct arena arena;
};

static void learn_kinds(struct stamp_shape *shape, const struct table_view *table)
{
    for (int32_t i = 0; i < table->definition->shard_count; i++) {
        const struct buffer *kinds = &table->shards[i].progress.sequence_kinds;
        for (size_t field = 0; field < kinds->size; field++) {
            if (field == shape->fields.count)
                LIST_PUSH(shape->fields, (struct stamp_field){0});
            if (kinds->data[field] != VALUE_NULL)
                shape->fields.items[field].kind = (enum value_kind)kinds->data[field];
        }
    }
}

static struct slice unescaped(struct slice inside, struct arena *arena)
{
    struct buffer scratch = {0};
    struct slice text = arena_copy(arena, json_unescaped(&scratch, inside));
    buffer_free(&scratch);
    return text;
}

/* A STRUCT's names are stored nowhere but in its stamps. */
static void learn_from_stamp(struct stamp_shape *shape, struct stamp stamp)
{
    struct slice sort = stamp.sort;
    for (size_t field = 0; sort.size; field++) {
        struct slice value = value_take(&sort);
        if (value.size == 0)
            return;
        if (field == shape->fields.count)
            LIST_PUSH(shape->fields, (struct stamp_field){.kind = value_kind_of(value)});
    }
    struct slice text = as_json(stamp.text);
    shape->has_strings = text.size && memchr(text.data, '"', text.size);
    shape->is_struct =
        text.size && json_kind_of(text) == JSON_OBJECT && value_kind_of(stamp.sort) != VALUE_NESTED;
    if (!shape->is_struct)
        return;
    struct json_items members = json_items_of(text);
    struct slice name;
    struct slice value;
    for (size_t i = 0; i < shape->fields.count && json_items_next(&members, &name, &value); i++)
        shape->fields.items[i].name = unescaped(name, &shape->arena);
}

static bool learn_shape(struct stamp_shape *shape, const struct view *view,
                        const struct table_view *table, struct error *err)
{
    learn_kinds(shape, table);
    bool found = false;
    for (int32_t shard = 0; !found && shard < table->definition->key_shard_count; shard++) {
        struct change_walk walk;
        change_walk_open(&walk, view, table, shard, NO_SLICE);
        found = change_walk_next(&walk);
        if (found)
            learn_from_stamp(shape, walk.entry.effective);
        if (!change_walk_close(&walk, err))
            return false;
    }
    return true;
}

static bool split_object(struct stamp_shape *shape, struct slice object)
{
    struct json_items members = json_items_of(object);
    struct slice name;
    struct slice value;
    size_t count = 0;
    for (; json_items_next(&members, &name, &value); count++)
        for (size_t i = 0; i < shape->fields.count; i++)
            if (text_equal_folded(shape->fields.items[i].name, unescaped(name, &shape->arena)))
                shape->fields.items[i].typed = value;
    return count == shape->fields.count;
}

/* Returns what precedes the first comma outside quotes, without the space around it. */
static struct slice take_item(struct slice *list)
{
    bool quoted = false;
    size_t size = 0;
    for (; size < list->size && (quoted || list->data[size] != ','); size++) {
        if (list->data[size] == '"')
            quoted = !quoted;
        else if (quoted && list->data[size] == '\\' && size + 1 < list->size)
            size++;
    }
    struct slice item = {list->data, size};
    *list = slice_after(*list, MIN(size + 1, list->size));
    while (item.size && item.data[0] == ' ')
        item = slice_after(item, 1);
    while (item.size && item.data[item.size - 1] == ' ')
        item.size--;
    return item;
}

static bool split_typed(struct stamp_shape *shape, struct slice typed)
{
    struct slice json = as_json(typed);
    if (shape->is_struct && json.size && json_kind_of(json) == JSON_OBJECT)
        return split_object(shape, json);
    if (shape->fields.count == 1) {
        shape->fields.items[0].typed = typed;
        return true;
    }
    for (size_t i = 0; i < shape->fields.count; i++)
        shape->fields.items[i].typed = take_item(&typed);
    return typed.size == 0;
}

/* Replaces the text's form, which starts at `start`, if the text is hexadecimal. */
static bool encode_hex(struct stamp_shape *shape, struct slice text, struct buffer *sort,
                       size_t start)
{
    static const char kinds[] = {VALUE_NUMBER};
    struct stamp stamp = {slice_after(buffer_slice(sort), start), text};
    stamp = string_stamp_conform(stamp, 1, (struct slice){kinds, 1}, &shape->arena);
    if (!shape->has_strings || value_kind_of(stamp.sort) != VALUE_NUMBER)
        return false;
    sort->size = start;
    buffer_append(sort, stamp.sort);
    return true;
}

static bool encode_field(struct stamp_shape *shape, const struct stamp_field *field,
                         struct buffer *sort)
{
    struct slice interpretations[] = {as_json(field->typed),
                                      as_string(field->typed, &shape->arena)};
    size_t size = sort->size;
    for (size_t i = 0; field->typed.size && i < ARRAY_COUNT(interpretations); i++) {
        sort->size = size;
        if (interpretations[i].size == 0 || !value_encode_sequence(sort, interpretations[i]))
            continue;
        enum value_kind kind = value_kind_of(slice_after(buffer_slice(sort), size));
        /* Digits can be text. See string_stamp.h. */
        if (kind == VALUE_NUMBER && field->kind == VALUE_TEXT &&
            json_kind_of(interpretations[i]) == JSON_STRING) {
            sort->size = size;
            return value_encode(sort, interpretations[i]);
        }
        if (kind == VALUE_TEXT && field->kind == VALUE_NUMBER &&
            encode_hex(shape, interpretations[i], sort, size))
            return true;
        if (kind == VALUE_NULL ? shape->is_struct
                               : field->kind == VALUE_NULL || kind == field->kind)
            return true;
    }
    return false;
}

static bool refuse_stamp(const struct stamp_shape *shape, const struct table_view *table,
                         struct error *err)
{
    static const char *const kinds[] = {
        [VALUE_NULL] = "any value",
        [VALUE_BOOLEAN] = "true or false",
        [VALUE_NUMBER] = "a number",
        [VALUE_INSTANT] = "a timestamp such as 2026-03-01T10:22:47Z, or a date",
        [VALUE_TEXT] = "text that does not spell a timestamp",
        [VALUE_NESTED] = "a JSON array or object",
    };
    struct buffer wanted = {0};
    for (size_t i = 0; i < shape->fields.count; i++) {
        const struct stamp_field *field = &shape->fields.items[i];
        const char *kind = kinds[field->kind <= VALUE_NESTED ? field->kind : VALUE_NULL];
        if (shape->is_struct)
            buffer_format(&wanted, "%s%.*s (%s)", i ? ", " : "", SLICE_ARGS(field->name), kind);
        else
            buffer_format(&wanted, "%s%s", i ? ", " : "", kind);
    }
    error_set(err, ERROR_USAGE, "stamp_mismatch",
              "that is not the kind of stamp that table \"%s\" has", table->name);
    error_hint(err, "Give %s%s.",
               shape->is_struct ? "a JSON object, or a list with commas, of " : "",
               buffer_text(&wanted));
    buffer_free(&wanted);
    return false;
}

static bool encode_stamp(struct stamp_shape *shape, const struct table_view *table,
                         struct slice typed, struct buffer *sort, struct error *err)
{
    if (shape->fields.count == 0)
        LIST_PUSH(shape->fields, (struct stamp_field){0});
    bool fits = split_typed(shape, typed);
    for (size_t i = 0; fits && i < shape->fields.count; i++)
        fits = encode_field(shape, &shape->fields.items[i], sort);
    return fits || refuse_stamp(shape, table, err);
}

bool lookup_stamp(const struct view *view, const struct table_view *table, const char *typed,
                  struct buffer *sort, struct error *err)
{
    if (!view_check_whole(view, table, err))
        return false;
    if (table->definition->scd_type != 2) {
        error_set(err, ERROR_USAGE, "no_history", "table \"%s\" is type 1, and keeps no history",
                  table->name);
        return error_hint(err, "--as-of needs a table that is STORED AS SCD TYPE 2.");
    }
    return lookup_any_stamp(view, table, typed, sort, err);
}

bool lookup_any_stamp(const struct view *view, const struct table_view *table, const char *typed,
                      struct buffer *sort, struct error *err)
{
    struct stamp_shape shape = {0};
    bool encoded = learn_shape(&shape, view, table, err) &&
                   encode_stamp(&shape, table, slice_of(typed), sort, err);
    free(shape.fields.items);
    arena_free(&shape.arena);
    return encoded;
}
