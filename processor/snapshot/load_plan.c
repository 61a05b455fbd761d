#include "processor/snapshot/load_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "processor/language/spelling.h"
#include "schemas/cast/cast.h"

/* Each step has a cursor of its own, so that none holds old files of the store for long. */
#define STEP_KEYS 131072

/* A load that keeps the keys it lacks ends its step after so many in a row, and seeks past the
 * rest. */
#define GAP_KEYS_MAX 1024

/* A key as the store has it. */
struct stored_key {
    struct slice key; /* Empty past the last. */
    bool has_entries, live;
    struct entry last;
};

static const struct table *table_of(const struct load_plan *plan)
{
    return plan->check->shard->setup.table;
}

static const struct source *source_of(const struct load_plan *plan)
{
    return table_of(plan)->flows[plan->check->file->flow].source;
}

static bool next_stored(struct store_cursor *cursor, struct stored_key *stored, struct error *err)
{
    struct slice head;
    if (!store_cursor_next(cursor, &stored->key, &head)) {
        stored->key = NO_SLICE;
        return store_cursor_check(cursor, err);
    }
    struct head_reader reader = head_read(head);
    stored->has_entries = false;
    for (struct entry entry; head_next_entry(&reader, &entry); stored->has_entries = true)
        stored->last = entry;
    stored->live = stored->has_entries && entry_is_live(&stored->last);
    return !reader.entries.failed || error_damaged(err, "row");
}

static bool is_unchanged(struct load_plan *plan, const struct load_item *item, struct slice stored)
{
    struct slice row = item->row;
    if (slice_equal(row, stored))
        return true;
    if (item->flags & ITEM_PARTIAL) {
        plan->row.size = 0;
        row_inherit(&plan->row, row, item->flags & ITEM_OPEN ? CELL_INHERITED : CELL_OWN, stored);
        row = buffer_slice(&plan->row);
    }
    while (row.size || stored.size) {
        struct cell now = row_take(&row);
        struct cell was = row_take(&stored);
        if (was.kind != CELL_GENERATED && !value_equal(now.text, was.text))
            return false;
    }
    return true;
}

/* It reads the stored value as the binder read the file's. */
static bool is_in_range(struct load_plan *plan, struct slice row)
{
    const struct load_check *check = plan->check;
    const struct source *source = source_of(plan);
    if (check->highest.size == 0 || plan->delta_column == NO_COLUMN)
        return false;
    for (size_t i = 0; i < plan->delta_column; i++)
        row_take(&row);
    struct slice text = row_take(&row).text;
    plan->value.size = plan->cast.size = 0;
    if (text.size == 0 || !value_encode_sequence(&plan->value, text))
        return false;
    struct error ignored;
    if (value_kind_of(buffer_slice(&plan->value)) == VALUE_TEXT &&
        value_kind_of(buffer_slice(&check->highest)) == VALUE_INSTANT &&
        cast_sequence(&plan->cast, text, slice_of(source->delta_column), source->date_order,
                      &ignored) &&
        plan->cast.size) {
        plan->value.size = 0;
        value_encode_sequence(&plan->value, buffer_slice(&plan->cast));
    }
    return slice_compare(buffer_slice(&plan->value), buffer_slice(&check->lowest)) >= 0 &&
           slice_compare(buffer_slice(&plan->value), buffer_slice(&check->highest)) <= 0;
}

/* Whether a key that the file lacks is to go. Another flow may have deleted it only later. */
static bool goes(struct load_plan *plan, const struct stored_key *stored)
{
    enum load_type type = source_of(plan)->load;
    if (type == LOAD_OVERWRITE || !stored->has_entries)
        return stored->has_entries;
    if (table_of(plan)->deletes == DELETES_IGNORE)
        return false;
    if (type == LOAD_DELTA_IMAGE)
        return stored->live && is_in_range(plan, stored->last.row);
    return (type == LOAD_IMAGE || type == LOAD_RELOAD) &&
           (stored->live ||
            slice_compare(stored->last.effective.sort, plan->check->file->stamp) > 0);
}

/* With one flow no change can come late, so one that changes nothing need not be stored. */
static bool is_needed(struct load_plan *plan, const struct load_item *item,
                      const struct stored_key *stored)
{
    const struct table *table = table_of(plan);
    enum load_type type = source_of(plan)->load;
    bool live = stored && stored->live;
    if (table->flow_count > 1 || type == LOAD_OVERWRITE)
        return true;
    if (item->flags & ITEM_DELETES)
        return live;
    return !live || (type == LOAD_RELOAD && table->scd_type == 2) ||
           !is_unchanged(plan, item, stored->last.row);
}

/* Either may be NULL. */
static bool merge_key(struct load_plan *plan, const struct load_item *item,
                      const struct stored_key *stored, struct error *err)
{
    if (item && slice_equal(item->key, buffer_slice(&plan->position)))
        return load_file_refuse_twins(plan->check->file, plan->line, item->line, err);
    struct load_item planned =
        item ? *item : (struct load_item){stored->key, .flags = ITEM_DELETES};
    buffer_set(&plan->position, planned.key);
    plan->line = planned.line;
    if ((plan->done.size && slice_compare(planned.key, plan->done) <= 0) ||
        !(item ? is_needed(plan, item, stored) : goes(plan, stored)))
        return true;
    bool wipes = source_of(plan)->load == LOAD_OVERWRITE;
    plan->removed_rows += !item && (stored->live || (wipes && stored->last.row.size));
    return spool_append(plan->spool, &planned, err);
}

static bool end(struct load_plan *plan, struct error *err)
{
    const struct load_check *check = plan->check;
    plan->ended = true;
    if (check->kept_rows == 0 && plan->removed_rows && !source_of(plan)->allow_empty &&
        !plan->done.size) {
        error_set(err, ERROR_TABLE, "load_empty",
                  "%s, and with load = '%s' that would remove all %" PRIu64 " of the table's",
                  check->rows ? "WHERE leaves the file empty of rows" : "the file is empty of rows",
                  spelling_loads[source_of(plan)->load], plan->removed_rows);
        return error_hint(err,
                          "If the table is meant to be empty, give the source allow_empty = true.");
    }
    return spool_flush(plan->spool, err) &&
           (fsync(plan->spool->file) == 0 || error_system(err, errno, "sync", plan->spool->path));
}

static bool merge(struct load_plan *plan, struct store_cursor *cursor, struct error *err)
{
    struct load_sort *sort = plan->check->sort;
    enum load_type type = source_of(plan)->load;
    bool keeps_missing = type == LOAD_FULL || type == LOAD_DELTA || type == LOAD_ADDITIONAL;
    const struct load_item *item = load_sort_peek(sort);
    struct stored_key stored;
    store_cursor_seek(cursor, keeps_missing && item ? item->key : buffer_slice(&plan->position));
    if (!next_stored(cursor, &stored, err) ||
        (stored.key.size && slice_equal(stored.key, buffer_slice(&plan->position)) &&
         !next_stored(cursor, &stored, err)))
        return false;
    for (size_t i = 0, gap = 0; i < STEP_KEYS && gap < GAP_KEYS_MAX;
         i++, item = load_sort_peek(sort)) {
        if (!item && (keeps_missing || stored.key.size == 0))
            return end(plan, err);
        int order = !item ? 1 : stored.key.size == 0 ? -1 : slice_compare(item->key, stored.key);
        gap = keeps_missing && order > 0 ? gap + 1 : 0;
        if (!merge_key(plan, order <= 0 ? item : NULL, order >= 0 ? &stored : NULL, err) ||
            (order <= 0 && !load_sort_pass(sort, err)) ||
            (order >= 0 && !next_stored(cursor, &stored, err)))
            return false;
    }
    return true;
}

bool load_plan_step(struct load_plan *plan, struct error *err)
{
    const struct shard *shard = plan->check->shard;
    const char *column = source_of(plan)->delta_column;
    plan->delta_column = column ? columns_find(&shard->columns, slice_of(column)) : NO_COLUMN;
    struct store_cursor *cursor =
        store_cursor_new(shard->setup.store, shard_state_space(shard->setup.state), FAMILY_HEAD);
    if (plan->check->pool && plan->check->pool->pool)
        store_cursor_allow_reading_ahead(cursor);
    bool merged = merge(plan, cursor, err);
    /* The disk starts on the plan at once, so that its sync has little to wait for. */
    sync_file_range(plan->spool->file, 0, 0, SYNC_FILE_RANGE_WRITE);
    struct error ignored;
    return store_cursor_close(cursor, merged ? err : &ignored) && merged;
}

void load_plan_free(struct load_plan *plan)
{
    buffer_free(&plan->position);
    buffer_free(&plan->row);
    buffer_free(&plan->value);
    buffer_free(&plan->cast);
    *plan = (struct load_plan){0};
}
