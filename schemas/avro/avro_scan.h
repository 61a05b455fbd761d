/* avro_scan.h: the pieces of Avro's binary encoding, shared by reading and skipping.
 *
 * Each takes the bytes at `at` and returns the byte after what it took, or NULL with the fault
 * noted. None reads past the end, and none believes a length or a count that the rest cannot hold.
 */
#pragma once

#include "schemas/avro/avro_schema.h"

enum avro_fault {
    AVRO_FAULT_SHORT,
    AVRO_FAULT_INTEGER,
    AVRO_FAULT_BOOLEAN,
    AVRO_FAULT_LENGTH,
    AVRO_FAULT_COUNT,
    AVRO_FAULT_BLOCK,
    AVRO_FAULT_BRANCH,
    AVRO_FAULT_SYMBOL,
    AVRO_FAULT_UTF8,
    AVRO_FAULT_TRAILING,
    /* The limits. */
    AVRO_FAULT_LARGE,
    AVRO_FAULT_DEEP,
    AVRO_FAULT_WIDE,
};

struct avro_scan {
    const char *start, *end;
    enum avro_fault fault;
    const char *fault_at;
    struct slice field; /* The innermost that holds the fault. */
};

struct avro_scan avro_scan_of(struct slice bytes);

/* Returns NULL. */
static inline const char *avro_scan_fail(struct avro_scan *scan, const char *at,
                                         enum avro_fault fault)
{
    scan->fault = fault;
    scan->fault_at = at;
    return NULL;
}

static inline void avro_scan_blame(struct avro_scan *scan, const struct avro_member *field)
{
    if (!scan->field.data)
        scan->field = field->name;
}

/* Sets the ERROR_RECORD for the fault, and returns false. */
bool avro_scan_report(const struct avro_scan *scan, struct error *err);

const char *avro_scan_varint(struct avro_scan *scan, const char *at, uint64_t *number);

/* Leaves the number in its zigzag form. */
static inline __attribute__((always_inline)) const char *
avro_scan_zigzag(struct avro_scan *scan, const char *at, uint64_t *number)
{
    if (__builtin_expect(at < scan->end && (unsigned char)*at < 0x80, 1)) {
        *number = (unsigned char)*at;
        return at + 1;
    }
    return avro_scan_varint(scan, at, number);
}

static inline int64_t avro_signed(uint64_t zigzag)
{
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static inline const char *avro_scan_fixed(struct avro_scan *scan, const char *at, uint64_t size)
{
    return size <= (size_t)(scan->end - at) ? at + size
                                            : avro_scan_fail(scan, at, AVRO_FAULT_SHORT);
}

static inline __attribute__((always_inline)) const char *
avro_scan_bytes(struct avro_scan *scan, const char *at, struct slice *bytes)
{
    uint64_t zigzag;
    const char *data = avro_scan_zigzag(scan, at, &zigzag);
    if (!data)
        return NULL;
    if (zigzag & 1 || zigzag / 2 > (size_t)(scan->end - data))
        return avro_scan_fail(scan, at, AVRO_FAULT_LENGTH);
    *bytes = (struct slice){data, zigzag / 2};
    return data + bytes->size;
}

/* Takes a union's branch or an enum's symbol. */
static inline __attribute__((always_inline)) const char *
avro_scan_choice(struct avro_scan *scan, const char *at, const struct avro_node *node,
                 const struct avro_member **member)
{
    uint64_t zigzag;
    const char *after = avro_scan_zigzag(scan, at, &zigzag);
    if (!after)
        return NULL;
    if (zigzag & 1 || zigzag / 2 >= node->member_count)
        return avro_scan_fail(scan, at,
                              node->kind == AVRO_KIND_ENUM ? AVRO_FAULT_SYMBOL : AVRO_FAULT_BRANCH);
    *member = &node->members[zigzag / 2];
    return after;
}

/* Zeroed before the first block of an array or a map. */
struct avro_block {
    uint64_t count;  /* 0 after the last. */
    const char *end; /* If it says so. */
};

/* Checks that the block before ended where it said, and takes the head of the next. */
const char *avro_scan_block(struct avro_scan *scan, const char *at, const struct avro_node *node,
                            struct avro_block *block);
