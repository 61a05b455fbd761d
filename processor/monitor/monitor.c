#include "processor/monitor/monitor.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "processor/monitor/history.h"
#include "processor/monitor/lag_poller.h"
#include "processor/monitor/metrics.h"
#include "processor/monitor/page.h"
#include "processor/monitor/probes.h"
#include "processor/monitor/recent.h"
#include "processor/monitor/status.h"
#include "schemas/json/json_write.h"

#define TOKEN_BYTES_MIN 16
#define TOKEN_BYTES_MAX 512

/* One reads, and the others wait. More would use up the connections that probes need. */
#define ROW_REQUESTS_MAX 4

struct monitor {
    struct monitor_context context;
    struct http_server *server;
    bool loopback;
    atomic_int row_requests;
    pthread_mutex_t row_lock;
};

static const struct http_route {
    const char *path;
    bool needs_row_access;
    monitor_handler *handler;
} routes[] = {
    {"/healthz", false, probes_serve_health},
    {"/readyz", false, probes_serve_readiness},
    {"/metrics", false, metrics_serve},
    {"/api/status", false, status_serve},
    {"/api/history", true, history_serve},
    {"/", false, page_serve}, /* And the page's other files. */
};

static void refuse(struct http_response *response, unsigned status, const char *code,
                   const char *message, const char *hint)
{
    struct error why;
    error_set(&why, ERROR_USAGE, code, "%s", message);
    error_hint(&why, "%s", hint);
    monitor_refuse(response, status, &why);
}

/* The time that it takes depends only on what was offered. */
static bool is_token(const char *offered, const char *token)
{
    size_t offered_size = strlen(offered), size = strlen(token);
    volatile size_t difference = offered_size ^ size;
    for (size_t i = 0; i < offered_size; i++)
        difference |= (unsigned char)(offered[i] ^ token[i % size]);
    return difference == 0;
}

static bool bears_token(const struct http_request *request, const char *token)
{
    static const char scheme[] = "Bearer ";
    const char *header = http_header(request, "Authorization");
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return false;
    header += strlen(scheme);
    return is_token(header + strspn(header, " "), token);
}

static void serve_rows(struct monitor *monitor, const struct http_route *route,
                       const struct http_request *request, struct http_response *response)
{
    const struct monitor_context *context = &monitor->context;
    if (context->row_access == ROWS_OFF) {
        refuse(response, 403, "row_data_off", "row data is off, since other machines can connect",
               "To turn it on, start the run with TIDELINE_HTTP_TOKEN or --http-token.");
        return;
    }
    if (context->row_access == ROWS_TOKEN && !bears_token(request, context->setup.token)) {
        refuse(response, 401, "token_needed", "row data needs the run's token",
               "Send the header \"Authorization: Bearer TOKEN\".");
        response->header_name = "WWW-Authenticate";
        response->header_value = "Bearer";
        return;
    }
    if (++monitor->row_requests > ROW_REQUESTS_MAX) {
        refuse(response, 429, "too_many_requests", "too many requests for row data are waiting",
               "Try again in a moment.");
    } else {
        pthread_mutex_lock(&monitor->row_lock);
        route->handler(context, request, response);
        pthread_mutex_unlock(&monitor->row_lock);
    }
    monitor->row_requests--;
}

static const struct http_route *find_route(const char *path)
{
    for (size_t i = 0; i < ARRAY_COUNT(routes); i++)
        if (strcmp(routes[i].path, page_has(path) ? "/" : path) == 0)
            return &routes[i];
    return NULL;
}

static void serve(void *argument, const struct http_request *request,
                  struct http_response *response)
{
    struct monitor *monitor = argument;
    const char *host = http_header(request, "Host");
    const struct http_route *route = find_route(request->path);
    /* A browser always sends a Host; a load balancer's HTTP/1.0 probe may not. */
    if (monitor->loopback && host && !http_host_is_loopback(host)) {
        refuse(response, 403, "host_refused", "the Host header does not name this machine",
               "Use localhost or 127.0.0.1. To serve other names, give --http an address "
               "such as 0.0.0.0:8080.");
    } else if (!route) {
        refuse(response, 404, "route_unknown", "nothing is served at this path",
               "Try /, /api/status, /metrics, /healthz or /readyz.");
    } else if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0) {
        refuse(response, 405, "method_refused", "this server only reads", "Use GET or HEAD.");
        response->header_name = "Allow";
        response->header_value = "GET, HEAD";
    } else if (route->needs_row_access) {
        serve_rows(monitor, route, request, response);
    } else {
        route->handler(&monitor->context, request, response);
    }
}

static bool check_token(const char *token, struct error *err)
{
    size_t size = 0;
    while (token[size] > ' ' && token[size] <= '~')
        size++;
    if (!token[size] && size >= TOKEN_BYTES_MIN && size <= TOKEN_BYTES_MAX)
        return true;
    error_set(err, ERROR_USAGE, "http_token_invalid",
              "the HTTP token must be %d to %d printable ASCII characters, with no space",
              TOKEN_BYTES_MIN, TOKEN_BYTES_MAX);
    return error_hint(err, "`openssl rand -hex 16` makes one.");
}

struct monitor *monitor_start(const struct monitor_setup *setup, struct error *err)
{
    struct http_listener listener;
    if ((setup->token && !check_token(setup->token, err)) ||
        !http_listen(setup->address, &listener, err))
        return NULL;
    struct monitor *monitor = memory_zeroed(1, sizeof *monitor);
    struct monitor_context *context = &monitor->context;
    *context = (struct monitor_context){
        .setup = *setup,
        .row_access = setup->token        ? ROWS_TOKEN
                      : listener.loopback ? ROWS_OPEN
                                          : ROWS_OFF,
        .started_ms = clock_wall_ms(),
        .recent = recent_new(),
    };
    monitor->loopback = listener.loopback;
    pthread_mutex_init(&monitor->row_lock, NULL);
    setup->run->metrics_registry = metrics_registry_new();
    log_set_listener(recent_add, context->recent);
    if (setup->run->kafka && !(context->poller = lag_poller_start(setup->run, err)))
        close(listener.socket);
    else
        monitor->server = http_server_start(&listener, serve, monitor, err);
    if (!monitor->server) {
        monitor_stop(monitor);
        return NULL;
    }
    log_info("serving http://%s/", listener.address);
    return monitor;
}

void monitor_stop(struct monitor *monitor)
{
    struct monitor_context *context = &monitor->context;
    metrics_registry_end(context->setup.run->metrics_registry);
    if (monitor->server)
        http_server_stop(monitor->server);
    if (context->poller)
        lag_poller_stop(context->poller);
    log_set_listener(NULL, NULL);
    recent_free(context->recent);
    metrics_registry_free(context->setup.run->metrics_registry);
    context->setup.run->metrics_registry = NULL;
    pthread_mutex_destroy(&monitor->row_lock);
    free(monitor);
}
