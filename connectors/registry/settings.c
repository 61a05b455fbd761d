#include "connectors/registry/settings.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"

#define PREFIX "schema.registry."
#define TIMEOUT_MS_DEFAULT 10000
#define TIMEOUT_MS_MAX 600000

/* PREFIX may stand before any of them. It is needed where Kafka has the same name. */
static const char *const names[REGISTRY_OPTION_COUNT] = {
    [REGISTRY_URL] = "schema.registry.url",
    [REGISTRY_TIMEOUT] = "schema.registry.request.timeout.ms",
    [REGISTRY_BASIC_SOURCE] = "basic.auth.credentials.source",
    [REGISTRY_USER_INFO] = "basic.auth.user.info",
    [REGISTRY_BEARER_SOURCE] = "bearer.auth.credentials.source",
    [REGISTRY_TOKEN] = "bearer.auth.token",
    [REGISTRY_CLUSTER] = "bearer.auth.logical.cluster",
    [REGISTRY_POOL] = "bearer.auth.identity.pool.id",
    [REGISTRY_CA] = "schema.registry.ssl.ca.location",
    [REGISTRY_CERTIFICATE] = "schema.registry.ssl.certificate.location",
    [REGISTRY_KEY] = "schema.registry.ssl.key.location",
    [REGISTRY_KEY_PASSWORD] = "schema.registry.ssl.key.password",
};

static const char *without_prefix(const char *key)
{
    return text_starts_with(key, PREFIX) ? key + strlen(PREFIX) : key;
}

static bool refuse(enum registry_option option, const char *hint, struct error *err)
{
    error_set(err, ERROR_USAGE, "registry_setting_invalid", "cannot use the setting \"%s\"",
              names[option]);
    return error_hint(err, "%s", hint);
}

static bool refuse_unknown(const char *key, struct error *err)
{
    error_set(err, ERROR_USAGE, "registry_setting_unknown",
              "unknown schema registry setting \"%s\"", key);
    if (strstr(key, "store."))
        return error_hint(err, "Java's stores are not read. Give PEM files in %s, %s and %s.",
                          names[REGISTRY_CA], names[REGISTRY_CERTIFICATE], names[REGISTRY_KEY]);
    const char *bare[REGISTRY_OPTION_COUNT];
    for (size_t i = 0; i < REGISTRY_OPTION_COUNT; i++)
        bare[i] = text_starts_with(key, PREFIX) ? without_prefix(names[i]) : names[i];
    const char *nearest = text_nearest(slice_of(without_prefix(key)), bare, ARRAY_COUNT(bare));
    if (nearest)
        return error_hint(err, "Did you mean %s%s?", text_starts_with(key, PREFIX) ? PREFIX : "",
                          nearest);
    struct buffer all = {0};
    for (size_t i = 0; i < REGISTRY_OPTION_COUNT; i++)
        buffer_format(&all, "%s%s", i ? ", " : "", names[i]);
    error_hint(err, "The settings are %s.", buffer_text(&all));
    buffer_free(&all);
    return false;
}

bool registry_settings_offer(struct registry_settings *settings, const char *key, const char *value,
                             bool *taken, struct error *err)
{
    if (strcmp(key, "sasl.username") == 0)
        settings->sasl_user = arena_text(&settings->arena, slice_of(value));
    if (strcmp(key, "sasl.password") == 0)
        settings->sasl_password = arena_text(&settings->arena, slice_of(value));
    *taken = text_starts_with(key, "schema") || text_starts_with(key, "basic") ||
             text_starts_with(key, "bearer");
    if (!*taken)
        return true;
    enum registry_option option = 0;
    while (option < REGISTRY_OPTION_COUNT &&
           strcmp(without_prefix(key), without_prefix(names[option])) != 0)
        option++;
    if (option == REGISTRY_OPTION_COUNT)
        return refuse_unknown(key, err);
    for (const char *at = value; *at; at++)
        if (iscntrl((unsigned char)*at))
            return refuse(option, "Remove the line break or other control character from it.", err);
    settings->values[option] = value[0] ? arena_text(&settings->arena, slice_of(value)) : NULL;
    return true;
}

/* NULL if the URL has no such part. */
static char *part_of(CURLU *url, CURLUPart part, unsigned flags, struct arena *arena)
{
    char *text;
    if (curl_url_get(url, part, &text, flags) != CURLUE_OK)
        return NULL;
    char *copy = arena_text(arena, slice_of(text));
    curl_free(text);
    return copy;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    const char *dot = strrchr(host, '.');
    return strcasecmp(dot ? dot + 1 : host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* An '@' after the host is the end of a password with a bare '/', which must not be shown. */
static bool read_url(CURLU *url, const char *text, struct arena *arena, struct endpoint *endpoint)
{
    if ((strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0) ||
        strpbrk(text, "?#") || curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK)
        return false;
    const char *host = part_of(url, CURLUPART_HOST, 0, arena);
    const char *user = part_of(url, CURLUPART_USER, CURLU_URLDECODE, arena);
    const char *password = part_of(url, CURLUPART_PASSWORD, CURLU_URLDECODE, arena);
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    char *bare = part_of(url, CURLUPART_URL, 0, arena);
    if (!host || !bare || strchr(bare, '@'))
        return false;
    for (size_t size = strlen(bare); bare[size - 1] == '/'; size--)
        bare[size - 1] = '\0';
    *endpoint = (struct endpoint){.url = bare, .loopback = is_loopback(host)};
    if (user)
        endpoint->login = arena_format(arena, "%s:%s", user, password ? password : "");
    return true;
}

static bool read_urls(struct registry_settings *settings, struct error *err)
{
    char *list = arena_text(&settings->arena, slice_of(settings->values[REGISTRY_URL]));
    size_t capacity = strlen(list) / 2 + 1;
    settings->endpoints = arena_zeroed(&settings->arena, capacity, sizeof *settings->endpoints);
    bool good = true;
    char *rest;
    for (char *text = strtok_r(list, ", ", &rest); good && text;
         text = strtok_r(NULL, ", ", &rest)) {
        CURLU *url = curl_url();
        good = url && read_url(url, text, &settings->arena,
                               &settings->endpoints[settings->endpoint_count++]);
        curl_url_cleanup(url);
    }
    return (good && settings->endpoint_count) ||
           refuse(REGISTRY_URL,
                  "Write it as http://HOST:PORT or https://HOST:PORT, with commas between several. "
                  "A user and password in it must be percent-encoded.",
                  err);
}

static bool is_value(const struct registry_settings *settings, enum registry_option option,
                     const char *value)
{
    return settings->values[option] && strcasecmp(settings->values[option], value) == 0;
}

/* `*login` is for every endpoint, or NULL where each keeps that of its URL. */
static bool choose_login(struct registry_settings *settings, const char **login, struct error *err)
{
    *login = settings->values[REGISTRY_USER_INFO];
    if (is_value(settings, REGISTRY_BASIC_SOURCE, "URL")) {
        *login = NULL;
    } else if (is_value(settings, REGISTRY_BASIC_SOURCE, "SASL_INHERIT")) {
        if (!settings->sasl_user || !settings->sasl_password)
            return refuse(REGISTRY_BASIC_SOURCE,
                          "SASL_INHERIT needs sasl.username and sasl.password.", err);
        *login =
            arena_format(&settings->arena, "%s:%s", settings->sasl_user, settings->sasl_password);
    } else if (settings->values[REGISTRY_BASIC_SOURCE] &&
               !is_value(settings, REGISTRY_BASIC_SOURCE, "USER_INFO")) {
        return refuse(REGISTRY_BASIC_SOURCE, "It takes USER_INFO, URL or SASL_INHERIT.", err);
    }
    return !*login || strchr(*login, ':') ||
           refuse(REGISTRY_USER_INFO, "Write it as USER:PASSWORD.", err);
}

static bool check_credentials(struct registry_settings *settings, struct error *err)
{
    const char *login;
    if (!choose_login(settings, &login, err))
        return false;
    if (settings->values[REGISTRY_BEARER_SOURCE] &&
        !is_value(settings, REGISTRY_BEARER_SOURCE, "STATIC_TOKEN"))
        return refuse(REGISTRY_BEARER_SOURCE,
                      "It takes only STATIC_TOKEN, with the token in bearer.auth.token.", err);
    for (size_t i = 0; i < settings->endpoint_count; i++) {
        if (login)
            settings->endpoints[i].login = login;
        if (settings->endpoints[i].login && settings->values[REGISTRY_TOKEN])
            return refuse(REGISTRY_TOKEN, "Give a token or a user and password, not both.", err);
    }
    return true;
}

static bool check_files(const struct registry_settings *settings, struct error *err)
{
    for (enum registry_option option = REGISTRY_CA; option <= REGISTRY_KEY; option++)
        if (settings->values[option] && access(settings->values[option], R_OK) != 0)
            return refuse(option, "It must be the path of a PEM file that this user may read.",
                          err);
    return !settings->values[REGISTRY_KEY] || settings->values[REGISTRY_CERTIFICATE] ||
           refuse(REGISTRY_KEY, "It needs schema.registry.ssl.certificate.location too.", err);
}

bool registry_settings_finish(struct registry_settings *settings, struct error *err)
{
    const char *timeout = settings->values[REGISTRY_TIMEOUT];
    uint64_t timeout_ms = TIMEOUT_MS_DEFAULT;
    if (timeout && (!text_to_unsigned(slice_of(timeout), &timeout_ms) || timeout_ms == 0 ||
                    timeout_ms > TIMEOUT_MS_MAX))
        return refuse(REGISTRY_TIMEOUT, "It takes from 1 to 600000 milliseconds.", err);
    settings->timeout_ms = (long)timeout_ms;
    return !settings->values[REGISTRY_URL] ||
           (read_urls(settings, err) && check_credentials(settings, err) &&
            check_files(settings, err));
}

void registry_settings_free(struct registry_settings *settings)
{
    arena_free(&settings->arena);
    *settings = (struct registry_settings){0};
}
