#include "schemas/types/type.h"

#include "base/hash.h"
#include "base/pack.h"

const char *type_noun(enum type_kind kind)
{
    static const char *const nouns[] = {
        [TYPE_UNKNOWN] = "value",      [TYPE_BOOLEAN] = "boolean",
        [TYPE_INTEGER] = "integer",    [TYPE_FLOAT] = "float",
        [TYPE_DECIMAL] = "decimal",    [TYPE_STRING] = "string",
        [TYPE_BYTES] = "binary value", [TYPE_DATE] = "date",
        [TYPE_TIME] = "time",          [TYPE_TIMESTAMP] = "timestamp",
        [TYPE_INSTANT] = "timestamp",  [TYPE_NESTED] = "array, map or struct",
    };
    return nouns[kind];
}

struct row_types row_types_of(const struct typed_column *columns, size_t count)
{
    struct buffer bytes = {0};
    pack_varint(&bytes, count);
    for (size_t i = 0; i < count; i++) {
        pack_bytes(&bytes, columns[i].name);
        pack_varint(&bytes, columns[i].type.kind);
        pack_signed(&bytes, columns[i].type.precision);
        pack_signed(&bytes, columns[i].type.scale);
    }
    uint64_t hash = hash_bytes(buffer_slice(&bytes));
    buffer_free(&bytes);
    return (struct row_types){hash ? hash : 1, columns, count};
}
