/* init.c: the command that writes a first pipeline. */
#include "processor/cli/call.h"
#include "processor/init/from_catalog.h"
#include "processor/init/infer.h"

bool command_init(const struct call *call, struct error *err)
{
    if (!call_text(call, FLAG_CATALOG) == !call->operand_count) {
        error_set(err, ERROR_USAGE, call->operand_count ? "argument_extra" : "argument_missing",
                  "\"init\" needs TOPIC|FILE or --catalog FILE%s",
                  call->operand_count ? ", and not both" : "");
        return error_hint(err, "See `tideline init --help`.");
    }
    if (call->operand_count == 0)
        return init_from_catalog(call_text(call, FLAG_CATALOG), call->out, err);
    struct init_options options = {.location = call->operands[0],
                                   .kafka = call->kafka,
                                   .group = call_text(call, FLAG_NAME),
                                   .registry = call->registry};
    return init_from_sample(&options, call->out, err);
}
