/* iud.c: Tideline's own feed, so that pipelines chain. `__seq` is the position, and `__stamp`, of
 * whatever kind, stands for the commit time. */
#include "schemas/envelope/envelope.h"

static const char *const marks[] = {"__change", "__seq", "__stamp", "__late", NULL};

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *message = reading->message;
    const struct json_token *change = envelope_member(message, "__change");
    const struct json_token *sequence = envelope_member(message, "__seq");
    if (!change || !sequence)
        return envelope_refuse_foreign("from an iud feed", change ? "__seq" : "__change", err);
    if (!envelope_is_among(change, WORDS("I", "U", "D")))
        return envelope_refuse("__change", "one of I, U and D", err);

    event->kind = envelope_says(change, SLICE("\"D\"")) ? EVENT_DELETE : EVENT_UPSERT;
    event->operation = change;
    event->row = envelope_without(reading, message, marks);
    event->marks = message;
    event->stamp = envelope_member(message, "__stamp");
    event->provenance = provenance_of(PRODUCER_TIDELINE);
    event->row_has_key = true;
    event->position.count = 1;
    /* A stamp that is no time leaves the event without one. */
    if (event->stamp && event->stamp->kind == JSON_STRING) {
        struct error ignored;
        envelope_time(event->stamp, "__stamp", event, &ignored);
    }
    return envelope_number(sequence, "__seq", &event->position.parts[0], err);
}

static bool matches(const struct reading *reading)
{
    return envelope_has(reading->message, "__change", JSON_STRING) &&
           envelope_member(reading->message, "__seq");
}

const struct format format_iud = {
    .name = "iud",
    .option = "iud",
    .enveloped = true,
    .flat = true,
    .matches = matches,
    .decode = decode,
};
