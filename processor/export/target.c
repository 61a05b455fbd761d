/* A file has its number and a random part in each of its names, until the last:
 *
 *   .tideline-N-R.tmp ──▶ N.parquet
 *   .tideline-N-R.tmp ──▶ tideline-N-R.parquet, and then .tideline-N-R.tmp ──▶ _delta_log/N.json
 *
 * Whoever commits number N thus knows which other files can never be committed, and removes them.
 */
#include "processor/export/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/disk.h"
#include "base/fault.h"
#include "connectors/delta/append.h"
#include "connectors/files/file_scan.h"
#include "schemas/parquet/writer.h"

#define WRITE_BYTES MIB

static void end_file(struct target *target)
{
    if (target->file >= 0) {
        close(target->file);
        unlink(target->hidden_path);
    }
    if (target->writer)
        parquet_writer_free(target->writer);
    target->writer = NULL;
    target->file = -1;
    target->row_count = target->size = 0;
    buffer_free(&target->out);
    arena_reset(&target->arena);
}

void target_free(struct target *target)
{
    if (!target)
        return;
    end_file(target);
    place_free(&target->place);
    columns_free(&target->columns);
    delta_head_free(&target->head);
    buffer_free(&target->last_name);
    arena_free(&target->arena);
    free(target);
}

static const char *name_file(struct target *target, const char *prefix, const char *ending)
{
    return arena_format(&target->arena, "%s%0*" PRId64 "-%016" PRIx64 "%s", prefix,
                        TARGET_NUMBER_DIGITS, target->next, target->random[0], ending);
}

static const char *path_of(struct target *target, const char *name)
{
    return arena_format(&target->arena, "%s/%s", target->folder, name);
}

static bool begin_file(struct target *target, const struct columns *columns, struct error *err)
{
    if (getrandom(target->random, sizeof target->random, 0) != sizeof target->random)
        return error_system(err, errno, "name a file in", target->folder);
    if (!disk_make_folder(
            target->format == EXPORT_DELTA ? path_of(target, DELTA_LOG) : target->folder, err))
        return false;
    target->hidden_path = path_of(target, name_file(target, "." TARGET_DATA_PREFIX, ".tmp"));
    target->file = open(target->hidden_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (target->file < 0)
        return error_system(err, errno, "create", target->hidden_path);
    target->file_column_count = columns->count;
    target->file_columns =
        arena_zeroed(&target->arena, columns->count, sizeof *target->file_columns);
    for (size_t i = 0; i < columns->count; i++)
        target->file_columns[i] = (struct typed_column){
            arena_copy(&target->arena, columns->items[i].name), columns->items[i].type};
    target->writer = parquet_writer_new(target->file_columns, columns->count, PARQUET_FIT_VALUE);
    return true;
}

static bool flush(struct target *target, struct error *err)
{
    struct slice bytes = buffer_slice(&target->out);
    target->size += (int64_t)bytes.size;
    target->out.size = 0;
    return disk_write(target->file, bytes, target->hidden_path, err);
}

bool target_add(struct target *target, const struct columns *columns, const struct slice *cells,
                struct error *err)
{
    if ((!target->writer && !begin_file(target, columns, err)) ||
        !parquet_writer_add(target->writer, cells, &target->out, err))
        return false;
    target->row_count++;
    return target->out.size < WRITE_BYTES || flush(target, err);
}

static bool finish_file(struct target *target, const struct export_place *place, struct error *err)
{
    struct buffer note = {0};
    for (size_t i = 0; i < place->numbers.count; i++)
        buffer_format(&note, "%c\"%s\":%" PRId64, i ? ',' : '{', place->numbers.items[i]->name,
                      place->numbers.items[i]->value);
    buffer_append_byte(&note, '}');
    parquet_writer_note(target->writer, TARGET_PLACE_NOTE, buffer_slice(&note));
    buffer_free(&note);
    parquet_writer_finish(target->writer, &target->out);
    return flush(target, err) &&
           (fsync(target->file) == 0 || error_system(err, errno, "sync", target->hidden_path));
}

/* For a failure that another export explains if it has made `claimed`, and removed our file. */
static bool fail_step(int number, const char *path, const char *claimed, struct error *err)
{
    if ((number != EEXIST && number != ENOENT) || access(claimed, F_OK) != 0)
        return error_system(err, number, "create", path);
    return error_set(err, ERROR_RETRY, ERROR_EXPORT_OVERTAKEN, "another writer has made \"%s\"",
                     claimed);
}

static bool claim(const struct target *target, const char *path, struct error *err)
{
    fault_point("export_written");
    return link(target->hidden_path, path) == 0 || fail_step(errno, path, path, err);
}

static void write_commit(struct buffer *out, struct target *target,
                         const struct export_place *place, const char *name)
{
    int64_t now_ms = clock_wall_ms();
    size_t known = target->columns.count;
    struct delta_append append = {.head = &target->head,
                                  .columns = target->file_columns + known,
                                  .column_count = target->file_column_count - known,
                                  .file_name = name,
                                  .size = target->size,
                                  .row_count = target->row_count,
                                  .time_ms = now_ms,
                                  .random = {target->random[0], target->random[1]}};
    delta_append_write(out, &append);
    for (size_t i = 0; i < place->numbers.count; i++)
        delta_append_write_number(
            out,
            arena_format(&target->arena, TARGET_APPLICATION "%s", place->numbers.items[i]->name),
            place->numbers.items[i]->value, now_ms);
}

static bool commit_delta(struct target *target, const struct export_place *place, struct error *err)
{
    const char *name = name_file(target, TARGET_DATA_PREFIX, ".parquet");
    const char *path = path_of(target, name);
    struct delta_log log = {.path = target->folder};
    char *claimed = delta_log_commit_path(&log, target->next);
    struct buffer text = {0};
    write_commit(&text, target, place, name);
    bool linked =
        (rename(target->hidden_path, path) == 0 || fail_step(errno, path, claimed, err)) &&
        disk_sync_folder(target->folder, err) &&
        disk_write_file(target->hidden_path, buffer_slice(&text), err) &&
        claim(target, claimed, err);
    if (!linked && error_is(err, ERROR_EXPORT_OVERTAKEN))
        unlink(path);
    buffer_set(&target->last_name, linked ? slice_of(name) : NO_SLICE);
    buffer_free(&text);
    free(claimed);
    return linked && disk_sync_folder(path_of(target, DELTA_LOG), err) &&
           delta_log_read(&log, target->next, delta_head_take, &target->head, err);
}

static bool commit_parquet(struct target *target, struct error *err)
{
    return claim(target,
                 arena_format(&target->arena, "%s/%0*" PRId64 ".parquet", target->folder,
                              TARGET_NUMBER_DIGITS, target->next),
                 err) &&
           disk_sync_folder(target->folder, err);
}

static void remove_leftover(void *context, const char *name)
{
    struct target *target = context;
    const char *winner = buffer_text(&target->last_name);
    int64_t hidden = target_number_in(name, "." TARGET_DATA_PREFIX);
    int64_t number = target_number_in(name, TARGET_DATA_PREFIX);
    if ((hidden >= 0 && hidden < target->next) ||
        (number >= 0 && number == target_number_in(winner, TARGET_DATA_PREFIX) &&
         strcmp(name, winner) != 0))
        unlink(path_of(target, name));
}

static bool tidy(struct target *target, struct error *err)
{
    bool tidied = target_list(target, remove_leftover, target, err);
    target->last_name.size = 0;
    return tidied;
}

/* The last version may be left only as a checkpoint. */
static bool is_next_version(const struct target *target)
{
    struct delta_log log = {.path = target->folder};
    struct error ignored;
    bool is_next = delta_log_list(&log, &ignored) && log.latest == target->next - 1;
    delta_log_free(&log);
    return is_next;
}

/* Old files and commits may be removed, which frees their names. So an export that has been
 * overtaken long ago must not take one for the next. */
static bool check_previous(struct target *target, struct error *err)
{
    const char *path =
        arena_format(&target->arena,
                     target->format == EXPORT_DELTA ? "%s/" DELTA_LOG "/%0*" PRId64 ".json"
                                                    : "%s/%0*" PRId64 ".parquet",
                     target->folder, TARGET_NUMBER_DIGITS, target->next - 1);
    return target->next == 0 || access(path, F_OK) == 0 ||
           (target->format == EXPORT_DELTA && is_next_version(target)) ||
           error_set(err, ERROR_RETRY, ERROR_EXPORT_OVERTAKEN, "another writer has removed \"%s\"",
                     path);
}

bool target_commit(struct target *target, const struct export_place *place, struct error *err)
{
    if (!target->writer)
        return true;
    if ((target->last_name.size && !tidy(target, err)) || !finish_file(target, place, err) ||
        !check_previous(target, err) ||
        !(target->format == EXPORT_DELTA ? commit_delta(target, place, err)
                                         : commit_parquet(target, err)))
        return false;
    fault_point("export_committed");
    for (size_t i = target->columns.count; i < target->file_column_count; i++) {
        columns_add(&target->columns, target->file_columns[i].name, false);
        target->columns.items[i].type = target->file_columns[i].type;
    }
    place_assign(&target->place, place);
    target->next++;
    end_file(target);
    return tidy(target, err);
}
