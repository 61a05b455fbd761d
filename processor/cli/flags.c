#include "processor/cli/flags.h"

#include <ctype.h>
#include <strings.h>

#include "base/log.h"
#include "base/text.h"
#include "processor/run/run.h"

#define SIZE_UNITS "KMGT"
#define TOPIC_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

const struct flag flag_table[FLAG_COUNT] = {
    [FLAG_ONCE] = {.name = "--once",
                   .variable = "TIDELINE_ONCE",
                   .summary = "stop at the ends that the sources have now"},
    [FLAG_DRY_RUN] = {.name = "--dry-run",
                      .variable = "TIDELINE_DRY_RUN",
                      .summary = "print the feed, and store nothing"},
    [FLAG_THREADS] = {.name = "--threads",
                      .variable = "TIDELINE_THREADS",
                      .kind = FLAG_IS_NUMBER,
                      .value_name = "N",
                      .summary = "how many workers to run",
                      .default_text = "1; up to 4 for snapshots",
                      .default_number = 1,
                      .lowest = 1,
                      .highest = 256},
    [FLAG_MEMORY] = {.name = "--memory",
                     .variable = "TIDELINE_MEMORY",
                     .kind = FLAG_IS_SIZE,
                     .value_name = "SIZE",
                     .summary = "the bound on the process's memory",
                     .default_number = MEMORY_BYTES_DEFAULT,
                     .lowest = MEMORY_BYTES_MIN,
                     .highest = 16 * MIB * MIB},
    [FLAG_BATCH_RECORDS] = {.name = "--batch-records",
                            .variable = "TIDELINE_BATCH_RECORDS",
                            .kind = FLAG_IS_NUMBER,
                            .value_name = "N",
                            .summary = "the most records in one commit; 0 sets no limit",
                            .highest = 1000000000},
    [FLAG_CHECKPOINT_INTERVAL] = {.name = "--checkpoint-interval",
                                  .variable = "TIDELINE_CHECKPOINT_INTERVAL",
                                  .kind = FLAG_IS_NUMBER,
                                  .value_name = "MS",
                                  .summary = "how soon a commit reaches the state folder",
                                  .default_number = CHECKPOINT_INTERVAL_MS_DEFAULT,
                                  .highest = 10000},
    [FLAG_HTTP] = {.name = "--http",
                   .variable = "TIDELINE_HTTP",
                   .kind = FLAG_IS_TEXT,
                   .value_name = "ADDR",
                   .summary = "serve a page, probes and metrics at [HOST:]PORT"},
    [FLAG_HTTP_TOKEN] = {.name = "--http-token",
                         .variable = "TIDELINE_HTTP_TOKEN",
                         .kind = FLAG_IS_TEXT,
                         .value_name = "TOKEN",
                         .summary = "what a request for row data must bear"},
    [FLAG_CURRENT] = {.name = "--current",
                      .variable = "TIDELINE_CURRENT",
                      .summary = "only the open versions"},
    [FLAG_AS_OF] = {.name = "--as-of",
                    .variable = "TIDELINE_AS_OF",
                    .kind = FLAG_IS_TEXT,
                    .value_name = "STAMP",
                    .summary = "only the versions in force at that stamp"},
    [FLAG_TABLE] = {.name = "--table",
                    .variable = "TIDELINE_TABLE",
                    .kind = FLAG_IS_TEXT,
                    .value_name = "TABLE",
                    .summary = "only this table"},
    [FLAG_AT] = {.name = "--at",
                 .variable = "TIDELINE_AT",
                 .kind = FLAG_IS_TEXT,
                 .value_name = "PLACE",
                 .summary = "TOPIC:PARTITION:OFFSET, or FILE:LINE"},
    [FLAG_ACCEPT_LOSS] = {.name = "--accept-loss",
                          .variable = "TIDELINE_ACCEPT_LOSS",
                          .summary = "go on without the records that have expired from there on"},
    [FLAG_FROM] = {.name = "--from",
                   .variable = "TIDELINE_FROM",
                   .kind = FLAG_IS_TEXT,
                   .value_name = "stored|source|NAME",
                   .summary = "what to rebuild from; NAME is a checkpoint"},
    [FLAG_TO] = {.name = "--to",
                 .variable = "TIDELINE_TO",
                 .kind = FLAG_IS_TEXT,
                 .value_name = "WHERE",
                 .summary = "where to go"},
    [FLAG_BEFORE] = {.name = "--before",
                     .variable = "TIDELINE_BEFORE",
                     .kind = FLAG_IS_TEXT,
                     .value_name = "STAMP",
                     .summary = "versions that ended by this stamp go"},
    [FLAG_ARCHIVE] = {.name = "--archive",
                      .variable = "TIDELINE_ARCHIVE",
                      .kind = FLAG_IS_TEXT,
                      .value_name = "DIR",
                      .summary = "write them there first, as Parquet"},
    [FLAG_FEED] = {.name = "--feed",
                   .variable = "TIDELINE_FEED",
                   .kind = FLAG_IS_TEXT,
                   .value_name = "NAME",
                   .summary = "only this feed"},
    [FLAG_FORMAT] = {.name = "--format",
                     .variable = "TIDELINE_FORMAT",
                     .kind = FLAG_IS_CHOICE,
                     .value_name = "delta|parquet",
                     .summary = "a Delta table, or plain files",
                     .default_text = "delta"},
    [FLAG_FOLLOW] = {.name = "--follow",
                     .variable = "TIDELINE_FOLLOW",
                     .summary = "go on as the feed grows"},
    [FLAG_ALLOW_GAP] = {.name = "--allow-gap",
                        .variable = "TIDELINE_ALLOW_GAP",
                        .summary = "go on though the feed lacks records"},
    [FLAG_EXECUTE] = {.name = "--execute",
                      .variable = "TIDELINE_EXECUTE",
                      .summary = "do it, rather than show the effect"},
    [FLAG_CATALOG] = {.name = "--catalog",
                      .variable = "TIDELINE_CATALOG",
                      .kind = FLAG_IS_TEXT,
                      .value_name = "FILE",
                      .summary = "a JSON file that describes the tables"},
    [FLAG_STATE] = {.name = "--state",
                    .variable = "TIDELINE_STATE",
                    .kind = FLAG_IS_TEXT,
                    .value_name = "DIR",
                    .summary = "the state folder",
                    .default_text = "./tideline-state"},
    [FLAG_BROKERS] = {.name = "--brokers",
                      .short_name = "-b",
                      .variable = "TIDELINE_BROKERS",
                      .kind = FLAG_IS_TEXT,
                      .value_name = "HOST:PORT,...",
                      .summary = "the Kafka brokers"},
    [FLAG_SETTING] = {.name = "-X",
                      .variable = "TIDELINE_X",
                      .kind = FLAG_IS_LIST,
                      .value_name = "KEY=VALUE",
                      .summary = "a librdkafka or schema registry setting; may be repeated"},
    [FLAG_SETTINGS_FILE] = {.name = "-F",
                            .variable = "TIDELINE_F",
                            .kind = FLAG_IS_LIST,
                            .value_name = "FILE",
                            .summary = "a file of such settings, as kcat reads it"},
    [FLAG_NAME] = {.name = "--name",
                   .variable = "TIDELINE_NAME",
                   .kind = FLAG_IS_NAME,
                   .value_name = "NAME",
                   .summary = "the consumer group, and its topics' prefix; needed with brokers"},
    [FLAG_OUTPUT] = {.name = "--output",
                     .variable = "TIDELINE_OUTPUT",
                     .kind = FLAG_IS_CHOICE,
                     .value_name = "table|jsonl|csv",
                     .summary = "by default a table on a terminal, and otherwise JSON Lines"},
    [FLAG_LOG_LEVEL] = {.name = "--log-level",
                        .variable = "TIDELINE_LOG_LEVEL",
                        .kind = FLAG_IS_CHOICE,
                        .value_name = "debug|info|warning|error",
                        .summary = "the lowest level that is logged",
                        .default_text = "info",
                        .default_number = LOG_LEVEL_INFO},
    [FLAG_LOG_FORMAT] = {.name = "--log-format",
                         .variable = "TIDELINE_LOG_FORMAT",
                         .kind = FLAG_IS_CHOICE,
                         .value_name = "plain|json",
                         .summary = "lines of text, or a JSON object for each",
                         .default_text = "plain"},
    [FLAG_HELP] = {.name = "--help", .short_name = "-h", .summary = "show the help"},
    [FLAG_VERSION] = {.name = "--version", .summary = "show the version"},
};

enum flag_id flag_find(struct slice name)
{
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (slice_equal(name, slice_of(flag_table[id].name)) ||
            (flag_table[id].short_name && slice_equal(name, slice_of(flag_table[id].short_name))))
            return id;
    return FLAG_COUNT;
}

static bool read_choice(const char *choices, const char *text, uint64_t *position)
{
    for (*position = 0; *choices; ++*position) {
        size_t size = strcspn(choices, "|");
        if (strlen(text) == size && strncasecmp(choices, text, size) == 0)
            return true;
        choices += size + (choices[size] == '|');
    }
    return false;
}

static bool read_switch(const char *text, uint64_t *on)
{
    bool known = read_choice("0|1|false|true|no|yes|off|on", text, on);
    *on %= 2;
    return known;
}

static bool read_size(const char *text, uint64_t *bytes)
{
    size_t digit_count = strspn(text, "0123456789");
    const char *suffix = text + digit_count;
    const char *unit = *suffix ? strchr(SIZE_UNITS, toupper((unsigned char)*suffix)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - SIZE_UNITS + 1) : 0;
    uint64_t spelling;
    if (!text_to_unsigned((struct slice){text, digit_count}, bytes) || *bytes > UINT64_MAX >> shift)
        return false;
    *bytes <<= shift;
    return unit ? read_choice("|B|i|iB", suffix + 1, &spelling) : *suffix == '\0';
}

void flag_write_number(struct buffer *out, const struct flag *flag, uint64_t number)
{
    size_t units = 0;
    for (; flag->kind == FLAG_IS_SIZE && number && number % KIB == 0 && SIZE_UNITS[units]; units++)
        number /= KIB;
    buffer_append_decimal(out, number);
    if (units)
        buffer_append_byte(out, SIZE_UNITS[units - 1]);
}

static bool is_valid(const struct flag *flag, const char *text, uint64_t *number)
{
    size_t size = strlen(text);
    switch (flag->kind) {
    case FLAG_IS_SWITCH:
        return read_switch(text, number);
    case FLAG_IS_NAME:
        return size && size <= NAME_BYTES_MAX && strspn(text, TOPIC_CHARACTERS) == size;
    case FLAG_IS_CHOICE:
        return read_choice(flag->value_name, text, number);
    case FLAG_IS_NUMBER:
    case FLAG_IS_SIZE:
        return (flag->kind == FLAG_IS_SIZE ? read_size(text, number)
                                           : text_to_unsigned(slice_of(text), number)) &&
               *number >= flag->lowest && *number <= flag->highest;
    default:
        return size > 0;
    }
}

static void describe_valid(struct buffer *out, const struct flag *flag)
{
    switch (flag->kind) {
    case FLAG_IS_SWITCH:
        buffer_format(out, "true or false");
        break;
    case FLAG_IS_NAME:
        buffer_format(out, "up to %d letters, digits, '.', '_' and '-'", NAME_BYTES_MAX);
        break;
    case FLAG_IS_NUMBER:
    case FLAG_IS_SIZE:
        buffer_format(out, "a %s from ", flag->kind == FLAG_IS_SIZE ? "size" : "whole number");
        flag_write_number(out, flag, flag->lowest);
        buffer_format(out, " to ");
        flag_write_number(out, flag, flag->highest);
        break;
    default:
        buffer_format(out, "%s", flag->value_name);
    }
}

bool flag_read(const struct flag *flag, const char *origin, const char *text,
               struct flag_value *value, struct error *err)
{
    *value = (struct flag_value){.text = text, .given = true};
    if (is_valid(flag, text, &value->number))
        return true;
    struct buffer valid = {0};
    describe_valid(&valid, flag);
    error_set(err, ERROR_USAGE, "flag_invalid", "%s has %s value", origin,
              text[0] ? "a wrong" : "no");
    error_hint(err, "It takes %s.", buffer_text(&valid));
    buffer_free(&valid);
    return false;
}
