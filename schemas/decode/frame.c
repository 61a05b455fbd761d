#include "schemas/decode/frame.h"

#include "schemas/codec/avro_container.h"

#define SINGLE_OBJECT_MAGIC SLICE("\xc3\x01")

/* What follows each magic byte: an id, or a GUID. */
static const size_t id_sizes[] = {4, 16};

static bool frame_starts(struct slice bytes)
{
    return bytes.size && (unsigned char)bytes.data[0] < ARRAY_COUNT(id_sizes);
}

static size_t frame_size(struct slice bytes)
{
    return 1 + id_sizes[(unsigned char)bytes.data[0]];
}

bool frame_read(const struct record *record, enum record_part part, struct frame *frame,
                struct error *err)
{
    struct slice bytes = record_bytes(record, part);
    struct slice name = part == RECORD_KEY ? SLICE("__key_schema_id") : SLICE("__value_schema_id");
    *frame = (struct frame){.body = bytes};
    if (!bytes.data)
        return true;
    struct slice header = record_header(record, name);
    if (header.data) {
        if (!frame_starts(header) || header.size != frame_size(header)) {
            error_set(err, ERROR_RECORD, "frame_malformed",
                      "the header \"%.*s\" holds no schema id", SLICE_ARGS(name));
            return error_hint(err, "It must be the byte 0x01 and a GUID of 16 bytes, or 0x00 and "
                                   "an id of 4. Check what else writes to this source.");
        }
        frame->id = slice_after(header, 1);
    } else if (frame_starts(bytes)) {
        if (bytes.size < frame_size(bytes)) {
            error_set(err, ERROR_RECORD, "frame_malformed",
                      "the record's %s starts with a registry's magic byte, but ends within the "
                      "schema id",
                      record_part_name(part));
            return error_hint(err, "Check what else writes to this source.");
        }
        frame->prefix = (struct slice){bytes.data, frame_size(bytes)};
        frame->id = slice_after(frame->prefix, 1);
        frame->body = slice_after(bytes, frame->prefix.size);
    }
    return true;
}

bool frame_refuse(struct slice bytes, enum record_part part, struct error *err)
{
    const char *name = record_part_name(part);
    if (slice_starts_with(bytes, SINGLE_OBJECT_MAGIC)) {
        error_set(err, ERROR_RECORD, "encoding_unsupported",
                  "the record's %s is in Avro's single-object encoding, which is not supported",
                  name);
        error_detail(err, "It names its schema by a fingerprint, which a registry cannot look up.");
    } else if (slice_starts_with(bytes, AVRO_CONTAINER_MAGIC)) {
        error_set(err, ERROR_RECORD, "encoding_unsupported",
                  "the record's %s is a whole Avro container, which is read only as a file", name);
    } else {
        error_set(err, ERROR_RECORD, "wrong_magic_byte",
                  "the record's %s starts with 0x%02x, which is not a registry's magic byte", name,
                  (unsigned char)bytes.data[0]);
        error_detail(err, "A schema id follows 0x00, and a GUID follows 0x01. No header names a "
                          "schema either.");
    }
    return error_hint(err, "Check what else writes to this source. Avro must be written by a "
                           "serializer in Confluent's wire format.");
}

bool frame_is_foreign(struct slice bytes)
{
    return slice_starts_with(bytes, SINGLE_OBJECT_MAGIC) ||
           slice_starts_with(bytes, AVRO_CONTAINER_MAGIC);
}
