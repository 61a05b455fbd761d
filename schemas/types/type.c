#include "schemas/types/type.h"

#include "base/hash.h"
#include "base/pack.h"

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
