/* call.h: one call of the program: its command line and variables, parsed and checked.
 *
 * Flags may stand anywhere, as `--flag value`, `--flag=value`, `-b value` or `-bvalue`. After `--`
 * nothing is a flag, and a negative number never is. A flag wins over its variable. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "base/arena.h"
#include "connectors/kafka/kafka.h"
#include "connectors/registry/registry.h"
#include "processor/cli/commands.h"
#include "processor/cli/flags.h"
#include "processor/cli/printer.h"

struct call {
    enum {
        CALL_COMMAND,
        CALL_HELP, /* For `command` or `group`; with neither, the overview. */
        CALL_VERSION,
    } kind;
    const struct command *command;
    const char *group;
    const char *const *operands;
    size_t operand_count;
    struct flag_value values[FLAG_COUNT];
    struct kafka_settings *kafka; /* NULL without brokers. */
    struct registry_settings registry_settings;
    struct schema_registry registry; /* Zeroed without schema.registry.url. */

    /* The caller sets these after parsing. */
    FILE *out;
    bool out_is_terminal;
    atomic_bool *interrupted;

    struct arena arena;
};

/* `arguments` are without the program's name, and are borrowed. Free the call even if this fails.
 */
bool call_parse(struct call *call, const char *const *arguments, size_t count, struct error *err);
void call_free(struct call *call);

static inline const char *call_text(const struct call *call, enum flag_id id)
{
    return call->values[id].text;
}

static inline uint64_t call_number(const struct call *call, enum flag_id id)
{
    return call->values[id].number;
}

static inline bool call_has(const struct call *call, enum flag_id id)
{
    return call->values[id].number != 0;
}

static inline enum output_format call_output(const struct call *call)
{
    if (call->values[FLAG_OUTPUT].given)
        return (enum output_format)call_number(call, FLAG_OUTPUT);
    return call->out_is_terminal ? OUTPUT_TABLE : OUTPUT_JSONL;
}
