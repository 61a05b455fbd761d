#include "tests/bench/message.h"

#include <string.h>
#include <time.h>

/* It does without printf, which would take most of the time of filling a topic. */
struct writer {
    char *at;
    bool avro;
    bool spells_times;
};

enum presence {
    REQUIRED,
    OPTIONAL
};

static char *spell(char *at, const char *text)
{
    return mempcpy(at, text, strlen(text));
}

static inline char *spell_digits(char *at, uint64_t value, unsigned base, int width_min)
{
    char digits[20];
    int count = 0;
    for (; value || count < width_min; value /= base)
        digits[sizeof digits - ++count] = "0123456789abcdef"[value % base];
    return mempcpy(at, digits + sizeof digits - count, count);
}

static void put_varint(struct writer *out, uint64_t value)
{
    for (value *= 2; value >= 128; value >>= 7)
        *out->at++ = (char)(value | 128);
    *out->at++ = (char)value;
}

static void put_name(struct writer *out, const char *name, enum presence presence)
{
    if (!out->avro)
        out->at = spell(spell(spell(out->at, out->at[-1] == '{' ? "\"" : ",\""), name), "\":");
    else if (presence == OPTIONAL)
        put_varint(out, 1);
}

static void put_brace(struct writer *out, char brace)
{
    if (!out->avro)
        *out->at++ = brace;
}

static void put_literal(struct writer *out, const char *name, const char *json, char avro)
{
    put_name(out, name, REQUIRED);
    if (out->avro)
        *out->at++ = avro;
    else
        out->at = spell(out->at, json);
}

static void put_null(struct writer *out, const char *name)
{
    put_literal(out, name, "null", 0);
}

static void put_boolean(struct writer *out, const char *name, bool value)
{
    put_literal(out, name, value ? "true" : "false", (char)value);
}

static void put_number(struct writer *out, const char *name, enum presence presence, uint64_t value)
{
    put_name(out, name, presence);
    if (out->avro)
        put_varint(out, value);
    else
        out->at = spell_digits(out->at, value, 10, 1);
}

/* `text` is escaped already, if the output is JSON. */
static void put_string(struct writer *out, const char *name, enum presence presence,
                       const char *text)
{
    put_name(out, name, presence);
    if (out->avro) {
        put_varint(out, strlen(text));
        out->at = spell(out->at, text);
    } else {
        out->at = spell(spell(spell(out->at, "\""), text), "\"");
    }
}

static void put_micros(struct writer *out, const char *name, uint64_t micros)
{
    if (!out->spells_times) {
        put_number(out, name, REQUIRED, micros);
        return;
    }
    char text[40];
    struct tm parts;
    time_t seconds = (time_t)(micros / 1000000);
    size_t length = strftime(text, sizeof text, "%FT%T.", gmtime_r(&seconds, &parts));
    *spell_digits(text + length, micros % 1000000, 10, 6) = 0;
    put_string(out, name, REQUIRED, text);
}

static void put_id(struct writer *out, const struct events *events, uint32_t key)
{
    if (events->key_kind != KEY_STRING) {
        put_number(out, "order_id", REQUIRED, key);
        return;
    }
    char text[40];
    uint64_t half = events_mix(key);
    *spell_digits(spell_digits(spell(text, "ord-"), half, 16, 16), events_mix(half), 16, 16) = 0;
    put_string(out, "order_id", REQUIRED, text);
}

/* Numbers, text, flags and nulls. One column in five changes with each event. */
static void put_more_columns(struct writer *out, uint32_t columns, uint64_t fixed, uint64_t varying)
{
    for (uint32_t column = 11; column <= columns; column++) {
        char name[32], text[32];
        *spell_digits(spell(name, "column_"), column, 10, 1) = 0;
        uint64_t value = events_mix((column % 5 ? fixed : varying) + column);
        if (value % 8 == 0) {
            put_null(out, name);
        } else if (column % 4 == 0) {
            put_boolean(out, name, value >> 63);
        } else if (column % 4 == 1) {
            *spell_digits(text, value >> 16, 16, 1) = 0;
            put_string(out, name, OPTIONAL, text);
        } else {
            put_number(out, name, OPTIONAL, value >> 44);
        }
    }
}

/* A row is a function of its key and of the number of the event that wrote it. */
static void put_row(struct writer *out, const struct events *events, uint32_t key, uint32_t number)
{
    static const char *const statuses[] = {"placed",  "paid",      "packed",
                                           "shipped", "delivered", "returned"};
    static const char *const cities[] = {"Lisbon",    "Zürich",  "Osaka",  "Nairobi",
                                         "São Paulo", "Toronto", "Kraków", "Perth"};
    uint64_t fixed = events_mix(key), varying = events_mix(fixed + number);
    char text[64];
    put_brace(out, '{');
    put_id(out, events, key);
    put_number(out, "customer_id", REQUIRED, fixed % 500000);
    put_string(out, "status", REQUIRED, statuses[varying % 6]);
    char *cents = spell(spell_digits(text, (varying >> 8) % 5000, 10, 1), ".");
    *spell_digits(cents, (varying >> 24) % 100, 10, 2) = 0;
    put_string(out, "total", REQUIRED, text);
    put_number(out, "quantity", REQUIRED, 1 + (varying >> 32) % 9);
    *spell(spell_digits(spell(text, "user"), fixed % 500000, 10, 1), "@example.com") = 0;
    put_string(out, "email", OPTIONAL, text);
    put_string(out, "city", OPTIONAL, cities[(fixed >> 20) % 8]);
    put_boolean(out, "gift", (fixed >> 30) & 1);
    *spell(spell_digits(spell(text, "ref "), fixed, 16, 16), " leave at the door") = 0;
    put_string(out, "note", OPTIONAL, text);
    put_micros(out, "updated_at", (EVENTS_EPOCH_MS + number) * 1000);
    put_more_columns(out, events->columns, fixed, varying);
    put_brace(out, '}');
}

static void put_image(struct writer *out, const char *name, const struct events *events,
                      uint32_t key, uint32_t number)
{
    if (!number) {
        put_null(out, name);
        return;
    }
    put_name(out, name, OPTIONAL);
    put_row(out, events, key, number);
}

static void put_source(struct writer *out, uint64_t number)
{
    uint64_t lsn = 30000000 + number * 216, ms = EVENTS_EPOCH_MS + number;
    const char *quote = out->avro ? "\"" : "\\\"";
    char sequence[64];
    char *at = spell_digits(spell(spell(sequence, "["), quote), lsn - 48, 10, 1);
    at = spell_digits(spell(spell(spell(at, quote), ","), quote), lsn, 10, 1);
    *spell(spell(at, quote), "]") = 0;

    put_name(out, "source", REQUIRED);
    put_brace(out, '{');
    put_string(out, "version", REQUIRED, "3.7.1.Final");
    put_string(out, "connector", REQUIRED, "postgresql");
    put_string(out, "name", REQUIRED, "shop");
    put_number(out, "ts_ms", REQUIRED, ms);
    put_string(out, "snapshot", OPTIONAL, "false");
    put_string(out, "db", REQUIRED, "shop");
    put_string(out, "sequence", OPTIONAL, sequence);
    put_number(out, "ts_us", OPTIONAL, ms * 1000);
    put_number(out, "ts_ns", OPTIONAL, ms * 1000000);
    put_string(out, "schema", REQUIRED, "public");
    put_string(out, "table", REQUIRED, "orders");
    put_number(out, "txId", OPTIONAL, 1000 + number);
    put_number(out, "lsn", OPTIONAL, lsn);
    put_null(out, "xmin");
    put_brace(out, '}');
}

static struct writer open_object(char *at, bool avro)
{
    if (!avro)
        *at++ = '{';
    return (struct writer){.at = at, .avro = avro};
}

char *message_key(char *at, const struct events *events, uint32_t number)
{
    struct writer out = open_object(at, events->format == FORMAT_AVRO);
    uint32_t key = events->at[number].key;
    if (events->key_kind != KEY_FOREIGN)
        put_id(&out, events, key);
    if (events->key_kind == KEY_COMPOSITE || events->key_kind == KEY_FOREIGN)
        put_number(&out, "customer_id", REQUIRED, events_mix(key) % 500000);
    put_brace(&out, '}');
    return out.at;
}

char *message_value(char *at, const struct events *events, uint32_t number)
{
    struct writer out = open_object(at, events->format == FORMAT_AVRO);
    const struct event *event = &events->at[number];
    uint64_t ms = EVENTS_EPOCH_MS + number + 40;
    put_image(&out, "before", events, event->key, event->op == 'c' ? 0 : event->previous);
    put_image(&out, "after", events, event->key, event->op == 'd' ? 0 : number);
    put_source(&out, number);
    put_null(&out, "transaction");
    put_string(&out, "op", REQUIRED, (char[]){event->op, 0});
    put_number(&out, "ts_ms", OPTIONAL, ms);
    put_number(&out, "ts_us", OPTIONAL, ms * 1000 + 412);
    put_number(&out, "ts_ns", OPTIONAL, ms * 1000000 + 412733);
    put_brace(&out, '}');
    return out.at;
}

char *message_feed_row(char *at, const struct events *events, uint32_t number)
{
    struct writer out = {.spells_times =
                             events->format == FORMAT_AVRO || events->format == FORMAT_INLINE};
    out.at = at;
    put_row(&out, events, events->at[number].key, number);
    return out.at;
}
