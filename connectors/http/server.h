/* server.h: an HTTP server for small requests and whole responses.
 *
 * Each connection has a thread, so a slow answer holds up no other. Connections, their idle time
 * and a request's size are bounded. No request's body is read. Every response forbids caching,
 * framing, sniffing, inline script and style, and anything from another origin. */
#pragma once

#include "base/buffer.h"
#include "connectors/http/address.h"

struct http_field {
    const char *name;
    struct slice value; /* Terminated too; but in a query it may hold a zero byte. */
};

/* Valid during the handler's call. The path and the query are percent-decoded. */
struct http_request {
    const char *method, *path;
    LIST(struct http_field) query, headers; /* In the order sent. */
};

/* The first header of that name, in any case; or NULL. */
const char *http_header(const struct http_request *request, const char *name);

/* It starts as a 200 of plain text with an empty body. The texts must outlive the call. */
struct http_response {
    unsigned status;
    const char *content_type;
    const char *header_name, *header_value; /* One more header, or NULL. */
    struct buffer body;                     /* The server frees it, and leaves it out for HEAD. */
};

/* Called from many threads at once. */
typedef void http_handler(void *context, const struct http_request *request,
                          struct http_response *response);

struct http_server;

/* Takes over the listener's socket, even if it fails. */
struct http_server *http_server_start(const struct http_listener *listener, http_handler *handler,
                                      void *context, struct error *err);

/* Waits for the handlers that are running. */
void http_server_stop(struct http_server *server);
