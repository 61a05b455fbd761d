/* Seeded histories of two shards, compared with plain arrays. A failure names its seed. */
#include <stdio.h>

#include "base/map.h"
#include "tests/unit/store_support.h"

#define SEED_COUNT 20
#define BATCH_COUNT 60
#define SHARD_COUNT 2
#define KEY_COUNT 80
#define ORDER_COUNT 12
#define NOTE_COUNT 5

/* Values lie in the world's arena, so assigning a model takes a snapshot. */
struct model {
    struct slice heads[KEY_COUNT], entries[KEY_COUNT][ORDER_COUNT], notes[NOTE_COUNT];
};

struct logged_record {
    struct slice key, value;
};

struct subject {
    struct shard_state *shard;
    struct model now, logged, stored;
    LIST(struct logged_record) changelog;
    struct arena *arena;
};

struct world {
    char name[32];
    uint64_t random;
    struct arena arena;
    size_t cache_bytes;
    struct store *store;
    struct shard_cache *cache;
    struct subject subjects[SHARD_COUNT];
    struct slice keys[KEY_COUNT], orders[ORDER_COUNT];
};

/* In order, with names that are prefixes of others. The first closes each batch. */
static const struct slice NOTE_NAMES[NOTE_COUNT] = {
    {"commit", 6}, {"n", 1}, {"n\0", 2}, {"n\0\0", 3}, {"n\xff", 2},
};

/* In order: short keys, keys that share more than the sort's prefix, and keys that end in 0xff. */
static void name_keys(struct world *world)
{
    for (int i = 0; i < KEY_COUNT; i++) {
        char *key = i < 20   ? arena_format(&world->arena, "a%02d", i)
                    : i < 50 ? arena_format(&world->arena, "customer-number-%02d", i)
                    : i < 78 ? arena_format(&world->arena, "d%080d", i)
                             : arena_format(&world->arena, "\xff%c\xff", 0xfe + i - 78);
        world->keys[i] = slice_of(key);
    }
    for (int i = 0; i < ORDER_COUNT; i++)
        world->orders[i] = slice_of(arena_format(&world->arena, "%02d%*s", i, i % 3, ""));
}

static struct slice draw_value(struct world *world)
{
    size_t size = 1 + draw(&world->random, draw(&world->random, 10) ? 120 : 9000);
    char *bytes = arena_alloc(&world->arena, size);
    memset(bytes, (int)draw(&world->random, 256), size);
    return (struct slice){bytes, size};
}

static void check_that(const struct world *world, bool holds, const char *what)
{
    if (!holds)
        fail_msg("%s: %s", world->name, what);
}

static void put_entry(struct world *world, struct subject *subject, struct key_slot *slot,
                      size_t key, size_t order, struct slice entry)
{
    subject->now.entries[key][order] = entry;
    shard_state_put_entry(subject->shard, slot, world->orders[order], entry);
}

/* Mostly mirrored if the key has entries. A key without any is sometimes removed. */
static void put_head(struct world *world, struct subject *subject, struct key_slot *slot,
                     size_t key)
{
    const struct slice *entries = subject->now.entries[key];
    size_t end = ORDER_COUNT;
    while (end > 0 && entries[end - 1].size == 0)
        end--;
    bool mirrored = end > 0 && draw(&world->random, 8);
    struct buffer head = {0};
    if (end > 0 || draw(&world->random, 3))
        pack_bytes(&head, slice_after(draw_value(world), 1));
    if (mirrored) {
        pack_bytes(&head, world->orders[end - 1]);
        pack_bytes(&head, entries[end - 1]);
    }
    subject->now.heads[key] = arena_copy(&world->arena, buffer_slice(&head));
    shard_state_put_head(subject->shard, slot, buffer_slice(&head), mirrored);
    buffer_free(&head);
}

static void change_key(struct world *world, struct subject *subject, struct key_slot *slot,
                       size_t key)
{
    bool erase = draw(&world->random, 12) == 0;
    for (size_t order = 0; erase && order < ORDER_COUNT; order++)
        if (subject->now.entries[key][order].size)
            put_entry(world, subject, slot, key, order, NO_SLICE);
    for (size_t count = erase ? 0 : draw(&world->random, 4); count > 0; count--) {
        size_t order = draw(&world->random, ORDER_COUNT);
        put_entry(world, subject, slot, key, order,
                  draw(&world->random, 4) ? draw_value(world) : NO_SLICE);
    }
    put_head(world, subject, slot, key);
}

/* Returns -1 or ORDER_COUNT if there is no such entry. */
static int model_seek(const struct slice *entries, enum seek seek, int order)
{
    if (seek == SEEK_AT)
        return entries[order].size ? order : -1;
    do
        order += seek == SEEK_AFTER ? 1 : -1;
    while (order >= 0 && order < ORDER_COUNT && entries[order].size == 0);
    return order;
}

/* Walks on from each result, passing it back in, and sometimes jumps. */
static void check_seeks(struct world *world, struct subject *subject, struct key_slot *slot,
                        size_t key)
{
    const struct slice *entries = subject->now.entries[key];
    int at = -1;
    struct slice order = NO_SLICE, entry;
    for (size_t count = draw(&world->random, 10); count > 0; count--) {
        if (at < 0 || at == ORDER_COUNT || draw(&world->random, 4) == 0) {
            at = (int)draw(&world->random, ORDER_COUNT);
            order = world->orders[at];
        }
        enum seek seek = (enum seek)draw(&world->random, 3);
        at = model_seek(entries, seek, at);
        bool found = shard_state_seek_entry(subject->shard, slot, seek, order, &order, &entry);
        check_that(world, found == (at >= 0 && at < ORDER_COUNT), "a seek's outcome");
        if (found)
            check_that(world,
                       slice_equal(order, world->orders[at]) && slice_equal(entry, entries[at]),
                       "a seek's result");
    }
}

static void run_chunk(struct world *world, struct subject *subject)
{
    size_t count = draw(&world->random, draw(&world->random, 6) ? 6 : 150);
    size_t spread = draw(&world->random, 2) ? KEY_COUNT : 4;
    size_t numbers[150];
    struct slice keys[150] = {0};
    struct key_slot *slots[150];
    for (size_t i = 0; i < count; i++) {
        numbers[i] = draw(&world->random, spread);
        keys[i] = world->keys[numbers[i]];
    }
    shard_state_fetch(subject->shard, keys, count, slots);
    for (size_t i = 0; i < count; i++) {
        check_that(world, slice_equal(key_slot_head(slots[i]), subject->now.heads[numbers[i]]),
                   "a head");
        check_seeks(world, subject, slots[i], numbers[i]);
        if (draw(&world->random, 4))
            change_key(world, subject, slots[i], numbers[i]);
    }
}

static void change_note(struct world *world, struct subject *subject, size_t note)
{
    struct buffer value = {0};
    shard_state_get_note(subject->shard, NOTE_NAMES[note], &value);
    check_that(world, slice_equal(buffer_slice(&value), subject->now.notes[note]), "a note");
    buffer_free(&value);
    subject->now.notes[note] = note == 0 || draw(&world->random, 3) ? draw_value(world) : NO_SLICE;
    shard_state_put_note(subject->shard, NOTE_NAMES[note], subject->now.notes[note]);
}

static void keep_record(void *context, struct slice key, struct slice value, bool last)
{
    struct subject *subject = context;
    assert_int_equal(last, slice_equal(key, SLICE("ncommit")));
    LIST_PUSH(subject->changelog,
              (struct logged_record){arena_copy(subject->arena, key),
                                     value.data ? arena_copy(subject->arena, value) : NO_SLICE});
}

static void end_batch(struct world *world, struct subject *subject)
{
    change_note(world, subject, 0);
    size_t first = subject->changelog.count;
    shard_state_log(subject->shard, COMMIT, keep_record, subject);
    const struct logged_record *records = subject->changelog.items;
    for (size_t i = first; i < subject->changelog.count; i++)
        for (size_t j = first; j < i; j++)
            check_that(world, !slice_equal(records[i].key, records[j].key), "one record a key");
    shard_state_copy(subject->shard)->changelog_offset = (int64_t)subject->changelog.count;
    subject->logged = subject->now;
}

static void check_next(const struct world *world, struct store_cursor *cursor, struct slice key,
                       struct slice order, struct slice value)
{
    struct slice got_key, got_value;
    if (value.size)
        check_that(
            world,
            store_cursor_next(cursor, &got_key, &got_value) && slice_starts_with(got_key, key) &&
                slice_equal(slice_after(got_key, key.size), order) && slice_equal(got_value, value),
            "a stored record");
}

static void check_end(const struct world *world, struct store_cursor *cursor)
{
    struct slice key, value;
    struct error err;
    check_that(world, !store_cursor_next(cursor, &key, &value), "nothing else stored");
    check_done(store_cursor_close(cursor, &err), &err);
}

static void check_store(const struct world *world, uint32_t space, const struct model *model)
{
    struct store_cursor *heads = store_cursor_new(world->store, space, FAMILY_HEAD);
    struct store_cursor *entries = store_cursor_new(world->store, space, FAMILY_ENTRY);
    struct store_cursor *notes = store_cursor_new(world->store, space, FAMILY_NOTE);
    for (size_t key = 0; key < KEY_COUNT; key++) {
        check_next(world, heads, world->keys[key], NO_SLICE, model->heads[key]);
        for (size_t order = 0; order < ORDER_COUNT; order++)
            check_next(world, entries, world->keys[key], world->orders[order],
                       model->entries[key][order]);
    }
    for (size_t note = 0; note < NOTE_COUNT; note++)
        check_next(world, notes, NOTE_NAMES[note], NO_SLICE, model->notes[note]);
    check_end(world, heads);
    check_end(world, entries);
    check_end(world, notes);
}

/* Restores from the shard's own offset, and stops before `end`. Skips what compaction took. */
static void restore_until(struct shard_state *shard, const struct subject *subject,
                          const bool *compacted, size_t end)
{
    struct error err;
    for (size_t at = (size_t)shard_state_copy(shard)->changelog_offset; at < end; at++) {
        const struct logged_record *record = &subject->changelog.items[at];
        if (!compacted || !compacted[at])
            check_done(shard_state_restore(shard, record->key, record->value, (int64_t)at, &err),
                       &err);
    }
}

static void finish_restore(struct shard_state *shard, const struct subject *subject,
                           const bool *compacted)
{
    struct error err;
    restore_until(shard, subject, compacted, subject->changelog.count);
    check_done(shard_state_restore_flush(shard, &err), &err);
    assert_false(shard_state_copy(shard)->partial);
}

/* Drops the open batch and all since the checkpoint, and catches up from the changelog. */
static void abandon(struct world *world, int32_t index)
{
    struct subject *subject = &world->subjects[index];
    struct error err;
    shard_state_close(subject->shard);
    subject->shard = open_shard(world->cache, "t", index, 0);
    check_store(world, shard_state_space(subject->shard), &subject->stored);
    if (draw(&world->random, 4) == 0)
        check_done(shard_state_wipe(subject->shard, &err), &err);
    finish_restore(subject->shard, subject, NULL);
    subject->now = subject->stored = subject->logged;
}

static void checkpoint_all(struct world *world)
{
    checkpoint(world->cache);
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        struct subject *subject = &world->subjects[i];
        subject->stored = subject->logged;
        check_store(world, shard_state_space(subject->shard), &subject->stored);
    }
}

static void run_batch(struct world *world)
{
    bool due = false;
    for (size_t steps = 1 + draw(&world->random, 5); steps > 0; steps--) {
        size_t index = draw(&world->random, SHARD_COUNT), action = draw(&world->random, 40);
        if (action == 0)
            abandon(world, (int32_t)index);
        else if (action < 8)
            change_note(world, &world->subjects[index], draw(&world->random, NOTE_COUNT));
        else
            run_chunk(world, &world->subjects[index]);
        if (draw(&world->random, 2))
            due = shard_cache_trim(world->cache);
    }
    for (size_t i = 0; i < SHARD_COUNT; i++)
        end_batch(world, &world->subjects[i]);
    if (draw(&world->random, due ? 2 : 6) == 0)
        checkpoint_all(world);
}

/* Compacts the records before `end` as Kafka does. The caller frees the marks. */
static bool *compact(const struct subject *subject, size_t end, bool drop_tombstones)
{
    const struct logged_record *records = subject->changelog.items;
    bool *compacted = memory_zeroed(subject->changelog.count, sizeof *compacted);
    struct map seen = {0};
    for (size_t at = end; at-- > 0;) {
        struct map_item *item = map_place(&seen, records[at].key);
        compacted[at] = item->value || (drop_tombstones && !records[at].value.data);
        item->value = compacted;
    }
    map_free(&seen);
    return compacted;
}

static void check_restore(struct world *world, const struct subject *subject, int32_t index)
{
    size_t count = subject->changelog.count;
    bool *compacted =
        compact(subject, index % 2 ? count : draw(&world->random, count), draw(&world->random, 2));
    struct shard_state *shard = open_shard(world->cache, "restored", index, 0);
    for (size_t interruptions = draw(&world->random, 3); interruptions > 0; interruptions--) {
        restore_until(shard, subject, compacted, draw(&world->random, count));
        checkpoint(world->cache); /* It must not store the offset of records that are held. */
        shard_state_close(shard);
        shard = open_shard(world->cache, "restored", index, 0);
    }
    finish_restore(shard, subject, compacted);
    check_store(world, shard_state_space(shard), &subject->logged);
    shard_state_close(shard);
    free(compacted);
}

static void open_world(struct world *world)
{
    world->store = open_store(world->name);
    world->cache = shard_cache_new(world->store, world->cache_bytes);
    for (int32_t i = 0; i < SHARD_COUNT; i++) {
        world->subjects[i].shard = open_shard(world->cache, "t", i, 0);
        world->subjects[i].arena = &world->arena;
    }
}

static void close_world(struct world *world)
{
    for (size_t i = 0; i < SHARD_COUNT; i++)
        shard_state_close(world->subjects[i].shard);
    shard_cache_free(world->cache);
    store_close(world->store);
}

static void run_seed(unsigned seed)
{
    static const size_t budgets[] = {1, 60 * KIB, 120 * KIB, 400 * KIB, 64 * MIB};
    struct world *world = memory_zeroed(1, sizeof *world);
    snprintf(world->name, sizeof world->name, "seed %u", seed);
    world->random = seed;
    world->cache_bytes = budgets[seed % ARRAY_COUNT(budgets)];
    name_keys(world);
    for (int run = 0; run < 2; run++) {
        open_world(world);
        for (int batch = 0; batch < BATCH_COUNT / 2; batch++)
            run_batch(world);
        checkpoint_all(world);
        for (int32_t i = 0; run == 1 && i < SHARD_COUNT; i++)
            check_restore(world, &world->subjects[i], i);
        close_world(world);
    }
    for (size_t i = 0; i < SHARD_COUNT; i++)
        free(world->subjects[i].changelog.items);
    disk_remove(world->name);
    arena_free(&world->arena);
    free(world);
}

static void test_cache_store_and_restore_agree_with_the_model(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < SEED_COUNT; seed++)
        run_seed(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_cache_store_and_restore_agree_with_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
