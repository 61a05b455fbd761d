#include "processor/monitor/lag_poller.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/thread.h"
#include "processor/monitor/backlog.h"
#include "processor/protocol/shard_status.h"

/* A round costs the client more than its share of partitions, so many are asked about less often.
 */
#define PAUSE_MS 1000
#define PAUSE_MS_PER_SHARD 5

/* An answer that is this much overdue no longer shows that a shard is caught up, or whose it is. */
#define OVERDUE_MS 10000

#define CLIENT_MEMORY_BYTES (4 * MIB)

struct input_track {
    struct backlog backlog;
    int64_t offset; /* The last that was known. */
};

struct shard_track {
    struct input_track source, inbox;
    bool stopped; /* By its note. */
    char *owner;
};

struct lag_poller {
    const struct run_options *run;
    struct broker *broker; /* The thread's. */
    pthread_t thread;
    pthread_mutex_t lock; /* Guards all below. It is never held over a call to the brokers. */
    pthread_cond_t woken;
    bool stopping;
    struct map tracks; /* By "table:shard". */
    int64_t ends_expire_ms, owners_expire_ms;
};

/* One round's questions. Each array has an item for each shard; `ends` has two. */
struct round {
    struct overview overview;
    LIST(struct shard_track *) tracks;
    LIST(const struct shard_reading *) metrics_registry;
    LIST(struct partition_offset) ends; /* The source's, and then the inbox's. */
    int64_t pause_ms;
};

static struct kafka_member member_of(const struct run_options *run, const struct overview *overview)
{
    return (struct kafka_member){run->name, overview->metrics_reports.identity,
                                 .memory_bytes = CLIENT_MEMORY_BYTES};
}

const char *lag_poller_own_name(const struct run_options *run, struct overview *overview)
{
    struct kafka_member member = member_of(run, overview);
    return member.identity && run->kafka ? kafka_process_name(run->kafka, &member, &overview->arena)
                                         : member.identity;
}

static struct slice pair_name(struct overview *overview, const char *name, int32_t number)
{
    return slice_of(arena_format(&overview->arena, "%s:%d", name, number));
}

/* Hold the lock. */
static struct shard_track *track_of(struct lag_poller *poller, struct overview *overview,
                                    const struct table_reading *table,
                                    const struct shard_reading *shard)
{
    struct map_item *item =
        map_place(&poller->tracks, pair_name(overview, table->name, shard->index));
    if (!item->value) {
        struct shard_track *track = item->value = memory_zeroed(1, sizeof *track);
        track->source.offset = track->inbox.offset = UNKNOWN;
    }
    return item->value;
}

static bool runs_here(const struct shard_reading *shard)
{
    return shard->source_offset != UNKNOWN;
}

static void plan_round(struct lag_poller *poller, struct round *round)
{
    pthread_mutex_lock(&poller->lock);
    for (size_t i = 0; i < round->overview.tables.count; i++) {
        const struct table_overview *table = round->overview.tables.items[i];
        for (size_t j = 0; j < table->shards.count; j++) {
            const struct shard_reading *shard = table->shards.items[j].reading;
            struct shard_track *track = track_of(poller, &round->overview, table->reading, shard);
            if (runs_here(shard)) {
                track->source.offset = shard->source_offset;
                track->inbox.offset = shard->inbox_offset;
                track->stopped = false;
            }
            LIST_PUSH(round->tracks, track);
            LIST_PUSH(round->metrics_registry, shard);
            /* A topic with no name is asked nothing. */
            LIST_PUSH(round->ends,
                      (struct partition_offset){shard->reads == READS_TOPIC ? shard->source : "",
                                                shard->partition, NO_OFFSET, ""});
            LIST_PUSH(round->ends, (struct partition_offset){table->reading->inbox, shard->index,
                                                             NO_OFFSET, ""});
        }
    }
    pthread_mutex_unlock(&poller->lock);
    round->pause_ms = PAUSE_MS + PAUSE_MS_PER_SHARD * (int64_t)round->tracks.count;
}

/* One topic that we may not describe would hide the ends of all. */
static bool leave_out_forbidden(struct broker *broker, struct round *round, struct error *err)
{
    struct topic_info *topics =
        arena_zeroed(&round->overview.arena, round->ends.count, sizeof *topics);
    for (size_t i = 0; i < round->ends.count; i++)
        topics[i].name = round->ends.items[i].topic;
    if (!broker->calls->describe(broker, topics, round->ends.count, err))
        return false;
    for (size_t i = 0; i < round->ends.count; i++)
        if (topics[i].forbidden)
            round->ends.items[i].topic = "";
    return true;
}

static bool ask_ends(struct lag_poller *poller, struct round *round, struct error *err)
{
    struct broker *broker = poller->broker;
    struct partition_offset *ends = round->ends.items;
    if (!broker->calls->query_bounds(broker, BOUND_NEWEST, ends, round->ends.count, err) &&
        !(err->class == ERROR_TABLE && leave_out_forbidden(broker, round, err) &&
          broker->calls->query_bounds(broker, BOUND_NEWEST, ends, round->ends.count, err)))
        return false;
    int64_t now_ms = clock_steady_ms();
    pthread_mutex_lock(&poller->lock);
    for (size_t i = 0; i < round->tracks.count; i++) {
        const struct shard_reading *shard = round->metrics_registry.items[i];
        struct shard_track *track = round->tracks.items[i];
        backlog_add(&track->source.backlog,
                    shard->reads == READS_TOPIC_ONCE ? shard->once_end : ends[2 * i].offset,
                    track->source.offset, now_ms);
        backlog_add(&track->inbox.backlog, ends[2 * i + 1].offset, track->inbox.offset, now_ms);
    }
    poller->ends_expire_ms = now_ms + round->pause_ms + OVERDUE_MS;
    pthread_mutex_unlock(&poller->lock);
    return true;
}

static bool ask_standings(struct lag_poller *poller, struct round *round, struct error *err)
{
    struct partition_offset *committed =
        arena_zeroed(&round->overview.arena, round->tracks.count, sizeof *committed);
    struct shard_track **tracks =
        arena_zeroed(&round->overview.arena, round->tracks.count, sizeof *tracks);
    size_t count = 0;
    for (size_t i = 0; i < round->tracks.count; i++) {
        if (runs_here(round->metrics_registry.items[i]) ||
            round->ends.items[2 * i + 1].offset == NO_OFFSET)
            continue;
        tracks[count] = round->tracks.items[i];
        committed[count++] = round->ends.items[2 * i + 1];
    }
    if (!poller->broker->calls->query_committed(poller->broker, committed, count, err))
        return false;
    pthread_mutex_lock(&poller->lock);
    for (size_t i = 0; i < count; i++) {
        if (committed[i].offset == NO_OFFSET)
            continue;
        tracks[i]->source.offset = shard_status_source_offset(&committed[i]);
        tracks[i]->inbox.offset = committed[i].offset;
        tracks[i]->stopped = shard_status_is_stopped(&committed[i]);
    }
    pthread_mutex_unlock(&poller->lock);
    return true;
}

static bool ask_owners(struct lag_poller *poller, struct round *round, struct error *err)
{
    struct overview *overview = &round->overview;
    struct partition_owner *owners = NULL;
    size_t count = 0;
    bool all_here = true;
    for (size_t i = 0; i < round->metrics_registry.count; i++)
        all_here &= round->metrics_registry.items[i]->local;
    if (!all_here && !kafka_list_owners(poller->broker, &overview->arena, &owners, &count, err))
        return false;
    const char *own_name = lag_poller_own_name(poller->run, overview);
    struct map others = {0};
    for (size_t i = 0; i < count; i++)
        if (strcmp(owners[i].process, own_name) != 0)
            map_place(&others, pair_name(overview, owners[i].topic, owners[i].partition))->value =
                &owners[i];
    pthread_mutex_lock(&poller->lock);
    for (size_t i = 0; i < round->tracks.count; i++) {
        /* A shard that follows no topic is dealt out with its inbox. */
        const struct partition_offset *dealt =
            &round->ends.items[2 * i + (round->metrics_registry.items[i]->reads != READS_TOPIC)];
        const struct partition_owner *owner =
            map_get(&others, pair_name(overview, dealt->topic, dealt->partition));
        free(round->tracks.items[i]->owner);
        round->tracks.items[i]->owner = owner ? memory_copy_text(owner->process) : NULL;
    }
    poller->owners_expire_ms = clock_steady_ms() + round->pause_ms + OVERDUE_MS;
    pthread_mutex_unlock(&poller->lock);
    map_free(&others);
    return true;
}

static bool connect_once(struct lag_poller *poller, struct round *round, struct error *err)
{
    struct kafka_member member = member_of(poller->run, &round->overview);
    if (!poller->broker)
        poller->broker = kafka_open(poller->run->kafka, &member, err);
    return poller->broker;
}

/* Returns how long to pause. The workers report the brokers' trouble, so this does not. */
static int64_t look_once(struct lag_poller *poller)
{
    static const struct {
        bool (*ask)(struct lag_poller *poller, struct round *round, struct error *err);
        bool needed; /* By the steps after it. */
    } steps[] = {
        {connect_once, true}, {ask_ends, true}, {ask_owners, false}, {ask_standings, false}};
    struct round round = {0};
    overview_take(&round.overview, poller->run->metrics_registry);
    plan_round(poller, &round);
    bool goes_on = round.tracks.count > 0;
    for (size_t i = 0; goes_on && i < ARRAY_COUNT(steps); i++) {
        struct error why;
        if (metrics_registry_has_ended(poller->run->metrics_registry) ||
            steps[i].ask(poller, &round, &why))
            continue;
        log_debug("cannot measure the group: %s", why.message);
        goes_on = !steps[i].needed;
    }
    int64_t pause_ms = round.tracks.count ? round.pause_ms : METRICS_INTERVAL_MS;
    free(round.tracks.items);
    free(round.metrics_registry.items);
    free(round.ends.items);
    overview_free(&round.overview);
    return pause_ms;
}

/* Returns whether to go on. */
static bool pause_for(struct lag_poller *poller, int64_t pause_ms)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanos = deadline.tv_nsec + pause_ms * 1000000;
    deadline = (struct timespec){deadline.tv_sec + nanos / 1000000000, nanos % 1000000000};
    pthread_mutex_lock(&poller->lock);
    for (int timed_out = 0; !poller->stopping && !timed_out;)
        timed_out = pthread_cond_timedwait(&poller->woken, &poller->lock, &deadline);
    bool goes_on = !poller->stopping;
    pthread_mutex_unlock(&poller->lock);
    return goes_on;
}

static void *keep_looking(void *argument)
{
    struct lag_poller *poller = argument;
    for (int64_t pause_ms = METRICS_INTERVAL_MS; pause_for(poller, pause_ms);)
        pause_ms = look_once(poller);
    if (poller->broker)
        poller->broker->calls->close(poller->broker);
    return NULL;
}

static void measure_lag(const struct shard_track *track, const struct overview *overview,
                        bool current, struct shard_overview *shard)
{
    const struct shard_reading *reading = shard->reading;
    const struct backlog *source = &track->source.backlog, *inbox = &track->inbox.backlog;
    int64_t records = shard->lag_records, age_ms = shard->lag_ms;
    if (reading->reads != READS_FILES) {
        shard->offset = runs_here(reading) ? reading->source_offset : track->source.offset;
        if (!source->measured || shard->offset == UNKNOWN)
            return;
        shard->end = MAX(source->end, shard->offset);
        records = shard->end - shard->offset;
        age_ms = backlog_age_ms(source, shard->offset, overview->now_ms);
        /* Nobody saw these arrive, so their own times must say. */
        if (shard->offset < source->first_end && reading->record_ms != UNKNOWN)
            age_ms = MAX(age_ms, overview->wall_ms - reading->record_ms);
        if (records == 0 && !current)
            records = age_ms = UNKNOWN;
    }
    int64_t inbox_offset = runs_here(reading) ? reading->inbox_offset : track->inbox.offset;
    if (inbox_offset != UNKNOWN && inbox->end > inbox_offset) {
        records = MAX(records, 0) + inbox->end - inbox_offset;
        age_ms = MAX(age_ms, backlog_age_ms(inbox, inbox_offset, overview->now_ms));
    }
    shard->lag_records = records;
    shard->lag_ms = age_ms;
}

void lag_poller_fill(struct lag_poller *poller, struct overview *overview)
{
    pthread_mutex_lock(&poller->lock);
    for (size_t i = 0; i < overview->tables.count; i++) {
        struct table_overview *table = overview->tables.items[i];
        for (size_t j = 0; j < table->shards.count; j++) {
            struct shard_overview *shard = &table->shards.items[j];
            const struct shard_track *track =
                track_of(poller, overview, table->reading, shard->reading);
            measure_lag(track, overview, overview->now_ms < poller->ends_expire_ms, shard);
            if (shard->reading->local)
                continue;
            if (track->owner && overview->now_ms < poller->owners_expire_ms)
                shard->owner = arena_text(&overview->arena, slice_of(track->owner));
            if (track->stopped || (table->problem && !shard->owner))
                shard->activity = ACTIVITY_STOPPED;
        }
    }
    pthread_mutex_unlock(&poller->lock);
}

static void lag_poller_free(struct lag_poller *poller)
{
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&poller->tracks, &cursor));) {
        struct shard_track *track = item->value;
        backlog_free(&track->source.backlog);
        backlog_free(&track->inbox.backlog);
        free(track->owner);
        free(track);
    }
    map_free(&poller->tracks);
    pthread_cond_destroy(&poller->woken);
    pthread_mutex_destroy(&poller->lock);
    free(poller);
}

struct lag_poller *lag_poller_start(const struct run_options *run, struct error *err)
{
    struct lag_poller *poller = memory_zeroed(1, sizeof *poller);
    poller->run = run;
    pthread_mutex_init(&poller->lock, NULL);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&poller->woken, &steady);
    pthread_condattr_destroy(&steady);
    if (thread_start(&poller->thread, keep_looking, poller, err))
        return poller;
    lag_poller_free(poller);
    return NULL;
}

void lag_poller_stop(struct lag_poller *poller)
{
    pthread_mutex_lock(&poller->lock);
    poller->stopping = true;
    pthread_cond_signal(&poller->woken);
    pthread_mutex_unlock(&poller->lock);
    pthread_join(poller->thread, NULL);
    lag_poller_free(poller);
}
