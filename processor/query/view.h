/* view.h: a pipeline's tables as a reader finds them, at one moment.
 *
 * A local view is the state folder, which may hold only some of a table's shards. A group's view
 * starts as the definitions in the control topic, and gains shards through mirror.h. Neither
 * disturbs a writer. One thread at a time. */
#pragma once

#include "processor/protocol/control.h"
#include "state/progress.h"
#include "state/store.h"

#define VIEW_STORE_BYTES (64 * MIB)

struct shard_view {
    bool present; /* The store has a committed copy that is not known to be out of date. */
    uint32_t space;
    struct progress progress;
};

struct table_view {
    const char *name;
    struct definition *definition;  /* NULL if the table never started: `problem` says why. */
    struct shard_view *shards;      /* One for each of the definition's. */
    const struct error *problem;    /* Why the whole table cannot run, or NULL. */
    const struct error *unreadable; /* Why its rows cannot be read, or NULL. */
    const struct error *unfinished; /* The repair that it waits for, or NULL. */
};

struct view {
    const char *name; /* The pipeline's --name; "" on files. */
    const char *state_folder;
    struct store *store;            /* In a group's view: the mirror, or NULL. */
    struct broker *broker;          /* NULL in a local view. Borrowed. */
    struct control *control;        /* NULL in a local view. */
    LIST(struct table_view) tables; /* By name. */
    struct arena arena;
};

/* Both fail with "state_missing" if no pipeline has run there, and create nothing. */
struct view *view_open_local(const char *state_folder, struct error *err);
struct view *view_open_group(struct broker *broker, const char *name, const char *state_folder,
                             struct error *err);
void view_close(struct view *view);

static inline bool view_is_of_files(const struct view *view)
{
    return view->name[0] == '\0';
}

/* Ignores case. Fails with an ERROR_USAGE that gives the nearest name. */
struct table_view *view_find_table(struct view *view, const char *name, struct error *err);

/* Reads a table's shards from the store, given its copies there. A copy's definition replaces an
 * older revision. */
bool view_load_shards(struct view *view, struct table_view *table,
                      const struct stored_shard *copies, size_t count, struct error *err);

/* Fails if the table never started, or a repair has left its rows in two forms. */
bool table_view_check_readable(const struct table_view *table, struct error *err);

/* Also fails unless the view has all of the table's rows. */
bool view_check_whole(const struct view *view, const struct table_view *table, struct error *err);

size_t table_view_present_count(const struct table_view *table);

/* Why the table, or a shard of it, is stopped; or NULL. */
const struct error *table_view_stop(const struct table_view *table);

/* What a shard of it is waiting out, or NULL. */
const struct error *table_view_wait(const struct table_view *table);

/* The sum over the shards that are present. */
uint64_t table_view_count(const struct table_view *table, enum count count);

/* Fills an empty schema: from the control topic, or else from the first shard if the view has it.
 */
bool view_load_schema(const struct view *view, const struct table_view *table,
                      struct table_schema *schema, struct error *err);

struct source_file {
    const char *name;
    uint32_t flow;
    int32_t number;
    int64_t bytes, lines;
};

/* The files that a table has read, by flow and then by number, in the view's arena. */
bool view_list_files(struct view *view, const struct table_view *table, struct source_file **files,
                     size_t *count, struct error *err);

/* Looks in such a list. NULL if the file is not there. */
const struct source_file *source_file_find(const struct source_file *files, size_t count,
                                           uint32_t flow, int32_t number);
