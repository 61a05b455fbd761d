/* commands.h: the table of commands, and the function behind each. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct call;

#define ANY_COUNT SIZE_MAX

struct command {
    const char *name;     /* One word, or a group's and its own. */
    const char *operands; /* As the help shows them. */
    size_t operands_min, operands_max;
    uint64_t flags;     /* FLAG_BITs, beyond the flags that all commands take. */
    bool stops_cleanly; /* It watches `interrupted`. The others are simply ended by a signal. */
    bool needs_no_name; /* Brokers without --name are no mistake. */
    const char *summary;
    const char *description;
    /* It may stop early and return true if standard output fails: the caller checks that. */
    bool (*perform)(const struct call *call, struct error *err);
};

extern const struct command commands[];
extern const size_t command_count;

/* Finds the command that the first one or two words name, and sets how many it took. Given only a
 * group's name, it sets 1 and fails. Failures are ERROR_USAGE. */
const struct command *command_find(const char *const *words, size_t count, size_t *taken,
                                   struct error *err);

/* Whether the command's name is `group` and one more word. */
bool command_is_in_group(const struct command *command, const char *group);

bool command_demo(const struct call *call, struct error *err);
bool command_init(const struct call *call, struct error *err);
bool command_plan(const struct call *call, struct error *err);
bool command_run(const struct call *call, struct error *err);
bool command_dump(const struct call *call, struct error *err);
bool command_history(const struct call *call, struct error *err);
bool command_sql(const struct call *call, struct error *err);
bool command_status(const struct call *call, struct error *err);
bool command_export(const struct call *call, struct error *err);
bool command_create_checkpoint(const struct call *call, struct error *err);
bool command_list_checkpoints(const struct call *call, struct error *err);
bool command_drop_checkpoint(const struct call *call, struct error *err);
bool command_list_letters(const struct call *call, struct error *err);
bool command_redrive(const struct call *call, struct error *err);
bool command_skip(const struct call *call, struct error *err);
bool command_close_missing(const struct call *call, struct error *err);
bool command_keep_missing(const struct call *call, struct error *err);
bool command_replay(const struct call *call, struct error *err);
bool command_rollback(const struct call *call, struct error *err);
bool command_verify(const struct call *call, struct error *err);
bool command_resend(const struct call *call, struct error *err);
bool command_prune(const struct call *call, struct error *err);
bool command_erase(const struct call *call, struct error *err);
bool command_drop(const struct call *call, struct error *err);
bool command_completion(const struct call *call, struct error *err);
bool command_man(const struct call *call, struct error *err);

/* The code of the error with which `verify` reports what it has found. */
#define ERROR_DIFFERENCE_FOUND "difference_found"
