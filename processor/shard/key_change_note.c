#include "processor/shard/key_change_note.h"

#include "schemas/row/row.h"

/* A note's first byte. These numbers are stored, and the first two only by format 1. */
enum note_form {
    FORM_WANTED = 1, /* The askers. */
    FORM_DEPARTED,   /* The earlier key change, then the named row. */
    FORM_WHOLE,      /* All of struct key_change_note. */
};

struct key_change_note key_change_note_unpack(struct slice packed)
{
    struct key_change_note note = {0};
    struct unpacker in = {.rest = packed};
    unsigned form = packed.size ? unpack_byte(&in) : FORM_WANTED;
    if (form == FORM_WANTED)
        return (struct key_change_note){.askers = in.rest};
    note.departed = form == FORM_DEPARTED || unpack_byte(&in);
    note.earlier.key = unpack_bytes(&in);
    note.earlier.place = unpack_bytes(&in);
    if (form == FORM_WHOLE) {
        note.askers = unpack_bytes(&in);
        note.followers = unpack_bytes(&in);
        note.kept = unpack_bytes(&in);
    }
    note.named_row = in.rest;
    return note;
}

void key_change_note_pack(struct buffer *out, const struct key_change_note *note)
{
    buffer_append_byte(out, FORM_WHOLE);
    buffer_append_byte(out, note->departed);
    pack_bytes(out, note->earlier.key);
    pack_bytes(out, note->earlier.place);
    pack_bytes(out, note->askers);
    pack_bytes(out, note->followers);
    pack_bytes(out, note->kept);
    buffer_append(out, note->named_row);
}

struct slice key_change_note_pack_kept(struct arena *arena, const struct columns *columns,
                                       const struct entries *kept)
{
    struct buffer out = {0}, row = {0}, packed = {0};
    for (size_t i = 0; i < kept->count; i++) {
        struct entry entry = kept->items[i];
        row.size = packed.size = 0;
        row_to_named(&row, columns, entry.row);
        entry.row = buffer_slice(&row);
        entry_pack(&packed, &entry);
        pack_bytes(&out, entry.order);
        pack_bytes(&out, buffer_slice(&packed));
    }
    struct slice result = arena_copy(arena, buffer_slice(&out));
    buffer_free(&out);
    buffer_free(&row);
    buffer_free(&packed);
    return result;
}

bool key_change_note_unpack_kept(struct arena *arena, struct columns *columns, struct slice packed,
                                 struct entries *kept)
{
    struct head_reader reader = {.entries = {.rest = packed}};
    struct buffer row = {0};
    kept->count = 0;
    for (struct entry entry; head_next_entry(&reader, &entry);) {
        row.size = 0;
        row_from_named(&row, columns, entry.row, entry_tail(&entry));
        entry.row = arena_copy(arena, buffer_slice(&row));
        LIST_PUSH(*kept, entry);
    }
    buffer_free(&row);
    return !reader.entries.failed;
}
