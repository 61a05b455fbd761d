/* counts.h: what a shard has seen since its first record. The counts are committed with its rows.
 */
#pragma once

/* These numbers are stored: add new ones last. */
enum count {
    COUNT_ROWS,     /* Current rows. */
    COUNT_VERSIONS, /* All rows, closed versions included. */
    COUNT_RECORDS,  /* Read from the source. */
    COUNT_INSERTS,  /* Feed records, by kind. */
    COUNT_UPDATES,
    COUNT_DELETES,
    COUNT_LATE,         /* Changes that came after one that they precede. */
    COUNT_REPEATED,     /* Changes that were already there. */
    COUNT_TIED,         /* Changes that only arrival could order. */
    COUNT_RAISED,       /* Stamps raised to that of the change before. */
    COUNT_FAILOVERS,    /* Times that a key's log positions started again. */
    COUNT_RESNAPSHOTS,  /* Rows of a second snapshot. */
    COUNT_ORPHANS,      /* Changes with unchanged columns and no row to take them from. */
    COUNT_PASSED,       /* Records that change nothing by nature: heartbeats, spare tombstones. */
    COUNT_FORWARDED,    /* Records sent on to another shard. */
    COUNT_DEAD_LETTERS, /* Also the serial number of the last one. */
    COUNT_TRUNCATES,
    COUNT_FILTERED,      /* Changes that WHERE, deletes = 'ignore' or a repair dropped. */
    COUNT_SURROGATES,    /* Keys that were given a surrogate key. */
    COUNT_ERASED,        /* Erasures of a key. */
    COUNT_COLUMNS_ADDED, /* Changes of the table's schema. Only its first shard has these. */
    COUNT_COLUMNS_DROPPED,
    COUNT_COLUMNS_RETYPED,
    COUNT_KINDS,
};

/* As `status` shows them. */
extern const char *const count_names[COUNT_KINDS];
