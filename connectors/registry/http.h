/* http.h: one request to one registry, on libcurl. It keeps connections open, and follows no
 * redirect, so credentials go only where the settings say. One thread at a time. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "connectors/registry/settings.h"

#define REPLY_BYTES_MAX (8 * MIB)

struct http;

struct http_reply {
    long status;
    struct slice body; /* Valid until the next request. */
};

/* Both must outlive it. Once `cancelled` is set, a request fails within moments. */
struct http *http_new(const struct registry_settings *settings, const atomic_bool *cancelled);
void http_free(struct http *http);

/* GETs the path, or POSTs `body` to it if that has data. Any status is a success. Fails with an
 * ERROR_TABLE for TLS that needs mending or too large a reply, and otherwise an ERROR_RETRY. */
bool http_request(struct http *http, const struct endpoint *endpoint, const char *path,
                  struct slice body, struct http_reply *reply, struct error *err);
