#include "tests/unit/bind_support.h"

#include "processor/plan/decide.h"
#include "schemas/row/row.h"
#include "tests/unit/flow_support.h"

static bool get_header(const void *handle, size_t index, struct header *header)
{
    const struct message *message = handle;
    if (index > 0 || !message->header_name)
        return false;
    *header = (struct header){slice_of(message->header_name), slice_of(message->header_value)};
    return true;
}

static struct record record_of(const struct message *message)
{
    return (struct record){.key = message->key ? slice_of(message->key) : NO_SLICE,
                           .value = message->value ? slice_of(message->value) : NO_SLICE,
                           .headers = {get_header, message},
                           .timestamp_ms = 2000,
                           .source = "s",
                           .offset = 42};
}

struct bench *bench_new(const char *clauses, struct message first)
{
    struct bench *bench = memory_zeroed(1, sizeof *bench);
    buffer_format(&bench->text, FLOW "%s", clauses);
    bench->pipeline = flow_parse(buffer_text(&bench->text));
    struct definition *draft = definition_draft(bench->pipeline->tables);
    struct record record = record_of(&first);
    bench->definition = decide(bench->pipeline->tables, draft, 0, &record, 1,
                               (struct schema_registry){0}, &bench->err);
    definition_free(draft);
    if (!bench->definition) {
        fail_msg("%s: %s", clauses, bench->err.message);
        abort();
    }
    bench->binder =
        binder_new(bench->pipeline->tables, bench->definition, 0, (struct schema_registry){0});
    return bench;
}

void bench_free(struct bench *bench)
{
    binder_free(bench->binder);
    definition_free(bench->definition);
    pipeline_free(bench->pipeline);
    columns_free(&bench->columns);
    arena_free(&bench->arena);
    buffer_free(&bench->text);
    free(bench);
}

static void show_key(struct buffer *out, const char *before, struct slice key)
{
    for (; key.size; before = ",") {
        buffer_append(out, slice_of(before));
        value_write(out, value_take(&key), JSON_SPELLING_PLAIN);
    }
}

static void show_change(struct buffer *out, const struct change *change)
{
    static const char *const kinds[] = {"upsert", "delete", "truncate"};
    buffer_format(out, "%s%s", out->size ? "; " : "",
                  change->tombstone ? "tombstone"
                  : change->departs ? "departure"
                                    : kinds[change->kind]);
    show_key(out, " ", change->key);
    struct slice row = change->row;
    for (const char *before = ": "; row.size; before = " ") {
        struct cell cell = row_take(&row);
        buffer_append(out, slice_of(before));
        buffer_append(out, cell.kind == CELL_INHERITED ? SLICE("?")
                           : cell.kind == CELL_AWAITED ? SLICE("^")
                           : cell.text.size            ? cell.text
                                                       : SLICE("null"));
    }
    show_key(out, " from ", change->old_key);
}

const char *bench_bind(struct bench *bench, struct message message)
{
    struct binding *binding = &bench->binding;
    struct record record = record_of(&message);
    bench->err = (struct error){0};
    bool bound = bind_record(bench->binder, &record, &bench->arena, binding, &bench->err);
    if (bound && binding->kind != BOUND_CHANGES)
        return binding->kind == BOUND_NOTHING                                      ? "nothing"
               : binding->kind == BOUND_FILTERED || binding->kind == BOUND_FOREIGN ? "filtered"
               : binding->kind == BOUND_DDL                                        ? "ddl"
               : binding->kind == BOUND_KEYLESS                                    ? "keyless"
                                                                                   : "undecided";
    struct change *own = bound ? &binding->changes[binding->count - 1] : NULL;
    if (!bound || (own->kind == CHANGE_UPSERT &&
                   !bind_row(bench->binder, own, &bench->columns, &bench->arena, &bench->err))) {
        assert_int_equal(bench->err.class, ERROR_RECORD);
        return bench->err.code;
    }
    bench->text.size = 0;
    for (size_t i = 0; i < binding->count; i++)
        show_change(&bench->text, &binding->changes[i]);
    return buffer_text(&bench->text);
}
