#include "processor/snapshot/load_group.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "connectors/files/file_partition.h"
#include "processor/snapshot/load_name.h"
#include "processor/snapshot/load_part.h"
#include "schemas/types/value.h"

#define MARKER "_SUCCESS"
#define STAGING "_temporary" /* Where Spark and Hadoop keep a job's parts until it commits. */

/* What a folder has, with those above it whose name=value subfolder it is. */
struct folder {
    bool marked, marked_below_root, staging;
    bool has_first_part;
};

struct group_file {
    const struct listed_file *file;
    const char *base;
    struct folder *folder;
    struct part_name part;
    bool is_part;
    struct slice stamp;  /* From its name, or empty. */
    struct slice home;   /* Without a stamp: the start of its name, which its load's parts share. */
    const char *columns; /* Its folders that give columns. */
    bool folder_stamp;   /* Its folder is known to be one load, and gives the stamp. */
    bool in_partition;   /* It is a part, below a name=value folder. */
    bool hive_stamp;     /* A name=value folder holds its stamp. */
};

struct grouper {
    const struct load_grouping *setup;
    struct group_file *members;
    size_t count;
    struct map folders;
    struct map jobs; /* By Spark's id: the stamp of a part, or SEVERAL. */
    bool expects_marker;
    struct buffer scratch;
};

static const struct slice several_stamps;
#define SEVERAL ((void *)&several_stamps)

static bool folder_has(struct grouper *grouper, struct slice folder, const char *name)
{
    grouper->scratch.size = 0;
    buffer_format(&grouper->scratch, "%s/%.*s%s", grouper->setup->source->path, SLICE_ARGS(folder),
                  name);
    return access(buffer_text(&grouper->scratch), F_OK) == 0;
}

/* `name` is empty, or ends in a slash. */
static struct folder *find_folder(struct grouper *grouper, struct slice name)
{
    struct folder *folder = map_get(&grouper->folders, name.size ? name : SLICE("/"));
    if (folder)
        return folder;
    folder = arena_zeroed(grouper->setup->arena, 1, sizeof *folder);
    const char *slash = name.size ? memrchr(name.data, '/', name.size - 1) : NULL;
    struct slice parent = {name.data, slash ? (size_t)(slash + 1 - name.data) : 0};
    if (name.size && partition_is_folder(slice_after(name, parent.size)))
        *folder = *find_folder(grouper, parent);
    bool marked = folder_has(grouper, name, MARKER);
    folder->marked |= marked;
    folder->marked_below_root |= marked && name.size;
    folder->staging |= folder_has(grouper, name, STAGING);
    folder->has_first_part = false;
    map_place(&grouper->folders, name.size ? name : SLICE("/"))->value = folder;
    return folder;
}

static struct slice folders_of(const struct group_file *member)
{
    const char *name = member->file->found.name;
    return (struct slice){name, (size_t)(member->base - name)};
}

static bool is_alone(const struct grouper *grouper, const struct group_file *member)
{
    return strcmp(member->file->found.path, grouper->setup->source->path) == 0;
}

static void read_parts(struct grouper *grouper, const struct listed_file *files)
{
    struct part_patterns *patterns = part_patterns_new();
    for (size_t i = 0; i < grouper->count; i++) {
        struct group_file *member = &grouper->members[i];
        const char *slash = strrchr(files[i].found.name, '/');
        *member = (struct group_file){&files[i], .base = slash ? slash + 1 : files[i].found.name};
        member->folder = find_folder(grouper, folders_of(member));
        if (grouper->setup->source->parts != PARTS_NEVER && !is_alone(grouper, member))
            member->part = part_name_read(patterns, member->base);
        member->folder->has_first_part |= member->part.first;
        grouper->expects_marker |= member->folder->marked;
    }
    part_patterns_free(patterns);
}

/* Appends the folders without the name=value ones, and returns whether it left any out. */
static bool drop_partitions(struct buffer *out, struct slice folders)
{
    bool dropped = false;
    for (struct slice folder; partition_next_folder(&folders, &folder);) {
        dropped |= partition_is_folder(folder);
        if (!partition_is_folder(folder))
            buffer_append(out, folder);
    }
    return dropped;
}

/* With `partitioned`, its name=value folders divide one snapshot, whatever their values are. */
static bool read_stamp(struct grouper *grouper, struct group_file *member, bool partitioned,
                       struct error *err)
{
    const struct source *source = grouper->setup->source;
    struct arena *arena = grouper->setup->arena;
    struct slice folders = folders_of(member);
    struct buffer *text = &grouper->scratch;
    text->size = 0;
    bool in_partition = drop_partitions(text, folders);
    struct slice plain = arena_copy(arena, buffer_slice(text));
    if (member->part.needs_first && !member->folder->has_first_part)
        member->part = (struct part_name){0};
    bool alone = is_alone(grouper, member);
    member->is_part = source->parts != PARTS_NEVER && !alone &&
                      (source->parts == PARTS_ALWAYS || member->part.mark.data || in_partition ||
                       member->folder->marked);
    struct load_name name = {partitioned ? plain : folders,
                             member->base,
                             source->date_order,
                             alone,
                             member->is_part,
                             member->part.mark,
                             .ends_in_part = source->parts == PARTS_ALWAYS};
    text->size = 0;
    bool one_load =
        member->is_part && (member->folder->marked_below_root || source->parts == PARTS_ALWAYS);
    if (one_load &&
        !load_name_stamp(
            text, &(struct load_name){name.folders, "", name.date_order, .is_part = true}, err))
        return false;
    member->folder_stamp = text->size;
    if (!member->folder_stamp && !load_name_stamp(text, &name, err))
        return false;
    member->stamp = arena_copy(arena, buffer_slice(text));
    member->home = !member->is_part                ? slice_of(member->file->found.name)
                   : source->parts == PARTS_ALWAYS ? NO_SLICE
                                                   : plain;
    member->in_partition = in_partition && member->is_part;
    member->columns = NULL;
    member->hive_stamp = false;
    if (in_partition && !partitioned && member->stamp.size) {
        text->size = 0;
        load_name_other_folders(text, &name, member->stamp);
        member->columns = arena_text(arena, buffer_slice(text));
        member->hive_stamp = text->size < folders.size;
    }
    return true;
}

/* A loaded file whose name is in doubt, under today's options, belongs to no load. */
static bool read_stamps(struct grouper *grouper, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < grouper->count; i++) {
        struct group_file member = grouper->members[i];
        if (!read_stamp(grouper, &member, grouper->setup->source->parts == PARTS_ALWAYS, err)) {
            if (member.file->fresh)
                return false;
            continue;
        }
        grouper->members[kept] = member;
        struct slice *stamp = &grouper->members[kept++].stamp;
        if (member.part.job.size) {
            struct map_item *job = map_place(&grouper->jobs, member.part.job);
            bool same = !job->value ||
                        (job->value != SEVERAL && slice_equal(*(struct slice *)job->value, *stamp));
            job->value = same ? stamp : SEVERAL;
        }
    }
    grouper->count = kept;
    /* What one job has written is one snapshot, also if it is partitioned by a date. */
    for (struct group_file *member = grouper->members; member < grouper->members + kept; member++)
        if (member->part.job.size && map_get(&grouper->jobs, member->part.job) == SEVERAL &&
            !read_stamp(grouper, member, true, err))
            return false;
    return true;
}

/* Beside size=L or year=NULL, the 1 of size=1 is a column's value too, and no stamp. */
static bool join_partitions(struct grouper *grouper, struct error *err)
{
    struct group_file *end = grouper->members + grouper->count;
    struct map homes = {0};
    for (struct group_file *member = grouper->members; member < end; member++)
        if (member->in_partition && !member->stamp.size)
            map_place(&homes, member->home.size ? member->home : SLICE("/"))->value = member;
    bool read = true;
    for (struct group_file *member = grouper->members; read && member < end; member++)
        if (member->hive_stamp && map_get(&homes, member->home.size ? member->home : SLICE("/")))
            read = read_stamp(grouper, member, true, err);
    map_free(&homes);
    return read;
}

static int compare_loads(const struct group_file *a, const struct group_file *b)
{
    int order = slice_compare(a->stamp, b->stamp);
    return order || a->stamp.size ? order : slice_compare(a->home, b->home);
}

/* A shorter name comes first, so that part 9 is before part 10. */
static int compare_members(const void *left, const void *right)
{
    const struct group_file *a = left;
    const struct group_file *b = right;
    int order = compare_loads(a, b);
    if (order == 0)
        order = a->file->number - b->file->number;
    if (order == 0)
        order = slice_compare(folders_of(a), folders_of(b));
    if (order == 0)
        order = (int)strlen(a->base) - (int)strlen(b->base);
    return order ? order : strcmp(a->base, b->base);
}

/* Why the load that this is a part of cannot start yet, or NULL. */
static const char *find_lack(const struct grouper *grouper, const struct group_file *member,
                             size_t part_count)
{
    if (grouper->setup->repeats || is_alone(grouper, member))
        return NULL;
    if (member->folder->staging)
        return "its folder has a " STAGING ", so a job is still writing it";
    if (member->part.least_count > part_count)
        return arena_format(grouper->setup->arena,
                            "it has %zu of at least %" PRIu64 " parts, by their numbers",
                            part_count, member->part.least_count);
    if (grouper->expects_marker && !member->folder->marked &&
        (member->is_part || folders_of(member).size))
        return "its folder has no " MARKER ", as other loads of the source have";
    return NULL;
}

/* Makes a load of those members that had come by `until_ns`. */
static void make_load(struct grouper *grouper, const struct group_file *members, size_t count,
                      uint64_t until_ns)
{
    const struct load_grouping *setup = grouper->setup;
    struct found_file *parts = arena_zeroed(setup->arena, count, sizeof *parts);
    struct load_file load = {setup->flow,
                             .parts = parts,
                             .stamp = members->stamp,
                             .named = members->stamp.size,
                             .alone = is_alone(grouper, members),
                             .in_parts = members->is_part,
                             .marked = true};
    bool starts = false;
    for (const struct group_file *member = members; member < members + count; member++) {
        const struct listed_file *file = member->file;
        if (file->time_ns > until_ns)
            continue;
        parts[load.part_count] = file->found;
        parts[load.part_count++].partition = member->columns;
        if (file->fresh) {
            load.path = file->found.path;
            load.name = file->found.name;
        }
        load.time_ns = MAX(load.time_ns, file->time_ns);
        load.digest += found_file_digest(&file->found);
        load.marked &= member->folder->marked;
        load.lack = load.lack ? load.lack : find_lack(grouper, member, count);
        starts |= member->part.first;
    }
    if (!load.name)
        return;
    load.by_partition = members->hive_stamp && !members->folder->marked_below_root;
    load.is_whole = !load.by_partition &&
                    (starts || members->folder_stamp ||
                     (!load.named && (load.marked || setup->source->parts == PARTS_ALWAYS)));
    if (!load.named) {
        grouper->scratch.size = 0;
        value_encode_instant(&grouper->scratch, instant_from_nanos((int64_t)load.time_ns));
        load.stamp = arena_copy(setup->arena, buffer_slice(&grouper->scratch));
    }
    setup->visit(setup->context, &load);
}

static void make_loads(struct grouper *grouper, const struct group_file *members, size_t count)
{
    if (members->stamp.size || !grouper->setup->repeats) {
        make_load(grouper, members, count, UINT64_MAX);
        return;
    }
    struct map times = {0};
    for (size_t i = 0; i < count; i++) {
        const uint64_t *time_ns = &members[i].file->time_ns;
        size_t known = times.count;
        map_place(&times, (struct slice){(const char *)time_ns, sizeof *time_ns});
        if (times.count > known && members[i].file->fresh)
            make_load(grouper, members, count, *time_ns);
    }
    map_free(&times);
}

bool load_group(const struct load_grouping *grouping, const struct listed_file *files, size_t count,
                struct error *err)
{
    struct grouper grouper = {grouping, memory_zeroed(count, sizeof *grouper.members), count,
                              .expects_marker = grouping->expects_marker};
    read_parts(&grouper, files);
    bool read = read_stamps(&grouper, err) && join_partitions(&grouper, err);
    if (read)
        qsort(grouper.members, grouper.count, sizeof *grouper.members, compare_members);
    for (size_t start = 0, end = 0; read && start < grouper.count; start = end) {
        while (end < grouper.count &&
               compare_loads(&grouper.members[start], &grouper.members[end]) == 0)
            end++;
        make_loads(&grouper, &grouper.members[start], end - start);
    }
    free(grouper.members);
    map_free(&grouper.folders);
    map_free(&grouper.jobs);
    buffer_free(&grouper.scratch);
    return read;
}
