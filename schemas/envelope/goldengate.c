/* goldengate.c: Oracle GoldenGate's operation formatter, which has `before` and `after`, and its
 * row formatter, which has the columns beside the metadata. An update has only the columns that
 * changed. */
#include "schemas/envelope/envelope.h"

#define FLAG_SUFFIX SLICE("_isMissing")

static const char *const metadata[] = {"table", "op_type",      "op_ts",  "current_ts",
                                       "pos",   "primary_keys", "tokens", NULL};

/* The column that a member such as "NAME_isMissing" speaks of. Empty for any other member. */
static struct slice flagged_name(const struct json_token *member)
{
    struct slice name = member->name;
    if (member->kind != JSON_BOOLEAN || name.size <= FLAG_SUFFIX.size ||
        !slice_equal(slice_after(name, name.size - FLAG_SUFFIX.size), FLAG_SUFFIX))
        return NO_SLICE;
    return (struct slice){name.data, name.size - FLAG_SUFFIX.size};
}

/* A flag stands beside its column, so the search spreads from there. Returns 0 if there is none. */
static size_t find_near(const struct json_token *row, size_t place, struct slice name)
{
    for (size_t distance = 1; distance < row->span; distance++) {
        if (distance < place && slice_equal(row[place - distance].name, name))
            return place - distance;
        if (place + distance < row->span && slice_equal(row[place + distance].name, name))
            return place + distance;
    }
    return 0;
}

/* The image without `marks`, its flags, and the columns that they call missing. */
static const struct json_token *read_image(struct reading *reading, const struct json_token *image,
                                           const char *const *marks)
{
    const struct json_token *all = envelope_without(reading, image, marks);
    bool *dropped = arena_zeroed(&reading->arena, all->span, sizeof *dropped);
    for (size_t i = 1; i < all->span; i++) {
        struct slice name = flagged_name(&all[i]);
        dropped[i] |= name.size > 0;
        if (name.size && envelope_says(&all[i], SLICE("true")))
            dropped[find_near(all, i, name)] = true;
    }
    struct json_token *row = envelope_object(reading, image, all->span);
    for (size_t i = 1; i < all->span; i++)
        if (!dropped[i])
            envelope_add(row, &all[i]);
    return row;
}

static bool read_images(struct reading *reading, struct event *event, struct error *err)
{
    static const char *const none[] = {NULL};
    const struct json_token *message = reading->message;
    const struct json_token *before = envelope_member(message, "before");
    const struct json_token *after = envelope_member(message, "after");
    if (!json_member(message, SLICE("before")) && !json_member(message, SLICE("after"))) {
        event->row = read_image(reading, message, metadata);
        event->marks = message;
        return true;
    }
    bool deletes = event->kind == EVENT_DELETE;
    if (before ? before->kind != JSON_OBJECT : deletes)
        return envelope_refuse("before", "an object", err);
    if (after ? after->kind != JSON_OBJECT : !deletes)
        return envelope_refuse("after", "an object", err);
    event->row = read_image(reading, deletes ? before : after, none);
    event->old_row = before && event->sparse ? read_image(reading, before, none) : NULL;
    event->key_in_old_row = event->old_row;
    return true;
}

static bool decode(struct reading *reading, struct event *event, struct error *err)
{
    const struct json_token *message = reading->message;
    const struct json_token *op = envelope_member(message, "op_type");
    const struct json_token *position = envelope_member(message, "pos");
    if (!op)
        return envelope_refuse_foreign("a GoldenGate message", "op_type", err);
    if (!envelope_is_among(op, WORDS("I", "U", "D", "T")))
        return envelope_refuse("op_type", "one of I, U, D and T", err);
    char letter = op->text.data[1];
    event->kind = letter == 'D' ? EVENT_DELETE : letter == 'T' ? EVENT_TRUNCATE : EVENT_UPSERT;
    event->operation = op;
    event->provenance = provenance_of(PRODUCER_GOLDENGATE);
    event->provenance.inserts = letter == 'I';
    event->source = message;
    event->table.table = envelope_text(envelope_member(message, "table"));
    event->sparse = letter == 'U' && envelope_leaves_out_unchanged(event);
    event->row_has_key = event->old_row_sparse = true;
    return envelope_time(envelope_member(message, "op_ts"), "op_ts", event, err) &&
           (envelope_is_blank(position) ||
            envelope_wide_position(position, "pos", &event->position, err)) &&
           (letter == 'T' || read_images(reading, event, err));
}

static bool matches(const struct reading *reading)
{
    const struct json_token *message = reading->message;
    const struct json_token *op = envelope_member(message, "op_type");
    bool timed = envelope_has(message, "op_ts", JSON_STRING);
    bool placed = envelope_has(message, "pos", JSON_STRING);
    if (!op || op->kind != JSON_STRING || op->text.size != 3)
        return false;
    if (envelope_has(message, "before", JSON_OBJECT) || envelope_has(message, "after", JSON_OBJECT))
        return timed || placed;
    return timed && placed && envelope_has(message, "table", JSON_STRING);
}

static size_t name_keys(struct reading *reading, const struct slice **names)
{
    return envelope_names(reading, envelope_member(reading->message, "primary_keys"), names);
}

const struct format format_goldengate = {
    .name = "goldengate",
    .option = "goldengate",
    .enveloped = true,
    .whole_rows = true,
    .matches = matches,
    .decode = decode,
    .name_keys = name_keys,
};
