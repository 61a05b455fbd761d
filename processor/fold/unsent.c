#include "processor/fold/unsent.h"

#include "base/text.h"
#include "schemas/json/json_read.h"
#include "schemas/json/json_scan.h"

#define NANOS_PER_MS 1000000
/* Without a schema, the timestamps of any year after 1973 are at least this. */
#define EPOCH_COUNT_MIN 100000000000

static const struct entry *last_entry(const struct fold *fold)
{
    return fold->held.count ? &fold->held.items[fold->held.count - 1] : NULL;
}

static struct slice stored_row(const struct fold *fold)
{
    const struct entry *last = last_entry(fold);
    return last && entry_is_live(last) ? last->row : NO_SLICE;
}

bool unsent_is_overtaken(const struct change *upsert, const struct fold *fold)
{
    const struct entry *last = last_entry(fold);
    return last && upsert->time_ns / NANOS_PER_MS < last->time_ms;
}

void unsent_drop_filler(struct change *upsert, const struct fold *fold, struct arena *arena)
{
    struct buffer row = {0};
    struct slice stored = stored_row(fold), rest = upsert->row;
    for (size_t column = 0; rest.size; column++) {
        struct cell cell = row_take(&rest);
        struct slice before = row_take(&stored).text;
        if (upsert->unsent->doubted[column] && before.size && !value_equal(before, cell.text)) {
            cell = (struct cell){NO_SLICE, CELL_INHERITED};
            upsert->by_rule |= !upsert->partial;
            upsert->partial = true;
        }
        row_append(&row, cell);
    }
    upsert->row = arena_copy(arena, buffer_slice(&row));
    buffer_free(&row);
}

bool unsent_check_tested(const struct change *removal, const struct fold *fold, struct error *err)
{
    if (unsent_is_overtaken(removal, fold))
        return true;
    for (size_t i = 0; i < removal->unsent->tested_count; i++) {
        const struct tested_cell *cell = &removal->unsent->tested[i];
        size_t column = columns_find(fold->columns, cell->name);
        struct slice stored = stored_row(fold), before = NO_SLICE;
        for (size_t at = 0; column != NO_COLUMN && at <= column; at++)
            before = row_take(&stored).text;
        if (before.size == 0 || (cell->text.size && value_equal(before, cell->text)))
            continue;
        error_set(err, ERROR_RECORD, "condition_undecided",
                  "APPLY AS DELETE WHEN needs column \"%.*s\", which Oracle did not log",
                  SLICE_ARGS(cell->name));
        return error_hint(err,
                          "Add SUPPLEMENTAL LOG DATA (ALL) COLUMNS to the source table, set this "
                          "record aside, and send its row again with an incremental snapshot.");
    }
    return true;
}

static bool refuse_update(const struct fold *fold, size_t column, struct error *err)
{
    error_set(err, ERROR_RECORD, "update_without_document",
              "the update has no \"after\", and changes a part of the nested field \"%.*s\", which "
              "the table does not hold in that shape",
              SLICE_ARGS(fold->columns->items[column].name));
    return error_hint(
        err, "Have the connector send whole documents: capture.mode=change_streams_update_full, "
             "with capture.mode.full.update.type=post_image.");
}

/* `value` is the stored cell's text at first. */
static bool update_cell(const struct unsent *unsent, size_t column, struct buffer *value)
{
    struct buffer before = {0};
    bool applied = true;
    for (size_t i = 0; applied && i < unsent->update_count; i++) {
        if (unsent->updates[i].column != column)
            continue;
        buffer_set(&before, buffer_slice(value));
        value->size = 0;
        applied = path_update_apply(value, buffer_slice(&before), unsent->updates[i].update);
    }
    buffer_free(&before);
    if (slice_equal(buffer_slice(value), SLICE("null")))
        value->size = 0;
    return applied;
}

static bool updates_column(const struct unsent *unsent, size_t column)
{
    for (size_t i = 0; i < unsent->update_count; i++)
        if (unsent->updates[i].column == column)
            return true;
    return false;
}

bool unsent_apply_updates(struct change *upsert, const struct fold *fold, struct arena *arena,
                          struct error *err)
{
    const struct unsent *unsent = upsert->unsent;
    if (!last_entry(fold))
        return refuse_update(fold, unsent->updates->column, err);
    /* Only a redelivery updates a deleted document, and so its delete is about to come again. */
    if (!entry_is_live(last_entry(fold))) {
        upsert->kind = CHANGE_DELETE;
        upsert->row = NO_SLICE;
        upsert->partial = upsert->open = upsert->by_rule = false;
        return true;
    }
    struct buffer row = {0}, value = {0};
    struct slice stored = stored_row(fold), rest = upsert->row;
    bool applied = true;
    for (size_t column = 0; applied && rest.size; column++) {
        struct cell cell = row_take(&rest);
        struct slice before = row_take(&stored).text;
        if (updates_column(unsent, column)) {
            buffer_set(&value, before);
            applied = update_cell(unsent, column, &value) || refuse_update(fold, column, err);
            cell = (struct cell){buffer_slice(&value), CELL_OWN};
        }
        row_append(&row, cell);
    }
    upsert->row = arena_copy(arena, buffer_slice(&row));
    upsert->by_rule = true;
    buffer_free(&row);
    buffer_free(&value);
    return applied;
}

/* Whether only an array of text, uuid, integer or bigint has such an element. Those have a
 * placeholder. The others' elements are small or fractional numbers, times, or decimals in base64.
 */
static bool proves_placeholder(struct slice element)
{
    uint64_t number;
    if (json_kind_of(element) != JSON_STRING)
        return text_to_unsigned(element, &number) && number > INT16_MAX && number < EPOCH_COUNT_MIN;
    struct slice text = json_inside(element);
    if (text.size && (json_is_digit(text.data[0]) || text.data[0] == '-'))
        return false;
    return text.size % 4 != 0 || memchr(text.data, ' ', text.size);
}

static bool lacks_placeholder(struct slice text)
{
    if (text.size < LARGE_VALUE_BYTES_MIN || json_kind_of(text) < JSON_ARRAY)
        return false;
    struct slice name, element;
    for (struct json_items items = json_items_of(text); json_items_next(&items, &name, &element);)
        if (items.named ? slice_equal(name, SLICE("wkb")) : proves_placeholder(element))
            return items.named;
    return json_kind_of(text) == JSON_ARRAY;
}

bool unsent_has_large_array(struct slice row)
{
    while (row.size >= LARGE_VALUE_BYTES_MIN)
        if (lacks_placeholder(row_take(&row).text))
            return true;
    return false;
}

static bool is_own_null(struct cell cell)
{
    return cell.kind == CELL_OWN && cell.text.size == 0;
}

bool unsent_has_null_array(struct slice row, const struct columns *columns)
{
    for (size_t column = 0; row.size; column++) {
        enum type_kind kind = columns->items[column].type.kind;
        if (is_own_null(row_take(&row)) && (kind == TYPE_UNKNOWN || kind == TYPE_NESTED))
            return true;
    }
    return false;
}

bool unsent_check_nulls(const struct change *upsert, struct slice moved_row,
                        const struct fold *fold, struct error *err)
{
    struct slice stored = moved_row.size ? moved_row : stored_row(fold), rest = upsert->row;
    /* A redelivered change replaces nothing. */
    if (unsent_is_overtaken(upsert, fold))
        return true;
    for (size_t column = 0; rest.size; column++) {
        struct slice before = row_take(&stored).text;
        if (!is_own_null(row_take(&rest)) || !lacks_placeholder(before))
            continue;
        error_set(
            err, ERROR_RECORD, "null_or_unchanged",
            "column \"%.*s\" held a large value, so its null may only mean that it is unchanged",
            SLICE_ARGS(fold->columns->items[column].name));
        error_detail(err, "Debezium has no placeholder for geometry, or for arrays of types such "
                          "as float8, numeric and smallint.");
        return error_hint(err,
                          "Give the source table REPLICA IDENTITY FULL, set this record aside, "
                          "and send its row again with an incremental snapshot. If the column "
                          "is never set to null, IGNORE NULL UPDATES ON it will do instead.");
    }
    return true;
}
