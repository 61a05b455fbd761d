/* requests.h: how a command reaches the writer of a state folder, which has no topics to read.
 *
 * A request is a file in STATE/requests/, which appears whole. The writer takes them in the order
 * made, as it starts and while it runs. Taking one twice does no harm. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct request {
    const char *table;    /* Whose inbox `message` is for (inbox.h); "" for a control message. */
    struct slice message; /* control.h or inbox.h */
};

/* Durably adds one file that holds these requests. */
bool requests_add(const char *state_folder, const struct request *requests, size_t count,
                  struct error *err);

/* The paths of the files, in order, in `arena`. */
bool requests_list(const char *state_folder, struct arena *arena, const char ***paths,
                   size_t *count, struct error *err);

/* Reads one file's requests into `arena`. A file that has gone meanwhile has none. */
bool requests_read(const char *path, struct arena *arena, struct request **requests, size_t *count,
                   struct error *err);

/* Takes out all requests for that table. No writer may be running. */
bool requests_remove_table(const char *state_folder, const char *table, struct error *err);

/* Whether a writer seems to be running there. It is a guess, good only for wording a message. */
bool requests_have_writer(const char *state_folder);
