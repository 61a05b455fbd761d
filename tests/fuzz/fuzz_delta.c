/* A Delta table's log. An input is its commits, with a form feed between two. The data file that
 * they may name is a.parquet. The table is read as a source, and then appended to as by export. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "connectors/delta/append.h"
#include "connectors/delta/source.h"
#include "schemas/parquet/writer.h"
#include "tests/fuzz/delta_folder.h"

#define COMMITS_MAX 4
#define POLLS_MAX 50

static void make_table(void)
{
    struct error err;
    struct arena arena = {0};
    make_folder();
    bool made = true;
    const struct typed_column columns[] = {{SLICE("id"), {TYPE_INTEGER, 64, 0}},
                                           {SLICE("raw"), {TYPE_BYTES, 0, 0}},
                                           {SLICE("_change_type"), {TYPE_STRING, 0, 0}}};
    const struct slice rows[][3] = {{SLICE("1"), SLICE("\"YQ==\""), SLICE("\"delete\"")},
                                    {SLICE("2"), SLICE("\"/w==\""), SLICE("\"insert\"")}};
    struct parquet_writer *writer =
        parquet_writer_new(columns, ARRAY_COUNT(columns), PARQUET_FIT_TEXT);
    struct buffer bytes = {0};
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++)
        made = made && parquet_writer_add(writer, rows[i], &bytes, &err);
    assert(made);
    parquet_writer_finish(writer, &bytes);
    put(arena_format(&arena, "%s/a.parquet", folder), buffer_slice(&bytes));
    parquet_writer_free(writer);
    buffer_free(&bytes);
    arena_free(&arena);
}

static void put_commit(int64_t version, struct slice text)
{
    char *path = delta_log_commit_path(&(struct delta_log){.path = folder}, version);
    if (text.data)
        put(path, text);
    else
        remove(path);
    free(path);
}

static void read_changes(bool from_version_0)
{
    struct error err;
    struct json_document document = {0};
    struct delta_source *source = delta_source_open(
        folder, (struct file_options){.once = true, .starts_at_version = from_version_0}, &err);
    assert(source);
    int64_t offset = 0;
    for (int i = 0; i < POLLS_MAX && !delta_source_ended(source); i++) {
        struct record record;
        size_t count;
        if (!delta_source_poll(source, &record, 1, &count, &err)) {
            assert(err.class == ERROR_TABLE);
            break;
        }
        if (count == 0)
            continue;
        bool sound = record.fault || json_parse(&document, record.value, 1, &err);
        assert(sound && record.offset > offset);
        offset = record.offset;
        delta_source_accept(source, count);
    }
    delta_source_close(source);
    json_document_free(&document);
}

static struct delta_schema *read_schema(struct delta_head *head, int64_t version)
{
    struct error err;
    return delta_log_replay(&(struct delta_log){.path = folder}, version, delta_head_take, head,
                            &err)
               ? delta_schema_read(head, folder, &err)
               : NULL;
}

/* A table that may be appended to has one column more afterwards. */
static void append_column(int64_t version)
{
    struct error err;
    struct delta_head head = {0};
    struct delta_schema *before = read_schema(&head, version - 1);
    if (before && delta_append_check(&head, before, folder, &err)) {
        struct buffer text = {0};
        struct typed_column column = {SLICE("added"), {TYPE_TIMESTAMP, 6, 0}};
        delta_append_write(&text, &(struct delta_append){&head, &column, 1, .file_name = "b"});
        put_commit(version, buffer_slice(&text));
        struct delta_schema *after = read_schema(&head, version);
        assert(after && after->count == before->count + 1);
        delta_schema_free(after);
        buffer_free(&text);
    }
    delta_schema_free(before);
    delta_head_free(&head);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!folder)
        make_table();
    struct slice rest = {(const char *)data, size};
    int64_t count = 0;
    for (; rest.size && count < COMMITS_MAX; count++) {
        const char *end = memchr(rest.data, '\f', rest.size);
        struct slice text = {rest.data, end ? (size_t)(end - rest.data) : rest.size};
        put_commit(count, text);
        rest = slice_after(rest, text.size + !!end);
    }
    read_changes(false);
    read_changes(true);
    append_column(count);
    for (; count >= 0; count--)
        put_commit(count, NO_SLICE);
    return 0;
}
