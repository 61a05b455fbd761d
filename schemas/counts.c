#include "schemas/counts.h"

const char *const count_names[COUNT_KINDS] = {
    [COUNT_ROWS] = "rows",
    [COUNT_VERSIONS] = "versions",
    [COUNT_RECORDS] = "records",
    [COUNT_INSERTS] = "inserts",
    [COUNT_UPDATES] = "updates",
    [COUNT_DELETES] = "deletes",
    [COUNT_LATE] = "late",
    [COUNT_REPEATED] = "repeated",
    [COUNT_TIED] = "tied",
    [COUNT_RAISED] = "raised",
    [COUNT_FAILOVERS] = "failovers",
    [COUNT_RESNAPSHOTS] = "resnapshots",
    [COUNT_ORPHANS] = "orphans",
    [COUNT_PASSED] = "passed",
    [COUNT_FORWARDED] = "forwarded",
    [COUNT_DEAD_LETTERS] = "dead_letters",
    [COUNT_TRUNCATES] = "truncates",
    [COUNT_FILTERED] = "filtered",
    [COUNT_SURROGATES] = "surrogate_keys",
    [COUNT_ERASED] = "erased",
};
