/* session.h: where a repair finds a pipeline's tables, and how it commits to them.
 *
 * One that only looks works beside a running writer. One that writes holds the state folder's lock
 * and, with brokers, is the group's only member: whoever joins later ends its generation, and with
 * that its commits. */
#pragma once

#include "base/scratch.h"
#include "connectors/files/file_sink.h"
#include "processor/plan/feed_targets.h"
#include "processor/query/view.h"
#include "processor/repair/image.h"
#include "processor/run/run.h"
#include "processor/shard/shard.h"

struct repair_session {
    const struct run_options *options;
    bool writes;
    struct budget budget;
    struct store *store;   /* NULL if there is no state to look at. */
    struct broker *broker; /* NULL on files. */
    struct control *control;
    int64_t control_offset;         /* The next to read. */
    LIST(const char *) table_names; /* Of those that are stored. */
    struct arena arena;
};

/* Close it even if this fails. With `writes`, it fails with "state_locked" or "group_running", and
 * has then changed nothing. */
bool session_open(struct repair_session *session, const struct run_options *options, bool writes,
                  struct error *err);
void session_close(struct repair_session *session);

/* Call it every second or so in long work. It fails if the group is no longer ours alone. */
bool session_tend(struct repair_session *session, struct error *err);

static inline struct feed_home session_home(const struct repair_session *session)
{
    return (struct feed_home){session->broker ? session->options->name : NULL,
                              session->options->state_folder};
}

/* A new folder for a store that does not outlive the command. */
bool session_make_scratch(const struct repair_session *session, struct scratch *scratch,
                          struct error *err);

struct held_feed {
    struct file_sink *sink;
    struct producer_topic *producer_topic;
    int32_t used_count;   /* Of its partitions. */
    const char *topic_id; /* Of the topic that is there now; NULL on files. */
};

/* One table. */
struct table_handle {
    struct repair_session *session;
    const char *name;
    const struct table *table;       /* NULL if the pipeline does not have it. */
    const struct definition *agreed; /* NULL if it has never run here. */
    struct definition *own;          /* On files, the same. */
    struct image live;
    bool lost; /* Its changelog is gone, so `live` says nothing of what was published. */
    bool inbox_lost;

    /* From table_handle_prepare. */
    struct shard_cache *cache;
    struct shard_state **states; /* For each shard of `live`. */
    int32_t state_count;
    struct held_feed *feeds; /* By feed, and then for dead letters. */
    const char **feed_topics;
    const struct feed *only_feed; /* The caller may set it: no other is written. */
    bool feed_has_records;        /* Looked up only where the table is lost. */
    struct producer_topic *changelog_producer, *inbox_producer;
    int64_t *commit_offsets;
    size_t batch_bytes, batch_keys;
    bool must_settle;
    bool moves_offsets; /* The caller sets it: commits give the group the sources' offsets too. */
    int64_t batch_started_ms;
    struct buffer packed;
    struct arena arena;
};

/* Brings the table up to date in the session's store, and loads it. Close it even if this fails. */
bool table_handle_open(struct table_handle *handle, struct repair_session *session,
                       const char *name, struct error *err);
void table_handle_close(struct table_handle *handle);

/* With brokers: fails with "feed_lost" if a feed's topic was deleted. */
bool table_handle_check_feeds(struct table_handle *handle, struct error *err);

/* Makes ready to write the table under a definition, which it gives the pipeline's feeds and the
 * ids of the topics. It makes what topics and shards that needs, and loads `live` again. */
bool table_handle_prepare(struct table_handle *handle, struct definition *definition,
                          struct error *err);

void table_handle_send_feed(void *context, const struct feed_record *record);
void table_handle_send_letter(struct table_handle *handle, const struct dead_letter *letter);
void table_handle_send_to_inbox(struct table_handle *handle, int32_t shard, struct slice packed);

/* Call it after each key. It ends the life of the states' slots. */
bool table_handle_is_full(struct table_handle *handle);

/* Commits what was put and sent, with each shard's progress in `live`. With `settle`, it is in the
 * store afterwards; on files it always is. */
bool table_handle_commit(struct table_handle *handle, const struct definition *definition,
                         bool settle, struct error *err);

/* Makes the definition the agreed one, and gives it its revision. */
bool table_handle_publish_definition(struct table_handle *handle, struct definition *definition,
                                     struct error *err);

/* Withdraws what a member reported as the reason that the table cannot run. */
bool table_handle_clear_problem(struct table_handle *handle, struct error *err);

/* Visits the inbox messages that a shard has yet to read, and gives the offset after it. */
bool table_handle_read_inbox(struct table_handle *handle, int32_t shard,
                             bool (*visit)(void *context, struct slice packed, struct error *err),
                             void *context, int64_t *end, struct error *err);

/* What differs with brokers: session_kafka.c. */
bool session_connect(struct repair_session *session, struct error *err);
bool session_append_control(struct repair_session *session, struct buffer *message,
                            struct error *err); /* Frees it. */
bool table_handle_follow(struct table_handle *handle, struct error *err);
bool table_handle_prepare_topics(struct table_handle *handle, struct definition *definition,
                                 struct error *err);
bool table_handle_transact(struct table_handle *handle, const struct definition *definition,
                           struct error *err);
bool table_handle_announce(struct table_handle *handle, struct definition *definition,
                           struct error *err);
