/* shard_internal.h: what the files behind shard.h share. */
#pragma once

#include "processor/shard/shard.h"

/* One thing to apply. It lives in the shard's arena. */
struct job {
    struct job *next;
    /* A request, a reply or an erasure; or NULL for a change. */
    const struct inbox_message *inbox_message;
    struct change change;
    bool filtered; /* A snapshot row that is not applied, and yet shows that its key exists. */
    /* What its feed records are written under; NULL for no other. */
    struct feed_version *feed_version;
};

/* Beside the counts, what a table warns of once. */
enum {
    WARNING_NAMES = COUNT_KINDS,
    WARNING_UNFIT,
    WARNING_EXPIRED_START,
};

/* shard.c: whether the table has yet to give this warning, which it now will. */
bool shard_first_warning(const struct shard *shard, unsigned number);

/* shard.c: makes the binders anew, for they remember the definition and the columns' positions. */
void shard_renew_binders(struct shard *shard);

/* shard_feed.c: these make sure that all feeds can write what a bound change, or another shard's
 * reply, brings. They fail as bind_record does. Queue it with `shard->feeds.newest`. */
bool shard_feeds_admit(struct shard *shard, const struct change *change, struct error *err);
bool shard_feeds_admit_reply(struct shard *shard, const struct inbox_message *reply,
                             struct error *err);

/* shard_feed.c: a registry forgets nothing, so the schemas that a record's changes need are not
 * registered until all of them have been admitted. This does it, and fails as the registry does. */
bool shard_feeds_register(struct shard *shard, struct error *err);

/* shard_feed.c: emits the loaded key's differences, of which there is at least one. */
void shard_feeds_write(struct shard *shard, struct slice key);

/* shard_feed.c: forgets the older feed versions, once nothing is queued; or all. */
void shard_feeds_catch_up(struct shard *shard);
void shard_feeds_close(struct shard *shard);

/* shard_apply.c: loads a key into the fold; and emits its differences and stores its head. */
void shard_load_key(struct shard *shard, struct key_slot *slot);
void shard_save_key(struct shard *shard, struct slice key);

/* shard_apply.c: loads a key into the fold as all the records taken so far leave it, so that the
 * record in hand can be judged against it and still be refused. That record's own changes are not
 * applied. Only read the fold. It costs a batch's prefetching, so keep it for suspect changes. It
 * overwrites the shard's scratch buffers. */
void shard_peek(struct shard *shard, struct slice key);

/* shard_apply.c: fetches up to `*count` stored keys from the cursor on, into the shard's arena, and
 * moves the cursor. It ends up empty after the last. */
bool shard_fetch_stored(struct shard *shard, struct buffer *cursor, struct slice **keys,
                        struct key_slot ***slots, size_t *count, struct error *err);

/* shard_apply.c: a job for a request or a reply, with a copy of it. */
struct job *shard_inbox_job(struct shard *shard, const struct inbox_message *inbox_message);

/* shard_apply.c: sends a request or a reply to the shard of `key`. If that is this one, it becomes
 * the job after `current`. */
void shard_post(struct shard *shard, struct job *current, struct slice key,
                const struct inbox_message *inbox_message);

/* shard_erase.c: carries out an erasure. */
void shard_erase(struct shard *shard, struct slice key);

/* shard_erase.c: removes a key's rows and history. Unlike an erasure, it bars no later change. */
void shard_wipe_key(struct shard *shard, struct key_slot *slot, struct slice key,
                    struct stamp cause);

/* shard_intake.c: fails unless the shard can take the change's stamp, whose kind then binds it. */
bool shard_admit_stamp(struct shard *shard, const struct change *change, struct error *err);

/* identity.c: reads what it needs of the store, as the shard opens. */
bool identity_load(struct shard *shard, struct error *err);

/* identity.c: fails if the source's key has changed. It needs only the fit of the binding. */
bool identity_check_fit(struct shard *shard, const struct record *record,
                        const struct binding *binding, struct error *err);

/* identity.c: that, and fails if the changes would leave a row behind under another key. Once the
 * record is accepted, remember it. `from_source` is false for one that came through the inbox. */
bool identity_check(struct shard *shard, const struct record *record, const struct binding *binding,
                    bool from_source, struct error *err);
void identity_remember(struct shard *shard, const struct record *record,
                       const struct binding *binding, bool from_source);

/* identity.c: copies a delete that names only part of its key, and adds the WHOLE_KEY_HEADER, so
 * that any shard can bind it. False if it has one, or if its Kafka key's row is not known. */
bool identity_complete(struct shard *shard, uint32_t flow, const struct record *delete,
                       struct record *completed);

/* keyless.c: these take a change that has an image. The first fails if it cannot say which row it
 * means. The second folds it in, under the key of one of its identical rows. */
bool keyless_check(struct shard *shard, const struct change *change, struct error *err);
void keyless_apply(struct shard *shard, const struct change *change);

/* keyless.c: whether the change is this shard's, and it has never had an identical row. */
bool keyless_is_unknown(struct shard *shard, const struct change *change);

/* keyless_repeats.c: whether the shard has applied this streamed change. From now on it has. */
bool keyless_repeats_change(struct shard *shard, const struct change *change);

/* keyless_repeats.c: whether this is a snapshot row that the shard has read from its partition
 * before. For that, it must remember the last change of each record that it accepts from there. */
bool keyless_repeats_snapshot(struct shard *shard, const struct change *change);
void keyless_remember(struct shard *shard, const struct change *change);

/* key_change.c: folds in a half of a key change, or any change to a key that has had one. Its key
 * is loaded. */
void key_change_fold(struct shard *shard, struct job *job);

/* key_change.c: passes on what the truncates that a key was just loaded with did to rows that have
 * moved. Replies for this shard follow `job`. */
void key_change_follow_truncates(struct shard *shard, struct job *job, struct slice key);

/* key_change.c: fails if the change is a half of a key change whose unchanged columns are gone. */
bool moves_check(struct shard *shard, const struct change *change, struct error *err);

/* key_change.c: handles a request or a reply. */
void key_change_receive(struct shard *shard, struct job *job);

/* The row that a key change's delete removed. Empty unless this shard has applied that delete. */
struct slice moves_departed_row(struct shard *shard, const struct change *insert,
                                struct slice old_key);
