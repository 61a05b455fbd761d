#include "processor/snapshot/load_choice.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "processor/snapshot/load_name.h"
#include "processor/snapshot/load_spool.h"
#include "schemas/types/value.h"

#define DAY_BYTES (sizeof "\"2026-03-01" - 1)

enum part_state {
    PART_NEW,
    PART_CHANGED,
    PART_LOADED,
    PART_STATE_COUNT,
};

struct chooser {
    struct load_choice *choice;
    struct load_file *file;
    const struct load_queue *queue;
    const struct source *source;
    const struct loads *last;
    struct arena *arena;
    enum part_state *states; /* Of each part. */
    size_t counts[PART_STATE_COUNT];
    const struct file_mark *last_lead; /* If the last load's lead is among the parts, as it was. */
    int32_t next_number;
};

static bool hash_file(const char *path, uint64_t *hash, struct error *err)
{
    struct spool *content = spool_open(path, err);
    bool read = content && spool_hash(content, hash, err);
    spool_close(content);
    return read;
}

static bool take_repeated(const struct file_mark *goal, struct file_mark *mark, struct error *err)
{
    if (mark->chain != goal->chain) {
        error_set(err, ERROR_TABLE, "file_rewritten", "it has changed since it was loaded");
        return error_hint(err, "Put the file back as it was. To load it as it is now, use "
                               "`rollback` to before its load, and run again.");
    }
    *mark = *goal;
    return true;
}

static bool examine_part(struct chooser *chooser, size_t index, struct error *err)
{
    const struct load_file *file = chooser->file;
    const struct load_queue *queue = chooser->queue;
    const struct found_file *part = &file->parts[index];
    const struct file_mark *known = load_queue_mark(queue, file->flow, part->name);
    struct file_mark *mark = &chooser->choice->marks[index];
    *mark = (struct file_mark){.number = known ? known->number : chooser->next_number++,
                               .place.bytes = part->stamp.size,
                               .file_bytes = part->stamp.size,
                               .head = file->time_ns,
                               .stamp = part->stamp};
    if (known && !queue->repeated && file_stamp_equal(known->stamp, part->stamp))
        mark->chain = known->chain;
    else if (!hash_file(part->path, &mark->chain, err))
        return false;
    bool replaced = known && file->alone && !file->named && !queue->repeated &&
                    part->stamp.modified_ns > known->stamp.modified_ns;
    /* A rollback may leave a mark that has only its number. */
    enum part_state state = !known || !known->chain                   ? PART_NEW
                            : known->chain != mark->chain || replaced ? PART_CHANGED
                                                                      : PART_LOADED;
    chooser->states[index] = state;
    chooser->counts[state]++;
    if (state == PART_LOADED) {
        *mark = *known;
        mark->stamp = part->stamp;
        if (chooser->last->count && strcmp(part->name, chooser->last->file) == 0)
            chooser->last_lead = known;
    }
    return !queue->repeated ||
           take_repeated(load_queue_mark(queue->repeated, file->flow, part->name), mark, err);
}

/* An export that was written again with fewer parts, and the same bytes in those. */
static bool has_shrunk(const struct chooser *chooser)
{
    const struct load_file *file = chooser->file;
    const struct loads *last = chooser->last;
    const struct file_mark *lead =
        last->count ? load_queue_mark(chooser->queue, file->flow, last->file) : NULL;
    return !file->named && lead && file->part_count < last->part_count &&
           lead->tail == chooser->choice->marks->tail && file->time_ns > lead->head;
}

static void choose_lead(struct chooser *chooser)
{
    struct load_choice *choice = chooser->choice;
    struct load_file *file = chooser->file;
    int32_t highest = NO_FILE_NUMBER;
    for (size_t i = 0; i < file->part_count; i++) {
        if (chooser->states[i] != PART_LOADED && choice->marks[i].number > highest)
            highest = choice->marks[i].number;
        else if (highest != NO_FILE_NUMBER || strcmp(file->parts[i].name, file->name) != 0)
            continue;
        choice->lead = i;
    }
    file->path = file->parts[choice->lead].path;
    file->name = file->parts[choice->lead].name;
}

static const char *stamp_text(struct slice stamp, struct arena *arena)
{
    struct buffer text = {0};
    stamp_write(&text, (struct stamp){stamp, NO_SLICE});
    const char *copy = arena_text(arena, buffer_slice(&text));
    buffer_free(&text);
    return copy;
}

static bool rises(struct slice stamp, struct slice last)
{
    return value_kind_of(stamp) == value_kind_of(last) && slice_compare(stamp, last) > 0;
}

static bool removes_rows(const struct source *source)
{
    return source->load != LOAD_FULL && source->load != LOAD_DELTA &&
           source->load != LOAD_ADDITIONAL;
}

/* Loaded again under the same stamp, the parts give the table that they would have given at once.
 */
static bool amend_last(struct chooser *chooser, struct error *err)
{
    const struct loads *last = chooser->last;
    struct load_choice *choice = chooser->choice;
    choice->amends = true;
    chooser->file->stamp = arena_copy(chooser->arena, last->stamp.sort);
    for (size_t i = 0; chooser->last_lead && i < chooser->file->part_count; i++)
        choice->marks[i].head = chooser->last_lead->head;
    if (!removes_rows(chooser->source) ||
        (chooser->last_lead && chooser->counts[PART_LOADED] >= last->part_count))
        return true;
    error_set(err, ERROR_TABLE, "load_incomplete",
              "it is a late part of the load of \"%s\", whose other files are gone", last->file);
    return error_hint(err, "Put them back, and they are all loaded again. If it is a whole "
                           "snapshot, give it a later stamp.");
}

/* Parts have no stamp in their names, and the table's stamps are numbers. */
static void count_on(struct chooser *chooser)
{
    uint64_t number;
    if (!text_to_unsigned(slice_of(stamp_text(chooser->last->stamp.sort, chooser->arena)), &number))
        return;
    struct buffer stamp = {0};
    value_encode(&stamp, slice_of(arena_format(chooser->arena, "%" PRIu64, number + 1)));
    chooser->file->stamp = arena_copy(chooser->arena, buffer_slice(&stamp));
    buffer_free(&stamp);
}

static bool refuse_stamp(const struct chooser *chooser, struct error *err)
{
    const struct load_file *file = chooser->file;
    const struct loads *last = chooser->last;
    error_set(err, ERROR_TABLE, "load_stamp_not_rising", "its stamp %s %s the last load's, %s",
              stamp_text(file->stamp, chooser->arena),
              value_kind_of(file->stamp) == value_kind_of(last->stamp.sort)
                  ? "is not above"
                  : "is of another kind than",
              stamp_text(last->stamp.sort, chooser->arena));
    error_detail(err, "The stamp is %s. The last load was \"%s\".",
                 file->named ? "from the file's name"
                             : "the file's modification time, as its name has none",
                 last->file);
    if (file->alone && file->named)
        return error_hint(err,
                          "A file that is replaced each time must have no date or number in its "
                          "name. Or put each load in a folder, under a name of its own.");
    return error_hint(err, "Stamps must rise. Give the file a later one, or move it away.%s",
                      chooser->source->parts == PARTS_AUTO
                          ? " If the numbers in the names only say which part of a snapshot a file "
                            "is, give the source parts = 'true'."
                          : "");
}

/* As in 2025Q4 after 2026Q1. */
static bool check_year(const struct load_file *file, const struct loads *last, struct error *err)
{
    if (!file->named || value_kind_of(file->stamp) == VALUE_INSTANT)
        return true;
    int year = load_name_year(file->name);
    if (year == 0 || year >= load_name_year(last->file))
        return true;
    error_set(err, ERROR_TABLE, "load_stamp_not_rising",
              "its number is above that of \"%s\", but its year is below", last->file);
    return error_hint(err,
                      "Name the files by their dates, or by a number that never starts again.");
}

static bool settle_stamp(struct chooser *chooser, struct error *err)
{
    struct load_file *file = chooser->file;
    const struct loads *last = chooser->last;
    if (!last->count)
        return true;
    bool only_adds = chooser->counts[PART_NEW] && !chooser->counts[PART_CHANGED];
    if (!rises(file->stamp, last->stamp.sort) && only_adds && !file->alone &&
        (chooser->last_lead || (file->named && slice_equal(file->stamp, last->stamp.sort))))
        return amend_last(chooser, err);
    if (!file->named && file->in_parts)
        count_on(chooser);
    return rises(file->stamp, last->stamp.sort) ? check_year(file, last, err)
                                                : refuse_stamp(chooser, err);
}

static bool is_same_day(struct slice stamp, struct slice other, struct arena *arena)
{
    return value_kind_of(stamp) == VALUE_INSTANT &&
           strncmp(stamp_text(stamp, arena), stamp_text(other, arena), DAY_BYTES) == 0;
}

static bool refuse_doubt(const struct load_choice *choice, const char *cause, struct error *err)
{
    error_set(err, ERROR_TABLE, "load_parts_unclear",
              "%s, and may be a part of one snapshot with \"%s\"", cause, choice->rival);
    if (choice->has_option)
        return error_hint(err, "Their names have different stamps. Move the files of each snapshot "
                               "into one folder, whose name has a later stamp than the last load. "
                               "If each is a whole snapshot, give the source parts = 'false'.");
    if (choice->in_other_folder)
        return error_hint(err, "If the folders hold parts, give the source parts = 'true'. If each "
                               "holds a whole snapshot, put an empty file _SUCCESS in it.");
    return error_hint(err,
                      "If they are parts, keep them in the folder together and give the source "
                      "parts = 'true'. If each is a whole snapshot, give it parts = 'false'.");
}

/* The folders of a name, up to the first that is a name=value. */
static struct slice top_folder(const char *name)
{
    const char *slash = memrchr(name, '/', strcspn(name, "="));
    return (struct slice){name, slash ? (size_t)(slash - name) : 0};
}

static bool find_doubt(struct chooser *chooser, struct error *err)
{
    struct load_choice *choice = chooser->choice;
    const struct load_file *file = chooser->file;
    const struct loads *last = chooser->last;
    const struct load_file *next = load_queue_after(chooser->queue);
    bool guesses = chooser->source->parts != PARTS_NEVER && !chooser->queue->repeated;
    choice->has_option = chooser->source->parts == PARTS_ALWAYS;
    if (next && slice_equal(next->stamp, file->stamp) && !choice->amends) {
        choice->rival = next->name;
        if (guesses)
            return refuse_doubt(choice, "it has no stamp of its own", err);
        error_set(err, ERROR_TABLE, "load_stamp_not_rising", "\"%s\" has the same stamp",
                  next->name);
        return error_hint(err, "Stamps must rise. Put a date or a number in each name.");
    }
    /* A first part starts a snapshot of its own folder, which may be one region's of many. */
    choice->in_other_folder = file->in_parts && !file->named && !file->marked &&
                              !choice->has_option && last->count &&
                              !slice_equal(top_folder(file->name), top_folder(last->file));
    if (!guesses || (file->is_whole && !choice->in_other_folder) || choice->amends)
        return true;
    bool dated = file->named && value_kind_of(file->stamp) == VALUE_INSTANT;
    if (next && dated && is_same_day(file->stamp, next->stamp, chooser->arena) &&
        load_name_starts_count(file->name, next->name)) {
        choice->doubt = DOUBT_BEFORE_NEXT;
        choice->rival = arena_text(chooser->arena, slice_of(next->name));
    } else if (last->count && strcmp(file->name, last->file) != 0 &&
               (!dated || file->by_partition ||
                is_same_day(file->stamp, last->stamp.sort, chooser->arena))) {
        choice->doubt = DOUBT_AFTER_LAST;
        choice->rival = arena_text(chooser->arena, slice_of(last->file));
    }
    return true;
}

/* Rows that were appended once must not be appended again. */
static void drop_loaded(struct chooser *chooser)
{
    struct load_file *file = chooser->file;
    struct found_file *parts = arena_zeroed(chooser->arena, file->part_count, sizeof *parts);
    size_t count = 0;
    for (size_t i = 0; i < file->part_count; i++) {
        if (chooser->states[i] == PART_LOADED)
            continue;
        parts[count] = file->parts[i];
        chooser->states[count] = chooser->states[i];
        chooser->choice->marks[count++] = chooser->choice->marks[i];
    }
    file->parts = parts;
    file->part_count = count;
}

/* Where earlier parts were rewritten, their loads cannot be repeated, and none keeps its time. */
static void tie_marks(const struct chooser *chooser)
{
    const struct load_file *file = chooser->file;
    struct file_mark *marks = chooser->choice->marks;
    uint64_t load_id = hash_bytes(file->stamp) ^ hash_bytes(slice_of(file->name));
    for (size_t i = 0; i < file->part_count; i++) {
        marks[i].tail = load_id;
        if (chooser->counts[PART_CHANGED] || !chooser->counts[PART_NEW])
            marks[i].head = file->time_ns;
    }
}

bool load_choose(struct load_choice *choice, struct load_file *file, const struct load_queue *queue,
                 const struct source *source, const struct loads *last, struct arena *arena,
                 struct error *err)
{
    *choice =
        (struct load_choice){.marks = arena_zeroed(arena, file->part_count, sizeof *choice->marks)};
    struct chooser chooser = {choice,
                              file,
                              queue,
                              source,
                              last,
                              arena,
                              arena_zeroed(arena, file->part_count, sizeof *chooser.states),
                              .next_number = queue->next_number};
    for (size_t i = 0; i < file->part_count; i++)
        if (!examine_part(&chooser, i, err))
            return false;
    if (!load_file_check_unchanged(file, err))
        return false;
    bool appends = source->load == LOAD_ADDITIONAL;
    choice->loaded =
        chooser.counts[PART_LOADED] == file->part_count && (appends || !has_shrunk(&chooser));
    if (choice->loaded)
        return true;
    if (file->lack) {
        error_set(err, ERROR_TABLE, "load_incomplete", "%s, and a later load is ready", file->lack);
        return error_hint(err, "Complete it. If it is whole, see that its folder has a _SUCCESS "
                               "and no _temporary.");
    }
    if (appends)
        drop_loaded(&chooser);
    choose_lead(&chooser);
    if (!settle_stamp(&chooser, err) || !find_doubt(&chooser, err))
        return false;
    tie_marks(&chooser);
    return true;
}

bool load_choose_again(struct load_file *file, const struct load_queue *queue,
                       const struct loads *unfinished, const struct file_mark *mark, bool *found,
                       struct arena *arena, struct error *err)
{
    struct found_file *parts = arena_zeroed(arena, file->part_count, sizeof *parts);
    size_t count = 0;
    *found = false;
    for (const struct found_file *part = file->parts; part < file->parts + file->part_count;
         part++) {
        bool leads = strcmp(part->name, unfinished->file) == 0;
        const struct file_mark *own = leads ? mark : load_queue_mark(queue, file->flow, part->name);
        uint64_t hash;
        if (!leads && (!own || !own->tail || own->tail != mark->tail))
            continue;
        if (!hash_file(part->path, &hash, err))
            return false;
        if (hash != own->chain)
            return true;
        if (leads) {
            file->path = part->path;
            file->name = part->name;
        }
        parts[count++] = *part;
    }
    file->parts = parts;
    file->part_count = count;
    file->stamp = arena_copy(arena, unfinished->stamp.sort);
    *found = count == unfinished->part_count;
    return true;
}

bool load_check_doubt(const struct load_choice *choice, uint64_t removed_rows, uint64_t table_rows,
                      struct error *err)
{
    if (removed_rows && choice->doubt == DOUBT_BEFORE_NEXT)
        return refuse_doubt(choice, "it would remove rows", err);
    if (removed_rows && removed_rows >= table_rows && choice->doubt == DOUBT_AFTER_LAST)
        return refuse_doubt(choice, "it would remove every row of the table", err);
    return true;
}
