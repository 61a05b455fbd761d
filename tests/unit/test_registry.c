/* The registry's settings, and its calls on scripted replies. The network is test_registry.py's. */
#include <stdlib.h>

#include "connectors/registry/calls.h"
#include "tests/unit/checks.h"

#define URL "schema.registry.url=http://r:8081"
#define SCHEMA(text, references) "{\"schema\":\"" text "\",\"references\":[" references "]}"
#define REFERENCE(subject) "{\"name\":\"n\",\"subject\":\"" subject "\",\"version\":1}"
#define VERSION(subject) "/subjects/" subject "/versions/1?deleted=true"
#define ID_7 ((struct slice){"\0\0\0\7", 4})

/* `lines` has an assignment on each. */
static bool configure(struct registry_settings *settings, const char *lines, struct error *err)
{
    char *rest = arena_text(&settings->arena, slice_of(lines));
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, "=");
        bool taken;
        if (!registry_settings_offer(settings, key, value, &taken, err))
            return false;
    }
    return registry_settings_finish(settings, err);
}

static void test_settings_give_endpoints(void **state)
{
    (void)state;
    static const struct {
        const char *lines, *want;
    } cases[] = {
        {"basic.auth.user.info=a:b", ""},
        {URL "\nschema.registry.url=", ""},
        {URL "/apis/ccompat/v7/, HTTPS://s",
         "http://r:8081/apis/ccompat/v7 - far;https://s - far;"},
        {"schema.registry.url=http://a%40b:c%2Fd@localhost", "http://localhost a@b:c/d near;"},
        {"schema.registry.url=http://127.9.0.1,http://[::1]:1,http://127.0.0.1.example",
         "http://127.9.0.1 - near;http://[::1]:1 - near;http://127.0.0.1.example - far;"},
        {"schema.registry.url=http://u:p@r\nschema.registry.basic.auth.user.info=a:b",
         "http://r a:b far;"},
        {"schema.registry.url=http://u:p@r\nbasic.auth.user.info=a:b\n"
         "basic.auth.credentials.source=URL",
         "http://r u:p far;"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct registry_settings settings = {0};
        struct buffer got = {0};
        struct error err;
        if (!configure(&settings, cases[i].lines, &err))
            fail_msg("%s: %s", cases[i].lines, err.message);
        for (size_t j = 0; j < settings.endpoint_count; j++) {
            const struct endpoint *at = &settings.endpoints[j];
            buffer_format(&got, "%s %s %s;", at->url, at->login ? at->login : "-",
                          at->loopback ? "near" : "far");
        }
        assert_string_equal(buffer_text(&got), cases[i].want);
        buffer_free(&got);
        registry_settings_free(&settings);
    }
}

static void test_bad_settings_are_refused_without_their_values(void **state)
{
    (void)state;
    static const struct {
        const char *lines, *hint;
    } cases[] = {
        {"schema.registy.url=SECRET", "mean schema.registry.url?"},
        {"schema.registry.uri=SECRET", "mean schema.registry.url?"},
        {"basic.auth.userinfo=SECRET", "mean basic.auth.user.info?"},
        {"schema.registry.ssl.truststore.password=SECRET", "PEM"},
        {"schema.registry.auto.register.schemas=SECRET", "The settings are"},
        {"schema.registry.url=SECRET:8081", "http://HOST"},
        {"schema.registry.url=ftp://SECRET", "http://HOST"},
        {"schema.registry.url=,", "http://HOST"},
        {"schema.registry.url=http://u:1/SECRET@r", "percent-encoded"},
        {URL "/?key=SECRET", "http://HOST"},
        {URL "\nbasic.auth.user.info=SECRET", "USER:PASSWORD"},
        {URL "\nbasic.auth.credentials.source=SECRET", "USER_INFO"},
        {URL "\nbasic.auth.credentials.source=SASL_INHERIT", "sasl.username"},
        {URL "\nbearer.auth.credentials.source=OAUTHBEARER", "STATIC_TOKEN"},
        {URL "\nbearer.auth.token=SECRET\r", "control character"},
        {URL "\nbearer.auth.token=SECRET\nbasic.auth.user.info=a:SECRET", "not both"},
        {URL "\nschema.registry.ssl.ca.location=no/SECRET", "may read"},
        {URL "\nschema.registry.request.timeout.ms=0", "milliseconds"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct registry_settings settings = {0};
        struct error err = {0};
        if (configure(&settings, cases[i].lines, &err) || err.class != ERROR_USAGE ||
            !strstr(err.hint, cases[i].hint) || memmem(&err, sizeof err, "SECRET", 6))
            fail_msg("%s: %s; %s", cases[i].lines, err.message, err.hint);
        registry_settings_free(&settings);
    }
}

/* A NULL path answers any request, and ends a script. */
struct scripted {
    const char *path;
    long status;
    const char *body;
};

static const struct endpoint endpoint = {.url = "http://r"};

static bool replay(void *context, const struct endpoint *to, const char *path, struct slice body,
                   struct http_reply *reply, struct error *err)
{
    (void)to, (void)body, (void)err;
    const struct scripted *at = context;
    while (at->path && strcmp(at->path, path) != 0)
        at++;
    *reply = (struct http_reply){at->status, slice_of(at->body)};
    return true;
}

static struct registry_calls calls_of(const struct scripted *script)
{
    return (struct registry_calls){&endpoint, 1, replay, .context = (void *)script};
}

static void test_each_reply_has_its_class(void **state)
{
    (void)state;
    static const struct {
        long status;
        const char *body;
        enum error_class fetching, registering;
    } cases[] = {
        {200, "{\"schema\":\"s\",\"id\":3}", ERROR_NONE, ERROR_NONE},
        {200, "{\"schema\":\"s\",\"schemaType\":\"XML\",\"id\":-1}", ERROR_TABLE, ERROR_RETRY},
        {200, "<html>", ERROR_RETRY, ERROR_RETRY},
        {200, "{\"error_code\":40403}", ERROR_RETRY, ERROR_RETRY},
        {302, "", ERROR_RETRY, ERROR_RETRY},
        {401, "", ERROR_TABLE, ERROR_TABLE},
        {403, "{\"error_code\":40301}", ERROR_TABLE, ERROR_TABLE},
        {404, "{\"error_code\":40403}", ERROR_RECORD, ERROR_RETRY},
        {404, "{\"error_code\":404}", ERROR_RETRY, ERROR_RETRY},
        {409, "{\"error_code\":409,\"message\":\"no\"}", ERROR_RETRY, ERROR_TABLE},
        {409, "Conflict", ERROR_RETRY, ERROR_RETRY},
        {422, "{\"error_code\":42205}", ERROR_RETRY, ERROR_TABLE},
        {429, "", ERROR_RETRY, ERROR_RETRY},
        {500, "{\"error_code\":50003}", ERROR_RETRY, ERROR_RETRY},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct scripted script = {NULL, cases[i].status, cases[i].body};
        struct registry_calls calls = calls_of(&script);
        struct registered_schema schema;
        struct error err;
        uint32_t id;
        bool fetched = registry_fetch(&calls, "", ID_7, &arena, &schema, &err);
        enum error_class fetching = fetched ? ERROR_NONE : err.class;
        bool registered = registry_register(&calls, "s", SLICE("{}"), &id, &err);
        enum error_class registering = registered ? ERROR_NONE : err.class;
        if (fetching != cases[i].fetching || registering != cases[i].registering)
            fail_msg("%ld %s gave %d and %d", cases[i].status, cases[i].body, fetching,
                     registering);
    }
    arena_free(&arena);
}

static void test_references_come_once_and_after_what_they_need(void **state)
{
    (void)state;
    static const struct scripted script[] = {
        {"/schemas/guids/00010203-0405-0607-0809-0a0b0c0d0eff", 200,
         SCHEMA("root", REFERENCE("a") "," REFERENCE("b/?"))},
        {VERSION("a"), 200, SCHEMA("A", REFERENCE(".."))},
        {VERSION("b%2F%3F"), 200, SCHEMA("B", REFERENCE("..") "," REFERENCE("a"))},
        {VERSION("%2E%2E"), 200, SCHEMA("C", "")},
        {NULL, 500, ""},
    };
    struct registry_calls calls = calls_of(script);
    struct registered_schema schema;
    struct arena arena = {0};
    struct error err;
    struct slice guid = {"\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16\377", 16};
    assert_true(registry_fetch(&calls, "", guid, &arena, &schema, &err));
    assert_true(slice_equal(schema.text, SLICE("root")));
    assert_int_equal(schema.reference_count, 3);
    for (size_t i = 0; i < 3; i++)
        assert_true(slice_equal(schema.references[i], (struct slice){&"CAB"[i], 1}));
    arena_free(&arena);
}

/* Each schema refers to a new one. */
static bool reply_for_ever(void *context, const struct endpoint *to, const char *path,
                           struct slice body, struct http_reply *reply, struct error *err)
{
    (void)to, (void)path, (void)body, (void)err;
    struct arena *arena = context;
    static int count;
    *reply = (struct http_reply){
        200, slice_of(arena_format(arena, SCHEMA("s", REFERENCE("s%d")), count++))};
    return true;
}

static void test_unusable_references_stop_the_table(void **state)
{
    (void)state;
    static const struct scripted cycle[] = {{NULL, 200, SCHEMA("A", REFERENCE("a"))}};
    static const struct scripted missing[] = {{"/schemas/ids/7", 200, SCHEMA("A", REFERENCE("a"))},
                                              {NULL, 404, "{\"error_code\":40402}"}};
    struct arena arena = {0};
    struct {
        struct registry_calls calls;
        const char *message;
    } cases[] = {
        {calls_of(cycle), "form a cycle"},
        {calls_of(missing), "subject \"a\" version 1"},
        {{&endpoint, 1, reply_for_ever, .context = &arena}, "pass a limit"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct registered_schema schema;
        struct error err;
        assert_false(registry_fetch(&cases[i].calls, "", ID_7, &arena, &schema, &err));
        assert_int_equal(err.class, ERROR_TABLE);
        assert_non_null(strstr(err.message, cases[i].message));
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_settings_give_endpoints),
        cmocka_unit_test(test_bad_settings_are_refused_without_their_values),
        cmocka_unit_test(test_each_reply_has_its_class),
        cmocka_unit_test(test_references_come_once_and_after_what_they_need),
        cmocka_unit_test(test_unusable_references_stop_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
