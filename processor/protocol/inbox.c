#include "processor/protocol/inbox.h"

#include "base/pack.h"
#include "schemas/record/limits.h"

static void pack_nullable(struct buffer *out, struct slice bytes)
{
    pack_varint(out, bytes.data ? bytes.size + 1 : 0);
    if (bytes.data)
        buffer_append(out, bytes);
}

static struct slice unpack_nullable(struct unpacker *in)
{
    uint64_t size = unpack_varint(in);
    return size ? unpack_raw(in, size - 1) : NO_SLICE;
}

enum record_flag {
    FLAG_FROM_FILE = 1,
    FLAG_FROM_CSV = 2,
    FLAG_FAULT = 4,
};

static void pack_record(struct buffer *out, const struct record *record)
{
    pack_bytes(out, slice_of(record->source));
    pack_varint(out, (record->from_file ? FLAG_FROM_FILE : 0) |
                         (record->from_csv ? FLAG_FROM_CSV : 0) | (record->fault ? FLAG_FAULT : 0));
    if (record->fault) {
        pack_bytes(out, slice_of(record->fault->code));
        pack_bytes(out, slice_of(record->fault->message));
        pack_bytes(out, slice_of(record->fault->hint));
    }
    pack_signed(out, record->partition);
    pack_signed(out, record->offset);
    pack_signed(out, record->timestamp_ms);
    pack_nullable(out, record->key);
    pack_nullable(out, record->value);
    struct header header;
    size_t count = 0;
    while (record->headers.get && record->headers.get(record->headers.handle, count, &header))
        count++;
    pack_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        record->headers.get(record->headers.handle, i, &header);
        pack_bytes(out, header.name);
        pack_nullable(out, header.value);
    }
}

static void unpack_record(struct unpacker *in, struct arena *arena, struct record *record)
{
    record->source = arena_text(arena, unpack_bytes(in));
    uint64_t flags = unpack_varint(in);
    record->from_file = flags & FLAG_FROM_FILE;
    record->from_csv = flags & FLAG_FROM_CSV;
    if (flags & FLAG_FAULT) {
        struct record_fault *fault = arena_alloc(arena, sizeof *fault);
        fault->code = arena_text(arena, unpack_bytes(in));
        fault->message = arena_text(arena, unpack_bytes(in));
        fault->hint = arena_text(arena, unpack_bytes(in));
        record->fault = fault;
    }
    record->partition = (int32_t)unpack_signed(in);
    record->offset = unpack_signed(in);
    record->timestamp_ms = unpack_signed(in);
    record->key = unpack_nullable(in);
    record->value = unpack_nullable(in);
    uint64_t count = unpack_varint(in);
    if (count > in->rest.size) {
        in->failed = true;
        return;
    }
    struct header *items = arena_alloc(arena, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i].name = unpack_bytes(in);
        items[i].value = unpack_nullable(in);
    }
    record->headers = headers_of(arena, items, count);
}

void inbox_pack(struct buffer *out, const struct inbox_message *inbox_message)
{
    buffer_append_byte(out, FORMAT_VERSION);
    buffer_append_byte(out, inbox_message->kind);
    pack_varint(out, inbox_message->revision);
    if (inbox_message->kind == INBOX_RECORD || inbox_message->kind == INBOX_REDRIVE) {
        pack_varint(out, inbox_message->flow);
        pack_varint(out, inbox_message->serial);
        pack_record(out, &inbox_message->record);
        return;
    }
    pack_bytes(out, inbox_message->asker_key);
    pack_bytes(out, inbox_message->asker_order);
    pack_bytes(out, inbox_message->key_change.key);
    pack_bytes(out, inbox_message->key_change.place);
    pack_bytes(out, inbox_message->named_row);
    buffer_append_byte(out, inbox_message->follows);
}

bool inbox_unpack(struct inbox_message *inbox_message, struct slice packed, struct arena *arena,
                  struct error *err)
{
    struct unpacker in = {.rest = packed};
    unsigned version = unpack_byte(&in);
    *inbox_message = (struct inbox_message){.kind = (enum inbox_kind)unpack_byte(&in)};
    inbox_message->revision = unpack_varint(&in);
    if (!format_version_is_known(version) || inbox_message->kind < INBOX_RECORD ||
        inbox_message->kind > INBOX_SNAPSHOT) {
        in.failed = true;
    } else if (inbox_message->kind == INBOX_RECORD || inbox_message->kind == INBOX_REDRIVE) {
        inbox_message->flow = (uint32_t)unpack_varint(&in);
        inbox_message->serial = unpack_varint(&in);
        unpack_record(&in, arena, &inbox_message->record);
    } else {
        inbox_message->asker_key = unpack_bytes(&in);
        inbox_message->asker_order = unpack_bytes(&in);
        inbox_message->key_change.key = unpack_bytes(&in);
        inbox_message->key_change.place = unpack_bytes(&in);
        inbox_message->named_row = unpack_bytes(&in);
        inbox_message->follows = version > 1 && unpack_byte(&in);
    }
    if (!in.failed)
        return true;
    error_set(err, ERROR_TABLE, "inbox_unreadable",
              "an inbox message is not in this version's format");
    return error_hint(err, "If a newer Tideline wrote it, upgrade this member. Nothing else may "
                           "write to an inbox topic.");
}
