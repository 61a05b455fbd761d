#include "schemas/avro/avro_skip.h"

#include "schemas/avro/avro_scan.h"
#include "schemas/record/limits.h"

struct avro_skip {
    struct avro_scan scan;
    size_t values; /* Bounds the work where a schema makes many values of few bytes. */
};

static const char *skip_value(struct avro_skip *skip, const char *at, const struct avro_node *node,
                              unsigned level);

static const char *skip_items(struct avro_skip *skip, const char *at, const struct avro_node *node,
                              unsigned level)
{
    struct avro_block block = {0};
    while (at && (at = avro_scan_block(&skip->scan, at, node, &block)) && block.count) {
        if (node->kind == AVRO_KIND_ARRAY && node->item->empty)
            continue;
        for (; at && block.count; block.count--) {
            struct slice key;
            if (node->kind == AVRO_KIND_MAP)
                at = avro_scan_bytes(&skip->scan, at, &key);
            if (at)
                at = skip_value(skip, at, node->item, level);
        }
    }
    return at;
}

static const char *skip_fields(struct avro_skip *skip, const char *at, const struct avro_node *node,
                               unsigned level)
{
    for (size_t i = 0; at && i < node->member_count; i++) {
        at = skip_value(skip, at, node->members[i].node, level);
        if (!at)
            avro_scan_blame(&skip->scan, &node->members[i]);
    }
    return at;
}

static const char *skip_value(struct avro_skip *skip, const char *at, const struct avro_node *node,
                              unsigned level)
{
    struct avro_scan *scan = &skip->scan;
    const struct avro_member *branch;
    struct slice bytes;
    uint64_t number;
    if (++skip->values > RECORD_BYTES_MAX)
        return avro_scan_fail(scan, at, AVRO_FAULT_LARGE);
    if (node->empty)
        return at;
    switch (node->kind) {
    case AVRO_KIND_BOOLEAN:
        return avro_scan_fixed(scan, at, 1);
    case AVRO_KIND_FLOAT:
        return avro_scan_fixed(scan, at, 4);
    case AVRO_KIND_DOUBLE:
        return avro_scan_fixed(scan, at, 8);
    case AVRO_KIND_FIXED:
        return avro_scan_fixed(scan, at, node->size);
    case AVRO_KIND_INT:
    case AVRO_KIND_LONG:
    case AVRO_KIND_ENUM:
        return avro_scan_zigzag(scan, at, &number);
    case AVRO_KIND_BYTES:
    case AVRO_KIND_STRING:
        return avro_scan_bytes(scan, at, &bytes);
    case AVRO_KIND_UNION:
        at = avro_scan_choice(scan, at, node, &branch);
        return at ? skip_value(skip, at, branch->node, level) : NULL;
    default:
        if (level == NESTING_MAX)
            return avro_scan_fail(scan, at, AVRO_FAULT_DEEP);
        return node->kind == AVRO_KIND_RECORD ? skip_fields(skip, at, node, level + 1)
                                              : skip_items(skip, at, node, level + 1);
    }
}

bool avro_take_datum(const struct avro_node *node, struct slice *rest, struct slice *datum,
                     struct error *err)
{
    struct avro_skip skip = {.scan = avro_scan_of(*rest)};
    const char *after = skip_value(&skip, skip.scan.start, node, 0);
    if (!after)
        return avro_scan_report(&skip.scan, err);
    *datum = (struct slice){skip.scan.start, (size_t)(after - skip.scan.start)};
    *rest = slice_after(*rest, datum->size);
    return true;
}
