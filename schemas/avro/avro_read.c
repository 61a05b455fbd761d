/* The reader descends once for each record, array or map, so NESTING_MAX bounds its stack. Every
 * value writes some text, so the limit on the text bounds its work.
 *
 * Each read_ function takes its place in the input and in the text, and returns the next: in two
 * registers, where stores to the text cannot force them to be loaded again. It may count on
 * VALUE_ROOM bytes in the text, and makes room for more. */
#include "schemas/avro/avro_read.h"

#include <endian.h>
#include <stdlib.h>

#include "schemas/avro/avro_scan.h"
#include "schemas/json/json_number.h"
#include "schemas/json/json_scan.h"
#include "schemas/json/json_write.h"
#include "schemas/record/limits.h"

#define APART static __attribute__((noinline))

/* A copy of a constant size is two moves, where any other is a call. */
#define SHORT_BYTES AVRO_LABEL_ROOM
#define VALUE_ROOM JSON_NUMBER_ROOM
_Static_assert(VALUE_ROOM >= SHORT_BYTES + 2, "a short string needs no more room");

struct avro_place {
    const char *in; /* NULL after a fault. */
    char *out;
};

#define FAILED ((struct avro_place){NULL, NULL})

struct avro_run {
    struct avro_scan scan;
    struct avro_reader *reader;
    char *text, *text_end; /* The buffer, up to its capacity or the limit. */
    unsigned depth;
    const struct logical *refused; /* Set instead of the scan's fault. */
};

static struct avro_place fail(struct avro_run *run, const char *in, enum avro_fault fault)
{
    avro_scan_fail(&run->scan, in, fault);
    return FAILED;
}

/* Hands the text to code that appends to a buffer. */
static struct buffer *lend(struct avro_run *run, const char *out)
{
    run->reader->text.size = (size_t)(out - run->text);
    return &run->reader->text;
}

static struct avro_place take_back(struct avro_run *run, const char *in)
{
    struct buffer *text = &run->reader->text;
    if (text->size > RECORD_BYTES_MAX)
        return fail(run, in, AVRO_FAULT_LARGE);
    run->text = text->data;
    run->text_end = text->data + MIN(text->capacity, RECORD_BYTES_MAX);
    return (struct avro_place){in, text->data + text->size};
}

APART struct avro_place grow(struct avro_run *run, struct avro_place at, size_t size)
{
    struct buffer *text = lend(run, at.out);
    if (text->size <= RECORD_BYTES_MAX)
        buffer_reserve(text, size);
    return take_back(run, at.in);
}

HOT bool make_room(struct avro_run *run, struct avro_place *at, size_t size)
{
    if (__builtin_expect(run->text_end - at->out >= (ptrdiff_t)size, 1))
        return true;
    *at = grow(run, *at, size);
    return at->in != NULL;
}

HOT char *put(char *out, struct slice text)
{
    memcpy(out, text.data, text.size);
    return out + text.size;
}

/* Leaves VALUE_ROOM after it. */
HOT bool put_label(struct avro_run *run, struct avro_place *at, struct slice label)
{
    if (!make_room(run, at, label.size + VALUE_ROOM))
        return false;
    if (__builtin_expect(label.size <= SHORT_BYTES, 1))
        memcpy(at->out, label.data, SHORT_BYTES);
    else
        memcpy(at->out, label.data, label.size);
    at->out += label.size;
    return true;
}

HOT struct avro_place put_last(struct avro_run *run, struct avro_place at, char byte)
{
    if (make_room(run, &at, 1))
        *at.out++ = byte;
    return at;
}

static bool check_utf8(struct avro_run *run, struct slice text)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = json_skip_plain(at, end)) < end;) {
        const char *next = (unsigned char)*at < 0x80 ? at + 1 : json_skip_character(at, end);
        if (!next)
            return avro_scan_fail(&run->scan, at, AVRO_FAULT_UTF8);
        at = next;
    }
    return true;
}

/* The end of the plain bytes at `at`. Looking a little past `end` keeps to the vector loop. */
HOT const char *skip_plain(const struct avro_run *run, const char *at, const char *end)
{
    const char *stop = json_skip_plain(at, run->scan.end - end > 16 ? end + 16 : run->scan.end);
    return MIN(stop, end);
}

/* There must be room for SHORT_BYTES more. */
HOT char *put_input(const struct avro_run *run, char *out, const char *from, const char *to)
{
    if (to - from <= SHORT_BYTES && run->scan.end - from >= SHORT_BYTES)
        memcpy(out, from, SHORT_BYTES);
    else
        memcpy(out, from, (size_t)(to - from));
    return out + (to - from);
}

/* In these two, `at.in` is the end of the string. */
APART struct avro_place put_any_string(struct avro_run *run, struct avro_place at,
                                       struct slice text)
{
    if (!check_utf8(run, text))
        return FAILED;
    json_write_string(lend(run, at.out), text);
    return take_back(run, at.in);
}

/* Quicker, for text without control characters where room for the worst case is cheap. */
APART struct avro_place put_usual_string(struct avro_run *run, struct avro_place at,
                                         struct slice text)
{
    if (text.size > 64 * KIB)
        return put_any_string(run, at, text);
    if (!make_room(run, &at, 2 * text.size + VALUE_ROOM))
        return at;
    char *out = at.out;
    *out++ = '"';
    const char *uncopied = text.data;
    for (const char *next = text.data; (next = skip_plain(run, next, at.in)) < at.in;) {
        if ((unsigned char)*next >= 0x80) {
            const char *after = json_skip_character(next, at.in);
            if (!after)
                return fail(run, next, AVRO_FAULT_UTF8);
            next = after;
        } else if (*next == '"' || *next == '\\') {
            out = put_input(run, out, uncopied, next);
            *out++ = '\\';
            uncopied = next++;
        } else {
            return put_any_string(run, at, text);
        }
    }
    out = put_input(run, out, uncopied, at.in);
    *out++ = '"';
    return (struct avro_place){at.in, out};
}

HOT struct avro_place read_string(struct avro_run *run, struct avro_place at)
{
    struct slice text;
    at.in = avro_scan_bytes(&run->scan, at.in, &text);
    if (!at.in)
        return FAILED;
    if (text.size > SHORT_BYTES || skip_plain(run, text.data, at.in) < at.in)
        return put_usual_string(run, at, text);
    *at.out = '"';
    at.out = put_input(run, at.out + 1, text.data, at.in);
    *at.out++ = '"';
    return at;
}

HOT const char *scan_integer(struct avro_run *run, const char *in, const struct avro_node *node,
                             int64_t *number)
{
    uint64_t zigzag;
    const char *after = avro_scan_zigzag(&run->scan, in, &zigzag);
    if (!after)
        return NULL;
    if (node->kind == AVRO_KIND_INT && zigzag > UINT32_MAX)
        return avro_scan_fail(&run->scan, in, AVRO_FAULT_INTEGER);
    *number = avro_signed(zigzag);
    return after;
}

HOT struct avro_place read_integer(struct avro_run *run, struct avro_place at,
                                   const struct avro_node *node)
{
    int64_t number;
    const char *after = scan_integer(run, at.in, node, &number);
    return after ? (struct avro_place){after, json_put_integer(at.out, number)} : FAILED;
}

HOT struct avro_place read_boolean(struct avro_run *run, struct avro_place at)
{
    if (at.in >= run->scan.end)
        return fail(run, at.in, AVRO_FAULT_SHORT);
    size_t truth = (unsigned char)*at.in;
    if (truth > 1)
        return fail(run, at.in, AVRO_FAULT_BOOLEAN);
    static const char words[][8] = {"false", "true"};
    memcpy(at.out, words[truth], 8);
    return (struct avro_place){at.in + 1, at.out + 5 - truth};
}

APART struct avro_place read_float(struct avro_run *run, struct avro_place at, size_t size)
{
    const char *after = avro_scan_fixed(&run->scan, at.in, size);
    if (!after)
        return FAILED;
    union {
        uint32_t narrow_bits;
        uint64_t wide_bits;
        float narrow;
        double wide;
    } number;
    if (size == sizeof(float)) {
        memcpy(&number, at.in, sizeof(float));
        number.narrow_bits = le32toh(number.narrow_bits);
        return (struct avro_place){after, json_put_float(at.out, number.narrow)};
    }
    memcpy(&number, at.in, sizeof(double));
    number.wide_bits = le64toh(number.wide_bits);
    return (struct avro_place){after, json_put_double(at.out, number.wide)};
}

APART struct avro_place read_symbol(struct avro_run *run, struct avro_place at,
                                    const struct avro_node *node)
{
    const struct avro_member *symbol;
    at.in = avro_scan_choice(&run->scan, at.in, node, &symbol);
    return at.in && put_label(run, &at, symbol->label) ? at : FAILED;
}

static struct avro_place read_record(struct avro_run *run, struct avro_place at,
                                     const struct avro_node *node, unsigned level, bool listed);
static struct avro_place read_items(struct avro_run *run, struct avro_place at,
                                    const struct avro_node *node, unsigned level, bool listed);

/* A record that stands for one value is read as any other, and then written over. */
static const char *convert_record(struct avro_run *run, struct avro_place at,
                                  const struct avro_node *node, unsigned level, bool *converted)
{
    size_t start = (size_t)(at.out - run->text);
    at = read_record(run, at, node, level, false);
    if (!at.in)
        return NULL;
    struct buffer *scratch = &run->reader->scratch;
    buffer_set(scratch, slice_after(buffer_slice(lend(run, at.out)), start));
    *converted =
        logical_write_json(lend(run, run->text + start), &node->logical, buffer_slice(scratch));
    return at.in;
}

/* Whatever logical.h writes: bytes, and the logical types. */
APART struct avro_place read_typed(struct avro_run *run, struct avro_place at,
                                   const struct avro_node *node, unsigned level)
{
    struct buffer *text = lend(run, at.out);
    struct slice bytes = {at.in, node->size};
    const char *after;
    bool converted = true;
    int64_t number;
    switch (node->kind) {
    case AVRO_KIND_INT:
    case AVRO_KIND_LONG:
        after = scan_integer(run, at.in, node, &number);
        if (after)
            logical_write_integer(text, &node->logical, number);
        break;
    case AVRO_KIND_STRING:
        after = avro_scan_bytes(&run->scan, at.in, &bytes);
        if (!after || !check_utf8(run, bytes))
            return FAILED;
        converted = logical_write_string(text, &node->logical, bytes);
        break;
    case AVRO_KIND_RECORD:
        after = convert_record(run, at, node, level, &converted);
        break;
    default:
        after = node->kind == AVRO_KIND_FIXED ? avro_scan_fixed(&run->scan, at.in, node->size)
                                              : avro_scan_bytes(&run->scan, at.in, &bytes);
        converted = !after || logical_write_bytes(text, &node->logical, bytes);
    }
    if (!converted)
        run->refused = &node->logical;
    return after && converted ? take_back(run, after) : FAILED;
}

APART struct avro_place read_other(struct avro_run *run, struct avro_place at,
                                   const struct avro_node *node, unsigned level, bool listed)
{
    switch (node->kind) {
    case AVRO_KIND_FLOAT:
        return read_float(run, at, sizeof(float));
    case AVRO_KIND_DOUBLE:
        return read_float(run, at, sizeof(double));
    case AVRO_KIND_ENUM:
        return read_symbol(run, at, node);
    case AVRO_KIND_ARRAY:
    case AVRO_KIND_MAP:
        return read_items(run, at, node, level, listed);
    case AVRO_KIND_RECORD:
        if (node->logical.kind == LOGICAL_NONE)
            return read_record(run, at, node, level, listed);
        return read_typed(run, at, node, level);
    default:
        return read_typed(run, at, node, level);
    }
}

/* `level` counts the arrays and objects around the value. With `listed` it is to have a token, and
 * so may its members. The commonest kinds are tested for, which is quicker than a jump table. */
HOT struct avro_place read_value(struct avro_run *run, struct avro_place at,
                                 const struct avro_node *node, unsigned level, bool listed,
                                 uint8_t *kind)
{
    if (node->kind == AVRO_KIND_UNION) {
        const struct avro_member *branch;
        at.in = avro_scan_choice(&run->scan, at.in, node, &branch);
        if (!at.in)
            return FAILED;
        node = branch->node;
    }
    if (__builtin_expect(node->logical.kind == LOGICAL_NONE, 1)) {
        *kind = JSON_STRING;
        if (node->kind == AVRO_KIND_STRING)
            return read_string(run, at);
        *kind = JSON_NUMBER;
        if (node->kind == AVRO_KIND_LONG || node->kind == AVRO_KIND_INT)
            return read_integer(run, at, node);
        *kind = JSON_NULL;
        if (node->kind == AVRO_KIND_NULL)
            return (struct avro_place){at.in, put(at.out, SLICE("null"))};
        *kind = JSON_BOOLEAN;
        if (node->kind == AVRO_KIND_BOOLEAN)
            return read_boolean(run, at);
    }
    size_t start = (size_t)(at.out - run->text);
    at = read_other(run, at, node, level, listed);
    if (at.in)
        *kind = (uint8_t)json_kind_of((struct slice){run->text + start, 1});
    return at;
}

APART void grow_tokens(struct json_document *document)
{
    document->capacity = document->capacity * 2 + 64;
    document->tokens =
        memory_resize(document->tokens, document->capacity, sizeof *document->tokens);
}

HOT struct avro_place read_token(struct avro_run *run, struct avro_place at,
                                 const struct avro_node *node, unsigned level, struct slice name,
                                 bool name_escaped)
{
    struct json_document *document = &run->reader->document;
    if (__builtin_expect(document->count == document->capacity, 0))
        grow_tokens(document);
    size_t index = document->count++;
    size_t start = (size_t)(at.out - run->text);
    document->tokens[index].name = name;
    document->tokens[index].name_escaped = name_escaped;
    uint8_t kind = JSON_NULL;
    at = read_value(run, at, node, level, true, &kind);
    if (!at.in)
        return at;
    struct json_token *token = &document->tokens[index];
    const char *text = run->text + start;
    token->text = (struct slice){text, (size_t)(at.out - text)};
    token->span = (uint32_t)(document->count - index);
    token->kind = kind;
    token->spaced = false;
    return at;
}

/* For the places where a call costs little beside the work, or a copy of the code would. */
APART struct avro_place read_any(struct avro_run *run, struct avro_place at,
                                 const struct avro_node *node, unsigned level)
{
    uint8_t kind;
    return read_value(run, at, node, level, false, &kind);
}

APART struct avro_place read_any_token(struct avro_run *run, struct avro_place at,
                                       const struct avro_node *node, unsigned level,
                                       struct slice name)
{
    return read_token(run, at, node, level, name, memchr(name.data, '\\', name.size) != NULL);
}

/* The name in the label that ends at `out`: ,"name": */
HOT struct slice name_before(const char *out, size_t label_size)
{
    return (struct slice){out - label_size + 2, label_size - 4};
}

static struct avro_place read_record(struct avro_run *run, struct avro_place at,
                                     const struct avro_node *node, unsigned level, bool listed)
{
    struct avro_reader *reader = run->reader;
    if (level == NESTING_MAX)
        return fail(run, at.in, AVRO_FAULT_DEEP);
    if (listed)
        LIST_PUSH(reader->rows, (struct avro_row){reader->document.count - 1, node});
    if (!node->member_count)
        *at.out++ = '{';
    listed = listed && level < run->depth;
    const struct avro_member *end = node->members + node->member_count;
    for (const struct avro_member *field = node->members; field < end; field++) {
        struct slice label = field->label;
        if (!put_label(run, &at, label))
            return at;
        at = listed ? read_token(run, at, field->node, level + 1, name_before(at.out, label.size),
                                 field->name_escaped)
                    : read_any(run, at, field->node, level + 1);
        if (!at.in) {
            avro_scan_blame(&run->scan, field);
            return at;
        }
    }
    return put_last(run, at, '}');
}

/* `at` is just after the bracket or comma. */
static struct avro_place read_entry(struct avro_run *run, struct avro_place at,
                                    const struct avro_node *node, unsigned level, bool listed)
{
    size_t start = (size_t)(at.out - run->text) - 1;
    at = read_string(run, at);
    if (!at.in || !make_room(run, &at, 1 + VALUE_ROOM))
        return FAILED;
    *at.out++ = ':';
    if (!listed)
        return read_any(run, at, node, level);
    struct slice name = name_before(at.out, (size_t)(at.out - run->text) - start);
    return read_any_token(run, at, node, level, name);
}

static struct avro_place restore_placeholder(struct avro_run *run, struct avro_place at,
                                             size_t start, size_t count,
                                             const struct avro_node *item)
{
    const struct avro_node *element = item;
    for (size_t i = 0; item->kind == AVRO_KIND_UNION && i < item->member_count; i++)
        if (item->members[i].node->kind != AVRO_KIND_NULL)
            element = item->members[i].node;
    if (!at.in || element->logical.kind == LOGICAL_NONE)
        return at;
    logical_restore_placeholder(lend(run, at.out), start, count, &element->logical);
    return take_back(run, at.in);
}

static struct avro_place read_items(struct avro_run *run, struct avro_place at,
                                    const struct avro_node *node, unsigned level, bool listed)
{
    if (level == NESTING_MAX)
        return fail(run, at.in, AVRO_FAULT_DEEP);
    bool map = node->kind == AVRO_KIND_MAP;
    listed = listed && map && level < run->depth;
    size_t start = (size_t)(at.out - run->text);
    size_t count = 0;
    struct avro_block block = {0};
    *at.out++ = map ? '{' : '[';
    while ((at.in = avro_scan_block(&run->scan, at.in, node, &block)) && block.count) {
        if (listed && count + block.count > COLUMNS_MAX)
            return fail(run, at.in, AVRO_FAULT_WIDE);
        for (; block.count; block.count--) {
            if (!make_room(run, &at, 1 + VALUE_ROOM))
                return at;
            if (count++)
                *at.out++ = ',';
            at = map ? read_entry(run, at, node->item, level + 1, listed)
                     : read_any(run, at, node->item, level + 1);
            if (!at.in)
                return at;
        }
    }
    if (!at.in)
        return FAILED;
    return map ? put_last(run, at, '}')
               : restore_placeholder(run, put_last(run, at, ']'), start, count, node->item);
}

static bool read_datum(struct avro_run *run, const struct avro_node *node)
{
    struct avro_reader *reader = run->reader;
    reader->text.size = reader->document.count = reader->rows.count = 0;
    buffer_reserve(&reader->text, VALUE_ROOM);
    struct avro_place at = take_back(run, run->scan.start);
    if (at.in)
        at = read_any_token(run, at, node, 0, SLICE(""));
    if (!at.in)
        return false;
    if (at.in < run->scan.end)
        return avro_scan_fail(&run->scan, at.in, AVRO_FAULT_TRAILING);
    lend(run, at.out);
    return take_back(run, at.in).in != NULL;
}

bool avro_decode(struct avro_reader *reader, const struct avro_node *node, struct slice datum,
                 unsigned depth, struct error *err)
{
    struct avro_run run = {.scan = avro_scan_of(datum), .reader = reader, .depth = depth};
    /* The room that one large record took is given back after a small one. */
    if (reader->text.capacity > MIB && reader->text.size < reader->text.capacity / 16)
        avro_reader_clear(reader);
    /* Text that grew has moved from under its tokens. That is rare, so it is simply read again. */
    for (;;) {
        size_t capacity = reader->text.capacity;
        if (!read_datum(&run, node))
            break;
        if (reader->text.capacity == capacity)
            return true;
    }
    reader->document.count = reader->rows.count = 0;
    return run.refused ? logical_refuse(run.scan.field, run.refused, err)
                       : avro_scan_report(&run.scan, err);
}

const struct row_types *avro_reader_types(const struct avro_reader *reader,
                                          const struct json_token *token)
{
    for (size_t i = 0; i < reader->rows.count; i++)
        if (reader->document.tokens + reader->rows.items[i].token == token)
            return &reader->rows.items[i].node->columns;
    return NULL;
}

void avro_reader_clear(struct avro_reader *reader)
{
    json_document_free(&reader->document);
    buffer_free(&reader->text);
    buffer_free(&reader->scratch);
    free(reader->rows.items);
    *reader = (struct avro_reader){0};
}
