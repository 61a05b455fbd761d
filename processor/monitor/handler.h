/* handler.h: what the handlers of the routes are given, and what they share. */
#pragma once

#include "connectors/http/server.h"
#include "processor/engine/run_options.h"

#define CONTENT_TYPE_JSON "application/json"

/* All that it points to must outlive the monitor. */
struct monitor_setup {
    const char *address; /* As http_listen takes it. */
    const char *token;   /* Or NULL. */
    const char *version;
    /* The pipeline, its state folder, its name and its brokers. Its metrics registry is the
     * monitor's. */
    struct run_options *run;
};

enum row_access {
    ROWS_OPEN,  /* On loopback, with no token. */
    ROWS_TOKEN, /* Anywhere, with one. */
    ROWS_OFF,
};

/* What a handler is given. It never changes. */
struct monitor_context {
    struct monitor_setup setup;
    enum row_access row_access;
    int64_t started_ms;
    struct recent *recent;
    struct lag_poller *poller; /* NULL without brokers. */
};

struct overview;

/* With all that the lag poller knows. Free it with overview_free. */
void monitor_take_overview(const struct monitor_context *context, struct overview *overview);

/* Handlers run on many threads at once, but those of row data one at a time. */
typedef void monitor_handler(const struct monitor_context *context,
                             const struct http_request *request, struct http_response *response);

/* Replaces the response with {"error": {"code", "message", "hint"}}. */
void monitor_refuse(struct http_response *response, unsigned status, const struct error *why);

/* Appends the members "code", "message" and "hint", without braces. */
void monitor_write_error(struct buffer *out, const char *code, const char *message,
                         const char *hint);

/* Appends milliseconds, which are not negative, as a number of seconds. */
void monitor_write_seconds(struct buffer *out, int64_t ms);
