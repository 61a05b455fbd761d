#include "connectors/http/server.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <strings.h>

/* One client cannot take all the connections, and so shut a probe out. */
#define CONNECTIONS_MAX 128U
#define CONNECTIONS_PER_CLIENT_MAX 32U
#define IDLE_SECONDS_MAX 10U

/* For a request's line and headers, and their index. */
#define REQUEST_BYTES_MAX (32 * KIB)

struct http_server {
    struct MHD_Daemon *daemon;
    http_handler *handler;
    void *context;
};

static const char *const safety_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
    {"Cache-Control", "no-store"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
};

const char *http_header(const struct http_request *request, const char *name)
{
    for (size_t i = 0; i < request->headers.count; i++)
        if (strcasecmp(request->headers.items[i].name, name) == 0)
            return request->headers.items[i].value.data;
    return NULL;
}

static enum MHD_Result add_field(void *context, enum MHD_ValueKind kind, const char *name,
                                 size_t name_size, const char *value, size_t value_size)
{
    (void)name_size;
    struct http_request *request = context;
    struct http_field field = {name ? name : "", {value ? value : "", value_size}};
    if (kind == MHD_HEADER_KIND)
        LIST_PUSH(request->headers, field);
    else
        LIST_PUSH(request->query, field);
    return MHD_YES;
}

static enum MHD_Result send_response(struct MHD_Connection *connection,
                                     struct http_response *response)
{
    struct MHD_Response *reply = MHD_create_response_from_buffer_with_free_callback(
        response->body.size, response->body.data, free);
    if (!reply) {
        buffer_free(&response->body);
        return MHD_NO;
    }
    bool whole = MHD_add_response_header(reply, "Content-Type", response->content_type);
    for (size_t i = 0; i < ARRAY_COUNT(safety_headers); i++)
        whole = whole && MHD_add_response_header(reply, safety_headers[i][0], safety_headers[i][1]);
    if (response->header_name)
        whole =
            whole && MHD_add_response_header(reply, response->header_name, response->header_value);
    enum MHD_Result queued =
        whole ? MHD_queue_response(connection, response->status, reply) : MHD_NO;
    MHD_destroy_response(reply);
    return queued;
}

static bool has_body(struct MHD_Connection *connection)
{
    const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
    return (length && strcmp(length, "0") != 0) ||
           MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Transfer-Encoding");
}

/* The first call comes with the headers. An answer to that one leaves the body unread and closes
 * the connection, so a request with no body is answered at the second. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter)
                              void **seen)
{
    (void)version, (void)upload, (void)upload_size;
    struct http_server *server = context;
    if (!*seen && !has_body(connection)) {
        *seen = server;
        return MHD_YES;
    }
    struct http_request request = {.method = method, .path = path};
    MHD_get_connection_values_n(connection, MHD_HEADER_KIND, add_field, &request);
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_field, &request);
    struct http_response response = {.status = 200, .content_type = "text/plain; charset=utf-8"};
    server->handler(server->context, &request, &response);
    free(request.query.items);
    free(request.headers.items);
    return send_response(connection, &response);
}

struct http_server *http_server_start(const struct http_listener *listener, http_handler *handler,
                                      void *context, struct error *err)
{
    struct http_server *server = memory_alloc(sizeof *server);
    *server = (struct http_server){.handler = handler, .context = context};
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener->socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, CONNECTIONS_PER_CLIENT_MAX, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS_MAX, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, REQUEST_BYTES_MAX, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    /* The library's own log stays off: it would quote requests. */
    server->daemon =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
                         0, NULL, NULL, answer, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (server->daemon)
        return server;
    free(server);
    error_set(err, ERROR_FATAL, "http_listen_failed", "cannot start the HTTP server at %s",
              listener->address);
    error_hint(err, "Check the process's limits on threads and open files.");
    return NULL;
}

void http_server_stop(struct http_server *server)
{
    MHD_stop_daemon(server->daemon);
    free(server);
}
