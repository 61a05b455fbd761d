/* shard_status.h: how a shard stands, as the note on its committed inbox offset tells other
 * members: one of these letters, then its source offset in hex. */
#pragma once

#include <stdlib.h>

#include "connectors/broker.h"

enum shard_status {
    SHARD_STATUS_RUNNING = 'r',
    SHARD_STATUS_SWEEPING = 'w',
    SHARD_STATUS_SOURCE_STOPPED = 's',
    SHARD_STATUS_INBOX_STOPPED = 'x',
};

/* 0 if the shard has never committed. */
static inline int64_t shard_status_source_offset(const struct partition_offset *committed)
{
    return committed->note[0] ? strtoll(committed->note + 1, NULL, 16) : 0;
}

static inline bool shard_status_is_stopped(const struct partition_offset *committed)
{
    return committed->note[0] == SHARD_STATUS_SOURCE_STOPPED ||
           committed->note[0] == SHARD_STATUS_INBOX_STOPPED;
}
