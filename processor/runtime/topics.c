#include "processor/runtime/topics.h"

static const char *const role_names[] = {
    [TOPIC_FEED] = "feed",
    [TOPIC_UPSERTS] = "feed",
    [TOPIC_DEAD_LETTERS] = "dead-letters",
    [TOPIC_CHANGELOG] = "changelog",
    [TOPIC_INBOX] = "inbox",
    [TOPIC_CONTROL] = "control",
};

const char *topic_name(struct arena *arena, const char *name, const char *table,
                       enum topic_role role)
{
    if (role == TOPIC_CONTROL || role == TOPIC_DEAD_LETTERS)
        return arena_format(arena, "%s.%s", name, role_names[role]);
    return arena_format(arena, "%s.%s.%s", name, table, role_names[role]);
}

bool topic_is_ours(const char *name, const char *topic)
{
    size_t size = strlen(name);
    if (strncmp(topic, name, size) != 0 || topic[size] != '.')
        return false;
    const char *dot = strrchr(topic, '.');
    for (size_t role = 0; role < ARRAY_COUNT(role_names); role++) {
        bool has_table = role != TOPIC_CONTROL && role != TOPIC_DEAD_LETTERS;
        if (strcmp(dot + 1, role_names[role]) == 0 && has_table == (dot != topic + size))
            return true;
    }
    return false;
}

const char *folder_name(struct arena *arena, const char *state_folder, const char *table,
                        enum topic_role role)
{
    return arena_format(arena, "%s/%s/%s", state_folder, role_names[role], table);
}
