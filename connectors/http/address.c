#include "connectors/http/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"

#define HOST_BYTES_MAX 256
#define BACKLOG 128

/* Takes HOST or [HOST] off the front, and returns the rest; or NULL if it is malformed. */
static const char *take_host(const char *text, char host[HOST_BYTES_MAX])
{
    bool bracketed = text[0] == '[';
    size_t size = strcspn(text + bracketed, bracketed ? "]" : ":");
    const char *rest = text + bracketed + size;
    if (size >= HOST_BYTES_MAX || (bracketed && (size == 0 || *rest != ']')))
        return NULL;
    memcpy(host, text + bracketed, size);
    host[size] = '\0';
    return rest + bracketed;
}

static bool is_port(const char *text)
{
    uint64_t port;
    return text_to_unsigned(slice_of(text), &port) && port <= UINT16_MAX;
}

static bool is_loopback_number(const char *host)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, host, &six) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&six) ||
            (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET));
}

bool http_host_is_loopback(const char *host)
{
    char name[HOST_BYTES_MAX];
    const char *rest = take_host(host, name);
    return rest && (!rest[0] || (rest[0] == ':' && is_port(rest + 1))) &&
           (strcasecmp(name, "localhost") == 0 || is_loopback_number(name));
}

static bool refuse_address(const char *address, const char *reason, struct error *err)
{
    error_set(err, ERROR_USAGE, "http_address_invalid", "cannot serve HTTP at \"%s\": %s", address,
              reason);
    return error_hint(err, "Give a port, as in 8080, for this machine only; or a host and a port, "
                           "as in 0.0.0.0:8080 or [::]:8080. Port 0 takes a free one.");
}

static bool refuse_socket(const char *address, int number, struct error *err)
{
    error_set(err, ERROR_FATAL, "http_listen_failed", "cannot serve HTTP at \"%s\": %s", address,
              strerror(number));
    return error_hint(err, "%s",
                      number == EADDRINUSE ? "Another program has that port. Stop it, or choose "
                                             "another port; 0 takes a free one."
                      : number == EACCES   ? "Choose a port from 1024 up."
                                           : "Give one of this machine's own addresses.");
}

/* Returns 0, or an errno. */
static int open_socket(const struct addrinfo *place, struct http_listener *listener)
{
    int handle = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (handle < 0)
        return errno;
    int on = 1, off = 0;
    /* Otherwise a restart would wait for the last process's closed connections to expire. */
    setsockopt(handle, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (place->ai_family == AF_INET6)
        setsockopt(handle, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[INET6_ADDRSTRLEN + 32], port[8];
    if (bind(handle, place->ai_addr, place->ai_addrlen) != 0 || listen(handle, BACKLOG) != 0 ||
        getsockname(handle, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        int number = errno ? errno : EINVAL;
        close(handle);
        return number;
    }
    bool six = place->ai_family == AF_INET6;
    *listener = (struct http_listener){.socket = handle, .loopback = is_loopback_number(host)};
    snprintf(listener->address, sizeof listener->address, "%s%s%s:%s", six ? "[" : "", host,
             six ? "]" : "", port);
    return 0;
}

bool http_listen(const char *address, struct http_listener *listener, struct error *err)
{
    char host[HOST_BYTES_MAX] = "";
    const char *port = address;
    if (!is_port(address)) {
        const char *rest = take_host(address, host);
        if (!rest || rest[0] != ':' || !is_port(rest + 1))
            return refuse_address(address, "it is not [HOST:]PORT, with a port up to 65535", err);
        port = rest + 1;
    }
    bool local = !host[0] || strcasecmp(host, "localhost") == 0;
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *places;
    int failure = getaddrinfo(local ? "127.0.0.1" : host, port, &wanted, &places);
    if (failure)
        return refuse_address(address, gai_strerror(failure), err);
    failure = open_socket(places, listener);
    for (const struct addrinfo *place = places->ai_next;
         place && (failure == EADDRNOTAVAIL || failure == EAFNOSUPPORT); place = place->ai_next)
        failure = open_socket(place, listener);
    freeaddrinfo(places);
    return !failure || refuse_socket(address, failure, err);
}
