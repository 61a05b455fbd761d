#include "schemas/decode/frame.h"

#include "base/pack.h"
#include "schemas/avro/avro_container.h"
#include "schemas/decode/registered.h"

#define SINGLE_OBJECT_MAGIC SLICE("\xc3\x01")
#define GLUE_HEADER_BYTES 18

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

static bool refuse_apicurio(enum record_part part, const char *where, struct error *err)
{
    error_set(err, ERROR_RECORD, "encoding_unsupported",
              "the record's %s is in Apicurio's own framing, which is not supported",
              record_part_name(part));
    error_detail(err, "It names its schema %s.", where);
    return error_hint(err,
                      "Have the converter write Confluent's framing, to a new topic: "
                      "apicurio.registry.as-confluent=true, apicurio.registry.use-id=contentId "
                      "and apicurio.registry.headers.enabled=false.");
}

static bool is_apicurio_header(struct slice name, enum record_part part)
{
    struct slice prefix = part == RECORD_KEY ? SLICE("apicurio.key.") : SLICE("apicurio.value.");
    if (!slice_starts_with(name, prefix))
        return false;
    name = slice_after(name, prefix.size);
    return slice_equal(name, SLICE("globalId")) || slice_equal(name, SLICE("contentId")) ||
           slice_equal(name, SLICE("contentHash")) || slice_equal(name, SLICE("artifactId"));
}

bool frame_read(const struct record *record, enum record_part part, struct frame *frame,
                struct error *err)
{
    struct slice bytes = record_bytes(record, part);
    struct slice name = part == RECORD_KEY ? SLICE("__key_schema_id") : SLICE("__value_schema_id");
    *frame = (struct frame){.body = bytes};
    if (!bytes.data)
        return true;
    struct slice header = NO_SLICE;
    bool apicurio = false;
    struct header each;
    for (size_t i = 0; record->headers.get && record->headers.get(record->headers.handle, i, &each);
         i++) {
        if (slice_equal(each.name, name))
            header = each.value;
        apicurio |= is_apicurio_header(each.name, part);
    }
    /* JSON needs no schema to be read. */
    if (apicurio && !header.data && bytes.size && bytes.data[0] != '{')
        return refuse_apicurio(part, "in a header", err);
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

bool frame_explain_unknown(const struct frame *frame, enum record_part part, struct error *err)
{
    if (err->class == ERROR_RECORD && slice_equal(frame->prefix, SLICE("\0\0\0\0\0")) &&
        frame->body.size >= id_sizes[0])
        refuse_apicurio(part, "by an id of 8 bytes", err);
    return false;
}

/* Version 3, then 5 for zlib or 0 for none, then the schema's UUID. */
static bool is_glue(struct slice bytes)
{
    return bytes.size >= GLUE_HEADER_BYTES && bytes.data[0] == 3 &&
           (bytes.data[1] == 0 || bytes.data[1] == 5);
}

/* Protobuf has no mark of its own. This takes bytes that start with one of the first three fields,
 * and are well-formed fields to their very end. */
static bool is_protobuf(struct slice bytes)
{
    enum {
        VARINT = 0,
        FIXED64 = 1,
        DELIMITED = 2,
        FIXED32 = 5
    };
    struct unpacker in = {.rest = bytes};
    while (in.rest.size && !in.failed) {
        uint64_t tag = unpack_varint(&in), type = tag & 7;
        if (type == VARINT)
            unpack_varint(&in);
        else if (type == DELIMITED)
            unpack_bytes(&in);
        else
            unpack_raw(&in, type == FIXED64 ? 8 : 4);
        in.failed |= tag < 8 || (type > DELIMITED && type != FIXED32);
    }
    return !in.failed && bytes.size && (unsigned char)bytes.data[0] < 4 << 3;
}

static const char *name_foreign(struct slice bytes)
{
    if (slice_starts_with(bytes, SINGLE_OBJECT_MAGIC))
        return "in Avro's single-object encoding";
    if (slice_starts_with(bytes, AVRO_CONTAINER_MAGIC))
        return "a whole Avro container";
    if (is_glue(bytes))
        return "in the framing of AWS Glue's schema registry";
    return is_protobuf(bytes) ? "in Protobuf" : NULL;
}

bool frame_refuse(struct slice bytes, enum record_part part, struct error *err)
{
    const char *foreign = name_foreign(bytes);
    if (foreign) {
        error_set(err, ERROR_RECORD, "encoding_unsupported",
                  "the record's %s is %s, which is not supported", record_part_name(part), foreign);
        return error_hint(
            err, "Have the source write JSON, or Avro in Confluent's wire format, to a new topic.");
    }
    error_set(err, ERROR_RECORD, "wrong_magic_byte",
              "the record's %s starts with 0x%02x, which is not a registry's magic byte",
              record_part_name(part), (unsigned char)bytes.data[0]);
    error_detail(err, "A schema id follows 0x00, and a GUID follows 0x01. No header names a "
                      "schema either.");
    return error_hint(err, "Check what else writes to this source. Avro must be written by a "
                           "serializer in Confluent's wire format.");
}

bool frame_is_foreign(struct slice bytes)
{
    return name_foreign(bytes);
}
