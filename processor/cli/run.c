#include "processor/runtime/run.h"

#include "base/log.h"
#include "processor/cli/call.h"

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
    struct run_options options = {
        .pipeline = pipeline,
        .state_folder = call_text(call, FLAG_STATE),
        .kafka = call->kafka,
        .registry = call->registry,
        .name = call->kafka ? call_text(call, FLAG_NAME) : "",
        .once = call_has(call, FLAG_ONCE),
        .dry_run = dry_run ? call->out : NULL,
        .threads = (int)call_number(call, FLAG_THREADS),
        .memory_bytes = call_number(call, FLAG_MEMORY),
        .batch_records_max = call_number(call, FLAG_BATCH_RECORDS),
        .checkpoint_interval_ms = (int64_t)call_number(call, FLAG_CHECKPOINT_INTERVAL),
        .interrupted = call->interrupted,
    };
    bool done = run_pipeline(&options, err);
    pipeline_free(pipeline);
    return done;
}
