/* rebuild_letters.c: the bad records of a rebuild. */
#include <inttypes.h>
#include <stdlib.h>

#include "processor/query/letters.h"
#include "processor/repair/rebuild.h"

/* They all go into the repair's last commit. */
#define NEW_LETTERS_MAX 10000
#define NEW_LETTER_BYTES_MAX (16 * MIB)

/* The last letter of one record. */
struct known_letter {
    const struct dead_letter *letter;
    bool redriven;
    bool due; /* Its record is one that the rebuilt table has read, and lacks. */
};

/* A file's folder may have been spelled otherwise. */
static char *place_of(const struct record *record)
{
    const char *slash = record->from_file ? strrchr(record->source, '/') : NULL;
    return memory_format("%s:%" PRId32 ":%" PRId64, slash ? slash + 1 : record->source,
                         record->partition, record->offset);
}

static uint64_t redriven_through(const struct image *image, int32_t shard)
{
    return shard < image->shard_count ? image->shards[shard].progress.redriven_through : 0;
}

static void remember(struct rebuild *rebuild, const struct dead_letter *letter)
{
    const struct table_handle *handle = rebuild->handle;
    const struct image *seed = &rebuild->seed;
    char *place = place_of(&letter->record);
    struct map_item *item = map_place(&rebuild->letters, slice_of(place));
    free(place);
    if (!item->value)
        item->value = arena_zeroed(&rebuild->arena, 1, sizeof(struct known_letter));
    struct known_letter *known = item->value;
    struct dead_letter *copy = arena_alloc(&rebuild->arena, sizeof *copy);
    dead_letter_copy(copy, letter, &rebuild->arena);
    known->letter = copy;
    known->redriven =
        letter->serial <=
        (handle->lost ? control_redriven(handle->session->control, handle->name, letter->shard)
                      : redriven_through(&handle->live, letter->shard));
    known->due |= letter->shard < seed->shard_count &&
                  letter->serial > redriven_through(seed, letter->shard) &&
                  letter->serial <= seed->shards[letter->shard].progress.counts[COUNT_DEAD_LETTERS];
}

bool rebuild_list_letters(struct rebuild *rebuild, struct error *err)
{
    const struct table_handle *handle = rebuild->handle;
    const struct repair_session *session = handle->session;
    if (!handle->lost && image_count(&handle->live, COUNT_DEAD_LETTERS) == 0)
        return true;
    struct table_view table = {.name = handle->name};
    struct view view = {session->options->name, session->options->state_folder,
                        .broker = session->broker, .control = session->control,
                        .tables = {&table, 1, 1}};
    struct dead_letter *letters = NULL;
    size_t count = 0;
    bool listed = letters_list_all(&view, &table, &letters, &count, err);
    for (size_t i = 0; listed && i < count; i++)
        remember(rebuild, &letters[i]);
    arena_free(&view.arena);
    return listed;
}

static struct error *fail(struct rebuild *rebuild, const struct dead_letter *letter,
                          const char *code, const char *cause)
{
    const struct record *record = &letter->record;
    struct error *err = rebuild->failure = arena_alloc(&rebuild->arena, sizeof *err);
    error_set(err, ERROR_FATAL, code, "%s", cause);
    if (record->from_file)
        error_locate(err, "table \"%s\" cannot be rebuilt: file \"%s\" line %" PRId64,
                     letter->table, record->source, record->offset);
    else
        error_locate(err,
                     "table \"%s\" cannot be rebuilt: topic \"%s\" partition %" PRId32
                     " offset %" PRId64,
                     letter->table, record->source, record->partition, record->offset);
    return err;
}

void rebuild_see_letter(void *context, const struct dead_letter *letter)
{
    struct rebuild *rebuild = ((struct rebuilt_shard *)context)->rebuild;
    const struct table_handle *handle = rebuild->handle;
    const struct record *record = &letter->record;
    char *place = place_of(record);
    struct known_letter *known = map_get(&rebuild->letters, slice_of(place));
    free(place);
    if (known) {
        known->due = true;
    } else if (!handle->table->dead_letters &&
               !control_skips(handle->session->control, record->source,
                              record->from_file ? 0 : record->partition, record->offset)) {
        error_hint(
            fail(rebuild, letter, letter->code, letter->message),
            "The record is bad under this definition. Mend the flow, or set bad records aside with "
            "TBLPROPERTIES ('on_error' = 'dead-letter'). Nothing was changed.");
    } else if (rebuild->new_letters.count == NEW_LETTERS_MAX ||
               rebuild->new_letter_bytes > NEW_LETTER_BYTES_MAX) {
        error_hint(
            fail(rebuild, letter, "too_many_dead_letters", letter->message),
            "A replay sets aside at most %d records, or %zu MiB, that were good before. Mend the "
            "flow, or leave them out with WHERE. Nothing was changed.",
            NEW_LETTERS_MAX, NEW_LETTER_BYTES_MAX / MIB);
    } else {
        struct dead_letter copy;
        dead_letter_copy(&copy, letter, &rebuild->arena);
        LIST_PUSH(rebuild->new_letters, copy);
        rebuild->new_letter_bytes += record->key.size + record->value.size;
    }
}

static int compare_serials(const void *left, const void *right)
{
    const struct dead_letter *a = *(const struct dead_letter *const *)left;
    const struct dead_letter *b = *(const struct dead_letter *const *)right;
    return a->shard != b->shard ? a->shard - b->shard
                                : (a->serial > b->serial) - (a->serial < b->serial);
}

static bool redrive(struct rebuild *rebuild, const struct dead_letter *letter, struct error *err)
{
    int32_t index = MIN(letter->shard, rebuild->shard_count - 1);
    struct inbox_message inbox_message = {
        INBOX_REDRIVE, .record = letter->record,
        .serial = MAX(letter->serial, rebuild->shards[index].shard->progress.redriven_through + 1)};
    while (inbox_message.flow < rebuild->table.flow_count &&
           rebuild->live_flows[inbox_message.flow] != letter->flow)
        inbox_message.flow++;
    return inbox_message.flow == rebuild->table.flow_count ||
           (rebuild_take(rebuild, index, inbox_message.flow, &inbox_message, &inbox_message.record,
                         1, err) &&
            rebuild_apply(rebuild, err));
}

bool rebuild_redrive(struct rebuild *rebuild, struct error *err)
{
    LIST(const struct dead_letter *) due = {0};
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&rebuild->letters, &cursor));) {
        const struct known_letter *known = item->value;
        if (known->due && known->redriven)
            LIST_PUSH(due, known->letter);
    }
    if (due.count)
        qsort(due.items, due.count, sizeof *due.items, compare_serials);
    bool taken = true;
    for (size_t i = 0; taken && i < due.count; i++)
        taken = redrive(rebuild, due.items[i], err);
    free(due.items);
    return taken;
}
