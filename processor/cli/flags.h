/* flags.h: the table of flags. Parsing, validation, help and environment variables come from it. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define NAME_BYTES_MAX 48

enum flag_id {
    FLAG_ONCE,
    FLAG_DRY_RUN,
    FLAG_THREADS,
    FLAG_MEMORY,
    FLAG_BATCH_RECORDS,
    FLAG_CHECKPOINT_INTERVAL,
    FLAG_HTTP,
    FLAG_HTTP_TOKEN,
    FLAG_CURRENT,
    FLAG_AS_OF,
    FLAG_TABLE,
    FLAG_AT,
    FLAG_ACCEPT_LOSS,
    FLAG_FROM,
    FLAG_TO,
    FLAG_BEFORE,
    FLAG_ARCHIVE,
    FLAG_FEED,
    FLAG_FORMAT,
    FLAG_FOLLOW,
    FLAG_ALLOW_GAP,
    FLAG_EXECUTE,
    FLAG_CATALOG,

    /* Every command takes those from here on. */
    FLAG_STATE,
    FLAG_BROKERS,
    FLAG_SETTING,
    FLAG_SETTINGS_FILE,
    FLAG_NAME,
    FLAG_OUTPUT,
    FLAG_LOG_LEVEL,
    FLAG_LOG_FORMAT,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT,
};

#define FLAG_FIRST_SHARED FLAG_STATE
#define FLAG_BIT(id) (UINT64_C(1) << (id))

enum flag_kind {
    FLAG_IS_SWITCH,
    FLAG_IS_TEXT,
    FLAG_IS_NAME,   /* Text that is legal in a topic's name. */
    FLAG_IS_LIST,   /* Text that may be given many times; in a variable, one a line. */
    FLAG_IS_CHOICE, /* One of the words in `value_name`, which '|' separates. */
    FLAG_IS_NUMBER,
    FLAG_IS_SIZE, /* Bytes, or a number with K, M, G or T. */
};

struct flag {
    const char *name;       /* With its dashes. */
    const char *short_name; /* Or NULL. */
    const char *variable;   /* Or NULL. */
    enum flag_kind kind;
    const char *value_name;
    const char *summary;
    const char *default_text;
    uint64_t default_number, lowest, highest;
};

extern const struct flag flag_table[FLAG_COUNT];

struct flag_value {
    const char *text; /* As given, or the default; NULL with neither. */
    uint64_t number;  /* A switch is 0 or 1, and a choice is its position. */
    bool given;       /* On the command line, or by its variable. */
};

/* Returns the flag with this name or short name, or FLAG_COUNT. */
enum flag_id flag_find(struct slice name);

/* Checks `text`, which the value then borrows. `origin` is the flag or the variable, for the
 * ERROR_USAGE; that never repeats the text. */
bool flag_read(const struct flag *flag, const char *origin, const char *text,
               struct flag_value *value, struct error *err);

/* Appends a number as the flag would take it. */
void flag_write_number(struct buffer *out, const struct flag *flag, uint64_t number);
