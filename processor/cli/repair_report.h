/* repair_report.h: what the repair commands print: a row for each table, with a few sample records;
 * or from `verify`, a row for each key that differs. */
#pragma once

#include "processor/cli/call.h"
#include "processor/repair/repair.h"

struct repair_report {
    const struct call *call;
    struct printer *printer;
    bool executes;
    const char *table;
    size_t table_count;
    uint64_t finding_count;
    size_t sample_counts[3]; /* Of the table's, by kind. */
    struct buffer samples, shown, key, last_key;
    struct arena arena;
};

/* Makes the report the repair's observer. */
void repair_report_open(struct repair_report *report, const struct call *call,
                        struct repair *repair, bool executes);
void repair_report_begin(struct repair_report *report, const char *table);
void repair_report_end(struct repair_report *report, const struct repair *repair);
void repair_report_close(struct repair_report *report);
