#include "processor/export/export.h"

#include "processor/cli/stored.h"

bool command_export(const struct call *call, struct error *err)
{
    struct export_options options = {
        .table = call->operands[0],
        .state_folder = call_text(call, FLAG_STATE),
        .name = call_text(call, FLAG_NAME),
        .feed = call_text(call, FLAG_FEED),
        .folder = call_text(call, FLAG_TO),
        .format = (enum export_format)call_number(call, FLAG_FORMAT),
        .follows = call_has(call, FLAG_FOLLOW),
        .allows_gap = call_has(call, FLAG_ALLOW_GAP),
        .batch_records_max = call_number(call, FLAG_BATCH_RECORDS),
        .interrupted = call->interrupted,
    };
    if (!options.folder || !options.folder[0] || strstr(options.folder, "://")) {
        error_set(err, ERROR_USAGE, "flag_missing", "export needs --to, with a folder's path");
        return error_hint(err, "Give a local or mounted folder, as in --to lake/%s.",
                          options.table);
    }
    if (call->kafka) {
        options.broker = stored_connect(call->kafka, options.name, err);
        if (!options.broker)
            return false;
    }
    bool done = export_run(&options, err);
    if (options.broker)
        options.broker->calls->close(options.broker);
    return done;
}
