#include "processor/cli/commands.h"

#include "base/text.h"
#include "processor/cli/flags.h"

#define REPAIR_FLAGS                                                                               \
    (FLAG_BIT(FLAG_TABLE) | FLAG_BIT(FLAG_EXECUTE) | FLAG_BIT(FLAG_MEMORY) |                       \
     FLAG_BIT(FLAG_BATCH_RECORDS))

const struct command commands[] = {
    {
        .name = "demo",
        .operands = "",
        .stops_cleanly = true,
        .needs_no_name = true,
        .summary = "show the whole job on an embedded broker",
        .description =
            "It feeds captured Debezium events to a real pipeline, and then a late one.\n"
            "It needs no broker and no files, and leaves nothing behind.",
        .perform = command_demo,
    },
    {
        .name = "init",
        .operands = "[TOPIC|FILE]",
        .operands_max = 1,
        .flags = FLAG_BIT(FLAG_CATALOG),
        .needs_no_name = true,
        .summary = "sample a source, and print a pipeline for it",
        .description =
            "With -b it reads a topic, and joins and creates nothing. Otherwise it reads\n"
            "a file, a folder, or - for standard input. Comments say what is a guess.\n"
            "With --catalog it samples nothing, and derives a flow for each table.",
        .perform = command_init,
    },
    {
        .name = "plan",
        .operands = "PIPELINE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "check a pipeline, and show its impact on stored state",
        .description = "It prints each flow with every default spelled out, and changes nothing.\n"
                       "A table that conflicts with its stored definition ends it with status 2.",
        .perform = command_plan,
    },
    {
        .name = "run",
        .operands = "PIPELINE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = FLAG_BIT(FLAG_ONCE) | FLAG_BIT(FLAG_DRY_RUN) | FLAG_BIT(FLAG_THREADS) |
                 FLAG_BIT(FLAG_MEMORY) | FLAG_BIT(FLAG_BATCH_RECORDS) |
                 FLAG_BIT(FLAG_CHECKPOINT_INTERVAL) | FLAG_BIT(FLAG_HTTP) |
                 FLAG_BIT(FLAG_HTTP_TOKEN),
        .stops_cleanly = true,
        .summary = "turn change events into tables and feeds",
        .description =
            "With brokers it joins the group --name; without, it reads files.\n"
            "SIGINT or SIGTERM commits and stops. A second one kills, which is safe too.",
        .perform = command_run,
    },
    {
        .name = "dump",
        .operands = "TABLE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = FLAG_BIT(FLAG_CURRENT) | FLAG_BIT(FLAG_AS_OF),
        .summary = "print a table's rows, by key and then __START_AT",
        .description = "With -b and --name it reads the whole table from Kafka, on any machine.\n"
                       "A stamp is a number, a timestamp, a date (midnight UTC) or text; for a\n"
                       "STRUCT it is a JSON object, or the values with commas between them.",
        .perform = command_dump,
    },
    {
        .name = "history",
        .operands = "TABLE KEY...",
        .operands_min = 2,
        .operands_max = ANY_COUNT,
        .summary = "print one key's versions, and the changes behind them",
        .description =
            "Give one value for each key column. Each is tried as JSON and as a string.\n"
            "Put -- before a key that starts with a dash and is not a number.",
        .perform = command_history,
    },
    {
        .name = "sql",
        .operands = "[QUERY]",
        .operands_max = 1,
        .flags = FLAG_BIT(FLAG_AS_OF),
        .summary = "query the tables, their history and the run log",
        .description =
            "lake.TABLE has the current rows, lake_history.TABLE the superseded ones, and\n"
            "lake_versions.TABLE both. lake_meta has tables, columns, watermarks and\n"
            "sync_runs. The dialect is SQLite's, and it only reads. Without a QUERY it takes\n"
            "standard input, with a prompt on a terminal.",
        .perform = command_sql,
    },
    {
        .name = "status",
        .operands = "",
        .summary = "show each table's state, counts, shards and lag",
        .description = "With -b and --name it covers the whole group, and gives the lag.",
        .perform = command_status,
    },
    {
        .name = "export",
        .operands = "TABLE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = FLAG_BIT(FLAG_TO) | FLAG_BIT(FLAG_FORMAT) | FLAG_BIT(FLAG_FOLLOW) |
                 FLAG_BIT(FLAG_FEED) | FLAG_BIT(FLAG_ALLOW_GAP) | FLAG_BIT(FLAG_BATCH_RECORDS),
        .stops_cleanly = true,
        .summary = "append a table's feed to a Delta table or Parquet files",
        .description = "It appends what the folder --to lacks of the iud feed, exactly once.\n"
                       "With -b and --name it reads the topic. --feed takes a folder or a topic.",
        .perform = command_export,
    },
    {
        .name = "checkpoint create",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "keep a named copy of the state, with its offsets",
        .description = "It goes to STATE/checkpoints/NAME; a NAME with a slash in it is a path.\n"
                       "It works beside a running writer. With -b and --name it copies the group.",
        .perform = command_create_checkpoint,
    },
    {
        .name = "checkpoint list",
        .operands = "[NAME...]",
        .operands_max = ANY_COUNT,
        .summary = "show the checkpoints, and check their files",
        .description = "Without a name or a path it shows all in STATE/checkpoints.",
        .perform = command_list_checkpoints,
    },
    {
        .name = "checkpoint drop",
        .operands = "NAME",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "remove a checkpoint",
        .description = "It refuses a folder that holds anything else.",
        .perform = command_drop_checkpoint,
    },
    {
        .name = "dead-letters list",
        .operands = "",
        .flags = FLAG_BIT(FLAG_TABLE),
        .summary = "print the bad records that were set aside",
        .description = "It leaves out those that have been sent for a redrive.",
        .perform = command_list_letters,
    },
    {
        .name = "dead-letters redrive",
        .operands = "PIPELINE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = FLAG_BIT(FLAG_TABLE) | FLAG_BIT(FLAG_EXECUTE),
        .summary = "have the dead letters read again",
        .description = "Each takes its original place in the order, or is set aside again.\n"
                       "To mend one first, write it again with the same headers.",
        .perform = command_redrive,
    },
    {
        .name = "dead-letters skip",
        .operands = "PIPELINE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = FLAG_BIT(FLAG_AT) | FLAG_BIT(FLAG_ACCEPT_LOSS) | FLAG_BIT(FLAG_EXECUTE),
        .summary = "set aside the record that stopped a table",
        .description = "Give --at the place that the table's error names.\n"
                       "The record becomes a dead letter only if it is bad.",
        .perform = command_skip,
    },
    {
        .name = "missing-keys close",
        .operands = "TABLE SNAPSHOT",
        .operands_min = 2,
        .operands_max = 2,
        .flags = FLAG_BIT(FLAG_EXECUTE),
        .summary = "delete the keys that a second snapshot lacks",
        .description = "Give the snapshot that the table's error names.\n"
                       "Use it when that snapshot is the whole source table.",
        .perform = command_close_missing,
    },
    {
        .name = "missing-keys keep",
        .operands = "TABLE SNAPSHOT",
        .operands_min = 2,
        .operands_max = 2,
        .flags = FLAG_BIT(FLAG_EXECUTE),
        .summary = "keep the keys that a second snapshot lacks",
        .description = "Give the snapshot that the table's error names.\n"
                       "Use it when that snapshot was filtered.",
        .perform = command_keep_missing,
    },
    {
        .name = "replay",
        .operands = "PIPELINE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = REPAIR_FLAGS | FLAG_BIT(FLAG_FROM),
        .summary = "rebuild tables, and publish only the difference",
        .description = "It rebuilds under the present definition, up to the committed offsets.\n"
                       "--from stored refolds a type 2 table's own changes, and needs no source.",
        .perform = command_replay,
    },
    {
        .name = "rollback",
        .operands = "PIPELINE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = REPAIR_FLAGS | FLAG_BIT(FLAG_TO),
        .summary = "take tables back, and publish the difference",
        .description = "--to a checkpoint, or --to empty, moves the offsets back too.\n"
                       "--to a stamp drops a type 2 table's later changes for good.",
        .perform = command_rollback,
    },
    {
        .name = "verify",
        .operands = "PIPELINE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = FLAG_BIT(FLAG_TABLE) | FLAG_BIT(FLAG_MEMORY) | FLAG_BIT(FLAG_FROM),
        .summary = "check the store, rebuild, and print the keys that differ",
        .description = "It changes nothing, and ends with status 3 if it finds a difference.\n"
                       "It rebuilds from the source, unless --from says otherwise.",
        .perform = command_verify,
    },
    {
        .name = "resend",
        .operands = "PIPELINE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = REPAIR_FLAGS | FLAG_BIT(FLAG_FEED),
        .summary = "publish every row again, as an insert",
        .description = "It is for a reader that starts afresh. With a feed of its own and --feed,\n"
                       "the other readers see nothing.",
        .perform = command_resend,
    },
    {
        .name = "prune",
        .operands = "PIPELINE",
        .operands_min = 1,
        .operands_max = 1,
        .flags = REPAIR_FLAGS | FLAG_BIT(FLAG_BEFORE) | FLAG_BIT(FLAG_ARCHIVE),
        .summary = "drop old versions, or move them to an archive",
        .description = "The feed says nothing. From then on, an older change is a bad record.",
        .perform = command_prune,
    },
    {
        .name = "erase",
        .operands = "PIPELINE TABLE KEY...",
        .operands_min = 3,
        .operands_max = ANY_COUNT,
        .flags = FLAG_BIT(FLAG_EXECUTE),
        .summary = "remove a key's values for good",
        .description = "Give one value for each key column. It works while the pipeline runs,\n"
                       "and lists the copies that are out of its reach.",
        .perform = command_erase,
    },
    {
        .name = "drop",
        .operands = "PIPELINE TABLE",
        .operands_min = 2,
        .operands_max = 2,
        .flags = FLAG_BIT(FLAG_EXECUTE),
        .summary = "remove a table that the pipeline no longer has",
        .description =
            "Its rows, history and offsets go for good; its feeds stay. With brokers it\n"
            "deletes the table's changelog and inbox. The pipeline must be stopped.",
        .perform = command_drop,
    },
    {
        .name = "completion",
        .operands = "bash|zsh|fish",
        .operands_min = 1,
        .operands_max = 1,
        .needs_no_name = true,
        .summary = "print a shell's completion script",
        .description = "To use it without installing it: source <(tideline completion bash)",
        .perform = command_completion,
    },
    {
        .name = "man",
        .operands = "",
        .needs_no_name = true,
        .summary = "print the manual page, as roff",
        .description = "To read it without installing it: tideline man | man -l -",
        .perform = command_man,
    },
};

const size_t command_count = ARRAY_COUNT(commands);

bool command_is_in_group(const struct command *command, const char *group)
{
    size_t size = strlen(group);
    return strncmp(command->name, group, size) == 0 && command->name[size] == ' ';
}

static const char *last_word(const struct command *command)
{
    const char *space = strchr(command->name, ' ');
    return space ? space + 1 : command->name;
}

/* `word` is NULL if only the group was named. */
static const struct command *find_in_group(const char *group, const char *word, struct error *err)
{
    const char *names[ARRAY_COUNT(commands)];
    size_t count = 0;
    for (size_t i = 0; i < command_count; i++) {
        if (!command_is_in_group(&commands[i], group))
            continue;
        if (word && strcmp(last_word(&commands[i]), word) == 0)
            return &commands[i];
        names[count++] = last_word(&commands[i]);
    }
    struct buffer list = {0};
    for (size_t i = 0; i < count; i++)
        buffer_format(&list, "%s%s", i ? ", " : "", names[i]);
    const char *nearest = word ? text_nearest(slice_of(word), names, count) : NULL;
    error_set(err, ERROR_USAGE, "command_unknown", "\"%s\" must be followed by one of: %s", group,
              buffer_text(&list));
    if (nearest)
        error_hint(err, "Did you mean \"%s %s\"?", group, nearest);
    else
        error_hint(err, "See `tideline help %s`.", group);
    buffer_free(&list);
    return NULL;
}

static const char *nearest_command(const char *word)
{
    const char *names[ARRAY_COUNT(commands)];
    for (size_t i = 0; i < command_count; i++)
        names[i] = last_word(&commands[i]);
    const char *nearest = text_nearest(slice_of(word), names, command_count);
    for (size_t i = 0; i < command_count; i++)
        if (names[i] == nearest)
            return commands[i].name;
    static const char *const others[] = {"checkpoint", "dead-letters", "help"};
    return text_nearest(slice_of(word), others, ARRAY_COUNT(others));
}

static void refuse(const char *word, struct error *err)
{
    const char *nearest = nearest_command(word);
    error_set(err, ERROR_USAGE, "command_unknown", "unknown command \"%s\"", word);
    if (strcmp(word, "version") == 0)
        error_hint(err, "Did you mean --version?");
    else if (nearest)
        error_hint(err, "Did you mean \"%s\"?", nearest);
    else
        error_hint(err, "`tideline --help` lists the commands.");
}

const struct command *command_find(const char *const *words, size_t count, size_t *taken,
                                   struct error *err)
{
    *taken = 0;
    for (size_t i = 0; i < command_count; i++) {
        if (command_is_in_group(&commands[i], words[0])) {
            *taken = MIN(count, 2);
            return find_in_group(words[0], count > 1 ? words[1] : NULL, err);
        }
        if (strcmp(commands[i].name, words[0]) == 0) {
            *taken = 1;
            return &commands[i];
        }
    }
    refuse(words[0], err);
    return NULL;
}
