#include "schemas/json/document.h"

#include <cjson/cJSON.h>
#include <pthread.h>

#include "base/text.h"

#define INTEGER_MAX 999999999999999

/* Every parse writes cJSON's one error record. */
static pthread_mutex_t parsing = PTHREAD_MUTEX_INITIALIZER;

static const cJSON *item_of(const struct document *node)
{
    return (const cJSON *)node;
}

/* cJSON would end a string at U+0000, which is the usual default of an Avro decimal. */
static void replace_zeros(struct buffer *text)
{
    for (size_t at = 0; at < text->size; at++) {
        if (text->data[at] != '\\')
            continue;
        at++;
        if (slice_starts_with(slice_after(buffer_slice(text), at), SLICE("u0000")))
            memcpy(text->data + at, "ufffd", 5); /* NOLINT(bugprone-not-null-terminated-result) */
    }
}

struct document *document_parse(struct slice text, struct error *err)
{
    struct json_document tokens = {0};
    bool valid = json_parse(&tokens, text, 0, err);
    json_document_free(&tokens);
    if (!valid)
        return NULL;

    struct buffer copy = {0};
    buffer_append(&copy, text);
    replace_zeros(&copy);
    pthread_mutex_lock(&parsing);
    cJSON *root = cJSON_ParseWithOpts(buffer_text(&copy), NULL, true);
    pthread_mutex_unlock(&parsing);
    buffer_free(&copy);
    if (!root) {
        error_set(err, ERROR_RECORD, "json_malformed", "a number in the JSON text is too long");
        error_hint(err, "Write it with fewer than 64 characters.");
    }
    return (struct document *)root;
}

void document_free(struct document *root)
{
    cJSON_Delete((cJSON *)root);
}

enum json_kind document_kind(const struct document *node)
{
    const cJSON *item = item_of(node);
    return cJSON_IsObject(item)   ? JSON_OBJECT
           : cJSON_IsArray(item)  ? JSON_ARRAY
           : cJSON_IsString(item) ? JSON_STRING
           : cJSON_IsNumber(item) ? JSON_NUMBER
           : cJSON_IsBool(item)   ? JSON_BOOLEAN
                                  : JSON_NULL;
}

const struct document *document_member(const struct document *object, const char *name)
{
    if (document_kind(object) != JSON_OBJECT)
        return NULL;
    const struct document *found = NULL;
    for (const struct document *at = document_first(object); at; at = document_next(at))
        if (strcmp(item_of(at)->string, name) == 0)
            found = at;
    return found;
}

const struct document *document_first(const struct document *parent)
{
    return parent ? (const struct document *)item_of(parent)->child : NULL;
}

const struct document *document_next(const struct document *node)
{
    return node ? (const struct document *)item_of(node)->next : NULL;
}

size_t document_count(const struct document *parent)
{
    return (size_t)cJSON_GetArraySize(item_of(parent));
}

const char *document_name(const struct document *member)
{
    return item_of(member)->string;
}

bool document_is_true(const struct document *node)
{
    return cJSON_IsTrue(item_of(node));
}

struct slice document_text(const struct document *node)
{
    const char *text = cJSON_GetStringValue(item_of(node));
    return text ? slice_of(text) : NO_SLICE;
}

bool document_integer(const struct document *node, int64_t *number)
{
    if (document_kind(node) == JSON_NUMBER) {
        double value = item_of(node)->valuedouble;
        if (value < -INTEGER_MAX || value > INTEGER_MAX || value != (double)(int64_t)value)
            return false;
        *number = (int64_t)value;
        return true;
    }
    struct slice text = document_text(node);
    bool negative = slice_starts_with(text, SLICE("-"));
    uint64_t magnitude;
    if (!text_to_unsigned(slice_after(text, negative), &magnitude) || magnitude > INTEGER_MAX)
        return false;
    *number = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}
