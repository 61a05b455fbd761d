/* erase.h: asks a key's shard to forget it. A running pipeline does that by itself; a stopped one
 * is run for the purpose, without reading its sources. */
#pragma once

#include "processor/engine/run_options.h"
#include "processor/query/lookup.h"

/* Fill in the first part, and zero the rest. */
struct erasure {
    struct run_options run;
    const char *table_name;
    const char *const *key_texts; /* One for each key column, as typed. */
    size_t key_text_count;
    bool executes; /* Otherwise it only finds out what would go. */

    const struct table *table;
    struct found_key key;
    uint64_t row_count;
    uint64_t erased_before; /* By its shard. */
    bool group_runs;
    LIST(const char *) copies; /* Descriptions of those that are out of reach. */
    struct arena arena;
};

/* With `executes`, it waits up to a minute for the key to go. Free the erasure even if it fails. */
bool erase_run(struct erasure *erasure, struct error *err);
void erase_free(struct erasure *erasure);
