#include "base/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/buffer.h"

static enum log_level lowest_level = LOG_LEVEL_INFO;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char progress[256];

void log_set_level(enum log_level level)
{
    lowest_level = level;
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

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const labels[] = {"debug: ", "", "warning: ", "error: "};
    if (level < lowest_level)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct buffer line = {0};
    buffer_format(&line, "tideline: %s", labels[level]);
    append_printable(&line, text, NULL);
    buffer_append_byte(&line, '\n');
    print(buffer_slice(&line), NULL);
    buffer_free(&line);
}

void log_error(const struct error *err)
{
    if (LOG_LEVEL_ERROR < lowest_level)
        return;
    struct buffer lines = {0};
    buffer_append(&lines, SLICE("tideline: error: "));
    append_printable(&lines, err->message, NULL);
    buffer_format(&lines, " [%s]", err->code);
    if (err->detail[0]) {
        buffer_append(&lines, SLICE("\n  "));
        append_printable(&lines, err->detail, "  ");
    }
    if (err->hint[0]) {
        buffer_append(&lines, SLICE("\n  hint: "));
        append_printable(&lines, err->hint, "  ");
    }
    buffer_append_byte(&lines, '\n');
    print(buffer_slice(&lines), NULL);
    buffer_free(&lines);
}

void log_progress(const char *text)
{
    if (isatty(STDERR_FILENO))
        print(NO_SLICE, text);
}
