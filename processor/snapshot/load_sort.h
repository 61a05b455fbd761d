/* load_sort.h: sorts a load's rows by key within a budget: sorted runs in nameless files, merged.
 *
 *   load_sort_add ...   load_sort_finish   load_sort_peek, load_sort_pass ... */
#pragma once

#include "base/thread_pool.h"
#include "processor/snapshot/load_spool.h"

struct load_sort;

/* The files are made at `path`, and removed from there at once. `pool` may be NULL. */
struct load_sort *load_sort_new(const char *path, size_t memory_bytes, struct thread_pool *pool,
                                struct error *err);
void load_sort_free(struct load_sort *sort);

bool load_sort_add(struct load_sort *sort, const struct load_item *item, struct error *err);
bool load_sort_finish(struct load_sort *sort, struct error *err);

/* The lowest item that has not been passed, or NULL. Equal keys come in any order. */
const struct load_item *load_sort_peek(const struct load_sort *sort);
bool load_sort_pass(struct load_sort *sort, struct error *err);
