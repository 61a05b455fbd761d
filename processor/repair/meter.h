/* meter.h: shows how far long work has come, and the time that is left. */
#pragma once

#include <stdint.h>

struct meter {
    const char *table, *doing, *unit;
    uint64_t total; /* 0 if it is not known. */
    int64_t started_ms, shown_ms, logged_ms;
};

struct meter meter_start(const char *table, const char *doing, const char *unit, uint64_t total);

/* On a terminal it keeps a line up to date; elsewhere it logs one every few seconds. */
void meter_show(struct meter *meter, uint64_t done);
void meter_stop(void);
