#include "connectors/registry/registry.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/thread.h"
#include "connectors/registry/calls.h"

#define CALLER_WAIT_MS 2000
#define PAUSE_MS_MIN 100
#define PAUSE_MS_MAX 5000
#define REFUSAL_KEPT_MS 5000

/* Garbage can name any number of ids. */
#define REFUSALS_MAX 256
#define QUESTIONS_MAX 64

/* A question is bytes: one of these, a terminated subject, and then an id or a schema. */
enum {
    QUESTION_FIND = 'f',
    QUESTION_ADD = 'a',
};

struct answer {
    struct registered_schema schema;
    uint32_t id;
};

struct refusal {
    int64_t expires_ms;
    struct error error;
};

struct registry {
    const struct registry_settings *settings;
    atomic_bool closing;
    struct arena arena; /* The answers. Only the thread adds to it. */

    pthread_mutex_t lock; /* For all below. */
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    struct map answers, refusals; /* By question. */
    struct buffer questions[QUESTIONS_MAX];
    size_t question_count;
    int64_t asked_ms; /* When the thread began on the first question; 0 while it is idle. */
    int64_t pause_ms; /* 0 unless the last request met an outage. */
    int64_t resume_ms;
    struct error outage;
};

static void wait_for_change(struct registry *registry, int64_t duration_ms)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanos = until.tv_nsec + duration_ms * 1000000;
    until = (struct timespec){until.tv_sec + nanos / 1000000000, nanos % 1000000000};
    pthread_cond_timedwait(&registry->changed, &registry->lock, &until);
}

static void forget_refusals(struct registry *registry)
{
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&registry->refusals, &cursor));)
        free(item->value);
    map_free(&registry->refusals);
}

static void note_failure(struct registry *registry, struct slice question, const struct error *err)
{
    if (err->class == ERROR_RETRY) {
        registry->outage = *err;
        registry->pause_ms = MIN(MAX(registry->pause_ms * 2, PAUSE_MS_MIN), PAUSE_MS_MAX);
        registry->resume_ms = clock_steady_ms() + registry->pause_ms;
        return;
    }
    if (registry->refusals.count >= REFUSALS_MAX)
        forget_refusals(registry);
    struct map_item *item = map_place(&registry->refusals, question);
    if (!item->value)
        item->value = memory_alloc(sizeof(struct refusal));
    *(struct refusal *)item->value = (struct refusal){clock_steady_ms() + REFUSAL_KEPT_MS, *err};
}

static struct answer *put_question(struct registry_calls *calls, struct slice question,
                                   struct arena *arena, struct error *err)
{
    struct answer answer = {0};
    const char *subject = question.data + 1;
    struct slice rest = slice_after(question, strlen(subject) + 2);
    bool answered = question.data[0] == QUESTION_FIND
                        ? registry_fetch(calls, subject, rest, arena, &answer.schema, err)
                        : registry_register(calls, subject, rest, &answer.id, err);
    return answered ? memcpy(arena_alloc(arena, sizeof answer), &answer, sizeof answer) : NULL;
}

/* A question that met an outage leaves the queue too, and joins its end when it is asked again: one
 * that always fails must not keep the others waiting. */
static void serve_first(struct registry *registry, struct registry_calls *calls)
{
    struct buffer question = registry->questions[0];
    struct error err;
    registry->asked_ms = clock_steady_ms();
    pthread_mutex_unlock(&registry->lock);
    struct answer *answer = put_question(calls, buffer_slice(&question), &registry->arena, &err);
    pthread_mutex_lock(&registry->lock);
    registry->asked_ms = 0;
    if (answer || err.class != ERROR_RETRY)
        registry->pause_ms = 0;
    if (answer)
        map_place(&registry->answers, buffer_slice(&question))->value = answer;
    else
        note_failure(registry, buffer_slice(&question), &err);
    registry->question_count--;
    memmove(registry->questions, registry->questions + 1,
            registry->question_count * sizeof question);
    buffer_free(&question);
    pthread_cond_broadcast(&registry->changed);
}

static bool request(void *http, const struct endpoint *endpoint, const char *path,
                    struct slice body, struct http_reply *reply, struct error *err)
{
    return http_request(http, endpoint, path, body, reply, err);
}

static void *serve(void *context)
{
    struct registry *registry = context;
    const struct registry_settings *settings = registry->settings;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    struct registry_calls calls = {settings->endpoints, settings->endpoint_count, request,
                                   .context = http_new(settings, &registry->closing)};
    pthread_mutex_lock(&registry->lock);
    while (!registry->closing) {
        int64_t left_ms = registry->resume_ms - clock_steady_ms();
        if (registry->question_count == 0)
            pthread_cond_wait(&registry->changed, &registry->lock);
        else if (left_ms > 0)
            wait_for_change(registry, left_ms);
        else
            serve_first(registry, &calls);
    }
    pthread_mutex_unlock(&registry->lock);
    http_free(calls.context);
    return NULL;
}

static void enqueue(struct registry *registry, struct slice question)
{
    for (size_t i = 0; i < registry->question_count; i++)
        if (slice_equal(buffer_slice(&registry->questions[i]), question))
            return;
    if (registry->question_count == QUESTIONS_MAX)
        return;
    struct buffer copy = {0};
    buffer_set(&copy, question);
    registry->questions[registry->question_count++] = copy;
    pthread_cond_broadcast(&registry->changed);
}

static bool start_thread(struct registry *registry, struct error *err)
{
    registry->started = registry->started || thread_start(&registry->thread, serve, registry, err);
    if (!registry->started)
        err->class = ERROR_RETRY;
    return registry->started;
}

static const struct answer *await_answer(struct registry *registry, struct slice question,
                                         struct error *err)
{
    int64_t began_ms = registry->asked_ms ? registry->asked_ms : clock_steady_ms();
    for (;;) {
        const struct answer *answer = map_get(&registry->answers, question);
        if (answer || !start_thread(registry, err))
            return answer;
        int64_t now_ms = clock_steady_ms();
        const struct refusal *refusal = map_get(&registry->refusals, question);
        if (refusal && now_ms < refusal->expires_ms) {
            *err = refusal->error;
            return NULL;
        }
        enqueue(registry, question);
        if (registry->pause_ms) {
            *err = registry->outage;
            return NULL;
        }
        if (now_ms - began_ms >= CALLER_WAIT_MS) {
            error_set(err, ERROR_RETRY, "registry_unavailable",
                      "the schema registry is slow to answer");
            return NULL;
        }
        wait_for_change(registry, began_ms + CALLER_WAIT_MS - now_ms);
    }
}

static const struct answer *ask(struct registry *registry, unsigned kind, const char *subject,
                                struct slice rest, struct error *err)
{
    struct buffer question = {0};
    buffer_append_byte(&question, kind);
    buffer_append(&question, (struct slice){subject, strlen(subject) + 1});
    buffer_append(&question, rest);
    pthread_mutex_lock(&registry->lock);
    const struct answer *answer = await_answer(registry, buffer_slice(&question), err);
    pthread_mutex_unlock(&registry->lock);
    buffer_free(&question);
    return answer;
}

static bool find(void *context, const char *subject, struct slice id,
                 struct registered_schema *schema, struct error *err)
{
    const struct answer *answer = ask(context, QUESTION_FIND, subject, id, err);
    if (answer)
        *schema = answer->schema;
    return answer;
}

static bool add(void *context, const char *subject, struct slice text, uint32_t *id,
                struct error *err)
{
    const struct answer *answer = ask(context, QUESTION_ADD, subject, text, err);
    if (answer)
        *id = answer->id;
    return answer;
}

struct schema_registry registry_open(const struct registry_settings *settings)
{
    if (settings->endpoint_count == 0)
        return (struct schema_registry){0};
    struct registry *registry = memory_zeroed(1, sizeof *registry);
    registry->settings = settings;
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&registry->changed, &steady);
    pthread_condattr_destroy(&steady);
    pthread_mutex_init(&registry->lock, NULL);
    return (struct schema_registry){find, add, registry};
}

void registry_close(struct schema_registry handle)
{
    struct registry *registry = handle.context;
    if (!registry)
        return;
    pthread_mutex_lock(&registry->lock);
    registry->closing = true;
    pthread_cond_broadcast(&registry->changed);
    pthread_mutex_unlock(&registry->lock);
    if (registry->started)
        pthread_join(registry->thread, NULL);
    for (size_t i = 0; i < registry->question_count; i++)
        buffer_free(&registry->questions[i]);
    forget_refusals(registry);
    map_free(&registry->answers);
    arena_free(&registry->arena);
    pthread_cond_destroy(&registry->changed);
    pthread_mutex_destroy(&registry->lock);
    free(registry);
}
