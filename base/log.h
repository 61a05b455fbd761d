/* log.h: lines on standard error, from any thread. No row values and no secrets.
 *
 * Control characters in a line are shown as '?', so that a name from the input stays text. */
#pragma once

#include "base/error.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
    LOG_LEVEL_OFF,
};

/* Drops lines below `level`. The default is LOG_LEVEL_INFO. Call it before any thread starts. */
void log_set_level(enum log_level level);

enum log_format {
    LOG_FORMAT_PLAIN,
    LOG_FORMAT_JSON, /* An object a line: time, level, message; in an error, code, detail, hint. */
};

/* Call it before any thread starts. */
void log_set_format(enum log_format format);

/* Is told of each warning and error, whatever the level, on the thread that logs it. `err` is NULL
 * for a warning, and `table` unless it is about one table. It must not log. */
typedef void log_listener(void *context, enum log_level level, const char *table,
                          const char *message, const struct error *err);

/* There is one at most; NULL removes it. Call it while no other thread can log. */
void log_set_listener(log_listener *listener, void *context);

/* Only the listener is given `table`, which may be NULL. */
void log_line(enum log_level level, const char *table, const char *format, ...) PRINTF_LIKE(3, 4);
#define log_debug(...) log_line(LOG_LEVEL_DEBUG, NULL, __VA_ARGS__)
#define log_info(...) log_line(LOG_LEVEL_INFO, NULL, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, NULL, __VA_ARGS__)
#define log_table_warning(table, ...) log_line(LOG_LEVEL_WARNING, table, __VA_ARGS__)

/* Prints the message, code, detail and hint. The last two may span lines. */
void log_table_error(const char *table, const struct error *err);
#define log_error(err) log_table_error(NULL, err)

/* Keeps one line at the foot of the terminal, under whatever is logged. "" removes it.
 * Does nothing unless standard error is a terminal and the format is plain. */
void log_progress(const char *text);
