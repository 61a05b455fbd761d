#include "processor/repair/meter.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"

#define SHOW_INTERVAL_MS 250
#define LOG_INTERVAL_MS 5000

struct meter meter_start(const char *table, const char *doing, const char *unit, uint64_t total)
{
    int64_t now_ms = clock_steady_ms();
    return (struct meter){table, doing, unit, total, now_ms, now_ms, now_ms};
}

void meter_show(struct meter *meter, uint64_t done)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms - meter->shown_ms < SHOW_INTERVAL_MS)
        return;
    meter->shown_ms = now_ms;
    struct buffer line = {0};
    buffer_format(&line, "table \"%s\": %s: %" PRIu64, meter->table, meter->doing, done);
    if (done && done < meter->total)
        buffer_format(&line, " of %" PRIu64 " %s, about %.0f s left", meter->total, meter->unit,
                      (double)(now_ms - meter->started_ms) / 1000 * (double)(meter->total - done) /
                          (double)done);
    else
        buffer_format(&line, " %s", meter->unit);
    log_progress(buffer_text(&line));
    if (now_ms - meter->logged_ms >= LOG_INTERVAL_MS && !isatty(STDERR_FILENO)) {
        meter->logged_ms = now_ms;
        log_info("%s", buffer_text(&line));
    }
    buffer_free(&line);
}

void meter_stop(void)
{
    log_progress("");
}
