/* logical_names.c: which logical type a schema names. */
#include "schemas/types/logical.h"

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."

/* A longer BIT VARYING has no length of its own, but only the type's limit. */
#define BIT_COUNT_MAX INT16_MAX

struct known {
    const char *name;
    enum carrier carrier;
    enum logical_kind kind;
    struct type type;
};

/* The others, such as Json, Uuid, Year, MicroDuration and the geometries, are their carriers. */
static const struct known connect_names[] = {
    {CONNECT "Decimal", CARRIER_BYTES, LOGICAL_DECIMAL, {TYPE_DECIMAL, 0, 0}},
    {CONNECT "Date", CARRIER_INT32, LOGICAL_COUNT, {TYPE_DATE, 0, 0}},
    {CONNECT "Time", CARRIER_INT32, LOGICAL_COUNT, {TYPE_TIME, 3, 0}},
    {CONNECT "Timestamp", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIMESTAMP, 3, 0}},
    {DEBEZIUM "data.VariableScaleDecimal",
     CARRIER_STRUCT,
     LOGICAL_VARIABLE_DECIMAL,
     {TYPE_DECIMAL, 0, SCALE_VARIABLE}},
    {DEBEZIUM "data.Bits", CARRIER_BYTES, LOGICAL_BITS, {TYPE_STRING, 0, SCALE_BITS}},
    {DEBEZIUM "time.Date", CARRIER_INT32, LOGICAL_COUNT, {TYPE_DATE, 0, 0}},
    {DEBEZIUM "time.Time", CARRIER_INT32, LOGICAL_COUNT, {TYPE_TIME, 3, 0}},
    {DEBEZIUM "time.MicroTime", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIME, 6, 0}},
    {DEBEZIUM "time.NanoTime", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIME, 9, 0}},
    {DEBEZIUM "time.Timestamp", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIMESTAMP, 3, 0}},
    {DEBEZIUM "time.MicroTimestamp", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIMESTAMP, 6, 0}},
    {DEBEZIUM "time.NanoTimestamp", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIMESTAMP, 9, 0}},
    {DEBEZIUM "time.ZonedTimestamp", CARRIER_STRING, LOGICAL_ISO, {TYPE_INSTANT, 6, 0}},
    {DEBEZIUM "time.ZonedTime",
     CARRIER_STRING,
     LOGICAL_ZONED_TIME,
     {TYPE_STRING, 0, SCALE_ZONED_TIME}},
    {DEBEZIUM "time.IsoDate", CARRIER_STRING, LOGICAL_ISO, {TYPE_DATE, 0, 0}},
    {DEBEZIUM "time.IsoTime", CARRIER_STRING, LOGICAL_ISO, {TYPE_TIME, 6, 0}},
    {DEBEZIUM "time.IsoTimestamp", CARRIER_STRING, LOGICAL_ISO, {TYPE_TIMESTAMP, 6, 0}},
    {DEBEZIUM "time.StructuredDate", CARRIER_STRUCT, LOGICAL_STRUCTURED, {TYPE_DATE, 0, 0}},
    {DEBEZIUM "time.StructuredTime", CARRIER_STRUCT, LOGICAL_STRUCTURED, {TYPE_TIME, 6, 0}},
    {DEBEZIUM "time.StructuredTimestamp",
     CARRIER_STRUCT,
     LOGICAL_STRUCTURED,
     {TYPE_TIMESTAMP, 6, 0}},
    {DEBEZIUM "time.StructuredZonedTimestamp",
     CARRIER_STRUCT,
     LOGICAL_STRUCTURED,
     {TYPE_INSTANT, 6, 0}},
};

static const struct known avro_names[] = {
    {"decimal", CARRIER_BYTES, LOGICAL_DECIMAL, {TYPE_DECIMAL, 0, 0}},
    {"big-decimal", CARRIER_BYTES, LOGICAL_BIG_DECIMAL, {TYPE_DECIMAL, 0, SCALE_VARIABLE}},
    {"uuid", CARRIER_BYTES, LOGICAL_UUID, {TYPE_STRING, 0, 0}},
    {"duration", CARRIER_BYTES, LOGICAL_DURATION, {TYPE_STRING, 0, 0}},
    {"date", CARRIER_INT32, LOGICAL_COUNT, {TYPE_DATE, 0, 0}},
    {"time-millis", CARRIER_INT32, LOGICAL_COUNT, {TYPE_TIME, 3, 0}},
    {"time-micros", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIME, 6, 0}},
    {"timestamp-millis", CARRIER_INT64, LOGICAL_COUNT, {TYPE_INSTANT, 3, 0}},
    {"timestamp-micros", CARRIER_INT64, LOGICAL_COUNT, {TYPE_INSTANT, 6, 0}},
    {"timestamp-nanos", CARRIER_INT64, LOGICAL_COUNT, {TYPE_INSTANT, 9, 0}},
    {"local-timestamp-millis", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIMESTAMP, 3, 0}},
    {"local-timestamp-micros", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIMESTAMP, 6, 0}},
    {"local-timestamp-nanos", CARRIER_INT64, LOGICAL_COUNT, {TYPE_TIMESTAMP, 9, 0}},
};

static struct logical logical_of_carrier(enum carrier carrier)
{
    static const struct type types[] = {
        [CARRIER_BOOLEAN] = {TYPE_BOOLEAN, 0, 0}, [CARRIER_INT8] = {TYPE_INTEGER, 8, 0},
        [CARRIER_INT16] = {TYPE_INTEGER, 16, 0},  [CARRIER_INT32] = {TYPE_INTEGER, 32, 0},
        [CARRIER_INT64] = {TYPE_INTEGER, 64, 0},  [CARRIER_FLOAT32] = {TYPE_FLOAT, 32, 0},
        [CARRIER_FLOAT64] = {TYPE_FLOAT, 64, 0},  [CARRIER_STRING] = {TYPE_STRING, 0, 0},
        [CARRIER_BYTES] = {TYPE_BYTES, 0, 0},     [CARRIER_STRUCT] = {TYPE_NESTED, 0, 0},
        [CARRIER_ARRAY] = {TYPE_NESTED, 0, 0},    [CARRIER_MAP] = {TYPE_NESTED, 0, 0},
    };
    return (struct logical){.type = types[carrier]};
}

static struct logical look_up(const struct known *names, size_t count, const struct document *name,
                              enum carrier carrier)
{
    for (size_t i = 0; i < count; i++) {
        bool widened = names[i].carrier == CARRIER_INT32 && carrier == CARRIER_INT64;
        if ((names[i].carrier == carrier || widened) &&
            slice_equal(document_text(name), slice_of(names[i].name)))
            return (struct logical){.kind = names[i].kind, .type = names[i].type};
    }
    return logical_of_carrier(carrier);
}

static bool set_decimal(struct type *type, const struct document *precision,
                        const struct document *scale, struct error *err)
{
    int64_t number;
    if (!document_integer(scale, &number) || number < -DECIMAL_DIGITS_MAX ||
        number > DECIMAL_DIGITS_MAX) {
        error_set(err, ERROR_RECORD, "schema_malformed",
                  "a decimal in the schema has no scale, or one past the limit of %d",
                  DECIMAL_DIGITS_MAX);
        return error_hint(err, "Correct the producer's schema, or have it send decimals as "
                               "strings (decimal.handling.mode=string).");
    }
    type->scale = (int16_t)number;
    if (document_integer(precision, &number) && number > 0 && number <= DECIMAL_DIGITS_MAX)
        type->precision = (int16_t)number;
    return true;
}

static bool read_connect(const struct document *name, const struct document *parameters,
                         enum carrier carrier, struct logical *logical, struct error *err)
{
    *logical = look_up(connect_names, ARRAY_COUNT(connect_names), name, carrier);
    int64_t length;
    if (logical->kind == LOGICAL_BITS &&
        document_integer(document_member(parameters, "length"), &length) && length > 0 &&
        length <= BIT_COUNT_MAX)
        logical->type.precision = (int16_t)length;
    return logical->kind != LOGICAL_DECIMAL ||
           set_decimal(&logical->type, document_member(parameters, "connect.decimal.precision"),
                       document_member(parameters, "scale"), err);
}

bool logical_of_connect(const struct document *node, enum carrier carrier, struct logical *logical,
                        struct error *err)
{
    return read_connect(document_member(node, "name"), document_member(node, "parameters"), carrier,
                        logical, err);
}

/* These two belong on a `fixed` of their size. Anywhere else Avro has them ignored. */
static bool is_misplaced(const struct document *node, enum logical_kind kind)
{
    int64_t size, needed = kind == LOGICAL_UUID ? 16 : kind == LOGICAL_DURATION ? 12 : 0;
    return needed && (!document_integer(document_member(node, "size"), &size) || size != needed);
}

bool logical_of_avro(const struct document *node, enum carrier carrier, struct logical *logical,
                     struct error *err)
{
    const struct document *scale = document_member(node, "scale");
    *logical =
        look_up(avro_names, ARRAY_COUNT(avro_names), document_member(node, "logicalType"), carrier);
    if (is_misplaced(node, logical->kind))
        *logical = logical_of_carrier(carrier);
    if (logical->kind == LOGICAL_DECIMAL && scale)
        return set_decimal(&logical->type, document_member(node, "precision"), scale, err);

    struct logical connect;
    if (!read_connect(document_member(node, "connect.name"),
                      document_member(node, "connect.parameters"), carrier, &connect, err))
        return false;
    int64_t precision;
    struct slice narrow = document_text(document_member(node, "connect.type"));
    if (connect.kind != LOGICAL_NONE)
        *logical = connect;
    else if (logical->kind == LOGICAL_DECIMAL &&
             document_integer(document_member(node, "precision"), &precision) && precision > 0 &&
             precision <= DECIMAL_DIGITS_MAX)
        logical->type.precision = (int16_t)precision;
    else if (logical->type.kind == TYPE_INTEGER && slice_equal(narrow, SLICE("int8")))
        logical->type.precision = 8;
    else if (logical->type.kind == TYPE_INTEGER && slice_equal(narrow, SLICE("int16")))
        logical->type.precision = 16;
    return true;
}
