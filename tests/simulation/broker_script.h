/* broker_script.h: steps for tests of any broker. Each fails the running cmocka test if it cannot
 * do what it says, after trying again for as long as the broker gives ERROR_RETRY. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "connectors/broker.h"

/* How to wait a moment: by sleeping, unless this says otherwise. NULL restores that. */
void script_set_pause(void (*pause)(void *context, int duration_ms), void *context);

/* Waits a moment, and fails once `*rounds`, which starts at 0, shows that it is hopeless. */
void script_wait(int *rounds, const char *what);

/* Returns whether to make the call again. */
bool script_again(bool ok, const struct error *err, int *rounds);

/* Makes a call that ends with an error argument, which is left out here. */
#define SCRIPT_CALL(broker, call, ...)                                                             \
    do {                                                                                           \
        struct error script_error;                                                                 \
        int script_rounds = 0;                                                                     \
        while (script_again((broker)->calls->call(broker, __VA_ARGS__, &script_error),             \
                            &script_error, &script_rounds)) {                                      \
        }                                                                                          \
    } while (0)

/* Creates the topic, and returns its producer topic. */
struct producer_topic *script_topic(struct broker *broker, const char *topic, enum topic_role role,
                                    int32_t partition_count);

/* Waits for the next event, which must be of that kind. Returns the number of partitions. */
size_t script_await(struct broker *broker, int kind);

/* Joins, and returns the number of partitions assigned. */
size_t script_join(struct broker *broker, const char *topic);

/* The helpers below work on partition 0, and give each message the key "k". */

void script_send(struct broker *broker, struct producer_topic *producer_topic, const char *value);
int64_t script_append(struct broker *broker, struct producer_topic *producer_topic,
                      const char *value);
void script_commit(struct broker *broker, const char *topic, int64_t offset);

/* The commit must fail with this class. Returns the producer topic that refused, or NULL. */
struct producer_topic *script_commit_fails(struct broker *broker, const char *topic, int64_t offset,
                                           enum error_class class);
void script_reset(struct broker *broker);

int64_t script_bound(struct broker *broker, const char *topic, enum bound bound);
int64_t script_committed(struct broker *broker, const char *topic);

/* Polls until a bound has reached `offset`. */
void script_await_bound(struct broker *broker, const char *topic, enum bound bound, int64_t offset);

/* Waits for one delivery. */
struct delivery script_next(struct broker *broker);

/* Polls up to an END at `end` or beyond, or a GONE, and returns text like "a@0 b@2 END@4", which is
 * valid until the next call. Earlier ENDs are left out. */
const char *script_drain(struct broker *broker, int64_t end);

/* Watches from `offset`, drains up to the high watermark, and unwatches. */
const char *script_read(struct broker *broker, const char *topic, int64_t offset);
