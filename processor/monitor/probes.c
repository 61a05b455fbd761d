#include "processor/monitor/probes.h"

#include <inttypes.h>

#include "base/clock.h"
#include "processor/monitor/overview.h"

/* A step may wait this often for brokers that are away: for room, to commit, and to start anew. */
#define TRANSACTION_WAITS_MAX 3

void probes_serve_health(const struct monitor_context *context, const struct http_request *request,
                         struct http_response *response)
{
    (void)request;
    const struct run_options *run = context->setup.run;
    struct metrics_reports metrics_reports = metrics_registry_take(run->metrics_registry);
    int64_t silence_ms = metrics_reports_silence_ms(&metrics_reports, clock_steady_ms());
    metrics_reports_release(&metrics_reports);
    int64_t wait_ms = run->kafka ? kafka_transaction_timeout_ms(run->kafka) : 0;
    if (silence_ms <= HUNG_MS + TRANSACTION_WAITS_MAX * wait_ms) {
        buffer_format(&response->body, "alive\n");
        return;
    }
    response->status = 503;
    buffer_format(&response->body, "a worker has hung for %" PRId64 " s\n", silence_ms / 1000);
}

void probes_serve_readiness(const struct monitor_context *context,
                            const struct http_request *request, struct http_response *response)
{
    (void)request;
    struct metrics_reports metrics_reports =
        metrics_registry_take(context->setup.run->metrics_registry);
    const char *unready = metrics_reports_find_unready(&metrics_reports);
    response->status = unready ? 503 : 200;
    buffer_format(&response->body, "%s\n", unready ? unready : "ready");
    metrics_reports_release(&metrics_reports);
}
