#include "schemas/change/producer.h"

const struct producer producers[PRODUCER_COUNT] = {
    /* `sequence`: the commit before, then the change's own LSN. No field names the server, and a
     * promoted standby goes on with its primary's LSNs. */
    [PRODUCER_POSTGRESQL] = {"postgresql", TIME_OF_COMMIT, .null = NULL_MAY_BE_LARGE_ARRAY},

    /* `file`, `pos`, `row`. A compressed transaction has one `pos`, and `row` restarts with each of
     * its statements. The time is the commit's only where MySQL's GTID event gives it. */
    [PRODUCER_MYSQL] = {"mysql", TIME_OF_STATEMENT, .ordered_parts = 2, .binlog = true},
    [PRODUCER_MARIADB] = {"mariadb", TIME_OF_STATEMENT, .ordered_parts = 2, .binlog = true},

    /* `commit_lsn`, `change_lsn`, `event_serial_no`. Inside a commit the true order is that of
     * __$command_id, which the connector sorts by and does not send. */
    [PRODUCER_SQLSERVER] = {"sqlserver", TIME_OF_COMMIT, .ordered_parts = 2,
                            .rest_identifies = true},

    /* `commit_scn` and `txSeq`, or XStream's `lcr_position`. The time is the commit's only where
     * there is a `commit_ts_ms`. */
    [PRODUCER_ORACLE] = {"oracle", TIME_OF_STATEMENT, .null = NULL_MAY_BE_UNLOGGED},

    /* No position. `ord` counts within a second of cluster time, so it orders changes only where
     * `ts_ms` is that second, and not a finer wall time. */
    [PRODUCER_MONGODB] = {"mongodb", TIME_OF_COMMIT},

    /* Any other writer of Debezium's format, and flattened rows that do not show their connector.
     */
    [PRODUCER_OTHER_CONNECTOR] = {.clock = TIME_OF_EITHER},

    /* `position` and `xoffset`, if it is set to send them. */
    [PRODUCER_MAXWELL] = {.clock = TIME_OF_STATEMENT,
                          .absent = ABSENT_IS_UNCHANGED,
                          .binlog = true},

    /* No position. `es` is the time of the binlog event. */
    [PRODUCER_CANAL] = {.clock = TIME_OF_STATEMENT, .absent = ABSENT_IS_UNCHANGED},

    /* TiCDC in Canal's format: `_tidb.commitTs`, which comes from one clock for all of a cluster.
     */
    [PRODUCER_TICDC] = {.clock = TIME_OF_COMMIT, .absent = ABSENT_IS_UNCHANGED, .steady = true},

    /* `pos`, in one trail. */
    [PRODUCER_GOLDENGATE] = {.clock = TIME_OF_COMMIT, .absent = ABSENT_IS_UNCHANGED},

    /* AR_H_CHANGE_SEQ, or MySQL's `stream-position`. The time is the commit's only where there is a
     * `commit-timestamp`. */
    [PRODUCER_DMS] = {.clock = TIME_OF_READING, .loads_apart = true},

    /* `_commit_version`, which starts again in a table that is made anew. */
    [PRODUCER_DELTA] = {.clock = TIME_OF_COMMIT},

    /* Our own feed: `__seq`. */
    [PRODUCER_TIDELINE] = {.clock = TIME_OF_READING, .steady = true},
};
