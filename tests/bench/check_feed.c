/* Reads an `iud` feed from standard input, a value a line, and checks it against the events.
 *
 * A commit time names its event, so each record's row is compared, byte for byte, with the one
 * that the event wrote. A key's __seq must rise. In type 1 a key's records must be its events, all
 * of them and in order. In type 2 each record must be legal for the table that the feed has built
 * so far, and that table must end with exactly the right versions and intervals. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/bench/events.h"
#include "tests/bench/message.h"

#define OPEN UINT32_MAX

struct key {
    uint64_t seq;
    uint32_t latest; /* In type 1, the event of its last record. */
};

struct check {
    struct events events;
    struct key *keys;
    uint32_t *ends; /* By event: what ends its version, or OPEN; 0 while there is no version. */
    uint64_t records;
    const char *line;
};

static void require(const struct check *check, bool holds, const char *fault)
{
    if (holds)
        return;
    fprintf(stderr, "the feed is wrong at record %llu: %s\n%s", (unsigned long long)check->records,
            fault, check->line);
    exit(1);
}

static const char *field(const struct check *check, const char *tail, const char *name)
{
    const char *found = strstr(tail, name);
    require(check, found, "a field is missing");
    return found + strlen(name);
}

static int digits(const char *text, int count)
{
    int value = 0;
    for (int i = 0; i < count; i++)
        value = value * 10 + text[i] - '0';
    return value;
}

/* The event that committed at "2026-09-21T14:13:20.001000Z". Java leaves out trailing zeros. */
static uint32_t event_at(const struct check *check, const char *text)
{
    require(check, strnlen(text, 24) == 24, "a time is cut short");
    struct tm day = {.tm_year = digits(text + 1, 4) - 1900,
                     .tm_mon = digits(text + 6, 2) - 1,
                     .tm_mday = digits(text + 9, 2),
                     .tm_hour = digits(text + 12, 2),
                     .tm_min = digits(text + 15, 2),
                     .tm_sec = digits(text + 18, 2)};
    uint64_t ms = (uint64_t)timegm(&day) * 1000 + (text[20] == '.' ? digits(text + 21, 3) : 0);
    uint64_t number = ms - EVENTS_EPOCH_MS;
    require(check, number >= 1 && number <= check->events.count, "no event has this time");
    return (uint32_t)number;
}

static void check_row(struct check *check, const char *tail, uint32_t number)
{
    static char row[MESSAGE_BYTES_MAX];
    size_t length = (size_t)(message_feed_row(row, &check->events, number) - row) - 1;
    bool same = (size_t)(tail - check->line) == length && memcmp(check->line, row, length) == 0;
    require(check, same, "the row is not the one that its event wrote");

    struct key *key = &check->keys[check->events.at[number].key];
    uint64_t seq = strtoull(field(check, tail, "\"__seq\":"), NULL, 10);
    require(check, seq > key->seq, "__seq does not rise");
    key->seq = seq;
}

static void check_type1(struct check *check, const char *tail, char change)
{
    uint32_t number = event_at(check, field(check, tail, "\"__stamp\":"));
    const struct event *event = &check->events.at[number];
    struct key *key = &check->keys[event->key];
    require(check, key->latest == event->previous, "a change is missing, repeated or out of order");
    int want = event->op == 'c' ? 'I' : event->op == 'u' ? 'U' : 'D';
    require(check, change == want, "__change is not the event's operation");
    check_row(check, tail, change == 'D' ? event->previous : number);
    key->latest = number;
}

static void check_type2(struct check *check, const char *tail, char change)
{
    uint32_t start = event_at(check, field(check, tail, "\"__START_AT\":"));
    const char *end_text = field(check, tail, "\"__END_AT\":");
    uint32_t end = *end_text == 'n' ? OPEN : event_at(check, end_text), before = check->ends[start];
    bool legal = change == 'I'   ? !before
                 : change == 'U' ? before && before != end
                                 : change == 'D' && before == end;
    require(check, legal, "__change does not fit the table so far");
    if (!check->events.late_percent)
        require(check, change == (end == OPEN ? 'I' : 'U'), "a version skips a step");
    check_row(check, tail, start);
    check->ends[start] = change == 'D' ? 0 : end;
}

static void check_end(struct check *check, bool history)
{
    check->line = "";
    if (!history) {
        require(check, check->records == check->events.count, "it ends too soon");
        return;
    }
    for (uint32_t number = 1; number <= check->events.count; number++) {
        const struct event *event = &check->events.at[number];
        uint32_t want = event->op == 'd' ? 0 : event->next ? event->next : OPEN;
        require(check, check->ends[number] == want, "it ends with a version missing or wrong");
    }
}

int main(int argc, char **argv)
{
    static char buffer[1 << 16], line[MESSAGE_BYTES_MAX];
    static struct check check = {.line = line};
    if (argc < 2 || !events_draw(&check.events, argc - 1, argv + 1)) {
        fputs("usage: check_feed SCD_TYPE " EVENTS_USAGE, stderr);
        return 2;
    }
    bool history = strcmp(argv[1], "2") == 0;
    check.keys = calloc((size_t)check.events.keys + 1, sizeof *check.keys);
    check.ends = calloc((size_t)check.events.count + 1, sizeof *check.ends);
    if (!check.keys || !check.ends) {
        perror("check_feed");
        return 2;
    }
    setvbuf(stdin, buffer, _IOFBF, sizeof buffer);
    while (fgets(line, sizeof line, stdin)) {
        check.records++;
        const char *tail = field(&check, line, ",\"__") - strlen(",\"__");
        (history ? check_type2 : check_type1)(&check, tail,
                                              *field(&check, tail, "\"__change\":\""));
    }
    check_end(&check, history);
    return 0;
}
