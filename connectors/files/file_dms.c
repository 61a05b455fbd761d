#include "connectors/files/file_dms.h"

#include <stdio.h>

#include "schemas/record/record.h"
#include "schemas/types/instant.h"

#define DIGITS "0123456789"

static const char *base_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool dms_is_full_load(const char *path)
{
    const char *base = base_of(path);
    return strncmp(base, "LOAD", 4) == 0 && strspn(base + 4, DIGITS "ABCDEF") == 8 &&
           base[12] == '.';
}

int64_t dms_file_time_ms(const char *path)
{
    const char *at = base_of(path);
    if (dms_is_full_load(at))
        return 0;
    if (strspn(at, DIGITS) != 8 || at[8] != '-' || strspn(at + 9, DIGITS) != 9 || at[18] != '.')
        return NO_TIMESTAMP;
    char iso[sizeof "2026-03-01T10:22:47.123"];
    snprintf(iso, sizeof iso, "%.4s-%.2s-%.2sT%.2s:%.2s:%.2s.%.3s", at, at + 4, at + 6, at + 9,
             at + 11, at + 13, at + 15);
    struct instant time;
    return instant_parse(slice_of(iso), &time) ? time.seconds * 1000 + time.nanos / 1000000
                                               : NO_TIMESTAMP;
}
