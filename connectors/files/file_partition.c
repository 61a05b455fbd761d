#include "connectors/files/file_partition.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/pack.h"
#include "base/text.h"
#include "schemas/json/json_scan.h"
#include "schemas/json/json_write.h"
#include "schemas/record/limits.h"
#include "schemas/types/type.h"

#define NULL_VALUE SLICE("__HIVE_DEFAULT_PARTITION__")

bool partition_next_folder(struct slice *path, struct slice *folder)
{
    const char *slash = path->size ? memchr(path->data, '/', path->size) : NULL;
    if (!slash)
        return false;
    *folder = (struct slice){path->data, (size_t)(slash + 1 - path->data)};
    *path = slice_after(*path, folder->size);
    return true;
}

bool partition_is_folder(struct slice folder)
{
    const char *sign = memchr(folder.data, '=', folder.size);
    return sign && sign > folder.data;
}

void partition_unescape(struct buffer *out, struct slice text)
{
    for (const char *at = text.data, *end = at + text.size; at < end; at++) {
        bool escape = *at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) &&
                      isxdigit((unsigned char)at[2]);
        buffer_append_byte(out, escape ? (unsigned)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16)
                                       : (unsigned char)*at);
        at += escape ? 2 : 0;
    }
}

static struct slice unescape(struct file_partition *partition, struct slice text)
{
    partition->scratch.size = 0;
    partition_unescape(&partition->scratch, text);
    return (struct slice){arena_text(&partition->arena, buffer_slice(&partition->scratch)),
                          partition->scratch.size};
}

static struct partition_column *find_column(const struct file_partition *partition,
                                            struct slice name)
{
    for (size_t i = 0; i < partition->columns.count; i++)
        if (text_equal_folded(partition->columns.items[i].name, name))
            return &partition->columns.items[i];
    return NULL;
}

bool file_partition_set(struct file_partition *partition, const char *path, struct error *err)
{
    partition->columns.count = partition->suffix.size = 0;
    arena_reset(&partition->arena);
    for (struct slice rest = slice_of(path), folder; partition_next_folder(&rest, &folder);) {
        if (!partition_is_folder(folder))
            continue;
        size_t size = strcspn(folder.data, "=");
        struct slice value = {folder.data + size + 1, folder.size - size - 2};
        struct partition_column column = {
            unescape(partition, (struct slice){folder.data, size}),
            .value = slice_equal(value, NULL_VALUE) ? NO_SLICE : unescape(partition, value)};
        if (!json_is_utf8(column.name) || (column.value.size && !json_is_utf8(column.value))) {
            error_set(err, ERROR_TABLE, "not_utf8", "a name=value folder of it is not UTF-8");
            return error_hint(err, "Rename the folder. A percent sign is written as %%25.");
        }
        struct partition_column *outer = find_column(partition, column.name);
        if (outer)
            *outer = column;
        else
            LIST_PUSH(partition->columns, column);
    }
    return true;
}

void file_partition_free(struct file_partition *partition)
{
    free(partition->columns.items);
    buffer_free(&partition->suffix);
    buffer_free(&partition->scratch);
    json_document_free(&partition->document);
    arena_free(&partition->arena);
}

static void forget_file(struct file_partition *partition)
{
    partition->suffix.size = 0;
    for (size_t i = 0; i < partition->columns.count; i++)
        partition->columns.items[i].in_file = false;
}

/* `name` is the inside of a JSON string. */
static void note_in_file(struct file_partition *partition, struct slice name)
{
    struct partition_column *column =
        find_column(partition, json_unescaped(&partition->scratch, name));
    if (column)
        column->in_file = true;
}

static void write_members(struct file_partition *partition)
{
    struct buffer *out = &partition->suffix;
    for (size_t i = 0; i < partition->columns.count; i++) {
        const struct partition_column *column = &partition->columns.items[i];
        if (column->in_file)
            continue;
        buffer_append_byte(out, ',');
        json_write_string(out, column->name);
        buffer_append_byte(out, ':');
        if (column->value.data)
            json_write_string(out, column->value);
        else
            buffer_append(out, SLICE("null"));
    }
}

void file_partition_fit_object(struct file_partition *partition, struct slice object)
{
    forget_file(partition);
    struct json_items members = json_items_of(object);
    for (struct slice name, value; json_items_next(&members, &name, &value);)
        note_in_file(partition, name);
    write_members(partition);
}

/* Puts an item for each missing column at the end of `list`, an array within `text`. */
static void extend_list(struct file_partition *partition, struct buffer *text, struct slice list,
                        const char *before_name, const char *after_name)
{
    size_t end = (size_t)(list.data - text->data) + list.size - 1;
    bool empty = !text_trimmed(json_inside(list)).size;
    buffer_set(&partition->scratch, slice_after(buffer_slice(text), end));
    text->size = end;
    for (size_t i = 0; i < partition->columns.count; i++) {
        if (partition->columns.items[i].in_file)
            continue;
        buffer_format(text, "%s%s", empty ? "" : ",", before_name);
        json_write_string(text, partition->columns.items[i].name);
        buffer_append(text, slice_of(after_name));
        empty = false;
    }
    buffer_append(text, buffer_slice(&partition->scratch));
}

void file_partition_fit_types(struct file_partition *partition, struct buffer *type_list)
{
    forget_file(partition);
    struct json_items columns = json_items_of(buffer_slice(type_list));
    for (struct slice none, column, name; json_items_next(&columns, &none, &column);) {
        struct json_items fields = json_items_of(column);
        if (json_items_next(&fields, &none, &name))
            note_in_file(partition, json_inside(name));
    }
    write_members(partition);
    extend_list(partition, type_list, buffer_slice(type_list), "[",
                arena_format(&partition->arena, ",%d,0,0]", TYPE_STRING));
}

void file_partition_fit_avro(struct file_partition *partition, struct buffer *schema)
{
    forget_file(partition);
    struct error ignored;
    const struct json_token *list =
        json_parse(&partition->document, buffer_slice(schema), 1, &ignored)
            ? json_member(partition->document.tokens, SLICE("fields"))
            : NULL;
    if (!list || list->kind != JSON_ARRAY)
        return;
    struct slice fields = list->text;
    struct json_items items = json_items_of(fields);
    for (struct slice none, field; json_items_next(&items, &none, &field);) {
        const struct json_token *name = json_parse(&partition->document, field, 1, &ignored)
                                            ? json_member(partition->document.tokens, SLICE("name"))
                                            : NULL;
        if (name && name->kind == JSON_STRING)
            note_in_file(partition, json_inside(name->text));
    }
    for (size_t i = 0; i < partition->columns.count; i++) {
        struct slice value = partition->columns.items[i].value;
        if (partition->columns.items[i].in_file)
            continue;
        pack_signed(&partition->suffix, value.data != NULL);
        if (!value.data)
            continue;
        pack_signed(&partition->suffix, (int64_t)value.size);
        buffer_append(&partition->suffix, value);
    }
    extend_list(partition, schema, fields, "{\"name\":", ",\"type\":[\"null\",\"string\"]}");
}

static struct slice join(struct slice a, struct slice b, struct slice c, struct arena *arena)
{
    size_t size = a.size + b.size + c.size;
    char *joined = arena_alloc(arena, size);
    slice_put(slice_put(slice_put(joined, a), b), c);
    return (struct slice){joined, MIN(size, RECORD_BYTES_MAX + 1)};
}

struct slice file_partition_add_to_object(const struct file_partition *partition, struct slice row,
                                          struct arena *arena)
{
    if (!partition->suffix.size || row.size < 2 || row.size > RECORD_BYTES_MAX)
        return row;
    struct slice open = text_trimmed((struct slice){row.data, row.size - 1});
    bool empty = open.data[open.size - 1] == '{';
    return join(open, slice_after(buffer_slice(&partition->suffix), empty), SLICE("}"), arena);
}

struct slice file_partition_add_to_datum(const struct file_partition *partition, struct slice row,
                                         struct arena *arena)
{
    return join(row, buffer_slice(&partition->suffix), NO_SLICE, arena);
}

struct slice file_partition_add_to_json(struct file_partition *partition, struct slice row,
                                        struct arena *arena)
{
    struct error ignored;
    if (row.size > RECORD_BYTES_MAX)
        return row;
    if (!json_parse(&partition->document, row, 1, &ignored)) {
        partition->scratch.size = 0;
        json_quote_nonfinite(&partition->scratch, row);
        if (!json_parse(&partition->document, arena_copy(arena, buffer_slice(&partition->scratch)),
                        1, &ignored))
            return row;
    }
    const struct json_token *root = partition->document.tokens;
    if (root->kind != JSON_OBJECT || (root->span == 3 && json_member(root, SLICE("schema")) &&
                                      json_member(root, SLICE("payload"))))
        return row;
    file_partition_fit_object(partition, root->text);
    return file_partition_add_to_object(partition, root->text, arena);
}
