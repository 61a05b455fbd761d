#include "processor/shard/shard_ddl.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "processor/language/renames.h"
#include "processor/language/spelling.h"
#include "processor/shard/shard_internal.h"
#include "state/notes.h"

/* One record's DDL, held against one source table. */
struct hearing {
    struct shard *shard;
    const struct record *record;
    const struct binding *binding;
    struct source_table table;
    uint32_t flow; /* One that brings the table. */
    bool predates; /* The DDL came before the table's first row. */
    struct ddl_truncate **truncates;
};

bool ddl_load(void *stored, struct slice name, struct slice packed, struct error *err)
{
    struct stored_ddl *all = stored;
    (void)name, (void)err;
    LIST_PUSH(all->records, arena_copy(&all->arena, packed));
    return true;
}

void ddl_free(struct stored_ddl *stored)
{
    free(stored->records.items);
    arena_free(&stored->arena);
}

void ddl_store(struct shard *shard, uint32_t flow, const struct record *record)
{
    shard->value.size = 0;
    inbox_pack(&shard->value,
               &(struct inbox_message){INBOX_RECORD, .flow = flow, .record = *record});
    struct slice name = note_numbered(&shard->name, NOTE_DDL, shard->ddl.records.count);
    shard_state_put_note(shard->setup.state, name, buffer_slice(&shard->value));
    ddl_load(&shard->ddl, name, buffer_slice(&shard->value), NULL);
}

enum match {
    MATCH_NONE,
    MATCH_BUT_FOR_CASE, /* Whether that is the same table depends on the server's settings. */
    MATCH_EXACT,
};

/* An empty name matches any. `part` is JSON text. */
static enum match match_name(struct shard *shard, struct slice name, struct slice part)
{
    if (name.size == 0 || part.size == 0)
        return MATCH_EXACT;
    part = json_unescaped(&shard->name, part);
    return slice_equal(name, part)         ? MATCH_EXACT
           : text_equal_folded(name, part) ? MATCH_BUT_FOR_CASE
                                           : MATCH_NONE;
}

static enum match match_table(const struct hearing *hearing, const struct ddl_effect *effect)
{
    const struct slice *parts = hearing->table.parts;
    struct source_table sender = source_name_split(hearing->binding->changes->source_name);
    bool has_schemas = parts[SOURCE_SCHEMA].size > 0;
    for (size_t i = 0; i <= (has_schemas ? SOURCE_DATABASE : SOURCE_CONNECTOR); i++)
        if (parts[i].size && sender.parts[i].size && !slice_equal(parts[i], sender.parts[i]))
            return MATCH_NONE;
    enum match qualifier = match_name(hearing->shard, effect->qualifier,
                                      parts[has_schemas ? SOURCE_SCHEMA : SOURCE_DATABASE]);
    enum match table = match_name(hearing->shard, effect->table, parts[SOURCE_TABLE]);
    return MIN(qualifier, table);
}

/* Whether a flow stores the column; or with `or_hides`, keeps it out of the table by its name. */
static bool matters(const struct table *table, struct slice column, bool or_hides)
{
    column = renames_resolve(table, column);
    for (size_t i = 0; i < table->flow_count; i++)
        if (pick_includes(&table->flows[i].columns, column) ||
            (or_hides && table->flows[i].columns.kind == PICK_EXCEPT))
            return true;
    return false;
}

/* Whether the pipeline already says what becomes of the column. */
static bool is_provided_for(const struct table *table, const struct ddl_effect *effect)
{
    if (effect->column.size == 0)
        return false;
    struct slice column = renames_resolve(table, effect->column);
    if (effect->kind == DDL_RENAMES_COLUMN)
        return text_equal_folded(column, renames_resolve(table, effect->new_name)) ||
               !matters(table, column, true);
    for (size_t i = 0; i < table->optional.count; i++)
        if (text_equal_folded(column, slice_of(table->optional.names[i])))
            return true;
    return !matters(table, column, false);
}

/* A column that came and went between two rows has left no values. */
static bool drops_unseen_column(const struct shard *shard, const struct ddl_effect *effect)
{
    return effect->kind == DDL_DROPS_COLUMN && effect->column.size && shard->columns.count &&
           columns_find(&shard->columns, renames_resolve(shard->setup.table, effect->column)) ==
               NO_COLUMN;
}

/* Under 'source_tables' = 'one' a truncate removes all rows, but a drop may be of a former name. */
static bool has_other_names(const struct shard *shard)
{
    return !shard->fold.sources && shard->sources.tables.numbered.count > 1;
}

static const char *skip_command(const struct hearing *hearing)
{
    const struct record *record = hearing->record;
    struct arena *arena = &hearing->shard->arena;
    const char *partition = record->from_file ? "" : arena_format(arena, ":%d", record->partition);
    return arena_format(arena,
                        "`tideline dead-letters skip PIPELINE --at %s%s:%" PRId64 " --execute`",
                        record->source, partition, record->offset);
}

static bool refuse_column(const struct hearing *hearing, const struct ddl_effect *effect,
                          struct error *err)
{
    struct shard *shard = hearing->shard;
    const char *table = shard->setup.table->name;
    const char *source = hearing->table.parts[SOURCE_TABLE].data;
    bool renames = effect->kind == DDL_RENAMES_COLUMN;
    bool named = effect->column.size > 0;
    const char *column = named ? arena_text(&shard->arena, effect->column) : "old_name";
    error_set(err, ERROR_TABLE, "ddl_changes_column", "DDL %s %s of source table \"%s\"",
              renames ? "renames" : "drops",
              named ? arena_format(&shard->arena, "column \"%s\"", column) : "a column", source);
    error_detail(err, renames ? "Its values would be split over two columns."
                              : "Rows that do not change again would keep their values in it.");
    shard->value.size = 0;
    if (renames)
        spell_rename(&shard->value, table, column,
                     named ? arena_text(&shard->arena, effect->new_name) : "new_name");
    else
        spell_optional(&shard->value, table, column);
    if (renames)
        buffer_format(
            &shard->value,
            "\nThen apply it with `tideline replay PIPELINE --table %s --from stored --execute`.",
            table);
    else
        buffer_format(&shard->value, "\nTo remove those values too, add the column to COLUMNS * "
                                     "EXCEPT, and replay the table.");
    if (!named)
        buffer_format(&shard->value,
                      "\nThe message does not name the column, so also pass over it with\n%s.",
                      skip_command(hearing));
    return error_hint(err, "Add this to the pipeline:\n%s", buffer_text(&shard->value));
}

static bool refuse_rows(const struct hearing *hearing, const struct ddl_effect *effect,
                        struct error *err)
{
    const char *source = hearing->table.parts[SOURCE_TABLE].data;
    if (effect->kind == DDL_RENAMES_TABLE)
        error_set(err, ERROR_TABLE, "ddl_moves_rows",
                  "DDL renames source table \"%s\", or gives its name to another", source);
    else if (effect->kind == DDL_MOVES_ROWS)
        error_set(err, ERROR_TABLE, "ddl_moves_rows",
                  "DDL removes or replaces a partition or the tablespace of source table \"%s\"",
                  source);
    else if (effect->kind == DDL_DROPS_TABLE && has_other_names(hearing->shard))
        error_set(err, ERROR_TABLE, "ddl_moves_rows",
                  "DDL drops \"%s\", which is one of several names of the source table", source);
    else
        error_set(err, ERROR_TABLE, "ddl_moves_rows",
                  "DDL empties a table whose name differs from \"%s\" only in case", source);
    error_detail(err, "The topic does not say which rows have come or gone.");
    return error_hint(
        err,
        "Pass over it with\n%s.\nIf the source's rows did change, then take a full "
        "snapshot of it, and close the keys that it lacks. Where the producer marks no "
        "snapshots, load the table afresh.",
        skip_command(hearing));
}

static void add_truncate(const struct hearing *hearing)
{
    struct arena *arena = &hearing->shard->arena;
    struct ddl_truncate **last = hearing->truncates;
    while (*last)
        last = &(*last)->next;
    *last = arena_alloc(arena, sizeof **last);
    **last = (struct ddl_truncate){hearing->binding->changes[0], hearing->predates, NULL};
    struct change *change = &(*last)->change;
    change->source_name = source_name_make(hearing->table.parts, arena);
    /* Debezium's DDL has a topic of its own, and yet is in one log with the rows. */
    if (change->origin.flow != hearing->flow)
        change->origin = (struct origin){hearing->flow, INT32_MAX, change->origin.offset};
}

static bool is_skipped(const struct hearing *hearing)
{
    const struct record *record = hearing->record;
    return control_skips(hearing->shard->setup.control, record->source,
                         record->from_file ? 0 : record->partition, record->offset);
}

static bool hear(const struct hearing *hearing, struct error *err)
{
    const struct shard_setup *setup = &hearing->shard->setup;
    for (const struct ddl_effect *effect = hearing->binding->ddl; effect; effect = effect->next) {
        enum match match = match_table(hearing, effect);
        if (match == MATCH_NONE || is_skipped(hearing) ||
            drops_unseen_column(hearing->shard, effect))
            continue;
        bool empties = effect->kind == DDL_EMPTIES ||
                       (effect->kind == DDL_DROPS_TABLE && !has_other_names(hearing->shard));
        if (empties && match == MATCH_EXACT) {
            add_truncate(hearing);
            continue;
        }
        bool of_column = effect->kind == DDL_RENAMES_COLUMN || effect->kind == DDL_DROPS_COLUMN;
        if (!hearing->predates && !(of_column && is_provided_for(setup->table, effect)))
            return of_column ? refuse_column(hearing, effect, err)
                             : refuse_rows(hearing, effect, err);
    }
    return true;
}

/* An earlier release stored no table names, so until a row comes, any DDL may be on its rows. */
static bool check_older_rows(const struct hearing *hearing, struct error *err)
{
    const struct shard *shard = hearing->shard;
    if (!shard->sources.tables.has_older_rows || is_skipped(hearing) ||
        !shard->setup.definition->flows[hearing->flow].format[0])
        return true;
    error_set(err, ERROR_TABLE, "ddl_table_unknown",
              "DDL removes or renames something, and may be about this table's source");
    error_detail(err,
                 "An earlier release stored the rows, without the name of their source table.");
    return error_hint(
        err,
        "Give them their name with `tideline replay PIPELINE --from source --execute`, "
        "and run again.\nIf the DDL is about another table, pass over it with\n%s.",
        skip_command(hearing));
}

/* Rows that name no source table, such as an earlier release stored, are taken to be of the one
 * that their topic or their own table is named after. */
static bool hear_nameless(struct hearing *hearing, struct error *err)
{
    struct shard *shard = hearing->shard;
    const char *dot = strrchr(hearing->record->source, '.');
    const char *names[] = {shard->setup.table->name,
                           dot && !hearing->record->from_file ? dot + 1 : ""};
    hearing->flow = hearing->binding->changes->origin.flow;
    hearing->table = source_name_split(hearing->binding->changes->source_name);
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        hearing->table.parts[SOURCE_TABLE] = slice_of(names[i]);
        for (const struct ddl_effect *effect = hearing->binding->ddl; effect; effect = effect->next)
            if (effect->table.size && slice_equal(effect->table, slice_of(names[i])))
                return hear(hearing, err);
    }
    return check_older_rows(hearing, err);
}

bool ddl_judge(struct shard *shard, const struct record *record, const struct binding *binding,
               struct ddl_truncate **truncates, struct error *err)
{
    const struct source_tables *tables = &shard->sources.tables;
    struct hearing hearing = {shard, record, binding, .truncates = truncates};
    uint32_t flow = binding->changes->origin.flow;
    if (tables->numbered.count == 0 && (tables->has_older_rows || tables->nameless_flows))
        return hear_nameless(&hearing, err);
    for (size_t i = 0; i < tables->numbered.count; i++) {
        hearing.table = tables->numbered.items[i];
        uint64_t streams = hearing.table.flows & ~tables->once_flows;
        hearing.flow = hearing.table.flows >> flow & 1
                           ? flow
                           : (uint32_t)__builtin_ctzll(streams ? streams : hearing.table.flows);
        if (!hear(&hearing, err))
            return false;
    }
    return true;
}

bool ddl_awaits(struct shard *shard, const struct change *change)
{
    struct source_tables *tables = &shard->sources.tables;
    return change->source_name.size && !source_tables_saw_last(tables, change) &&
           !source_tables_find(tables,
                               &(struct sighting){change->origin.flow, 0, change->source_name});
}

static bool recall(struct shard *shard, struct slice packed, const struct change *first,
                   struct ddl_truncate **truncates, struct error *err)
{
    const struct shard_setup *setup = &shard->setup;
    struct inbox_message inbox_message;
    if (!inbox_unpack(&inbox_message, packed, &shard->arena, err))
        return false;
    if (inbox_message.flow >= setup->definition->flow_count)
        return true;
    /* The flow's own binder is in the middle of another record. */
    struct binder *binder =
        binder_new(setup->table, setup->definition, inbox_message.flow, setup->registry);
    struct binding binding;
    bool bound = bind_record(binder, &inbox_message.record, &shard->arena, &binding, err);
    binder_free(binder);
    if (!bound || binding.kind != BOUND_DDL)
        return bound;
    const struct change *ddl = binding.changes;
    bool one_lane = ddl->origin.flow == first->origin.flow && ddl->lane == first->lane;
    /* A snapshot's clock need not be the log's, so its position says more. */
    bool predates =
        first->snapshot && first->position.count && ddl->position.count
            ? position_compare(&ddl->position, &first->position) < 0
            : ddl->time_ns < first->time_ns || (ddl->time_ns == first->time_ns && one_lane);
    return hear(&(struct hearing){shard, &inbox_message.record, &binding,
                                  source_name_split(first->source_name), first->origin.flow,
                                  predates, truncates},
                err);
}

bool ddl_recall(struct shard *shard, const struct change *first, struct ddl_truncate **truncates,
                struct error *err)
{
    for (size_t i = 0; i < shard->ddl.records.count; i++)
        if (!recall(shard, shard->ddl.records.items[i], first, truncates, err))
            return false;
    return true;
}
