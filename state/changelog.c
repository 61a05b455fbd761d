#include "state/changelog.h"

#include <inttypes.h>
#include <stdlib.h>

#include "schemas/record/limits.h"
#include "state/mirrored_head.h"
#include "state/shard_state_internal.h"

struct logger {
    void (*emit)(void *context, struct slice key, struct slice value, bool last);
    void *context;
    struct buffer *key, *value;
    const struct key_slot *slot;
};

static void start_record(struct logger *logger, enum family family, struct slice key,
                         enum changelog_kind kind)
{
    logger->key->size = logger->value->size = 0;
    buffer_append_byte(logger->key, family);
    buffer_append(logger->key, key);
    pack_varint(logger->value, FORMAT_VERSION);
    buffer_append_byte(logger->value, kind);
}

static void end_record(struct logger *logger, struct slice rest, bool last)
{
    if (!logger->emit)
        return;
    buffer_append(logger->value, rest);
    logger->emit(logger->context, buffer_slice(logger->key),
                 rest.size ? buffer_slice(logger->value) : NO_SLICE, last);
}

static void log_entry(void *context, struct slice order, struct slice entry)
{
    struct logger *logger = context;
    start_record(logger, FAMILY_ENTRY, key_slot_key(logger->slot), CHANGELOG_VALUE);
    buffer_append(logger->key, order);
    end_record(logger, entry, false);
}

/* The head's own entry is left to the mirrored record. */
static void log_unmirrored_entry(void *context, struct slice order, struct slice entry)
{
    const struct logger *logger = context;
    struct mirrored_head head = mirrored_head_unpack(key_slot_head(logger->slot));
    if (slice_equal(order, head.order))
        assert(slice_equal(entry, head.entry));
    else
        log_entry(context, order, entry);
}

static void log_mirrored_key(struct logger *logger, struct key_slot *slot)
{
    struct mirrored_head head = mirrored_head_unpack(key_slot_head(slot));
    entry_tree_log(slot->entries, log_unmirrored_entry, logger);

    start_record(logger, FAMILY_ENTRY, key_slot_key(slot), CHANGELOG_MIRRORED);
    buffer_append(logger->key, head.order);
    pack_varint(logger->value, slot->key_size);
    pack_bytes(logger->value, head.summary);
    end_record(logger, head.entry, false);
}

static void log_key(struct logger *logger, struct key_slot *slot)
{
    logger->slot = slot;
    if (slot->flags & SLOT_MIRRORED) {
        log_mirrored_key(logger, slot);
    } else {
        entry_tree_log(slot->entries, log_entry, logger);
        start_record(logger, FAMILY_HEAD, key_slot_key(slot), CHANGELOG_VALUE);
        end_record(logger, key_slot_head(slot), false);
    }
}

static void log_notes(struct logger *logger, struct shard_state *state, struct slice closing)
{
    for (size_t i = 0; i < state->unlogged_notes.count; i++) {
        struct unwritten_note *note = state->unlogged_notes.items[i];
        note->unlogged = false;
        if (slice_equal(note->name, closing))
            continue;
        start_record(logger, FAMILY_NOTE, note->name, CHANGELOG_VALUE);
        end_record(logger, buffer_slice(&note->value), false);
    }
    state->unlogged_notes.count = 0;
}

static void log_commit(struct logger *logger, struct shard_state *state, struct slice closing)
{
    struct buffer note = {0};
    shard_state_get_note(state, closing, &note);
    assert(note.size > 0 || state->failure);
    start_record(logger, FAMILY_NOTE, closing, CHANGELOG_COMMIT);
    end_record(logger, buffer_slice(&note), true);
    buffer_free(&note);
}

void shard_state_log(struct shard_state *state, struct slice closing,
                     void (*emit)(void *context, struct slice key, struct slice value, bool last),
                     void *context)
{
    struct shard_cache *cache = state->cache;
    struct logger logger = {emit, context, &cache->key, &cache->value, NULL};
    log_notes(&logger, state, closing);
    size_t count = state->unlogged_keys.count;
    const uint32_t *numbers = state->unlogged_keys.items;
    for (size_t i = 0; i < count; i++) {
        if (emit)
            log_key(&logger, shard_cache_visit(cache, numbers, count, i));
        key_table_slot(&cache->keys, numbers[i])->flags &= ~(SLOT_UNLOGGED | SLOT_MIRRORED);
    }
    LIST_FREE(state->unlogged_keys);
    if (emit)
        log_commit(&logger, state, closing);
}

static bool refuse_newer(uint64_t version, int64_t offset, struct error *err)
{
    error_set(err, ERROR_TABLE, "changelog_too_new",
              "the changelog record at offset %" PRId64 " has a newer format", offset);
    error_detail(err, "It has format %" PRIu64 ", and this Tideline reads up to format %d.",
                 version, FORMAT_VERSION);
    return error_hint(err, "Upgrade this member to the Tideline that wrote it.");
}

static bool refuse_damaged(int64_t offset, struct error *err)
{
    error_set(err, ERROR_TABLE, "changelog_damaged",
              "the changelog record at offset %" PRId64 " is damaged", offset);
    return error_hint(err, "Check that nothing but Tideline writes to the changelog topic. To "
                           "rebuild the table from its source, run under a new --name.");
}

static bool decode_mirrored(struct slice key, struct unpacker *in, struct changelog_record *record)
{
    struct unpacker key_in = {.rest = slice_after(key, 1)};
    record->head_key = unpack_raw(&key_in, unpack_varint(in));
    record->summary = unpack_bytes(in);
    return !key_in.failed;
}

static bool decode_kind(struct slice key, struct unpacker *in, struct changelog_record *record)
{
    record->kind = unpack_byte(in);
    switch (record->kind) {
    case CHANGELOG_COMMIT:
        return key.data[0] == FAMILY_NOTE;
    case CHANGELOG_MIRRORED:
        return key.data[0] == FAMILY_ENTRY && decode_mirrored(key, in, record);
    case CHANGELOG_VALUE:
        return true;
    }
    return false;
}

bool changelog_decode(struct slice key, struct slice value, int64_t offset,
                      struct changelog_record *record, struct error *err)
{
    *record = (struct changelog_record){.kind = CHANGELOG_VALUE};
    struct unpacker in = {.rest = value};
    uint64_t version = unpack_varint(&in);
    if (version > FORMAT_VERSION)
        return refuse_newer(version, offset, err);
    int family = key.size ? key.data[0] : 0;
    if (family != FAMILY_ENTRY && family != FAMILY_HEAD && family != FAMILY_NOTE)
        return refuse_damaged(offset, err);
    if (value.size == 0)
        return true;
    if (version == 0 || !decode_kind(key, &in, record) || in.rest.size == 0)
        return refuse_damaged(offset, err);
    record->value = in.rest;
    return true;
}
