/* address.h: where a server listens, and which names mean this machine. */
#pragma once

#include "base/error.h"

struct http_listener {
    int socket;
    bool loopback;     /* Only this machine can reach it. */
    char address[128]; /* As a URL has it: "127.0.0.1:8080" or "[::1]:8080". */
};

/* `address` is PORT or :PORT, on loopback; HOST:PORT; or [IPV6]:PORT. Port 0 takes a free one.
 * Fails with the ERROR_USAGE "http_address_invalid", or the ERROR_FATAL "http_listen_failed". */
bool http_listen(const char *address, struct http_listener *listener, struct error *err);

/* Whether a Host header is `localhost` or a loopback address, with any port or none. No other name
 * is: whoever runs its DNS could point it here, and so read this server from a web page. */
bool http_host_is_loopback(const char *host);
