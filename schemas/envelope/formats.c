/* formats.c: the table of formats, and the choice among them. */
#include "schemas/envelope/debezium.h"

static bool decode_plain(struct reading *reading, struct event *event, struct error *err)
{
    (void)err;
    event->row = reading->message;
    return true;
}

const struct format format_plain = {
    .name = "plain",
    .option = "plain",
    .flat = true,
    .decode = decode_plain,
};

/* The first to match wins. A feed's columns can be anything, another format's envelope too, so the
 * feeds come first. Of those with one option, the last is its default. */
static const struct format *const formats[] = {
    &format_iud,         &format_delta,     &format_cloudevents_mongodb,
    &format_cloudevents, &format_mongodb,   &format_debezium,
    &format_canal,       &format_maxwell,   &format_goldengate,
    &format_dms,         &format_flattened, &format_plain,
};

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
        if (strcmp(formats[i]->name, name) == 0)
            return formats[i];
    return NULL;
}

const struct format *format_detect(const char *option, struct reading *reading)
{
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
        if ((!option || strcmp(formats[i]->option, option) == 0) && formats[i]->matches &&
            formats[i]->matches(reading))
            return formats[i];
    return NULL;
}

const struct format *format_default(const char *option)
{
    for (size_t i = ARRAY_COUNT(formats); option && i-- > 0;)
        if (strcmp(formats[i]->option, option) == 0)
            return formats[i];
    return &format_plain;
}

bool format_is_undecisive(const char *option, const struct reading *reading)
{
    return (!option || strcmp(option, format_debezium.option) == 0) &&
           debezium_is_notice(reading->message);
}
