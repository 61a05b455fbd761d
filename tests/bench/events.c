#include "tests/bench/events.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

uint64_t events_mix(uint64_t x)
{
    x += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

static bool draw(struct events *events, uint64_t hot_percent, uint64_t random)
{
    uint32_t *latest = calloc((size_t)events->keys + 1, sizeof *latest);
    struct event *at = events->at = calloc((size_t)events->count + 1, sizeof *at);
    bool allocated = latest && at;
    for (uint32_t number = 1; allocated && number <= events->count; number++) {
        random = events_mix(random);
        uint32_t range = random % 100 < hot_percent ? events->keys / 100 + 1 : events->keys;
        uint32_t key = 1 + (uint32_t)((random >> 16) % range), previous = latest[key];
        at[number] = (struct event){.key = key, .previous = previous, .op = 'c'};
        if (previous && at[previous].op != 'd')
            at[number].op = events_mix(random + 1) % 20 == 0 ? 'd' : 'u';
        at[previous].next = latest[key] = number;
    }
    free(latest);
    return allocated;
}

/* Only an event with a successor can be overtaken, so the late ones are spread over those. */
static void choose_late(struct events *events)
{
    uint64_t wanted = (uint64_t)events->count * events->late_percent / 100;
    uint64_t candidates = 0, seen = 0, chosen = 0;
    for (uint32_t number = 1; number <= events->count; number++)
        candidates += events->at[number].next != 0;
    for (uint32_t number = 1; number <= events->count; number++) {
        struct event *event = &events->at[number];
        if (!event->next)
            continue;
        seen++;
        event->late = chosen * candidates < seen * wanted && !events->at[event->previous].late;
        chosen += event->late;
    }
}

static int index_of(const char *word, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    return -1;
}

static uint32_t count_of(const char *text)
{
    return (uint32_t)strtoul(text, NULL, 10);
}

bool events_draw(struct events *events, int argc, char **argv)
{
    static const char *const key_kinds[] = {"integer", "string", "composite", "foreign", NULL};
    static const char *const formats[] = {"json", "values", "inline", "avro", "none", NULL};
    *events = (struct events){.columns = 10, .key_schema = "", .value_schema = ""};
    int key_kind = 0, format = 0;
    for (int option; (option = getopt(argc, argv, "l:c:k:f:K:V:")) != -1;) {
        if (option == 'l')
            events->late_percent = count_of(optarg);
        else if (option == 'c')
            events->columns = count_of(optarg);
        else if (option == 'k')
            key_kind = index_of(optarg, key_kinds);
        else if (option == 'f')
            format = index_of(optarg, formats);
        else if (option == 'K')
            events->key_schema = optarg;
        else if (option == 'V')
            events->value_schema = optarg;
        else
            return false;
    }
    if (argc - optind != 4 || key_kind < 0 || format < 0 || events->columns > EVENTS_COLUMNS_MAX)
        return false;
    events->key_kind = (enum key_kind)key_kind;
    events->format = (enum format)format;
    events->count = count_of(argv[optind]);
    events->keys = count_of(argv[optind + 1]);
    if (!events->keys ||
        !draw(events, count_of(argv[optind + 2]), strtoull(argv[optind + 3], NULL, 10)))
        return false;
    if (events->late_percent)
        choose_late(events);
    return true;
}
