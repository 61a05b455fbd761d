/* page.h: the one page, whose files in page/ are built into the binary. */
#pragma once

#include "processor/monitor/handler.h"

bool page_has(const char *path);

/* For a path that the page has. */
monitor_handler page_serve;
