#include "processor/init/sample_take.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "connectors/path/file_source.h"
#include "connectors/remote.h"
#include "processor/init/dms.h"
#include "processor/language/names.h"
#include "processor/query/stored_tables.h"

#define POLL_RECORDS 64
#define INPUT_WAIT_MS 10

static bool is_full(const struct sample *sample)
{
    return sample->records.count == SAMPLE_RECORDS_MAX ||
           sample->arena.held_bytes >= SAMPLE_BYTES_MAX;
}

static void keep(struct sample *sample, const struct record *record)
{
    LIST_PUSH(sample->records, record_copy(record, &sample->arena));
}

/* Ends the read, without an error, once the sample is full. */
static bool visit(void *sample, const struct record *record, struct error *err)
{
    (void)err;
    keep(sample, record);
    return !is_full(sample);
}

static bool take_topic(struct sample *sample, const struct kafka_settings *kafka, const char *group,
                       struct error *err)
{
    struct broker *broker = stored_connect(kafka, group ? group : "tideline-init", err);
    if (!broker)
        return false;
    bool exists = false;
    bool read = remote_read_topic(broker, sample->location, visit, sample, &exists, err);
    broker->calls->close(broker);
    if (!read || exists)
        return read || is_full(sample);
    error_set(err, ERROR_FATAL, "topic_missing", "there is no topic \"%s\"", sample->location);
    return error_hint(err, "Check its name. For a file, write ./%s.", sample->location);
}

static bool take_files(struct sample *sample, struct error *err)
{
    const char *path = sample->location;
    if (strcmp(path, "-") != 0 && name_suits_topic(path) && access(path, F_OK) != 0) {
        error_set(err, ERROR_FATAL, "source_path_missing", "there is no file or folder \"%s\"",
                  path);
        return error_hint(err, "Check its name. For a topic, give the brokers with -b.");
    }
    struct file_options options = {.once = true};
    if (!file_source_is_standard_input(path))
        sample_look_for_dms(sample, &options);
    struct file_source *source = file_source_open(path, options, err);
    bool read = source != NULL;
    while (read && !is_full(sample) && !file_source_ended(source)) {
        struct record records[POLL_RECORDS];
        size_t count = 0;
        read = file_source_poll(source, records, POLL_RECORDS, &count, err);
        for (size_t i = 0; read && i < count && !is_full(sample); i++)
            keep(sample, &records[i]);
        if (read)
            file_source_accept(source, count);
        if (count == 0)
            clock_sleep_ms(INPUT_WAIT_MS);
    }
    if (source)
        file_source_close(source);
    return read;
}

bool sample_take(struct sample *sample, const char *location, const struct kafka_settings *kafka,
                 const char *group, struct error *err)
{
    sample->location = location;
    sample->from_topic = kafka && name_suits_topic(location) && strcmp(location, "-") != 0;
    return sample->from_topic ? take_topic(sample, kafka, group, err) : take_files(sample, err);
}
