/* changelog.h: the bytes of changelog records. The terms are those of base/pack.h.
 *
 * A record's key is the store's key without the space. Its value is varint(FORMAT_VERSION), a byte
 * for the kind, and the rest:
 *
 *   key              kind  the rest
 *   'h' key          'v'   the head
 *   'e' key order    'v'   the entry
 *   'e' key order    'm'   varint(size of the key) bytes(summary), then the entry
 *   'n' name         'v'   the note
 *   'n' name         'c'   the note, which ends a batch
 *
 * A null value removes a head, an entry or a note. An 'm' record also sets the key's head, to
 * bytes(summary) bytes(order) bytes(entry).
 *
 * Compaction may leave several records that set one head. The latest is always right, because each
 * batch that touches a key ends that key's records with one that sets its head. */
#pragma once

#include "state/store.h"

enum changelog_kind {
    CHANGELOG_COMMIT = 'c',
    CHANGELOG_MIRRORED = 'm',
    CHANGELOG_VALUE = 'v',
};

/* It borrows from the record. */
struct changelog_record {
    enum changelog_kind kind;
    struct slice value; /* For the store, under the record's own key. Empty for a removal. */

    /* In a mirrored record only. */
    struct slice head_key, summary;
};

/* Fails with an ERROR_TABLE, which names `offset`. */
bool changelog_decode(struct slice key, struct slice value, int64_t offset,
                      struct changelog_record *record, struct error *err);
