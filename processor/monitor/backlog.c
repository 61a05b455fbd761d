#include "processor/monitor/backlog.h"

#include <stdlib.h>
#include <string.h>

static void remove_sample(struct backlog *backlog, size_t index)
{
    struct backlog_sample *sample = &backlog->samples.items[index];
    memmove(sample, sample + 1, (--backlog->samples.count - index) * sizeof *sample);
}

/* The first stays, so a stopped reader's age is exact. The others stay evenly spread. */
static void thin_out(struct backlog *backlog)
{
    const struct backlog_sample *samples = backlog->samples.items;
    size_t closest = 1;
    for (size_t i = 2; i + 1 < backlog->samples.count; i++)
        if (samples[i + 1].seen_ms - samples[i - 1].seen_ms <
            samples[closest + 1].seen_ms - samples[closest - 1].seen_ms)
            closest = i;
    remove_sample(backlog, closest);
}

void backlog_add(struct backlog *backlog, int64_t end, int64_t offset, int64_t now_ms)
{
    if (end < 0 || end < offset || end < backlog->end) {
        backlog_free(backlog);
        *backlog = (struct backlog){0};
        return;
    }
    if (end > backlog->end)
        LIST_PUSH(backlog->samples, (struct backlog_sample){end, now_ms});
    if (!backlog->measured)
        backlog->first_end = end;
    backlog->measured = true;
    backlog->end = end;
    while (backlog->samples.count && backlog->samples.items[0].end <= offset)
        remove_sample(backlog, 0);
    if (backlog->samples.count >= BACKLOG_SAMPLES_MAX)
        thin_out(backlog);
}

int64_t backlog_age_ms(const struct backlog *backlog, int64_t offset, int64_t now_ms)
{
    for (size_t i = 0; i < backlog->samples.count; i++)
        if (backlog->samples.items[i].end > offset)
            return MAX(now_ms - backlog->samples.items[i].seen_ms, 0);
    return 0;
}

void backlog_free(struct backlog *backlog)
{
    free(backlog->samples.items);
}
