#include "processor/query/archived.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "processor/fold/fold.h"
#include "processor/query/repair_ranges.h"
#include "schemas/change/stamp_text.h"
#include "schemas/change/string_stamp.h"
#include "schemas/parquet/reader.h"
#include "schemas/record/limits.h"
#include "state/notes.h"

uint64_t archived_add_row(uint64_t sum, const struct slice *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sum = sum * UINT64_C(0x9e3779b97f4a7c15) + (cells[i].size ? hash_bytes(cells[i]) : 1);
    return sum;
}

struct erasure_search {
    struct archives *archives;
    struct store *store;
    struct buffer head;
};

/* A replay may have moved the key to another shard than its note's. */
static bool add_erased(void *context, struct slice name, struct slice key, struct error *err)
{
    (void)name;
    struct erasure_search *search = context;
    struct archives *archives = search->archives;
    const struct table_view *table = archives->table;
    struct slice *through = arena_zeroed(&archives->arena, 1, sizeof *through);
    map_place(&archives->erased, key)->value = through;
    for (int32_t i = 0; i < table->definition->key_shard_count && through->size == 0; i++) {
        struct summary summary;
        if (!store_get(search->store, table->shards[i].space, FAMILY_HEAD, key, &search->head, err))
            return false;
        if (!summary_unpack(&summary, head_read(buffer_slice(&search->head)).summary))
            return error_damaged(err, "row");
        *through = arena_copy(&archives->arena, summary.erased);
    }
    return true;
}

/* Until its last commit, a prune has removed versions whose archive no horizon names. */
static bool check_not_pruning(const struct view *view, const struct table_view *table,
                              struct error *err)
{
    struct repair_ranges repair_ranges;
    bool settled = repair_ranges_load(&repair_ranges, view->store, table->shards[0].space, err);
    if (settled && repair_ranges.intent.archived_count) {
        *err = *table->unfinished;
        settled = error_locate(err, "cannot show the history of table \"%s\"", table->name);
    }
    repair_ranges_free(&repair_ranges);
    return settled;
}

static const char *locate(struct archives *archives, const struct view *view, const char *written)
{
    const char *name = strrchr(written, '/');
    if (!name || access(written, F_OK) == 0)
        return written;
    const char *moved = arena_format(&archives->arena, "%s/archives/%s%s", view->state_folder,
                                     archives->table->name, name);
    return access(moved, F_OK) == 0 ? moved : written;
}

bool archives_load(struct archives *archives, const struct view *view,
                   const struct table_view *table, struct error *err)
{
    *archives = (struct archives){.table = table};
    if ((table->unfinished && !check_not_pruning(view, table, err)) ||
        !notes_visit(view->store, table->shards[0].space, NOTE_HORIZON, horizons_load,
                     &archives->horizons, err))
        return false;
    for (size_t i = 0; i < archives->horizons.count; i++) {
        struct horizon *horizon = &archives->horizons.items[i];
        archives->row_count += horizon->archived_count;
        horizon->archive = locate(archives, view, horizon->archive);
    }
    struct erasure_search search = {archives, .store = view->store};
    bool loaded = true;
    for (int32_t i = 0; loaded && archives->row_count && i < table->definition->shard_count; i++)
        loaded = !table->shards[i].present || notes_visit(view->store, table->shards[i].space,
                                                          NOTE_ERASED, add_erased, &search, err);
    buffer_free(&search.head);
    return loaded;
}

void archives_free(struct archives *archives)
{
    horizons_free(&archives->horizons);
    map_free(&archives->erased);
    arena_free(&archives->arena);
}

static bool refuse(const struct horizon *horizon, const char *cause, struct error *err)
{
    error_set(err, ERROR_FATAL, "archive_damaged", "cannot read the archive \"%s\"",
              horizon->archive);
    error_detail(err, "It should hold %" PRIu64 " pruned versions, but %s.",
                 horizon->archived_count, cause);
    return error_hint(err,
                      "Put a good copy at that path, or if the archives have moved, link their "
                      "folder as \"archives\" in the state folder. `tideline dump` shows "
                      "the versions that were not pruned.");
}

static bool check_format(const struct parquet_reader *reader, const char *path, struct error *err)
{
    uint64_t version;
    if (!text_to_unsigned(parquet_reader_note(reader, SLICE("tideline.format")), &version) ||
        version <= FORMAT_VERSION)
        return true;
    error_set(err, ERROR_FATAL, "archive_too_new", "the archive \"%s\" has a newer format", path);
    error_detail(err, "It has format %" PRIu64 ", and this Tideline reads up to format %d.",
                 version, FORMAT_VERSION);
    return error_hint(err, "Use the newer Tideline that wrote it. Nothing was changed.");
}

static struct parquet_reader *open_file(const struct horizon *horizon, struct error *err)
{
    struct error cause;
    struct parquet_reader *reader = parquet_reader_open(horizon->archive, &cause);
    if (!reader) {
        refuse(horizon, cause.message, err);
        return NULL;
    }
    if (!check_format(reader, horizon->archive, err)) {
        parquet_reader_free(reader);
        return NULL;
    }
    char sum[sizeof(uint64_t) * 2 + 1];
    snprintf(sum, sizeof sum, "%016" PRIx64, horizon->archived_sum);
    if ((uint64_t)parquet_reader_row_count(reader) == horizon->archived_count &&
        parquet_reader_types(reader)->count > STAMP_COLUMNS &&
        slice_equal(parquet_reader_note(reader, SLICE("tideline.checksum")), slice_of(sum)))
        return reader;
    refuse(horizon, "it is another file than the prune wrote", err);
    parquet_reader_free(reader);
    return NULL;
}

bool archives_check(const struct archives *archives, struct error *err)
{
    for (size_t i = 0; i < archives->horizons.count; i++) {
        const struct horizon *horizon = &archives->horizons.items[i];
        if (horizon->archived_count == 0)
            continue;
        struct parquet_reader *reader = open_file(horizon, err);
        if (!reader)
            return false;
        parquet_reader_free(reader);
    }
    return true;
}

/* A column that a replay has since left out stays out. */
static bool begin_file(struct archive_walk *walk, const struct horizon *horizon, struct error *err)
{
    walk->reader = open_file(horizon, err);
    if (!walk->reader)
        return false;
    const struct row_types *types = parquet_reader_types(walk->reader);
    const struct route *route = &walk->archives->table->definition->route;
    walk->row = walk->sum = 0;
    walk->cells = arena_zeroed(&walk->arena, walk->columns->count, sizeof *walk->cells);
    walk->places = arena_zeroed(&walk->arena, types->count, sizeof *walk->places);
    walk->keys = arena_zeroed(&walk->arena, route->key_count, sizeof *walk->keys);
    struct columns renamed = *walk->columns;
    renamed.renames = walk->archives->table->definition->renames;
    for (size_t i = 0; i < types->count; i++)
        walk->places[i] = columns_find_stored(&renamed, types->columns[i].name);
    for (size_t i = 0; i < route->key_count; i++)
        walk->keys[i] = columns_find(walk->columns, slice_of(route->keys[i]));
    return true;
}

static bool is_erased(struct archive_walk *walk)
{
    const struct slice *through = map_get(&walk->archives->erased, buffer_slice(&walk->key));
    struct slice start = walk->cells[walk->columns->count - STAMP_COLUMNS];
    if (!through || through->size == 0 || start.size == 0)
        return through;
    walk->stamp.size = 0;
    if (value_kind_of(*through) == VALUE_NESTED)
        value_encode_sequence(&walk->stamp, start);
    else
        stamp_encode(&walk->stamp, start);
    return string_stamp_compare((struct stamp){buffer_slice(&walk->stamp), start}, *through) <= 0;
}

static void take_row(struct archive_walk *walk, const struct slice *cells)
{
    size_t count = parquet_reader_types(walk->reader)->count;
    walk->row++;
    walk->sum = archived_add_row(walk->sum, cells, count);
    /* Two of its columns may have become one since. */
    memset(walk->cells, 0, walk->columns->count * sizeof *walk->cells);
    for (size_t i = 0; i < count; i++)
        if (walk->places[i] != NO_COLUMN && cells[i].size)
            walk->cells[walk->places[i]] = cells[i];
    walk->key.size = 0;
    for (size_t i = 0; i < walk->archives->table->definition->route.key_count; i++)
        value_encode(&walk->key, walk->cells[walk->keys[i]]);
}

bool archive_walk_next(struct archive_walk *walk, struct error *err)
{
    const struct horizons *horizons = &walk->archives->horizons;
    for (; walk->file < horizons->count; walk->file++) {
        const struct horizon *horizon = &horizons->items[walk->file];
        if (horizon->archived_count == 0)
            continue;
        if (!walk->reader && !begin_file(walk, horizon, err))
            return false;
        struct parquet_row row;
        struct error cause;
        enum parquet_step step;
        while ((step = parquet_reader_next(walk->reader, &row, &cause)) == PARQUET_ROW) {
            take_row(walk, row.cells);
            if (!is_erased(walk))
                return true;
        }
        if (step != PARQUET_END)
            return refuse(horizon, cause.message, err);
        if (walk->row != horizon->archived_count || walk->sum != horizon->archived_sum)
            return refuse(horizon, "its rows do not have their checksum", err);
        parquet_reader_free(walk->reader);
        walk->reader = NULL;
    }
    walk->cells = NULL;
    return true;
}

void archive_walk_reset(struct archive_walk *walk)
{
    if (walk->reader)
        parquet_reader_free(walk->reader);
    buffer_free(&walk->key);
    buffer_free(&walk->stamp);
    arena_free(&walk->arena);
    *walk = (struct archive_walk){walk->archives, .columns = walk->columns};
}
