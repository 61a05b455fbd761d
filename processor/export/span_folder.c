/* span_folder.c: a feed's folder, as file_sink.h writes it. A commit without records leaves no
 * file, so it is the table's count of feed records that shows a gap.
 *
 * The place has the last `commit`, the count of `records` by then, and a token of that `file`. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "connectors/files/file_sink.h"
#include "processor/export/span.h"

static int compare_commits(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* A file that is published meanwhile may be listed under both its names. */
static void sort_commits(struct span *span)
{
    int64_t *commits = span->stops.items;
    size_t count = 0;
    if (span->stops.count)
        qsort(commits, span->stops.count, sizeof *commits, compare_commits);
    for (size_t i = 0; i < span->stops.count; i++)
        if (count == 0 || commits[count - 1] != commits[i])
            commits[count++] = commits[i];
    span->stops.count = count;
    span->is_empty = count == 0;
}

static bool list_once(struct span *span, struct error *err)
{
    int64_t last = *place_number(&span->start, "commit");
    DIR *folder = opendir(span->feed.location);
    int failure = folder || errno == ENOENT ? 0 : errno;
    while (folder) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        uint64_t commit;
        if (!entry) {
            failure = errno;
            closedir(folder);
            break;
        }
        if (file_sink_read_name(entry->d_name, &commit) && commit > (uint64_t)last &&
            commit <= (uint64_t)span->feed.commit)
            LIST_PUSH(span->stops, (int64_t)commit);
    }
    return !failure || error_system(err, failure, "list the folder", span->feed.location);
}

/* Twice, since one listing can miss a file that is published meanwhile. */
bool span_folder_list(struct span *span, struct error *err)
{
    bool listed = true;
    for (int i = 0; listed && i < 2; i++)
        listed = list_once(span, err);
    sort_commits(span);
    return listed;
}

struct file_reading {
    int64_t count;
    int64_t token; /* Of its first line. */
};

/* Without a visitor it only counts. A missing file has no lines. */
static bool read_file(const struct span *span, int64_t commit, const struct span_visitor *visitor,
                      int64_t count_max, struct file_reading *reading, struct error *err)
{
    *reading = (struct file_reading){0};
    FILE *file = file_sink_open_committed(span->feed.location, (uint64_t)commit);
    if (!file)
        return (errno == ENOENT && !visitor) ||
               error_system(err, errno, "open a file in", span->feed.location);
    char *line = NULL;
    size_t capacity = 0;
    bool read = true;
    for (ssize_t size;
         read && reading->count < count_max && (size = getline(&line, &capacity, file)) > 0;) {
        struct slice value = {line, (size_t)size - (line[size - 1] == '\n')};
        if (reading->count++ == 0)
            reading->token = place_token(value);
        read = !visitor || visitor->record(visitor->context, value, err);
        if (!read && err->class == ERROR_RECORD)
            error_locate(err, "line %" PRId64 " of commit %" PRId64 " in \"%s\"", reading->count,
                         commit, span->feed.location);
    }
    if (read && ferror(file))
        read = error_system(err, errno, "read a file in", span->feed.location);
    free(line);
    fclose(file);
    return read;
}

static bool check_origin(struct span *span, struct error *err)
{
    int64_t commit = *place_number(&span->start, "commit");
    struct file_reading last;
    if (!read_file(span, commit, NULL, 1, &last, err))
        return false;
    if (commit <= span->feed.commit &&
        (!last.count || last.token == *place_number(&span->start, "file")))
        return true;
    span_refuse_foreign(span->feed.location, err);
    return error_detail(err, "The export ends at commit %" PRId64 ", which this feed %s.", commit,
                        last.count ? "has with other records" : "has not reached");
}

bool span_folder_check(struct span *span, struct error *err)
{
    if (!check_origin(span, err))
        return false;
    int64_t found = 0;
    for (size_t i = 0; i < span->stops.count; i++) {
        struct file_reading reading;
        if (!read_file(span, span->stops.items[i], NULL, INT64_MAX, &reading, err))
            return false;
        found += reading.count;
    }
    int64_t *records = place_number(&span->start, "records");
    int64_t written = span->feed.record_count - *records;
    if (found == written)
        return true;
    if (found < written && span->feed.allows_gap) {
        log_warning("going on without %" PRId64 " records that \"%s\" lacks", written - found,
                    span->feed.location);
        *records += written - found;
        return true;
    }
    (found < written ? span_refuse_gap : span_refuse_foreign)(span->feed.location, err);
    return error_detail(err,
                        "Since commit %" PRId64 " the table has written %" PRId64
                        " records, and the folder has %" PRId64 ".",
                        *place_number(&span->start, "commit"), written, found);
}

bool span_folder_read(struct span *span, struct span_visitor visitor, struct error *err)
{
    for (size_t i = 0; i < span->stops.count; i++) {
        struct file_reading reading;
        if (!read_file(span, span->stops.items[i], &visitor, INT64_MAX, &reading, err))
            return false;
        *place_number(&span->place, "commit") = span->stops.items[i];
        *place_number(&span->place, "records") += reading.count;
        *place_number(&span->place, "file") = reading.token;
        if (visitor.pause && !visitor.pause(visitor.context, err))
            return false;
    }
    return true;
}
