/* mishap.c: what goes wrong, and at which call. */
#include "base/hash.h"
#include "base/log.h"
#include "tests/simulation/world.h"

/* Most calls are polls and sends, so each of those is struck this much less often. */
#define COMMON_CALL_RARITY 16

const char *const mishap_names[MISHAP_KINDS] = {
    [MISHAP_CALL_REJECTED] = "call rejected",
    [MISHAP_CALL_NOT_DONE] = "call in doubt, not done",
    [MISHAP_ANSWER_LOST] = "call in doubt, done",
    [MISHAP_KILL] = "kill",
    [MISHAP_KILL_WITH_DISK] = "kill, disk lost",
    [MISHAP_EVICTION] = "eviction",
    [MISHAP_STALL] = "stall past the session",
    [MISHAP_PAUSE] = "pause",
    [MISHAP_STOP] = "clean stop",
    [MISHAP_OLD_DISK] = "kill, disk set back",
    [MISHAP_TWIN] = "identity reused",
    [MISHAP_COMPACTION] = "compaction",
    [MISHAP_LONG_SLEEP] = "stall past the tombstones",
};

static bool is_common(enum fake_step step)
{
    return step == FAKE_POLL_GROUP || step == FAKE_POLL || step == FAKE_WATCH ||
           step == FAKE_UNWATCH || step == FAKE_OPEN_PRODUCER_TOPIC || step == FAKE_SEND;
}

static bool can_fail(enum fake_step step)
{
    return !is_common(step) && step != FAKE_END_TRANSACTION && step != FAKE_CLOSE;
}

/* A plan passes over the polls, which an idle worker makes without end. */
static bool counts_for_plan(enum mishap mishap, enum fake_step step)
{
    if (mishap <= MISHAP_ANSWER_LOST)
        return can_fail(step);
    return !is_common(step) || (step == FAKE_SEND && mishap == MISHAP_KILL);
}

static struct thread *thread_of(struct world *world, const struct broker *client)
{
    for (size_t i = 0; i < PROCESSES_MAX; i++)
        for (size_t j = 0; j < THREADS_MAX; j++)
            if (world->processes[i].threads[j].broker == client)
                return &world->processes[i].threads[j];
    return NULL;
}

static void stall(struct world *world, struct broker *client, bool past_tombstones)
{
    const struct fake_settings *settings = fake_kafka_settings(world->kafka);
    fake_kafka_stall(client, true);
    world_go_on(world, settings->session_timeout_ms + (int64_t)world_draw(world, 4000));
    if (past_tombstones) {
        fake_kafka_compact(world->kafka);
        fake_kafka_advance(world->kafka, settings->tombstone_retention_ms);
        fake_kafka_compact(world->kafka);
    }
    fake_kafka_stall(client, false);
}

static bool start_twin(struct world *world, const struct process *process)
{
    struct process *other =
        &world->processes[world_draw(world, (size_t)world->conditions.process_count)];
    if (other == process)
        return false;
    process_kill(other);
    other->next_identity = process->identity;
    return true;
}

/* Returns whether it came about. */
static bool inflict(struct world *world, struct thread *thread, enum mishap mishap)
{
    struct process *process = thread->process;
    switch (mishap) {
    case MISHAP_CALL_REJECTED:
    case MISHAP_CALL_NOT_DONE:
    case MISHAP_ANSWER_LOST:
        fake_kafka_fail(thread->broker, FAKE_ANY_STEP, 1, FAKE_REJECTED + mishap);
        return true;
    case MISHAP_KILL_WITH_DISK:
        process->disk_fate = DISK_LOST;
        if (world_draw(world, 2))
            process->next_identity = PROCESSES_MAX + world->identity_count++;
        process_kill(process);
        return true;
    case MISHAP_OLD_DISK:
        if (!process->earlier_disk.store) {
            process_copy_disk(world, process);
            return false;
        }
        process->disk_fate = DISK_SET_BACK;
        process_kill(process);
        return true;
    case MISHAP_KILL:
        process_kill(process);
        return true;
    case MISHAP_EVICTION:
        fake_kafka_evict(thread->broker);
        world_go_on(world, (int64_t)world_draw(world, 2000));
        return true;
    case MISHAP_STALL:
    case MISHAP_LONG_SLEEP:
        stall(world, thread->broker, mishap == MISHAP_LONG_SLEEP);
        return true;
    case MISHAP_PAUSE:
        world_go_on(world, (int64_t)world_draw(world, world_draw(world, 4) ? 500 : 8000));
        return true;
    case MISHAP_STOP:
        process->run_state.ending = true;
        return true;
    case MISHAP_TWIN:
        return start_twin(world, process);
    default:
        fake_kafka_compact(world->kafka);
        return true;
    }
}

static bool choose(struct world *world, enum fake_step step, enum mishap *mishap)
{
    const struct conditions *conditions = &world->conditions;
    if (conditions->planned_call) {
        *mishap = conditions->planned_mishap;
        return counts_for_plan(*mishap, step) && ++world->call_count == conditions->planned_call;
    }
    if (!conditions->mishaps || world_draw(world, (size_t)conditions->calm_odds *
                                                      (is_common(step) ? COMMON_CALL_RARITY : 1)))
        return false;
    *mishap = world_draw(world, MISHAP_KINDS);
    return conditions->mishaps & 1U << *mishap && (*mishap > MISHAP_ANSWER_LOST || can_fail(step));
}

void mishap_strike(void *context, struct broker *client, enum fake_step step)
{
    struct world *world = context;
    struct thread *thread = thread_of(world, client);
    if (!thread)
        return;
    int number = thread->process->number;
    ptrdiff_t thread_number = thread - thread->process->threads;
    int64_t call[] = {(int64_t)world->trace, number, thread_number, step,
                      fake_kafka_now_ms(world->kafka)};
    world->trace = hash_bytes((struct slice){(const char *)call, sizeof call});
    world->totals.commits += step == FAKE_COMMIT;

    enum mishap mishap;
    if (!world->storming || !choose(world, step, &mishap))
        return;
    log_debug("process %d thread %td, at step %d: %s", number, thread_number, step,
              mishap_names[mishap]);
    if (!inflict(world, thread, mishap))
        return;
    world->totals.mishaps[mishap]++;
    world->totals.mishaps_in_commits +=
        step == FAKE_SEND || step == FAKE_COMMIT || step == FAKE_END_TRANSACTION;
}
