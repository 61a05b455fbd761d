#include "processor/engine/file_ahead.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Applying is one thread's work, and more than these would wait for it. */
#define THREADS_MAX 4
#define AHEADS_MAX 4
#define AHEAD_BYTES (4 * MIB)

/* What a thread takes at a time. The others wait for the last of these. */
#define SLICE_RECORDS 16

/* A binder keeps scratch for its largest record, so only the shard's own gets larger ones. */
#define BOUND_BYTES_MAX (256 * KIB)

/* One thread's means to bind. */
struct thread_context {
    struct binder *binder; /* NULL if it must be made anew, with the columns. */
    struct columns columns;
    struct arena arenas[2]; /* One has the chunk being applied, and the other the next. */
};

struct file_ahead {
    struct ahead_setup setup;
    struct thread_context *thread_contexts[THREADS_MAX];
    uint64_t definition_revision, columns_revision, shape; /* That the bindings hold under. */
    unsigned arena;

    /* What an advance was given, and which of its jobs have been taken. */
    size_t accepted, capacity;
    int64_t now_ms;
    pthread_mutex_t polling;
    bool polled, binds;
    atomic_bool writing;
    atomic_size_t next_record;

    struct chunk chunk;
    struct error failure;
    struct record records[CHUNK_RECORDS];
    struct binding bindings[CHUNK_RECORDS]; /* BOUND_UNDECIDED where a record is unbound. */
};

bool file_threads_open(struct file_threads *pool, int threads, size_t table_count,
                       size_t *cache_bytes, struct error *err)
{
    if (threads <= 1)
        return true;
    size_t aheads = MIN(MIN(table_count, AHEADS_MAX), *cache_bytes / 4 / AHEAD_BYTES);
    *cache_bytes -= aheads * AHEAD_BYTES;
    pool->free_aheads = (unsigned)aheads;
    pool->pool = thread_pool_new((unsigned)MIN(threads, THREADS_MAX), err);
    return pool->pool;
}

struct file_ahead *file_ahead_new(const struct ahead_setup *setup)
{
    if (!setup->pool || setup->pool->free_aheads == 0)
        return NULL;
    setup->pool->free_aheads--;
    struct file_ahead *ahead = memory_zeroed(1, sizeof *ahead);
    ahead->setup = *setup;
    ahead->chunk.records = ahead->records;
    pthread_mutex_init(&ahead->polling, NULL);
    for (unsigned i = 0; i < thread_pool_size(setup->pool->pool); i++)
        ahead->thread_contexts[i] = memory_zeroed(1, sizeof(struct thread_context));
    return ahead;
}

static void clear_thread_context(struct thread_context *thread_context)
{
    binder_free(thread_context->binder);
    thread_context->binder = NULL;
    columns_free(&thread_context->columns);
}

void file_ahead_free(struct file_ahead *ahead)
{
    if (!ahead)
        return;
    for (unsigned i = 0; i < thread_pool_size(ahead->setup.pool->pool); i++) {
        clear_thread_context(ahead->thread_contexts[i]);
        arena_free(&ahead->thread_contexts[i]->arenas[0]);
        arena_free(&ahead->thread_contexts[i]->arenas[1]);
        free(ahead->thread_contexts[i]);
    }
    ahead->setup.pool->free_aheads++;
    pthread_mutex_destroy(&ahead->polling);
    free(ahead);
}

static bool is_current(const struct file_ahead *ahead)
{
    const struct shard *shard = ahead->setup.shard;
    return ahead->definition_revision == shard->setup.definition->revision &&
           ahead->columns_revision == shard->columns.revision && ahead->shape == shard->drift.shape;
}

static void prepare_thread_contexts(struct file_ahead *ahead)
{
    const struct shard *shard = ahead->setup.shard;
    const struct shard_setup *setup = &shard->setup;
    ahead->arena = !ahead->arena;
    for (unsigned i = 0; i < thread_pool_size(ahead->setup.pool->pool); i++) {
        struct thread_context *thread_context = ahead->thread_contexts[i];
        arena_reset(&thread_context->arenas[ahead->arena]);
        if (!is_current(ahead))
            clear_thread_context(thread_context);
        if (thread_context->binder)
            continue;
        thread_context->binder =
            binder_new(setup->table, setup->definition, ahead->setup.flow, setup->registry);
        columns_copy(&thread_context->columns, &shard->columns);
    }
    ahead->definition_revision = setup->definition->revision;
    ahead->columns_revision = shard->columns.revision;
    ahead->shape = shard->drift.shape;
    /* The first commit with rows warns of the names that the shard's own binder has not met. */
    ahead->binds =
        shard->stored_column_count > 0 || bind_saw_all(shard->binders[ahead->setup.flow]);
    ahead->next_record = 0;
}

/* False if the record must take the usual way. */
static bool bind_whole(const struct file_ahead *ahead, struct thread_context *thread_context,
                       const struct record *record, struct binding *binding)
{
    if (!thread_context->binder || record->key.size + record->value.size > BOUND_BYTES_MAX)
        return false;
    struct arena *arena = &thread_context->arenas[ahead->arena];
    struct error err;
    bool bound = bind_record(thread_context->binder, record, arena, binding, &err);
    if (bound && binding->more)
        return false;
    if (bound && binding->kind == BOUND_CHANGES) {
        struct change *own = &binding->changes[binding->count - 1];
        bound = own->kind != CHANGE_UPSERT ||
                bind_row(thread_context->binder, own, &thread_context->columns, arena, &err);
    }
    /* A registry that is away must not be asked for each record. */
    if (thread_context->columns.revision == ahead->columns_revision &&
        (bound || err.class == ERROR_RECORD))
        return bound && drift_knows_row(ahead->setup.shard, thread_context->binder);
    clear_thread_context(thread_context);
    return false;
}

static void poll_next(struct file_ahead *ahead)
{
    pthread_mutex_lock(&ahead->polling);
    if (!ahead->polled) {
        file_source_accept(ahead->setup.source, ahead->accepted);
        bool polled = file_source_poll(ahead->setup.source, ahead->records, ahead->capacity,
                                       &ahead->chunk.count, &ahead->failure);
        ahead->chunk.failure = polled ? NULL : &ahead->failure;
    }
    ahead->polled = true;
    pthread_mutex_unlock(&ahead->polling);
}

static void bind_share(struct file_ahead *ahead, unsigned member, const struct record *records,
                       size_t count)
{
    for (size_t at;
         ahead->binds && (at = atomic_fetch_add(&ahead->next_record, SLICE_RECORDS)) < count;)
        for (size_t i = at; i < MIN(at + SLICE_RECORDS, count); i++)
            if (!bind_whole(ahead, ahead->thread_contexts[member], &records[i],
                            &ahead->bindings[i]))
                ahead->bindings[i].kind = BOUND_UNDECIDED;
}

static void work(void *context, unsigned member)
{
    struct file_ahead *ahead = context;
    if (member == 0)
        shard_apply(ahead->setup.shard, ahead->now_ms);
    poll_next(ahead);
    if (!atomic_exchange(&ahead->writing, true))
        for (size_t i = 0; i < ahead->setup.sink_count; i++)
            file_sink_write_aside(ahead->setup.sinks[i]);
    bind_share(ahead, member, ahead->records, ahead->chunk.count);
}

bool file_ahead_advance(struct file_ahead *ahead, size_t accepted, size_t capacity, int64_t now_ms)
{
    prepare_thread_contexts(ahead);
    for (size_t i = 0; i < ahead->setup.sink_count; i++)
        file_sink_set_aside(ahead->setup.sinks[i]);
    ahead->accepted = accepted;
    ahead->capacity = MIN(capacity, CHUNK_RECORDS);
    ahead->now_ms = now_ms;
    ahead->polled = false;
    ahead->writing = false;
    thread_pool_run(ahead->setup.pool->pool, work, ahead);
    return ahead->chunk.count || ahead->chunk.failure;
}

struct given {
    struct file_ahead *ahead;
    const struct record *records;
    size_t count;
    void (*meanwhile)(void *context);
    void *context;
};

static void bind_given(void *context, unsigned member)
{
    const struct given *given = context;
    if (member == 0)
        given->meanwhile(given->context);
    bind_share(given->ahead, member, given->records, given->count);
}

void file_ahead_bind(struct file_ahead *ahead, const struct record *records, size_t count,
                     void (*meanwhile)(void *context), void *context)
{
    assert(count <= CHUNK_RECORDS);
    prepare_thread_contexts(ahead);
    thread_pool_run(ahead->setup.pool->pool, bind_given,
                    &(struct given){ahead, records, count, meanwhile, context});
}

bool file_ahead_chunk(const struct file_ahead *ahead, uint32_t flow, struct chunk *chunk)
{
    if (!ahead || ahead->setup.flow != flow)
        return false;
    *chunk = ahead->chunk;
    return true;
}

struct binding *file_ahead_binding(struct file_ahead *ahead, size_t index)
{
    struct binding *binding = &ahead->bindings[index];
    return ahead->binds && is_current(ahead) && binding->kind != BOUND_UNDECIDED ? binding : NULL;
}
