/* bind_support.h: a flow's binder, fed one record at a time. */
#pragma once

#include "processor/bind/bind.h"
#include "tests/unit/checks.h"

struct bench {
    struct pipeline *pipeline;
    struct definition *definition;
    struct binder *binder;
    struct columns columns;
    struct arena arena;
    struct binding binding;
    struct error err;
    struct buffer text;
};

/* Any of these may be NULL. The Kafka time is 2 seconds after 1970, and the offset is 42. */
struct message {
    const char *key, *value;
    const char *header_name, *header_value;
};

/* A flow with these clauses, whose format and keys are decided from `first`. */
struct bench *bench_new(const char *clauses, struct message first);
void bench_free(struct bench *bench);

/* Binds a record with its row, and says what came of it: the error's code; "nothing" or "keyless";
 * or each change as its kind, its key and, for an upsert, its cells, where "?" is unchanged and "^"
 * awaits the old key's. The text is valid until the next call. */
const char *bench_bind(struct bench *bench, struct message message);
