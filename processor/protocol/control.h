/* control.h: what all members must agree on, as a log that each reads whole: NAME.control.
 *
 * It has one partition and is never trimmed, so everyone who has read to the same offset has the
 * same view. On files, commands leave the same messages in STATE/requests/ (requests.h). */
#pragma once

#include "connectors/broker.h"
#include "processor/language/pipeline.h"
#include "schemas/row/schema.h"
#include "state/definition.h"

struct control;

struct control *control_new(void);
void control_free(struct control *control);

/* Takes the next message. One of a newer format is an ERROR_FATAL. */
bool control_accept(struct control *control, struct slice message, struct error *err);

/* The table's newest definition, or NULL. Every revision lives as long as `control`. */
const struct definition *control_definition(const struct control *control, const char *table);

/* Walks the newest definitions in no order: start with `*cursor` 0, and stop at NULL. */
const struct definition *control_next_definition(const struct control *control, size_t *cursor);

/* The table's schema, which is empty until a shard has reported a column. */
const struct table_schema *control_schema(const struct control *control, const char *table);

/* Why a whole table cannot run, as a member last reported it; or NULL. */
const struct error *control_problem(const struct control *control, const char *table);

/* Walks the problems in the same way, giving each one's table. */
const struct error *control_next_problem(const struct control *control, size_t *cursor,
                                         struct slice *table);

/* Whether that record is to be dead-lettered if it is bad. A file's partition is 0, its offset the
 * line, and its name as error messages give it. */
bool control_skips(const struct control *control, const char *source, int32_t partition,
                   int64_t offset);

/* A table whose records have expired from `offset` on may pass over those before the offset that
 * this returns. It is `offset` itself if no such loss was accepted. */
int64_t control_loss_end(const struct control *control, const char *topic, int32_t partition,
                         int64_t offset);

/* What is to become of the keys that a snapshot lacks; MISSING_KEYS_STOP until a command has said.
 */
enum missing_keys control_missing_keys(const struct control *control, const char *table,
                                       const char *snapshot);

/* Rises with each message that may let a stopped shard go on. */
size_t control_remedy_count(const struct control *control);

/* The serial number of the shard's last dead letter that has been sent for a redrive. */
uint64_t control_redriven(const struct control *control, const char *table, int32_t shard);

/* A census lists the topics that there were when a pattern's source was first started. The first
 * for each source counts. */
bool control_has_census(const struct control *control, const char *source);
bool control_in_census(const struct control *control, const char *source, const char *topic);

/* The highest offset that a member under --once has asked the shard's owner to read up to, or 0. */
int64_t control_wanted_end(const struct control *control, const struct definition *definition,
                           int32_t shard);

/* Whether a table of that name was ever dropped. If so, `*letters_end` is the offset of
 * NAME.dead-letters before which that name's letters are the dropped table's. */
bool control_dropped(const struct control *control, const char *table, int64_t *letters_end);

/* Whether the table that had this changelog topic was dropped. */
bool control_dropped_changelog(const struct control *control, const char *table, const char *id);
size_t control_drop_count(const struct control *control);

/* These append a message to `out`. A definition counts only if it is the first of its revision, and
 * a NULL problem says that the table runs again. */
void control_pack_definition(struct buffer *out, const struct definition *definition);
void control_pack_problem(struct buffer *out, const char *table, const struct error *problem);
void control_pack_drop(struct buffer *out, const char *table, const char *changelog_id,
                       int64_t letters_end);
void control_pack_skip(struct buffer *out, const char *source, int32_t partition, int64_t offset);
void control_pack_missing_keys(struct buffer *out, const char *table, const char *snapshot,
                               enum missing_keys choice);
void control_pack_loss(struct buffer *out, const char *topic, int32_t partition, int64_t offset,
                       int64_t end);
void control_pack_redriven(struct buffer *out, const char *table, int32_t shard, uint64_t serial);
void control_pack_census(struct buffer *out, const char *source, const char *const *topics,
                         size_t count);
void control_pack_wanted_end(struct buffer *out, const struct definition *definition, int32_t shard,
                             int64_t end);

/* Takes as many reports off the front as suit one message. Each is bytes(report). */
void control_pack_reports(struct buffer *out, const char *table, struct slice *reports);
