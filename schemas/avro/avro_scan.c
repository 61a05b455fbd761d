#include "schemas/avro/avro_scan.h"

#include <endian.h>

#include "schemas/record/limits.h"

struct avro_scan avro_scan_of(struct slice bytes)
{
    const char *start = bytes.data ? bytes.data : "";
    return (struct avro_scan){.start = start, .end = start + bytes.size};
}

/* Packs the low seven bits of eight bytes. */
static uint64_t squeeze(uint64_t word)
{
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

const char *avro_scan_varint(struct avro_scan *scan, const char *at, uint64_t *number)
{
    const char *next = at;
    unsigned shift = 0;
    uint64_t sum = 0;
    if (scan->end - at >= 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        word = le64toh(word);
        uint64_t stops = ~word & 0x8080808080808080;
        sum = squeeze(word & (stops ^ (stops - 1)));
        if (stops) {
            *number = sum;
            return at + (unsigned)__builtin_ctzll(stops) / 8 + 1;
        }
        next += 8;
        shift = 56;
    }
    for (; next < scan->end; shift += 7) {
        uint64_t byte = (unsigned char)*next++;
        if (shift == 63 && byte > 1)
            return avro_scan_fail(scan, at, AVRO_FAULT_INTEGER);
        sum |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            *number = sum;
            return next;
        }
    }
    return avro_scan_fail(scan, next, AVRO_FAULT_SHORT);
}

const char *avro_scan_block(struct avro_scan *scan, const char *at, const struct avro_node *node,
                            struct avro_block *block)
{
    if (block->end && block->end != at)
        return avro_scan_fail(scan, at, AVRO_FAULT_BLOCK);
    uint64_t zigzag;
    const char *first = avro_scan_zigzag(scan, at, &zigzag);
    if (!first)
        return NULL;
    *block = (struct avro_block){zigzag / 2 + (zigzag & 1), NULL};
    if (zigzag & 1) {
        struct slice items;
        block->end = avro_scan_bytes(scan, first, &items);
        if (!block->end)
            return NULL;
        first = items.data;
    }
    bool weightless = node->kind == AVRO_KIND_ARRAY && node->item->empty;
    if (!weightless && block->count > (size_t)(scan->end - first))
        return avro_scan_fail(scan, at, AVRO_FAULT_COUNT);
    /* As JSON, an item and its comma take two bytes or more. */
    if (block->count > RECORD_BYTES_MAX / 2)
        return avro_scan_fail(scan, at, AVRO_FAULT_LARGE);
    return first;
}

bool avro_scan_report(const struct avro_scan *scan, struct error *err)
{
    static const char *const causes[] = {
        [AVRO_FAULT_SHORT] = "it ends too early",
        [AVRO_FAULT_INTEGER] = "an integer is too large for its type",
        [AVRO_FAULT_BOOLEAN] = "a boolean is neither 0 nor 1",
        [AVRO_FAULT_LENGTH] = "a length is negative, or passes the end",
        [AVRO_FAULT_COUNT] = "more items are declared than the rest can hold",
        [AVRO_FAULT_BLOCK] = "a block of items is not of its declared size",
        [AVRO_FAULT_BRANCH] = "a union has no such branch",
        [AVRO_FAULT_SYMBOL] = "an enum has no such symbol",
        [AVRO_FAULT_UTF8] = "invalid UTF-8",
        [AVRO_FAULT_TRAILING] = "more follows the value",
    };
    size_t byte = (size_t)(scan->fault_at - scan->start) + 1;
    switch (scan->fault) {
    case AVRO_FAULT_LARGE:
        error_set(err, ERROR_RECORD, "record_too_large",
                  "as JSON, the Avro record is above the limit of %zu MiB", RECORD_BYTES_MAX / MIB);
        error_hint(err, "Leave its large columns out at the source.");
        break;
    case AVRO_FAULT_DEEP:
        error_set(err, ERROR_RECORD, "nesting_too_deep",
                  "Avro nesting passes the limit of %d levels at byte %zu", NESTING_MAX, byte);
        error_hint(err, "Flatten the value, or send it as a string.");
        break;
    case AVRO_FAULT_WIDE:
        error_set(err, ERROR_RECORD, "too_many_columns",
                  "an Avro map passes the limit of %d columns at byte %zu", COLUMNS_MAX, byte);
        error_hint(err, "Send fewer columns, or send some of them as one string.");
        break;
    default:
        error_set(err, ERROR_RECORD, "avro_malformed", "malformed Avro at byte %zu: %s", byte,
                  causes[scan->fault]);
        error_hint(err, "Check that it was written with this schema. An id means another schema "
                        "in another registry.");
    }
    if (scan->field.data)
        error_detail(err, "It is in the field \"%.*s\".", SLICE_ARGS(scan->field));
    return false;
}
