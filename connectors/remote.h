/* remote.h: how a command uses the brokers: without joining the group, and with bounded waits. */
#pragma once

#include "connectors/broker.h"

/* How long a command goes on while nothing works, or nothing comes. */
#define REMOTE_PATIENCE_MS 25000

/* How long a reader waits at an open transaction. One that was committed a moment ago becomes
 * readable well within this; one of a dead member holds nothing that the reader should see. */
#define REMOTE_TRANSACTION_WAIT_MS 3000

#define REMOTE_POLL_MS 100
#define REMOTE_POLL_RECORDS 512

/* Call it after a failure. If that may pass, and patience counted from `started_ms` (the steady
 * clock) is not spent, it pauses and returns true. */
bool remote_should_retry(int64_t started_ms, const struct error *err);

/* The error of a read that has made no progress for REMOTE_PATIENCE_MS. */
bool remote_stalled(const char *topic, struct error *err);

/* The broker's calls of the same names, retried. */
bool remote_describe(struct broker *broker, struct topic_info *topics, size_t count,
                     struct error *err);
bool remote_list_topics(struct broker *broker, struct arena *arena, const char ***names,
                        size_t *count, struct error *err);
bool remote_prepare_topics(struct broker *broker, struct topic_spec *specs, size_t count,
                           struct error *err);
bool remote_query_bounds(struct broker *broker, enum bound bound,
                         struct partition_offset *partitions, size_t count, struct error *err);
bool remote_list_members(struct broker *broker, struct arena *arena, struct group_member **members,
                         size_t *count, struct error *err);
bool remote_watch(struct broker *broker, const char *topic, int32_t partition, int64_t offset,
                  void *tag, struct error *err);

/* A retry can write the message twice, so a repeat must be harmless. */
bool remote_append(struct broker *broker, const struct message *message, struct error *err);

/* A failure that may pass gives no deliveries, so the caller must notice a stall. */
bool remote_poll(struct broker *broker, struct delivery deliveries[REMOTE_POLL_RECORDS],
                 size_t *count, struct error *err);

/* A visit that returns false ends the read, and has set `err`. */
typedef bool remote_visit(void *context, const struct record *record, struct error *err);

/* Visits one partition from `next->offset` to its present end, and moves that offset. */
bool remote_read_from(struct broker *broker, struct partition_offset *next, remote_visit *visit,
                      void *context, struct error *err);

/* Visits all from `first.offset` up to a stable `end`, and perhaps some more. It fails if any of
 * that has been deleted. */
bool remote_read_range(struct broker *broker, struct partition_offset first, int64_t end,
                       remote_visit *visit, void *context, struct error *err);

/* Visits what a topic holds now, partition by partition. `*exists` is false if there is no such
 * topic, which is no failure. Nothing else may be watched meanwhile. */
bool remote_read_topic(struct broker *broker, const char *topic, remote_visit *visit, void *context,
                       bool *exists, struct error *err);
