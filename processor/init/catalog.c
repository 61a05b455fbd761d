#include "processor/init/catalog.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/disk.h"
#include "base/text.h"

#define CATALOG_BYTES_MAX (16 * MIB)
#define INVALID "catalog_invalid"

const char *const parameter_names[PARAMETER_COUNT] = {
    [PARAMETER_KEYS] = "keys",
    [PARAMETER_SEQUENCE_BY] = "sequence_by",
    [PARAMETER_SCD_TYPE] = "scd_type",
    [PARAMETER_OPERATION_COLUMN] = "operation_column",
    [PARAMETER_DELETE_VALUE] = "delete_value",
    [PARAMETER_TRACK_HISTORY] = "track_history",
    [PARAMETER_IGNORE_NULL_UPDATES] = "ignore_null_updates",
    [PARAMETER_DELETES] = "deletes",
    [PARAMETER_ON_ERROR] = "on_error",
    [PARAMETER_NEW_COLUMNS] = "new_columns",
    [PARAMETER_SURROGATE_KEY] = "surrogate_key",
};

static const char *const table_members[] = {"name", "source", "columns", "config", "override"};
static const char *const column_members[] = {"name", "type", "primary_key", "business_key"};

static bool refuse_kind(const char *what, const char *wanted, struct error *err)
{
    error_set(err, ERROR_USAGE, INVALID, "\"%s\" must be %s", what, wanted);
    return error_hint(err, "docs/catalog.md describes a catalog.");
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

/* A catalog may say more of its tables and columns than we need, so there only a near miss of one
 * of our names is refused. */
static bool check_members(const struct document *object, const char *const *names, size_t count,
                          bool closed, struct error *err)
{
    for (const struct document *at = document_first(object); at; at = document_next(at)) {
        const char *name = document_name(at);
        if (is_among(name, names, count))
            continue;
        const char *nearest = text_nearest(slice_of(name), names, count);
        if (!nearest && !closed)
            continue;
        error_set(err, ERROR_USAGE, INVALID, "\"%.80s\" is unknown", name);
        return nearest ? error_hint(err, "Did you mean \"%s\"?", nearest)
                       : error_hint(err, "docs/catalog.md lists the parameters.");
    }
    return true;
}

static bool read_value(const struct document *node, struct arena *arena,
                       struct catalog_value *value)
{
    int64_t number;
    *value = (struct catalog_value){.quoted = document_kind(node) == JSON_STRING};
    if (value->quoted)
        value->text = arena_text(arena, document_text(node));
    else if (document_kind(node) == JSON_BOOLEAN)
        value->text = document_is_true(node) ? "true" : "false";
    else if (document_integer(node, &number))
        value->text = arena_format(arena, "%" PRId64, number);
    return value->text;
}

static const char *read_name(const struct document *object, struct arena *arena, struct error *err)
{
    struct slice name = document_text(document_member(object, "name"));
    if (name.size)
        return arena_text(arena, name);
    error_set(err, ERROR_USAGE, INVALID, "it has no \"name\"");
    error_hint(err, "Each table and each column is an object, with a string for its \"name\".");
    return NULL;
}

static bool is_one_of(const struct catalog_setting *setting, const char *one, const char *other)
{
    return setting->count == 1 &&
           (strcmp(setting->values->text, one) == 0 || strcmp(setting->values->text, other) == 0);
}

static bool check_setting(enum parameter id, const struct catalog_setting *setting,
                          struct error *err)
{
    const char *name = parameter_names[id];
    bool names = true;
    for (size_t i = 0; i < setting->count; i++) {
        const char *text = setting->values[i].text;
        names &= setting->values[i].quoted && text[0];
        if (id != PARAMETER_DELETE_VALUE && text[0] &&
            (text[0] == ' ' || text[strlen(text) - 1] == ' '))
            return refuse_kind(name, "without blanks at its ends", err);
    }
    switch (id) {
    case PARAMETER_DELETE_VALUE:
        return true;
    case PARAMETER_SCD_TYPE:
        return is_one_of(setting, "1", "2") || refuse_kind(name, "1 or 2", err);
    case PARAMETER_IGNORE_NULL_UPDATES:
        return is_one_of(setting, "true", "false") || refuse_kind(name, "true or false", err);
    case PARAMETER_KEYS:
    case PARAMETER_SEQUENCE_BY:
    case PARAMETER_TRACK_HISTORY:
        return names || refuse_kind(name, "a column's name, or an array of them", err);
    default:
        return (names && setting->count == 1) ||
               refuse_kind(name, "one string that is not empty", err);
    }
}

/* Null and an empty array leave the setting as it is. */
static bool read_setting(const struct document *node, enum parameter id, const char *origin,
                         struct arena *arena, struct catalog_setting *setting, struct error *err)
{
    bool many = document_kind(node) == JSON_ARRAY;
    size_t count = many ? document_count(node) : document_kind(node) != JSON_NULL;
    if (count == 0)
        return true;
    *setting = (struct catalog_setting){arena_zeroed(arena, count, sizeof *setting->values), count,
                                        origin};
    node = many ? document_first(node) : node;
    for (size_t i = 0; i < count; i++, node = document_next(node))
        if (!read_value(node, arena, &setting->values[i]))
            return refuse_kind(parameter_names[id], "made of strings, whole numbers or booleans",
                               err);
    return check_setting(id, setting, err);
}

static bool read_parameters(const struct document *entry, const char *section, struct arena *arena,
                            struct catalog_table *table, struct error *err)
{
    const struct document *object = document_member(entry, section);
    if (document_kind(object) != JSON_OBJECT)
        return document_kind(object) == JSON_NULL || refuse_kind(section, "an object", err);
    bool read = check_members(object, parameter_names, PARAMETER_COUNT, true, err);
    for (enum parameter id = 0; read && id < PARAMETER_COUNT; id++)
        read = read_setting(document_member(object, parameter_names[id]), id, section, arena,
                            &table->settings[id], err);
    return read || error_locate(err, "in \"%s\"", section);
}

static bool is_word(const char *text)
{
    return text[0] && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz_")];
}

/* The pipeline's parser knows which options there are. */
static bool read_source(const struct document *source, struct arena *arena,
                        struct catalog_table *table, struct error *err)
{
    if (document_kind(source) == JSON_OBJECT)
        table->options = arena_zeroed(arena, document_count(source), sizeof *table->options);
    for (const struct document *at = table->options ? document_first(source) : NULL; at;
         at = document_next(at)) {
        struct catalog_value value;
        if (document_kind(at) == JSON_NULL)
            continue;
        if (!is_word(document_name(at)) || !read_value(at, arena, &value))
            return refuse_kind("source", "made of CREATE SOURCE's options, each with one value",
                               err);
        table->options[table->option_count++] =
            (struct catalog_option){arena_text(arena, slice_of(document_name(at))), value.text};
    }
    return table->option_count ||
           refuse_kind("source", "an object with a \"path\" or a \"topic\"", err);
}

/* The parser judges the rest. */
static bool stays_in_column(const char *type)
{
    int depth = 0;
    for (const char *at = type; *at && depth >= 0; at++) {
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
        if (!isalnum((unsigned char)*at) && !strchr(depth ? " _()<>[]:," : " _)>[]", *at))
            return false;
    }
    return depth == 0 && type[strspn(type, " ")];
}

static bool read_column(const struct document *node, struct arena *arena,
                        struct catalog_column *column, struct error *err)
{
    const struct document *type = document_member(node, "type");
    if (!check_members(node, column_members, ARRAY_COUNT(column_members), false, err))
        return false;
    if (document_kind(type) == JSON_NULL)
        return true;
    if (document_kind(type) != JSON_STRING || !stays_in_column(document_text(type).data))
        return refuse_kind("type", "the name of one type, such as \"DECIMAL(12,2)\"", err);
    column->type = arena_text(arena, document_text(type));
    return true;
}

static bool read_columns(const struct document *columns, struct arena *arena,
                         struct catalog_table *table, struct error *err)
{
    if (document_kind(columns) != JSON_ARRAY)
        return document_kind(columns) == JSON_NULL || refuse_kind("columns", "an array", err);
    table->columns = arena_zeroed(arena, document_count(columns), sizeof *table->columns);
    for (const struct document *at = document_first(columns); at; at = document_next(at)) {
        struct catalog_column *column = &table->columns[table->column_count++];
        column->name = read_name(at, arena, err);
        if (!column->name)
            return error_locate(err, "column number %zu", table->column_count);
        if (!read_column(at, arena, column, err))
            return error_locate(err, "column \"%.80s\"", column->name);
    }
    return true;
}

/* The columns that have this flag, if any do, become the keys. */
static bool read_flagged_keys(const struct document *columns, const char *flag, struct arena *arena,
                              struct catalog_table *table, struct error *err)
{
    struct catalog_setting keys = {arena_zeroed(arena, table->column_count, sizeof *keys.values),
                                   .origin = arena_format(arena, "the %s columns", flag)};
    const struct document *at = document_first(columns);
    for (size_t i = 0; i < table->column_count; i++, at = document_next(at)) {
        const struct document *set = document_member(at, flag);
        if (document_kind(set) != JSON_BOOLEAN && document_kind(set) != JSON_NULL) {
            refuse_kind(flag, "true or false", err);
            return error_locate(err, "column \"%.80s\"", table->columns[i].name);
        }
        if (document_is_true(set))
            keys.values[keys.count++] = (struct catalog_value){table->columns[i].name, true};
    }
    if (keys.count)
        table->settings[PARAMETER_KEYS] = keys;
    return true;
}

const char *catalog_option(const struct catalog_table *table, const char *name)
{
    for (size_t i = 0; i < table->option_count; i++)
        if (strcmp(table->options[i].name, name) == 0)
            return table->options[i].value;
    return NULL;
}

static bool check_whole(struct catalog_table *table, struct error *err)
{
    const struct catalog_setting *settings = table->settings;
    const char *load = catalog_option(table, "load");
    if (load && strcmp(load, "additional") == 0) {
        table->settings[PARAMETER_KEYS].count = 0;
    } else if (settings[PARAMETER_KEYS].count == 0) {
        error_set(err, ERROR_USAGE, "keys_missing", "it has no key");
        return error_hint(err, "Give \"keys\" in its \"override\" or \"config\", or give a column "
                               "\"business_key\": true or \"primary_key\": true.");
    }
    if (!settings[PARAMETER_OPERATION_COLUMN].count == !settings[PARAMETER_DELETE_VALUE].count)
        return true;
    error_set(err, ERROR_USAGE, INVALID,
              "it has only one of \"operation_column\" and \"delete_value\"");
    return error_hint(err, "Give both, or neither.");
}

/* What is read later takes precedence. */
static bool read_table(const struct document *entry, struct arena *arena,
                       struct catalog_table *table, struct error *err)
{
    const struct document *columns = document_member(entry, "columns");
    return check_members(entry, table_members, ARRAY_COUNT(table_members), false, err) &&
           read_source(document_member(entry, "source"), arena, table, err) &&
           read_columns(columns, arena, table, err) &&
           read_flagged_keys(columns, "primary_key", arena, table, err) &&
           read_flagged_keys(columns, "business_key", arena, table, err) &&
           read_parameters(entry, "config", arena, table, err) &&
           read_parameters(entry, "override", arena, table, err) && check_whole(table, err);
}

static bool read_tables(const struct document *list, struct arena *arena,
                        struct catalog_table **tables, size_t *count, struct error *err)
{
    if (document_kind(list) != JSON_ARRAY || !document_first(list))
        return refuse_kind("tables", "an array of at least one table, in the catalog's top object",
                           err);
    *tables = arena_zeroed(arena, document_count(list), sizeof **tables);
    for (const struct document *at = document_first(list); at; at = document_next(at)) {
        struct catalog_table *table = &(*tables)[(*count)++];
        table->name = read_name(at, arena, err);
        if (!table->name)
            return error_locate(err, "table number %zu", *count);
        if (!read_table(at, arena, table, err))
            return error_locate(err, "table \"%.180s\"", table->name);
    }
    return true;
}

static struct document *parse(struct slice text, struct error *err)
{
    text = text_without_mark(text);
    if (text.size && memchr(text.data, '\0', MIN(text.size, 4))) {
        error_set(err, ERROR_USAGE, INVALID, "it is not UTF-8");
        error_hint(err, "Save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`.");
        return NULL;
    }
    struct document *root = document_parse(text, err);
    if (!root)
        error_hint(err,
                   "A catalog is one JSON object in UTF-8, without comments or trailing commas.");
    return root;
}

bool catalog_read(const char *path, struct arena *arena, struct catalog_table **tables,
                  size_t *count, struct error *err)
{
    struct buffer text = {0};
    *count = 0;
    bool found = disk_read_file(path, CATALOG_BYTES_MAX, &text, err);
    struct document *root = found ? parse(buffer_slice(&text), err) : NULL;
    bool loaded = root && read_tables(document_member(root, "tables"), arena, tables, count, err);
    document_free(root);
    buffer_free(&text);
    if (loaded)
        return true;
    err->class = ERROR_USAGE;
    return found && error_locate(err, "%s", path);
}
