/* log.h: the folder _delta_log of a Delta table: its commits, one for each version, and the
 * checkpoints that stand in for those that were cleaned up. Failures are ERROR_TABLE. */
#pragma once

#include "connectors/delta/action.h"
#include "connectors/delta/refuse.h"

#define NO_VERSION (-1)

struct delta_checkpoint {
    int64_t version;
    const char *name;
    uint64_t part_count;
};

/* What the folder held at one moment. Zeroed but for the table's path, it is ready. */
struct delta_log {
    const char *path;
    int64_t latest;                            /* Or NO_VERSION. */
    int64_t oldest;                            /* From this version on, it has every commit. */
    LIST(struct delta_checkpoint) checkpoints; /* Each file of each, the newest first. */
    struct arena arena;
};

/* A folder that is not there is empty. */
bool delta_log_list(struct delta_log *log, struct error *err);
void delta_log_free(struct delta_log *log);

/* For the caller to free. */
char *delta_log_commit_path(const struct delta_log *log, int64_t version);

/* Is given one action, as in {"add":{...}}. */
typedef void delta_visit(void *context, struct slice action);

/* Visits the actions of one commit. */
bool delta_log_read(const struct delta_log *log, int64_t version, delta_visit *visit, void *context,
                    struct error *err);

/* Whether delta_log_replay has what it needs. */
bool delta_log_reaches(const struct delta_log *log, int64_t version);

/* Visits, oldest first, at least the protocol, metaData and txn actions in force at a version. */
bool delta_log_replay(const struct delta_log *log, int64_t version, delta_visit *visit,
                      void *context, struct error *err);

/* The same for the add actions, among which come the remove actions that end them. */
bool delta_log_replay_files(const struct delta_log *log, int64_t version, delta_visit *visit,
                            void *context, struct error *err);

/* When a version's commit was written or, if that is gone, its checkpoint. */
bool delta_log_modified(const struct delta_log *log, int64_t version, int64_t *time_ms,
                        struct error *err);

/* The errors that this folder's files share. Each returns false. */
bool delta_log_lost(const struct delta_log *log, int64_t version, int64_t first_whole,
                    struct error *err);
