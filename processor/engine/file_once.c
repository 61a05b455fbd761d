#include "processor/engine/file_once.h"

#include "base/log.h"
#include "base/pack.h"
#include "state/notes.h"

static const struct flow *flow_of(const struct file_once *once)
{
    return &once->shard->setup.table->flows[once->flow];
}

static void put(const struct file_once *once, struct slice file, uint64_t number)
{
    struct buffer name = {0};
    struct buffer value = {0};
    buffer_append_byte(&name, NOTE_ONCE);
    buffer_append_byte(&name, once->flow);
    buffer_append(&name, file);
    pack_varint(&value, number);
    shard_state_put_note(once->shard->setup.state, buffer_slice(&name), buffer_slice(&value));
    once->shard->dirty = true;
    buffer_free(&name);
    buffer_free(&value);
}

static void set_phase(struct file_once *once, enum once_phase phase)
{
    once->phase = phase;
    put(once, NO_SLICE, phase);
}

static void remember(struct file_once *once, struct slice file, int64_t size)
{
    int64_t *kept = arena_alloc(&once->arena, sizeof *kept);
    *kept = size;
    map_place(&once->sizes, file)->value = kept;
}

/* The phase sorts before the files. */
static bool load_note(void *context, struct slice name, struct slice value, struct error *err)
{
    struct file_once *once = context;
    struct unpacker in = {.rest = value};
    uint64_t number = unpack_varint(&in);
    if (in.failed || name.size == 0 || number > (name.size == 1 ? ONCE_FINISHED : INT64_MAX))
        return error_damaged(err, "end of a ONCE flow");
    if ((unsigned char)name.data[0] != once->flow)
        return true;
    if (name.size == 1)
        once->phase = (enum once_phase)number;
    else if (once->phase == ONCE_READING)
        remember(once, slice_after(name, 1), (int64_t)number);
    return true;
}

bool file_once_load(struct file_once *once, struct shard *shard, uint32_t flow, struct error *err)
{
    *once = (struct file_once){.shard = shard, .flow = flow};
    if (!notes_visit(shard->setup.store, shard_state_space(shard->setup.state), NOTE_ONCE,
                     load_note, once, err))
        return false;
    if (!flow_of(once)->once && once->phase != ONCE_UNSTARTED)
        set_phase(once, ONCE_UNSTARTED);
    return true;
}

void file_once_free(struct file_once *once)
{
    map_free(&once->sizes);
    arena_free(&once->arena);
}

static int64_t limit_size(void *context, const char *file, int64_t size)
{
    struct file_once *once = context;
    if (once->phase == ONCE_UNSTARTED)
        remember(once, slice_of(file), size);
    const int64_t *end = map_get(&once->sizes, slice_of(file));
    return end ? MIN(*end, size) : 0;
}

struct file_source *file_once_open(struct file_once *once, struct file_options options,
                                   bool *must_commit, struct error *err)
{
    const struct flow *flow = flow_of(once);
    if (flow->once) {
        options.once = true;
        options.limit = limit_size;
        options.limit_context = once;
    }
    struct file_source *source = file_source_open(flow->source->path, options, err);
    if (!source || !flow->once || once->phase != ONCE_UNSTARTED)
        return source;
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&once->sizes, &cursor));)
        put(once, item->key, (uint64_t)((const int64_t *)item->value)[0]);
    set_phase(once, ONCE_READING);
    *must_commit = true;
    return source;
}

void file_once_save(struct file_once *once, const struct file_source *source)
{
    if (once->phase != ONCE_READING || !file_source_ended(source))
        return;
    set_phase(once, ONCE_FINISHED);
    log_info("flow \"%s\" has read its source once, and will read no more", flow_of(once)->name);
}
