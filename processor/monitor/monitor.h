/* monitor.h: what `run --http` serves. It only reads.
 *
 * monitor.c has the table of routes, and the guards that a request passes before its handler. */
#pragma once

#include "connectors/http/server.h"
#include "processor/runtime/run.h"

#define CONTENT_TYPE_JSON "application/json"

/* All that it points to must outlive the monitor. */
struct monitor_setup {
    const char *address; /* As http_listen takes it. */
    const char *token;   /* Or NULL. */
    const char *version;
    const struct run_options *run; /* The pipeline, its state folder, its name and its brokers. */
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
};

/* Handlers run on many threads at once, but those of row data one at a time. */
typedef void monitor_handler(const struct monitor_context *context,
                             const struct http_request *request, struct http_response *response);

/* Replaces the response with {"error": {"code", "message", "hint"}}. */
void monitor_refuse(struct http_response *response, unsigned status, const struct error *why);

/* Appends the members "code", "message" and "hint", without braces. */
void monitor_write_error(struct buffer *out, const char *code, const char *message,
                         const char *hint);

struct monitor;

/* Listens, and logs where. */
struct monitor *monitor_start(const struct monitor_setup *setup, struct error *err);
void monitor_stop(struct monitor *monitor);
