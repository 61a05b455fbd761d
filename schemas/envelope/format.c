#include "schemas/envelope/format.h"

static bool has(const struct json_token *object, const char *name)
{
    return json_member(object, slice_of(name)) != NULL;
}

static bool is_wrapped(const struct json_token *message)
{
    const struct json_token *schema = json_member(message, SLICE("schema"));
    const struct json_token *payload = json_member(message, SLICE("payload"));
    return schema && payload && message->span == 1 + schema->span + payload->span;
}

static bool matches_inline_schema(const struct json_token *message)
{
    return is_wrapped(message) && has(json_member(message, SLICE("schema")), "type");
}

static bool matches_flattened(const struct json_token *message)
{
    return has(message, "__op") || has(message, "__deleted");
}

static bool matches_maxwell(const struct json_token *message)
{
    return has(message, "database") && has(message, "table") && has(message, "type") &&
           has(message, "ts") && (has(message, "data") || has(message, "sql"));
}

static bool matches_canal(const struct json_token *message)
{
    return has(message, "isDdl") && has(message, "type") && has(message, "database");
}

static bool matches_goldengate(const struct json_token *message)
{
    return has(message, "op_type") && (has(message, "op_ts") || has(message, "pos"));
}

static bool matches_dms(const struct json_token *message)
{
    return has(json_member(message, SLICE("metadata")), "record-type");
}

static bool matches_delta(const struct json_token *message)
{
    return has(message, "_change_type") && has(message, "_commit_version");
}

static bool matches_iud(const struct json_token *message)
{
    return has(message, "__change") && has(message, "__seq");
}

static bool matches_anything(const struct json_token *message)
{
    (void)message;
    return true;
}

static bool decode_plain(const struct json_token *message, struct event *event, struct error *err)
{
    (void)err;
    event->row = message;
    return true;
}

const struct format format_plain = {
    .name = "plain",
    .matches = matches_anything,
    .decode = decode_plain,
};

static const struct format *const formats[] = {
    &format_debezium,
    &(const struct format){.name = "JSON with an inline schema", .matches = matches_inline_schema},
    &(const struct format){.name = "flattened Debezium", .matches = matches_flattened},
    &(const struct format){.name = "canal", .matches = matches_canal},
    &(const struct format){.name = "maxwell", .matches = matches_maxwell},
    &(const struct format){.name = "goldengate", .matches = matches_goldengate},
    &(const struct format){.name = "dms", .matches = matches_dms},
    &(const struct format){.name = "delta-cdf", .matches = matches_delta},
    &(const struct format){.name = "iud", .matches = matches_iud},
    &format_plain,
};

const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++)
        if (formats[i]->decode && strcmp(formats[i]->name, name) == 0)
            return formats[i];
    return NULL;
}

const struct format *format_detect(const struct json_token *message)
{
    size_t i = 0;
    while (!formats[i]->matches(message))
        i++;
    return formats[i];
}

bool format_is_tombstone(const struct json_token *message)
{
    return message->kind == JSON_NULL ||
           (message->span == 3 && is_wrapped(message) && message[1].kind == JSON_NULL &&
            message[2].kind == JSON_NULL);
}
