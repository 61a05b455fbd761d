#include "schemas/envelope/format.h"

static bool decode_plain(struct reading *reading, struct event *event, struct error *err)
{
    (void)err;
    event->row = reading->message;
    return true;
}

const struct format format_plain = {
    .name = "plain",
    .option = "plain",
    .decode = decode_plain,
};

/* Of those with one option, the last is its default. */
static const struct format *const formats[] = {
    &format_debezium,
    &format_plain,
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
            formats[i]->matches(reading->message))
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

void reading_begin(struct reading *reading, const struct record *record,
                   const struct json_token *message)
{
    reading->record = record;
    reading->message = message;
    reading->index = 0;
    arena_reset(&reading->arena);
}

void reading_free(struct reading *reading)
{
    arena_free(&reading->arena);
    buffer_free(&reading->scratch);
    for (size_t i = 0; i < ARRAY_COUNT(reading->documents); i++)
        json_document_free(&reading->documents[i]);
}
