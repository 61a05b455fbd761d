/* avro_samples.h: bytes for tests, from hex and from other projects' files beside the checkout. */
#pragma once

#include <stdio.h>

#include "tests/unit/checks.h"

/* Skips the test if the file is absent, so call it before allocating. The caller frees the buffer.
 */
static inline struct buffer sample_read(const char *name)
{
    char path[256];
    snprintf(path, sizeof path, "../shared/samples/%s", name);
    FILE *file = fopen(path, "rb");
    struct buffer content = {0};
    if (!file) {
        skip();
        abort();
    }
    for (size_t got; (got = fread(buffer_reserve(&content, 4096), 1, 4096, file)) > 0;)
        content.size += got;
    fclose(file);
    return content;
}

/* Appends bytes written as hex, in which spaces do not count and 'quoted text' stands for itself.
 */
static inline struct slice append_hex(struct buffer *out, struct slice hex)
{
    bool quoted = false;
    buffer_reserve(out, 1);
    for (size_t i = 0; i < hex.size; i++) {
        if (hex.data[i] == '\'') {
            quoted = !quoted;
        } else if (quoted) {
            buffer_append_byte(out, (unsigned char)hex.data[i]);
        } else if (hex.data[i] != ' ') {
            char pair[] = {hex.data[i], hex.data[i + 1], '\0'};
            buffer_append_byte(out, (unsigned)strtoul(pair, NULL, 16));
            i++;
        }
    }
    return buffer_slice(out);
}
