#include "connectors/registry/http.h"

#include <curl/curl.h>
#include <stdlib.h>

#define MEDIA_TYPE "application/vnd.schemaregistry.v1+json"
#define CONNECT_TIMEOUT_MS 5000
#define CANCEL_CHECK_MS 50

struct http {
    const struct registry_settings *settings;
    const atomic_bool *cancelled;
    CURLM *connections;
    struct curl_slist *headers;
    struct buffer received;
    char reason[CURL_ERROR_SIZE];
};

static void add_header(struct http *http, const char *start, const char *value)
{
    if (!value)
        return;
    char *line = memory_format("%s%s", start, value);
    http->headers = curl_slist_append(http->headers, line);
    free(line);
}

struct http *http_new(const struct registry_settings *settings, const atomic_bool *cancelled)
{
    struct http *http = memory_alloc(sizeof *http);
    *http = (struct http){.settings = settings, .cancelled = cancelled};
    curl_global_init(CURL_GLOBAL_DEFAULT);
    http->connections = curl_multi_init();
    add_header(http, "Accept: ", MEDIA_TYPE ", application/json");
    add_header(http, "Content-Type: ", MEDIA_TYPE);
    add_header(http, "Expect:", "");
    add_header(http, "Authorization: Bearer ", settings->values[REGISTRY_TOKEN]);
    add_header(http, "target-sr-cluster: ", settings->values[REGISTRY_CLUSTER]);
    add_header(http, "Confluent-Identity-Pool-Id: ", settings->values[REGISTRY_POOL]);
    return http;
}

void http_free(struct http *http)
{
    curl_multi_cleanup(http->connections);
    curl_slist_free_all(http->headers);
    curl_global_cleanup();
    buffer_free(&http->received);
    free(http);
}

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct buffer *received = context;
    if (size * count > REPLY_BYTES_MAX - received->size)
        return 0;
    buffer_append(received, (struct slice){data, size * count});
    return size * count;
}

static void set_security(CURL *transfer, const struct endpoint *endpoint, const char *const *values)
{
    curl_easy_setopt(transfer, CURLOPT_USERPWD, endpoint->login);
    if (endpoint->loopback)
        curl_easy_setopt(transfer, CURLOPT_PROXY, "");
    if (values[REGISTRY_CA]) {
        curl_easy_setopt(transfer, CURLOPT_CAINFO, values[REGISTRY_CA]);
        curl_easy_setopt(transfer, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(transfer, CURLOPT_SSLCERT, values[REGISTRY_CERTIFICATE]);
    curl_easy_setopt(transfer, CURLOPT_SSLKEY, values[REGISTRY_KEY]);
    /* Without any password, OpenSSL would ask the terminal for that of a locked key. */
    const char *password = values[REGISTRY_KEY_PASSWORD];
    curl_easy_setopt(transfer, CURLOPT_KEYPASSWD, password ? password : "");
}

static void set_request(CURL *transfer, struct http *http, const char *url, struct slice body)
{
    curl_easy_setopt(transfer, CURLOPT_URL, url);
    curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, http->headers);
    curl_easy_setopt(transfer, CURLOPT_USERAGENT, "tideline");
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, http->settings->timeout_ms);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, &http->received);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, http->reason);
    if (body.data) {
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
        curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, body.data);
    }
}

static CURLcode perform(struct http *http, CURL *transfer)
{
    if (curl_multi_add_handle(http->connections, transfer) != CURLM_OK)
        return CURLE_FAILED_INIT;
    int count;
    while (curl_multi_perform(http->connections, &count) == CURLM_OK && count && !*http->cancelled)
        curl_multi_poll(http->connections, NULL, 0, CANCEL_CHECK_MS, NULL);
    const CURLMsg *end = curl_multi_info_read(http->connections, &count);
    CURLcode code = end ? end->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(http->connections, transfer);
    return code;
}

/* What mends a failure of TLS; NULL for any other. A handshake that is merely cut off is an outage,
 * and only OpenSSL's words tell it from one that is refused. */
static const char *tls_remedy(CURLcode code, const char *reason)
{
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return "Set schema.registry.ssl.ca.location to a PEM file with the authority that signed "
               "the registry's certificate, and use a host name that the certificate has.";
    if (strstr(reason, "wrong version number"))
        return "This port does not speak TLS. Check schema.registry.url: it may need http://.";
    if (code == CURLE_SSL_CERTPROBLEM || strstr(reason, "private key") ||
        (strstr(reason, " alert ") && !strstr(reason, "internal error")))
        return "If the registry asks for a client certificate, give one that it trusts, in PEM: "
               "schema.registry.ssl.certificate.location, schema.registry.ssl.key.location and, "
               "for a locked key, schema.registry.ssl.key.password.";
    return NULL;
}

static bool explain(const struct endpoint *endpoint, CURLcode code, const char *reason,
                    struct error *err)
{
    if (code == CURLE_WRITE_ERROR) {
        error_set(err, ERROR_TABLE, "registry_reply_too_large",
                  "the schema registry at %s sent more than the limit of %zu MiB", endpoint->url,
                  REPLY_BYTES_MAX / MIB);
        return error_hint(err, "Check that schema.registry.url is a registry's address.");
    }
    const char *remedy = tls_remedy(code, reason);
    if (remedy) {
        error_set(err, ERROR_TABLE, "registry_tls_failed",
                  "TLS with the schema registry at %s failed", endpoint->url);
        error_detail(err, "libcurl says: %s", reason);
        return error_hint(err, "%s", remedy);
    }
    error_set(err, ERROR_RETRY, "registry_unavailable",
              "cannot reach the schema registry at %s (%s)", endpoint->url,
              curl_easy_strerror(code));
    return error_hint(err, "Check that it is running, and that schema.registry.url is right.");
}

bool http_request(struct http *http, const struct endpoint *endpoint, const char *path,
                  struct slice body, struct http_reply *reply, struct error *err)
{
    http->received.size = 0;
    http->reason[0] = '\0';
    CURL *transfer = curl_easy_init();
    if (!transfer)
        return explain(endpoint, CURLE_FAILED_INIT, "", err);
    char *url = memory_format("%s%s", endpoint->url, path);
    set_request(transfer, http, url, body);
    set_security(transfer, endpoint, http->settings->values);
    CURLcode code = perform(http, transfer);
    *reply = (struct http_reply){.body = buffer_slice(&http->received)};
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_cleanup(transfer);
    free(url);
    return code == CURLE_OK || explain(endpoint, code, http->reason, err);
}
