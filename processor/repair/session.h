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

struct site {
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
bool site_open(struct site *site, const struct run_options *options, bool writes,
               struct error *err);
void site_close(struct site *site);

/* Call it every second or so in long work. It fails if the group is no longer ours alone. */
bool site_tend(struct site *site, struct error *err);

static inline struct feed_home site_home(const struct site *site)
{
    return (struct feed_home){site->broker ? site->options->name : NULL,
                              site->options->state_folder};
}

/* A new folder for a store that does not outlive the command. */
bool site_make_scratch(const struct site *site, struct scratch *scratch, struct error *err);

struct held_feed {
    struct file_sink *sink;
    struct outlet *outlet;
    int32_t used_count;   /* Of its partitions. */
    const char *topic_id; /* Of the topic that is there now; NULL on files. */
};

/* One table. */
struct holding {
    struct site *site;
    const char *name;
    const struct table *table;       /* NULL if the pipeline does not have it. */
    const struct definition *agreed; /* NULL if it has never run here. */
    struct definition *own;          /* On files, the same. */
    struct image live;
    bool lost; /* Its changelog is gone, so `live` says nothing of what was published. */
    bool inbox_lost;

    /* From holding_prepare. */
    struct shard_cache *cache;
    struct shard_state **states; /* For each shard of `live`. */
    int32_t state_count;
    struct held_feed *feeds; /* By feed, and then for dead letters. */
    const char **feed_topics;
    const struct feed *only_feed; /* The caller may set it: no other is written. */
    bool feed_has_records;        /* Looked up only where the table is lost. */
    struct outlet *changelog_outlet, *inbox_outlet;
    int64_t *commit_offsets;
    size_t batch_bytes, batch_keys;
    bool must_settle;
    bool moves_offsets; /* The caller sets it: commits give the group the sources' offsets too. */
    int64_t batch_started_ms;
    struct buffer packed;
    struct arena arena;
};

/* Brings the table up to date in the site's store, and loads it. Close it even if this fails. */
bool holding_open(struct holding *holding, struct site *site, const char *name, struct error *err);
void holding_close(struct holding *holding);

/* With brokers: fails with "feed_lost" if a feed's topic was deleted. */
bool holding_check_feeds(struct holding *holding, struct error *err);

/* Makes ready to write the table under a definition, which it gives the pipeline's feeds and the
 * ids of the topics. It makes what topics and shards that needs, and loads `live` again. */
bool holding_prepare(struct holding *holding, struct definition *definition, struct error *err);

void holding_send_feed(void *context, const struct feed_record *record);
void holding_send_letter(struct holding *holding, const struct dead_letter *letter);
void holding_send_mail(struct holding *holding, int32_t shard, struct slice packed);

/* Call it after each key. It ends the life of the states' slots. */
bool holding_is_full(struct holding *holding);

/* Commits what was put and sent, with each shard's progress in `live`. With `settle`, it is in the
 * store afterwards; on files it always is. */
bool holding_commit(struct holding *holding, const struct definition *definition, bool settle,
                    struct error *err);

/* Makes the definition the agreed one, and gives it its revision. */
bool holding_agree(struct holding *holding, struct definition *definition, struct error *err);

/* Withdraws what a member reported as the reason that the table cannot run. */
bool holding_clear_problem(struct holding *holding, struct error *err);

/* Visits the mail that a shard has yet to read, and gives the offset after it. */
bool holding_read_inbox(struct holding *holding, int32_t shard,
                        bool (*visit)(void *context, struct slice packed, struct error *err),
                        void *context, int64_t *end, struct error *err);

/* What differs with brokers: session_kafka.c. */
bool site_connect(struct site *site, struct error *err);
bool site_append_control(struct site *site, struct buffer *message,
                         struct error *err); /* Frees it. */
bool holding_follow(struct holding *holding, struct error *err);
bool holding_prepare_topics(struct holding *holding, struct definition *definition,
                            struct error *err);
bool holding_transact(struct holding *holding, const struct definition *definition,
                      struct error *err);
bool holding_announce(struct holding *holding, struct definition *definition, struct error *err);
