/* commit_mark.h: how much the database must hold, kept beside it in FOLDER/store/COMMITTED.
 *
 * RocksDB cannot tell a write-ahead log or a manifest that was damaged or cut short from one whose
 * last write a crash tore. It opens either at the last sound record, and so rolls the state back in
 * silence. The mark tells them apart. It is written after each commit, so a torn write is never in
 * it, and a database that falls short of it has lost what was committed.
 *
 * The mark is not synced, and needs no repair: one that is old or unreadable only asks for less.
 * The file is the fields below in their order, as pack_fixed writes them, and then their hash. */
#pragma once

#include "state/store_folder.h"

/* Zeroed, it asks for nothing. */
struct commit_mark {
    uint64_t synced_sequence;  /* RocksDB's sequence number that survives a power cut. */
    uint64_t written_sequence; /* The one that survives a kill. */
    uint64_t boot;             /* Tells the machine's boot in which that was written; or is 0. */
    uint64_t manifest_number, manifest_size, manifest_hash;
};

/* Zeroes the mark if the folder has no readable one. Beside a writer, read it before the database.
 */
void commit_mark_read(struct commit_mark *mark, const struct store_folder *folder);

static inline bool commit_mark_exists(const struct commit_mark *mark)
{
    return mark->manifest_number > 0;
}

/* Both fail with "state_damaged". The first needs no open database. */
bool commit_mark_check_manifest(const struct commit_mark *mark, const struct store_folder *folder,
                                struct error *err);
bool commit_mark_check_sequence(const struct commit_mark *mark, const struct store_folder *folder,
                                uint64_t sequence, struct error *err);

/* Moves the mark up to a database that has reached `sequence`, and writes it. `synced` says that no
 * write so far is waiting for a sync. */
bool commit_mark_advance(struct commit_mark *mark, const struct store_folder *folder,
                         uint64_t sequence, bool synced, struct error *err);
