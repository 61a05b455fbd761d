#include "connectors/files/file_content.h"

#include <stdlib.h>

#include "base/charset.h"
#include "base/text.h"
#include "schemas/avro/avro_container.h"

#define STEP_BYTES (256 * KIB)

enum content_form {
    FORM_UNDECIDED,
    FORM_BARE,
    FORM_TEXT, /* In another charset than UTF-8. */
    FORM_AVRO,
};

/* Bytes between two stages. Those before `taken` are spent. */
struct queue {
    struct buffer bytes;
    size_t taken;
};

struct file_content {
    struct queue input, unpacked;
    bool compression_known;
    enum compression compression;
    struct decompressor *decompressor; /* NULL also between members, after a shrink. */
    enum content_form form;
    const char *charset_name;
    struct charset *charset;
    struct avro_container *avro;
    struct error *failure;
};

static struct slice queue_rest(const struct queue *queue)
{
    return slice_after(buffer_slice(&queue->bytes), queue->taken);
}

static void queue_leave(struct queue *queue, struct slice rest)
{
    queue->taken = queue->bytes.size - rest.size;
}

static struct buffer *queue_for_appending(struct queue *queue)
{
    struct slice rest = queue_rest(queue);
    if (queue->taken && rest.size)
        memmove(queue->bytes.data, rest.data, rest.size);
    queue->bytes.size = rest.size;
    queue->taken = 0;
    return &queue->bytes;
}

static void queue_shrink(struct queue *queue)
{
    struct queue small = {0};
    buffer_append(&small.bytes, queue_rest(queue));
    buffer_free(&queue->bytes);
    *queue = small;
}

struct file_content *file_content_new(const char *charset)
{
    struct file_content *content = memory_zeroed(1, sizeof *content);
    content->charset_name = charset;
    return content;
}

void file_content_free(struct file_content *content)
{
    if (!content)
        return;
    buffer_free(&content->input.bytes);
    buffer_free(&content->unpacked.bytes);
    decompressor_free(content->decompressor);
    charset_close(content->charset);
    avro_container_free(content->avro);
    free(content->failure);
    free(content);
}

enum compression file_content_compression(struct slice start)
{
    /* Parallel compressors start with a frame that is to be skipped. */
    if (slice_starts_with(start, SLICE("\x28\xb5\x2f\xfd")) ||
        slice_starts_with(start, SLICE("\x50\x2a\x4d\x18")))
        return COMPRESSION_ZSTD;
    return slice_starts_with(start, SLICE("\x1f\x8b")) ? COMPRESSION_GZIP : COMPRESSION_NONE;
}

/* No signature has a line break, so a short first line need not wait. */
static bool tells_enough(struct slice start, bool final)
{
    return start.size >= SIGNATURE_BYTES || final ||
           (start.size > 1 && start.data[start.size - 1] == '\n' &&
            !memchr(start.data, 0, start.size) && !(start.data[0] & 0x80));
}

/* NULL for UTF-8. A byte-order mark counts for more than the charset that is `given`. */
static const char *charset_of(struct slice start, const char *given)
{
    const struct {
        struct slice mark;
        const char *name;
    } marks[] = {{BYTE_ORDER_MARK, NULL},
                 {SLICE("\xff\xfe\0\0"), "UTF-32LE"},
                 {SLICE("\0\0\xfe\xff"), "UTF-32BE"},
                 {SLICE("\xff\xfe"), "UTF-16LE"},
                 {SLICE("\xfe\xff"), "UTF-16BE"}};
    for (size_t i = 0; i < ARRAY_COUNT(marks); i++)
        if (slice_starts_with(start, marks[i].mark))
            return marks[i].name;
    /* Two characters that each have one zero byte are no text but in UTF-16. */
    const char *at = start.data;
    if (start.size < SIGNATURE_BYTES || !at[0] != !at[2] || !at[1] != !at[3] || !at[0] == !at[1])
        return given;
    return at[0] ? "UTF-16LE" : "UTF-16BE";
}

static enum content_form form_of(struct slice start, const char *charset)
{
    if (slice_starts_with(start, AVRO_CONTAINER_MAGIC))
        return FORM_AVRO;
    return charset_of(start, charset) ? FORM_TEXT : FORM_BARE;
}

bool file_content_is_bare(struct slice start, const char *charset, bool final)
{
    return tells_enough(start, final) && !file_content_compression(start) &&
           form_of(start, charset) == FORM_BARE;
}

struct buffer *file_content_input(struct file_content *content)
{
    return queue_for_appending(&content->input);
}

static const char *compression_name(enum compression compression)
{
    return compression == COMPRESSION_GZIP ? "gzip" : "Zstandard";
}

bool file_content_damaged(enum compression compression, const char *cause, struct error *err)
{
    error_set(err, ERROR_TABLE, "file_damaged", "its %s data is damaged: %s",
              compression_name(compression), cause);
    if (compression == COMPRESSION_ZSTD)
        error_detail(err, "A window above 32 MiB, as from --long or --ultra, is refused too.");
    return error_hint(err, "Replace the file with a sound copy. Reading goes on where it stopped.");
}

static bool begin_text(struct file_content *content, struct slice start, struct error *err)
{
    content->charset_name = charset_of(start, content->charset_name);
    content->charset = charset_open(content->charset_name);
    if (content->charset)
        return true;
    error_set(err, ERROR_TABLE, "file_kind_unsupported", "this system's iconv cannot read %s",
              content->charset_name);
    return error_hint(err, "Install the C library's gconv modules, or convert the file to UTF-8.");
}

/* The inner stage: takes what it can of `rest`. */
static bool convert(struct file_content *content, struct slice *rest, struct buffer *out,
                    size_t wanted, bool final, struct error *err)
{
    if (!content->form && tells_enough(*rest, final && rest->size))
        content->form = form_of(*rest, content->charset_name);
    if (content->form == FORM_TEXT && !content->charset && !begin_text(content, *rest, err))
        return false;
    if (content->form == FORM_AVRO) {
        if (!content->avro)
            content->avro = avro_container_new();
        return avro_container_read(content->avro, rest, out, err);
    }
    if (content->form == FORM_BARE) {
        size_t size = MIN(rest->size, wanted - out->size);
        buffer_append(out, (struct slice){rest->data, size});
        *rest = slice_after(*rest, size);
    } else if (content->form) {
        charset_convert(content->charset, rest, out, wanted);
        if (final && !rest->size)
            charset_finish(content->charset, out);
    }
    return true;
}

/* The outer stage. Sets `*drained` if the input has nothing more to give. */
static bool unpack(struct file_content *content, bool *drained, struct error *err)
{
    if (!content->decompressor)
        content->decompressor = decompressor_new(content->compression);
    struct buffer *unpacked = queue_for_appending(&content->unpacked);
    struct slice rest = queue_rest(&content->input);
    size_t size_max = unpacked->size + STEP_BYTES;
    const char *cause;
    if (!decompressor_run(content->decompressor, &rest, unpacked, size_max, &cause))
        return file_content_damaged(content->compression, cause, err);
    queue_leave(&content->input, rest);
    *drained = unpacked->size < size_max;
    return true;
}

static bool refuse_truncated(const struct file_content *content, struct error *err)
{
    bool packed = content->decompressor && !decompressor_at_rest(content->decompressor);
    error_set(err, ERROR_TABLE, "file_truncated", "it is cut short, in the middle of its %s data",
              packed          ? compression_name(content->compression)
              : content->avro ? "Avro"
                              : "text");
    return error_hint(err, "If it is still being written, run again later, or without --once. "
                           "Otherwise replace it with a whole copy. Reading goes on where it "
                           "stopped.");
}

static bool run_stages(struct file_content *content, struct buffer *out, size_t wanted, bool final,
                       struct error *err)
{
    if (!content->compression_known) {
        struct slice start = queue_rest(&content->input);
        if (!tells_enough(start, final && start.size))
            return true;
        content->compression = file_content_compression(start);
        content->compression_known = true;
    }
    struct queue *from = content->compression ? &content->unpacked : &content->input;
    size_t before = out->size;
    bool drained = !content->compression;
    while (out->size < wanted) {
        struct slice rest = queue_rest(from);
        size_t held = rest.size;
        if (!convert(content, &rest, out, wanted, final && drained, err))
            return false;
        queue_leave(from, rest);
        if (rest.size < held)
            continue;
        if (drained)
            return !final || file_content_can_end(content) || refuse_truncated(content, err);
        if (!unpack(content, &drained, err)) {
            out->size = before;
            return false;
        }
    }
    return true;
}

bool file_content_read(struct file_content *content, struct buffer *out, size_t wanted, bool final,
                       struct error *err)
{
    if (content->failure) {
        *err = *content->failure;
        return false;
    }
    if (run_stages(content, out, wanted, final, err))
        return true;
    content->failure = memory_alloc(sizeof *err);
    *content->failure = *err;
    return false;
}

bool file_content_is_idle(const struct file_content *content)
{
    return content->form == FORM_BARE && !content->compression && file_content_can_end(content);
}

bool file_content_is_avro(const struct file_content *content)
{
    return content->form == FORM_AVRO;
}

bool file_content_can_end(const struct file_content *content)
{
    return !content->failure && !queue_rest(&content->input).size &&
           !queue_rest(&content->unpacked).size &&
           (!content->decompressor || decompressor_at_rest(content->decompressor));
}

bool file_content_is_at_seam(const struct file_content *content)
{
    return (content->compression || content->avro) && file_content_can_end(content);
}

void file_content_shrink(struct file_content *content)
{
    queue_shrink(&content->input);
    queue_shrink(&content->unpacked);
    if (content->decompressor && decompressor_at_rest(content->decompressor)) {
        decompressor_free(content->decompressor);
        content->decompressor = NULL;
    }
}
