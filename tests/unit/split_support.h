/* split_support.h: a file's bytes through file_content and file_splitter, without a file. */
#pragma once

#include <assert.h>
#include <inttypes.h>

#include "connectors/files/file_content.h"
#include "connectors/files/file_splitter.h"

struct split_run {
    const char *path;
    struct file_options options;
    size_t content_max; /* If not 0, a file that unpacks to more is given up, as a failure. */
    /* "OFFSET=VALUE " for each record, or "OFFSET!CODE=VALUE " for one with a fault, and last
     * "!CODE" for a failure. A long value is noted by its size. */
    struct buffer notes;
    struct file_place place;
    struct error err;
};

static inline void split_note(struct buffer *notes, const struct record *record)
{
    buffer_format(notes, "%" PRId64 "%s%s=", record->offset, record->fault ? "!" : "",
                  record->fault ? record->fault->code : "");
    if (record->value.size > KIB)
        buffer_format(notes, "#%zu", record->value.size);
    else
        buffer_append(notes, record->value);
    buffer_append_byte(notes, ' ');
}

/* A new splitter takes up the place, as after a restart. */
static inline bool split_content(struct split_run *run, struct slice content, bool avro, bool final)
{
    struct file_splitter splitter = {.options = run->options};
    struct file_place *place = &run->place;
    struct slice header = slice_after(content, (size_t)place->header_start);
    header.size = (size_t)place->header_size;
    enum split_step step = SPLIT_PASSED;
    if (place->kind && !file_splitter_resume(&splitter, place, header, &run->err))
        step = SPLIT_FAILED;
    struct split_input input = {run->path, slice_after(content, (size_t)place->bytes),
                                final ? CSV_ALL : CSV_PART, .avro = avro};
    while (step == SPLIT_TAKEN || step == SPLIT_PASSED) {
        struct record record;
        int64_t last_offset = place->offset;
        step = file_splitter_take(&splitter, place, &input, &record, &run->err);
        assert(step != SPLIT_CONTINUED && place->bytes + input.rest.size == content.size);
        if (step == SPLIT_TAKEN) {
            assert(record.offset > last_offset && record.value.size <= RECORD_BYTES_MAX + 1);
            split_note(&run->notes, &record);
        }
    }
    file_splitter_free(&splitter);
    assert(step == SPLIT_FAILED || !final || !input.rest.size);
    return step != SPLIT_FAILED;
}

/* The bytes arrive `piece_size` at a time. */
static inline void split_file(struct split_run *run, struct slice bytes, size_t piece_size)
{
    struct file_content *content = file_content_new(run->options.charset);
    struct buffer text = {0};
    run->notes.size = 0;
    run->place = (struct file_place){0};
    bool sound = true;
    for (bool final = false; sound && !final;) {
        struct slice piece = {bytes.data, MIN(bytes.size, piece_size)};
        bytes = slice_after(bytes, piece.size);
        final = !bytes.size;
        buffer_append(file_content_input(content), piece);
        struct error failure;
        size_t content_max = run->content_max ? run->content_max : SIZE_MAX;
        bool read = file_content_read(content, &text, content_max, final, &failure);
        if (text.size >= content_max) {
            sound = error_set(&run->err, ERROR_TABLE, "given_up", "the content is too large");
            break;
        }
        sound =
            split_content(run, buffer_slice(&text), file_content_is_avro(content), final && read);
        if (sound && !read)
            run->err = failure;
        sound &= read;
    }
    assert(sound || run->err.class == ERROR_TABLE);
    if (!sound || !file_place_can_end(&run->place))
        buffer_format(&run->notes, "!%s", sound ? "unended" : run->err.code);
    file_content_free(content);
    buffer_free(&text);
}
