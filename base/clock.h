/* clock.h: the system's clocks, in milliseconds. */
#pragma once

#include <stdint.h>

/* Since 1970, in UTC. It can step. */
int64_t clock_wall_ms(void);

/* Since some moment in the past. It never steps. */
int64_t clock_steady_ms(void);

/* A signal cuts it short. */
void clock_sleep_ms(int64_t duration_ms);
