#include "processor/snapshot/load_files.h"

#include <errno.h>
#include <inttypes.h>

#include "processor/engine/flow_files.h"

static const char *copy_text(struct arena *arena, const char *text)
{
    return text ? arena_text(arena, slice_of(text)) : NULL;
}

struct load_file load_file_copy(const struct load_file *file, struct arena *arena)
{
    struct found_file *parts = arena_zeroed(arena, file->part_count, sizeof *parts);
    for (size_t i = 0; i < file->part_count; i++)
        parts[i] = (struct found_file){copy_text(arena, file->parts[i].path),
                                       copy_text(arena, file->parts[i].name), file->parts[i].stamp,
                                       copy_text(arena, file->parts[i].partition)};
    struct load_file copy = *file;
    copy.path = copy_text(arena, file->path);
    copy.name = copy_text(arena, file->name);
    copy.lack = copy_text(arena, file->lack);
    copy.parts = parts;
    copy.stamp = arena_copy(arena, file->stamp);
    return copy;
}

bool load_file_has(const struct load_file *file, const char *name)
{
    for (size_t i = 0; i < file->part_count; i++)
        if (strcmp(file->parts[i].name, name) == 0)
            return true;
    return false;
}

struct file_source *load_file_open(const struct load_file *file, const struct table *table,
                                   struct error *err)
{
    const struct flow *flow = &table->flows[file->flow];
    struct file_options options = file_options_of(table, flow, true);
    options.files = file->parts;
    options.file_count = file->part_count;
    return file_source_open(flow->source->path, options, err);
}

static const char *part_name(const struct load_file *file, int64_t place)
{
    return file->parts[place >> LOAD_LINE_BITS].name;
}

bool load_file_locate(const struct load_file *file, int64_t place, struct error *err)
{
    if (file->part_count == 1)
        return error_locate(err, "line %" PRId64, place);
    return error_locate(err, "line %" PRId64 " of \"%s\"", load_place_line(place),
                        part_name(file, place));
}

bool load_file_refuse_twins(const struct load_file *file, int64_t one, int64_t other,
                            struct error *err)
{
    int64_t first = MIN(one, other);
    int64_t second = MAX(one, other);
    if (first >> LOAD_LINE_BITS == second >> LOAD_LINE_BITS) {
        error_set(err, ERROR_TABLE, "load_duplicate_key",
                  "lines %" PRId64 " and %" PRId64 " have the same key", load_place_line(first),
                  load_place_line(second));
        if (file->part_count > 1)
            error_locate(err, "in \"%s\"", part_name(file, first));
        return error_hint(err,
                          "A snapshot has one row for each key. Mend the file, or name more KEYS.");
    }
    error_set(err, ERROR_TABLE, "load_duplicate_key",
              "line %" PRId64 " of \"%s\" and line %" PRId64 " of \"%s\" have the same key",
              load_place_line(first), part_name(file, first), load_place_line(second),
              part_name(file, second));
    error_detail(err, "By their names, these files are parts of one snapshot.");
    return error_hint(
        err, "If each file is a whole snapshot, give them stamps of their own, or the source parts "
             "= 'false' if their numbers are that. "
             "If one is left from an older export, move it away. Otherwise name more KEYS.");
}

bool load_file_check_unchanged(const struct load_file *file, struct error *err)
{
    for (const struct found_file *part = file->parts; part < file->parts + file->part_count;
         part++) {
        struct stat status;
        if (stat(part->path, &status) != 0)
            return file_scan_error(err, errno, "examine", part->path);
        if (file_stamp_equal(file_stamp_of(&status), part->stamp))
            continue;
        error_set(err, ERROR_TABLE, "file_changed", "the file changed while it was read");
        return error_hint(
            err, "Write it under a name that ends in .tmp, and rename it when it is whole.");
    }
    return true;
}
