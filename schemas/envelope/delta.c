/* delta.c: the rows of a Delta Lake change data feed. Within a version they have no order, and only
 * an update's preimage tells of a changed key. So deletes and preimages both remove the row, ahead
 * of their version's other changes. Only where the removals are known to come last can a preimage
 * tell that its key has stayed, and leave the row alone. */
#include "base/text.h"
#include "schemas/envelope/envelope.h"
#include "schemas/types/instant.h"

static const char *const marks[] = {"_change_type", "_commit_version", "_commit_timestamp", NULL};

/* Writers differ in the unit of an epoch count. Its size tells, for any time from 1974 on. */
static bool read_time(const struct json_token *token, struct event *event, struct error *err)
{
    uint64_t count;
    if (!text_to_unsigned(envelope_bare(token), &count))
        return envelope_time(token, "_commit_timestamp", event, err);
    uint64_t unit_ns = NANOS_PER_SECOND;
    for (; unit_ns > 1 && count >= 100000000000; count /= 1000)
        unit_ns /= 1000;
    return envelope_epoch(token, "_commit_timestamp", unit_ns, event, err);
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *message = reading->message;
    const struct json_token *type = envelope_member(message, "_change_type");
    const struct json_token *version = envelope_member(message, "_commit_version");
    const struct json_token *time = envelope_member(message, "_commit_timestamp");
    if (!type || !version)
        return envelope_refuse_foreign("a Delta change row",
                                       type ? "_commit_version" : "_change_type", err);
    event->preimage = envelope_says(type, SLICE("\"update_preimage\""));
    event->leads = event->preimage || envelope_says(type, SLICE("\"delete\""));
    struct slice order =
        event->leads ? record_header(reading->record, REMOVALS_LAST_HEADER) : NO_SLICE;
    event->yields = event->preimage ? order.size > 0 : slice_equal(order, ROWS_REWRITTEN);
    if (!event->leads && !envelope_is_among(type, WORDS("insert", "update_postimage")))
        return envelope_refuse("_change_type",
                               "one of insert, update_preimage, update_postimage and delete", err);

    event->kind = event->leads ? EVENT_DELETE : EVENT_UPSERT;
    event->operation = type;
    event->provenance = provenance_of(PRODUCER_DELTA);
    event->row = envelope_without(reading, message, marks);
    event->marks = message;
    event->row_has_key = true;
    event->stamp = time ? NULL : version;
    event->position.count = 1;
    return envelope_number(version, "_commit_version", &event->position.parts[0], err) &&
           (!time || read_time(time, event, err));
}

static bool matches(const struct reading *reading)
{
    return envelope_has(reading->message, "_change_type", JSON_STRING) &&
           envelope_member(reading->message, "_commit_version");
}

const struct format format_delta = {
    .name = "delta-cdf",
    .option = "delta-cdf",
    .enveloped = true,
    .flat = true,
    .matches = matches,
    .decode = decode,
};
