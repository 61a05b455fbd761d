#include "processor/protocol/journal.h"

#include <stdlib.h>

#include "state/notes.h"

void journal_entry_pack(struct buffer *out, const struct journal_entry *entry)
{
    pack_signed(out, entry->time_ms);
    pack_bytes(out, slice_of(entry->command));
    pack_varint(out, entry->counts.inserts);
    pack_varint(out, entry->counts.updates);
    pack_varint(out, entry->counts.deletes);
    pack_varint(out, entry->counts.pruned);
}

struct journal_entry journal_entry_unpack(struct unpacker *in, struct arena *arena)
{
    struct journal_entry entry = {.time_ms = unpack_signed(in)};
    entry.command = arena_text(arena, unpack_bytes(in));
    entry.counts.inserts = unpack_varint(in);
    entry.counts.updates = unpack_varint(in);
    entry.counts.deletes = unpack_varint(in);
    entry.counts.pruned = unpack_varint(in);
    return entry;
}

void journal_put(struct shard_state *state, const struct journal_entry *entry, uint64_t serial)
{
    struct buffer name = {0};
    struct buffer value = {0};
    note_numbered(&name, NOTE_JOURNAL, (uint64_t)entry->time_ms);
    pack_ordered(&name, serial);
    journal_entry_pack(&value, entry);
    shard_state_put_note(state, buffer_slice(&name), buffer_slice(&value));
    buffer_free(&name);
    buffer_free(&value);
}

static bool load_entry(void *context, struct slice name, struct slice value, struct error *err)
{
    (void)name;
    struct journal *journal = context;
    struct unpacker in = {.rest = value};
    LIST_PUSH(*journal, journal_entry_unpack(&in, &journal->arena));
    return !in.failed || error_damaged(err, "record of a repair");
}

static int compare_times(const void *left, const void *right)
{
    const struct journal_entry *a = left;
    const struct journal_entry *b = right;
    return (a->time_ms > b->time_ms) - (a->time_ms < b->time_ms);
}

bool journal_load(struct journal *journal, struct store *store, uint32_t space, struct error *err)
{
    bool loaded = notes_visit(store, space, NOTE_JOURNAL, load_entry, journal, err);
    if (journal->count)
        qsort(journal->items, journal->count, sizeof *journal->items, compare_times);
    return loaded;
}

void journal_free(struct journal *journal)
{
    free(journal->items);
    arena_free(&journal->arena);
    *journal = (struct journal){0};
}
