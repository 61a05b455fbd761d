#include "processor/language/names.h"

#define TOPIC_NAME_BYTES_MAX 249
#define TABLE_NAME_BYTES_MAX 180

bool name_suits_topic(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return size > 0 && size <= TOPIC_NAME_BYTES_MAX && name[size] == '\0' &&
           strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

bool name_suits_table(const char *name)
{
    return name_suits_topic(name) && strlen(name) <= TABLE_NAME_BYTES_MAX && name[0] != '.' &&
           name[0] != '-';
}
