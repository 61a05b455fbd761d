#include "connectors/registry/calls.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/map.h"
#include "schemas/json/document.h"
#include "schemas/json/json_write.h"

#define GUID_BYTES 16
#define SUBJECT_NOT_FOUND 40401
#define VERSION_NOT_FOUND 40402
#define SCHEMA_NOT_FOUND 40403

struct question {
    enum {
        ASK_SCHEMA,
        ASK_REFERENCE,
        ASK_REGISTER
    } kind;
    const char *path;
    struct slice body;
    const char *about; /* For errors: `id 7`, or `subject "s"`. */
};

static bool read_id(const struct document *reply, uint32_t *id)
{
    int64_t number;
    if (!document_integer(document_member(reply, "id"), &number) || number < 0 ||
        number > INT32_MAX)
        return false;
    *id = (uint32_t)number;
    return true;
}

static struct slice text_of(const struct document *object, const char *name)
{
    return document_text(document_member(object, name));
}

static bool is_answer(const struct question *question, const struct document *reply)
{
    uint32_t id;
    return question->kind == ASK_REGISTER ? read_id(reply, &id)
                                          : text_of(reply, "schema").data != NULL;
}

static bool refuse_credentials(const struct question *question, const char *url, long status,
                               struct error *err)
{
    if (status == 401) {
        error_set(err, ERROR_TABLE, "registry_unauthorized",
                  "the schema registry at %s wants credentials, or other ones (HTTP 401)", url);
        return error_hint(err, "Set basic.auth.user.info=USER:PASSWORD or bearer.auth.token=TOKEN, "
                               "with -X or in a -F file. They are often not those of Kafka.");
    }
    error_set(err, ERROR_TABLE, "registry_forbidden",
              "the schema registry at %s does not let this user %s %s (HTTP 403)", url,
              question->kind == ASK_REGISTER ? "write" : "read", question->about);
    return error_hint(err, "Grant that right in the registry, or use other credentials.");
}

static bool refuse_schema(const struct question *question, long status,
                          const struct document *reply, struct error *err)
{
    struct slice message = text_of(reply, "message");
    error_set(err, ERROR_TABLE, status == 409 ? "schema_incompatible" : "schema_refused",
              "the schema registry refuses the new schema of %s", question->about);
    if (message.size)
        error_detail(err, "It says: %s", message.data);
    if (status == 409)
        return error_hint(err, "Relax the subject's compatibility level, or give the feed another "
                               "topic.");
    return error_hint(err, "Check that the registry and the subject are in READWRITE mode.");
}

static bool refuse_reference(const struct question *question, struct error *err)
{
    error_set(err, ERROR_TABLE, "schema_reference_missing",
              "a schema refers to %s, which the schema registry does not have", question->about);
    return error_hint(err, "Register it again under that version, and run again.");
}

static bool refuse_unknown(const struct question *question, struct error *err)
{
    error_set(err, ERROR_RECORD, "schema_unknown", "the schema registry has no schema with %s",
              question->about);
    return error_hint(err, "Check that schema.registry.url is the registry that the producer uses: "
                           "ids belong to one registry.");
}

static bool report_outage(const struct question *question, const char *url, long status,
                          struct error *err)
{
    if (status == 429 || status >= 500) {
        error_set(err, ERROR_RETRY, "registry_unavailable",
                  "the schema registry at %s is %s (HTTP %ld)", url,
                  status == 429 ? "limiting requests" : "failing", status);
        return error_hint(err, "See the registry's own log.");
    }
    error_set(err, ERROR_RETRY, "registry_unavailable",
              "%s does not answer as a schema registry (HTTP %ld for %s)", url, status,
              question->about);
    if (status / 100 == 3)
        return error_hint(err, "Redirects are not followed: put the final address in "
                               "schema.registry.url.");
    return error_hint(err, "Check schema.registry.url; Apicurio's ends in /apis/ccompat/v7.%s",
                      strstr(question->path, "/guids/") ? " Not every registry knows GUIDs." : "");
}

/* Only the registry's own error codes say anything of a schema: a proxy can send any status. */
static bool judge(const struct question *question, const char *url, long status,
                  const struct document *reply, struct error *err)
{
    int64_t code = 0;
    bool coded = document_integer(document_member(reply, "error_code"), &code);
    if (status == 200 && is_answer(question, reply))
        return true;
    if (status == 401 || status == 403)
        return refuse_credentials(question, url, status, err);
    if (question->kind == ASK_SCHEMA && status == 404 &&
        (code == SCHEMA_NOT_FOUND || (code == SUBJECT_NOT_FOUND && strchr(question->path, '?'))))
        return refuse_unknown(question, err);
    if (question->kind == ASK_REFERENCE && status == 404 &&
        (code == SUBJECT_NOT_FOUND || code == VERSION_NOT_FOUND))
        return refuse_reference(question, err);
    if (question->kind == ASK_REGISTER && coded && (status == 409 || status == 422))
        return refuse_schema(question, status, reply, err);
    return report_outage(question, url, status, err);
}

/* Returns the reply, for the caller to free. */
static struct document *ask(struct registry_calls *calls, const struct question *question,
                            struct error *err)
{
    for (size_t tries = 0; tries < calls->endpoint_count; tries++) {
        const struct endpoint *endpoint = &calls->endpoints[calls->current];
        struct http_reply reply;
        if (calls->request(calls->context, endpoint, question->path, question->body, &reply, err)) {
            struct document *parsed = reply.body.size ? document_parse(reply.body, err) : NULL;
            if (judge(question, endpoint->url, reply.status, parsed, err))
                return parsed;
            document_free(parsed);
        }
        if (err->class != ERROR_RETRY)
            break;
        calls->current = (calls->current + 1) % calls->endpoint_count;
    }
    return NULL;
}

/* Dots are escaped too where the subject could be taken for "." or "..". */
static const char *escape_subject(struct arena *arena, const char *subject)
{
    struct buffer path = {0};
    const char *plain = subject[strspn(subject, ".")] ? "-._~" : "";
    for (const unsigned char *at = (const unsigned char *)subject; *at; at++)
        buffer_format(&path, (*at < 0x80 && isalnum(*at)) || strchr(plain, *at) ? "%c" : "%%%02X",
                      *at);
    const char *text = arena_text(arena, buffer_slice(&path));
    buffer_free(&path);
    return text;
}

static const char *versions_path(struct arena *arena, const char *subject)
{
    return arena_format(arena, "/subjects/%s/versions", escape_subject(arena, subject));
}

/* The ":.name:" that starts a subject outside the default context, or nothing. */
static struct slice context_of(struct slice subject)
{
    const char *end =
        slice_starts_with(subject, SLICE(":.")) ? strchr(subject.data + 1, ':') : NULL;
    return end ? (struct slice){subject.data, (size_t)(end + 1 - subject.data)} : SLICE("");
}

/* The references of one schema, found depth first. */
struct registry_walk {
    struct registry_calls *calls;
    const char *about;
    struct arena arena;
    struct map states; /* By path: `&open` while its own references are fetched, then the walk. */
    char open;
    LIST(struct slice) texts;
    size_t bytes;
};

static bool refuse_walk(const struct registry_walk *walk, const char *fault, struct error *err)
{
    error_set(err, ERROR_TABLE, "schema_references_unusable",
              "the references of the schema with %s %s", walk->about, fault);
    return error_hint(err,
                      "They must have no cycle, and stay within a depth of %d, %d schemas and "
                      "%zu MiB.",
                      REFERENCE_DEPTH_MAX, REFERENCE_COUNT_MAX, REFERENCED_BYTES_MAX / MIB);
}

static bool walk_references(struct registry_walk *walk, const struct document *schema, int depth,
                            struct error *err);

/* A subject that was soft-deleted still serves the records that were written with it. One that
 * names no context is in that of the schema which refers to it. */
static bool walk_reference(struct registry_walk *walk, struct slice context,
                           const struct document *reference, int depth, struct error *err)
{
    struct slice subject = text_of(reference, "subject");
    int64_t number;
    if (!subject.size || !document_integer(document_member(reference, "version"), &number))
        return refuse_walk(walk, "lack a subject or a version", err);
    if (context_of(subject).size == 0)
        subject = slice_of(arena_format(&walk->arena, "%.*s%s", SLICE_ARGS(context), subject.data));
    const char *version = number < 0 ? "latest" : arena_format(&walk->arena, "%" PRId64, number);
    struct question question = {
        .kind = ASK_REFERENCE,
        .path = arena_format(&walk->arena, "%s/%s?deleted=true",
                             versions_path(&walk->arena, subject.data), version),
        .about = arena_format(&walk->arena, "subject \"%s\" version %s", subject.data, version),
    };
    struct map_item *state = map_place(&walk->states, slice_of(question.path));
    if (state->value)
        return state->value != &walk->open || refuse_walk(walk, "form a cycle", err);
    state->value = &walk->open;
    if (depth > REFERENCE_DEPTH_MAX || walk->states.count > REFERENCE_COUNT_MAX)
        return refuse_walk(walk, "pass a limit", err);

    struct document *reply = ask(walk->calls, &question, err);
    if (!reply)
        return false;
    walk->bytes += text_of(reply, "schema").size;
    bool walked = walk->bytes <= REFERENCED_BYTES_MAX ? walk_references(walk, reply, depth, err)
                                                      : refuse_walk(walk, "pass a limit", err);
    if (walked)
        LIST_PUSH(walk->texts, arena_copy(&walk->arena, text_of(reply, "schema")));
    map_place(&walk->states, slice_of(question.path))->value = walk;
    document_free(reply);
    return walked;
}

static bool walk_references(struct registry_walk *walk, const struct document *schema, int depth,
                            struct error *err)
{
    for (const struct document *reference = document_first(document_member(schema, "references"));
         reference; reference = document_next(reference))
        if (!walk_reference(walk, context_of(text_of(schema, "subject")), reference, depth + 1,
                            err))
            return false;
    return true;
}

static struct question ask_for_id(struct arena *arena, struct slice id)
{
    struct buffer text = {0};
    uint32_t number = 0;
    for (size_t i = 0; i < id.size; i++) {
        unsigned byte = (unsigned char)id.data[i];
        number = number << 8 | byte;
        buffer_format(&text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", byte);
    }
    bool guid = id.size == GUID_BYTES;
    const char *name = guid ? arena_text(arena, buffer_slice(&text))
                            : arena_format(arena, "%" PRId32, (int32_t)number);
    buffer_free(&text);
    return (struct question){
        .kind = ASK_SCHEMA,
        .path = arena_format(arena, "/schemas/%s/%s", guid ? "guids" : "ids", name),
        .about = arena_format(arena, "%s %s", guid ? "GUID" : "id", name),
    };
}

/* The subject leads the registry to the id's context. But a schema that is registered by its
 * record's name, or for a topic that was since mirrored, is not under that subject at all. */
static struct document *ask_in_context(struct registry_walk *walk, struct question question,
                                       const char *subject, struct error *err)
{
    struct question narrowed = question;
    narrowed.path = arena_format(&walk->arena, "%s?subject=%s", question.path,
                                 escape_subject(&walk->arena, subject));
    struct document *reply = ask(walk->calls, &narrowed, err);
    return reply || err->class != ERROR_RECORD ? reply : ask(walk->calls, &question, err);
}

static bool refuse_kind(const struct registry_walk *walk, struct slice type, struct error *err)
{
    error_set(err, ERROR_TABLE, "encoding_unsupported",
              "the schema with %s is of the unknown type \"%.40s\"", walk->about, type.data);
    return error_hint(err, "Have the source write Avro or JSON.");
}

static bool read_kind(const struct registry_walk *walk, const struct document *reply,
                      struct registered_schema *schema, struct error *err)
{
    struct slice type = text_of(reply, "schemaType");
    if (!type.size || slice_equal(type, SLICE("AVRO")))
        schema->kind = REGISTERED_AVRO;
    else if (slice_equal(type, SLICE("JSON")))
        schema->kind = REGISTERED_JSON;
    else if (slice_equal(type, SLICE("PROTOBUF")))
        schema->kind = REGISTERED_PROTOBUF;
    else
        return refuse_kind(walk, type, err);
    return true;
}

bool registry_fetch(struct registry_calls *calls, const char *subject, struct slice id,
                    struct arena *arena, struct registered_schema *schema, struct error *err)
{
    struct registry_walk walk = {.calls = calls};
    struct question question = ask_for_id(&walk.arena, id);
    walk.about = question.about;
    struct document *reply = subject[0] && id.size != GUID_BYTES
                                 ? ask_in_context(&walk, question, subject, err)
                                 : ask(calls, &question, err);
    bool fetched =
        reply && read_kind(&walk, reply, schema, err) && walk_references(&walk, reply, 0, err);
    if (fetched) {
        struct slice *texts = arena_zeroed(arena, walk.texts.count, sizeof *texts);
        for (size_t i = 0; i < walk.texts.count; i++)
            texts[i] = arena_copy(arena, walk.texts.items[i]);
        schema->text = arena_copy(arena, text_of(reply, "schema"));
        schema->references = texts;
        schema->reference_count = walk.texts.count;
    }
    document_free(reply);
    free(walk.texts.items);
    map_free(&walk.states);
    arena_free(&walk.arena);
    return fetched;
}

bool registry_register(struct registry_calls *calls, const char *subject, struct slice text,
                       uint32_t *id, struct error *err)
{
    struct arena arena = {0};
    struct buffer body = {0};
    buffer_append(&body, SLICE("{\"schema\":"));
    json_write_string(&body, text);
    buffer_append_byte(&body, '}');
    struct question question = {ASK_REGISTER, versions_path(&arena, subject), buffer_slice(&body),
                                arena_format(&arena, "subject \"%s\"", subject)};
    struct document *reply = ask(calls, &question, err);
    bool registered = reply && read_id(reply, id);
    document_free(reply);
    buffer_free(&body);
    arena_free(&arena);
    return registered;
}
