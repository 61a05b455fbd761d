/* flow_support.h: what the tests of the pipeline language share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "processor/language/pipeline.h"

/* The start of a flow, for clauses or a condition to follow. */
#define FLOW "CREATE FLOW f AS AUTO CDC INTO t FROM STREAM(s) "
#define WHEN FLOW "APPLY AS DELETE WHEN "

/* Parses `text` as the file "p.sql", or fails the test. */
NEVER_NULL struct pipeline *flow_parse(const char *text);

/* Returns the ERROR_USAGE that `text` is refused with, or fails the test. */
struct error flow_refusal(const char *text);

/* Fails the test unless the table's description parses back to the same text and meaning. */
void flow_assert_round_trip(const struct table *table);
