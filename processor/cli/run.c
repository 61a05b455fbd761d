#include "processor/run/run.h"

#include "base/log.h"
#include "processor/cli/help.h"
#include "processor/cli/stored.h"
#include "processor/monitor/monitor.h"

static bool run_monitored(const struct call *call, struct run_options *options, struct error *err)
{
    struct monitor *monitor = monitor_start(
        &(struct monitor_setup){call_text(call, FLAG_HTTP), call_text(call, FLAG_HTTP_TOKEN),
                                TIDELINE_VERSION, options},
        err);
    if (!monitor)
        return false;
    bool done = run_pipeline(options, err);
    monitor_stop(monitor);
    return done;
}

bool command_run(const struct call *call, struct error *err)
{
    bool dry_run = call_has(call, FLAG_DRY_RUN);
    if (dry_run && call->values[FLAG_OUTPUT].given && call_output(call) != OUTPUT_JSONL) {
        error_set(err, ERROR_USAGE, "flag_invalid", "--dry-run prints only JSON Lines");
        return error_hint(err, "Give it --output jsonl: a feed mixes the rows of several tables.");
    }
    struct pipeline *pipeline = pipeline_load(call->operands[0], err);
    if (!pipeline)
        return false;
    for (size_t i = 0; i < pipeline->notice_count; i++)
        log_info("%s", pipeline->notices[i]);
    struct run_options options = stored_run_options(call, pipeline);
    options.once = call_has(call, FLAG_ONCE);
    options.dry_run = dry_run ? call->out : NULL;
    bool done = call_text(call, FLAG_HTTP) ? run_monitored(call, &options, err)
                                           : run_pipeline(&options, err);
    pipeline_free(pipeline);
    return done;
}
