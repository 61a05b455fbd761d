#include "base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

static enum log_level lowest_level = LOG_LEVEL_INFO;
static enum log_format line_format;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char progress[256];
static log_listener *told;
static void *told_context;

void log_set_level(enum log_level level)
{
    lowest_level = level;
}

void log_set_format(enum log_format format)
{
    line_format = format;
}

void log_set_listener(log_listener *listener, void *context)
{
    told = listener;
    told_context = context;
}

/* Text can be cut inside a character, or quote a file name that is not UTF-8. */
static uint32_t take_valid_character(struct slice *text)
{
    struct slice start = *text;
    uint32_t character = text_take_character(text);
    size_t size = start.size - text->size;
    bool valid = size == 1U + (character >= 0x80) + (character >= 0x800) + (character >= 0x10000) &&
                 character <= 0x10ffff && (character < 0xd800 || character >= 0xe000);
    for (size_t i = 1; i < size; i++)
        valid = valid && (start.data[i] & 0xc0) == 0x80;
    if (valid)
        return character;
    *text = slice_after(start, 1);
    return 0xfffd;
}

static void append_member(struct buffer *out, const char *name, const char *text)
{
    buffer_format(out, ",\"%s\":\"", name);
    for (struct slice rest = slice_of(text); rest.size;) {
        uint32_t character = take_valid_character(&rest);
        if (character < ' ' || (character >= 0x7f && character < 0xa0))
            buffer_format(out, "\\u%04x", character);
        else if (character == '"' || character == '\\')
            buffer_format(out, "\\%c", (int)character);
        else
            text_append_character(out, character);
    }
    buffer_append_byte(out, '"');
}

/* `err` may be NULL. */
static void append_object(struct buffer *out, enum log_level level, const char *message,
                          const struct error *err)
{
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    int64_t now_ms = clock_wall_ms();
    time_t seconds = (time_t)(now_ms / 1000);
    struct tm parts;
    char moment[32];
    strftime(moment, sizeof moment, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    buffer_format(out, "{\"time\":\"%s.%03dZ\"", moment, (int)(now_ms % 1000));
    append_member(out, "level", levels[level]);
    append_member(out, "message", message);
    if (err)
        append_member(out, "code", err->code);
    if (err && err->detail[0])
        append_member(out, "detail", err->detail);
    if (err && err->hint[0])
        append_member(out, "hint", err->hint);
    buffer_append_byte(out, '}');
}

/* With an `indent`, the text may span lines. */
static void append_printable(struct buffer *out, const char *text, const char *indent)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool wide_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        at += wide_control;
        if (*at == '\n' && indent)
            buffer_format(out, "\n%s", indent);
        else
            buffer_append_byte(out, *at < ' ' || *at == 0x7f || wide_control ? '?' : *at);
    }
}

/* Prints whole lines above the progress line, which `new_progress` replaces if it is given. */
static void print(struct slice lines, const char *new_progress)
{
    pthread_mutex_lock(&lock);
    struct buffer out = {0};
    if (progress[0])
        buffer_append(&out, SLICE("\r\033[K"));
    if (new_progress) {
        struct winsize window = {0};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
        size_t width = window.ws_col ? window.ws_col : 80;
        snprintf(progress, MIN(sizeof progress, width), "%s", new_progress);
    }
    buffer_append(&out, lines);
    append_printable(&out, progress, NULL);
    if (out.size)
        fwrite(out.data, 1, out.size, stderr);
    buffer_free(&out);
    pthread_mutex_unlock(&lock);
}

void log_line(enum log_level level, const char *table, const char *format, ...)
{
    static const char *const labels[] = {"debug: ", "", "warning: ", "error: "};
    bool tells = level >= LOG_LEVEL_WARNING && told;
    if (level < lowest_level && !tells)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (tells)
        told(told_context, level, table, text, NULL);
    if (level < lowest_level)
        return;

    struct buffer line = {0};
    if (line_format == LOG_FORMAT_JSON) {
        append_object(&line, level, text, NULL);
    } else {
        buffer_format(&line, "tideline: %s", labels[level]);
        append_printable(&line, text, NULL);
    }
    buffer_append_byte(&line, '\n');
    print(buffer_slice(&line), NULL);
    buffer_free(&line);
}

static void append_error(struct buffer *out, const struct error *err)
{
    buffer_append(out, SLICE("tideline: error: "));
    append_printable(out, err->message, NULL);
    buffer_format(out, " [%s]", err->code);
    if (err->detail[0]) {
        buffer_append(out, SLICE("\n  "));
        append_printable(out, err->detail, "  ");
    }
    if (err->hint[0]) {
        buffer_append(out, SLICE("\n  hint: "));
        append_printable(out, err->hint, "  ");
    }
}

void log_table_error(const char *table, const struct error *err)
{
    if (told)
        told(told_context, LOG_LEVEL_ERROR, table, err->message, err);
    if (LOG_LEVEL_ERROR < lowest_level)
        return;
    struct buffer lines = {0};
    if (line_format == LOG_FORMAT_JSON)
        append_object(&lines, LOG_LEVEL_ERROR, err->message, err);
    else
        append_error(&lines, err);
    buffer_append_byte(&lines, '\n');
    print(buffer_slice(&lines), NULL);
    buffer_free(&lines);
}

void log_progress(const char *text)
{
    if (line_format == LOG_FORMAT_PLAIN && isatty(STDERR_FILENO))
        print(NO_SLICE, text);
}
