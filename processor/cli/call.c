#include "processor/cli/call.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

/* One flag as it was given: on the command line, or by a variable. */
struct mention {
    enum flag_id id; /* FLAG_COUNT if there is no such flag. */
    const char *origin;
    const char *text;
};

struct mentions {
    struct mention *items;
    size_t count, capacity;
};

static bool is_flag(const char *argument)
{
    return argument[0] == '-' && argument[1] && argument[1] != '.' &&
           !isdigit((unsigned char)argument[1]);
}

/* Takes the flag at `*at`, with its value. A missing value is "". */
static struct mention take_flag(struct call *call, const char *const *arguments, size_t count,
                                size_t *at)
{
    const char *argument = arguments[*at];
    struct slice name = {argument, strcspn(argument, "=")};
    const char *attached = argument[name.size] ? argument + name.size + 1 : NULL;
    enum flag_id letter = flag_find((struct slice){argument, 2});
    if (letter != FLAG_COUNT && flag_table[letter].kind != FLAG_IS_SWITCH && name.size > 2) {
        name.size = 2;
        attached = argument + 2;
    }
    struct mention mention = {flag_find(name), arena_text(&call->arena, name), attached};
    if (attached || mention.id == FLAG_COUNT)
        return mention;
    if (flag_table[mention.id].kind == FLAG_IS_SWITCH)
        mention.text = "true";
    else if (*at + 1 < count && !is_flag(arguments[*at + 1]))
        mention.text = arguments[++*at];
    else
        mention.text = "";
    return mention;
}

static void split(struct call *call, const char *const *arguments, size_t count,
                  struct mentions *mentions)
{
    const char **words = arena_zeroed(&call->arena, count, sizeof *words);
    call->operands = words;
    bool flags_ended = false;
    for (size_t at = 0; at < count; at++) {
        if (flags_ended || !is_flag(arguments[at]))
            words[call->operand_count++] = arguments[at];
        else if (strcmp(arguments[at], "--") == 0)
            flags_ended = true;
        else
            LIST_PUSH(*mentions, take_flag(call, arguments, count, &at));
    }
}

static bool is_mentioned(const struct mentions *mentions, enum flag_id id)
{
    for (size_t i = 0; i < mentions->count; i++)
        if (mentions->items[i].id == id)
            return true;
    return false;
}

static bool takes(const struct command *command, enum flag_id id)
{
    return id >= FLAG_FIRST_SHARED || (command && command->flags & FLAG_BIT(id));
}

static bool refuse_flag(const struct command *command, const struct mention *mention,
                        struct error *err)
{
    const char *names[FLAG_COUNT];
    size_t count = 0;
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (takes(command, id) && flag_table[id].name[1] == '-')
            names[count++] = flag_table[id].name;
    if (mention->id != FLAG_COUNT && command)
        error_set(err, ERROR_USAGE, "flag_unknown", "\"%s\" does not take %s", command->name,
                  mention->origin);
    else
        error_set(err, ERROR_USAGE, "flag_unknown", "unknown flag %s", mention->origin);
    const char *nearest =
        mention->id == FLAG_COUNT ? text_nearest(slice_of(mention->origin), names, count) : NULL;
    if (nearest)
        return error_hint(err, "Did you mean %s?", nearest);
    return error_hint(err, "`tideline %s%s--help` lists the flags.", command ? command->name : "",
                      command ? " " : "");
}

static bool read_mentions(struct call *call, const struct mentions *mentions, struct error *err)
{
    for (size_t i = 0; i < mentions->count; i++) {
        const struct mention *mention = &mentions->items[i];
        if (mention->id == FLAG_COUNT || !takes(call->command, mention->id))
            return refuse_flag(call->command, mention, err);
        if (!flag_read(&flag_table[mention->id], mention->origin, mention->text,
                       &call->values[mention->id], err))
            return false;
    }
    return true;
}

/* Ahead of all else, so that a wrong call is reported in that format too. */
static void read_log_format(struct call *call, const struct mentions *line)
{
    const struct flag *flag = &flag_table[FLAG_LOG_FORMAT];
    const char *text = getenv(flag->variable);
    for (size_t i = 0; i < line->count; i++)
        if (line->items[i].id == FLAG_LOG_FORMAT)
            text = line->items[i].text;
    struct flag_value value;
    struct error reported_later;
    if (text && flag_read(flag, flag->name, text, &value, &reported_later))
        call->values[FLAG_LOG_FORMAT] = value;
}

/* An empty variable is as good as none. */
static void list_variables(struct call *call, const struct mentions *line,
                           struct mentions *variables)
{
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        const struct flag *flag = &flag_table[id];
        const char *rest = flag->variable ? getenv(flag->variable) : NULL;
        bool is_list = flag->kind == FLAG_IS_LIST;
        if (!rest || !takes(call->command, id) || (!is_list && is_mentioned(line, id)))
            continue;
        while (*rest) {
            struct slice text = {rest, strcspn(rest, is_list ? "\n" : "")};
            if (text.size)
                LIST_PUSH(*variables,
                          (struct mention){id, flag->variable, arena_text(&call->arena, text)});
            rest += text.size + (rest[text.size] != '\0');
        }
    }
}

static bool add_setting(struct call *call, const struct mention *mention, struct error *err)
{
    if (mention->id == FLAG_SETTINGS_FILE)
        return kafka_settings_load(call->kafka, mention->text, err);
    const char *key = mention->id == FLAG_BROKERS ? "bootstrap.servers=" : "";
    return kafka_settings_add(call->kafka, arena_format(&call->arena, "%s%s", key, mention->text),
                              err);
}

/* A later setting wins, so the more specific come last. */
static bool add_settings(struct call *call, const struct mentions *mentions, struct error *err)
{
    static const enum flag_id order[] = {FLAG_SETTINGS_FILE, FLAG_SETTING, FLAG_BROKERS};
    for (size_t step = 0; step < ARRAY_COUNT(order); step++)
        for (size_t i = 0; i < mentions->count; i++)
            if (mentions->items[i].id == order[step] &&
                !add_setting(call, &mentions->items[i], err))
                return false;
    return true;
}

static bool offer_setting(void *settings, const char *key, const char *value, bool *taken,
                          struct error *err)
{
    return registry_settings_offer(settings, key, value, taken, err);
}

static bool read_settings(struct call *call, const struct mentions *variables,
                          const struct mentions *line, struct error *err)
{
    call->kafka = kafka_settings_new();
    kafka_settings_share(call->kafka, offer_setting, &call->registry_settings);
    if (!add_settings(call, variables, err) || !add_settings(call, line, err) ||
        !registry_settings_finish(&call->registry_settings, err))
        return false;
    call->registry = registry_open(&call->registry_settings);
    if (!kafka_settings_have_brokers(call->kafka)) {
        kafka_settings_free(call->kafka);
        call->kafka = NULL;
    } else if (!call_text(call, FLAG_NAME) && !call->command->needs_no_name) {
        error_set(err, ERROR_USAGE, "name_missing", "--name is needed with brokers");
        return error_hint(err, "It names the consumer group and starts the names of the pipeline's "
                               "topics, as in --name shop.");
    }
    return true;
}

static bool check_operands(const struct call *call, struct error *err)
{
    const struct command *command = call->command;
    if (call->operand_count < command->operands_min)
        error_set(err, ERROR_USAGE, "argument_missing", "\"%s\" needs %s", command->name,
                  command->operands);
    else if (call->operand_count > command->operands_max)
        error_set(err, ERROR_USAGE, "argument_extra", "\"%s\" takes %s%s", command->name,
                  command->operands_max ? "only " : "no argument", command->operands);
    else
        return true;
    bool split = command->operands_max && call->operand_count > command->operands_max;
    return error_hint(err, "%sSee `tideline %s --help`.",
                      split ? "Quote an argument that has spaces. " : "", command->name);
}

static void drop_operands(struct call *call, size_t count)
{
    call->operands += count;
    call->operand_count -= count;
}

static bool find_command(struct call *call, const struct mentions *line, struct error *err)
{
    if (call->operand_count && strcmp(call->operands[0], "help") == 0) {
        call->kind = CALL_HELP;
        drop_operands(call, 1);
    }
    if (is_mentioned(line, FLAG_HELP))
        call->kind = CALL_HELP;
    if (is_mentioned(line, FLAG_VERSION))
        call->kind = CALL_VERSION;
    if (call->operand_count == 0) {
        if (call->kind != CALL_COMMAND)
            return true;
        if (!read_mentions(call, line, err))
            return false;
        error_set(err, ERROR_USAGE, "command_missing", "no command was given");
        return error_hint(err, "`tideline demo` shows the whole job, and `tideline --help` lists "
                               "the commands.");
    }
    size_t taken;
    call->command = command_find(call->operands, call->operand_count, &taken, err);
    if (!call->command && taken == 1 && call->kind == CALL_HELP)
        call->group = call->operands[0];
    drop_operands(call, taken);
    return call->command || call->group;
}

bool call_parse(struct call *call, const char *const *arguments, size_t count, struct error *err)
{
    *call = (struct call){0};
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        call->values[id] = (struct flag_value){.text = flag_table[id].default_text,
                                               .number = flag_table[id].default_number};
    struct mentions line = {0};
    struct mentions variables = {0};
    split(call, arguments, count, &line);
    read_log_format(call, &line);
    bool parsed = find_command(call, &line, err);
    if (parsed && call->kind == CALL_COMMAND) {
        list_variables(call, &line, &variables);
        parsed = read_mentions(call, &line, err) && read_mentions(call, &variables, err) &&
                 check_operands(call, err) && read_settings(call, &variables, &line, err);
    }
    free(line.items);
    free(variables.items);
    return parsed;
}

void call_free(struct call *call)
{
    if (call->kafka)
        kafka_settings_free(call->kafka);
    registry_close(call->registry);
    registry_settings_free(&call->registry_settings);
    arena_free(&call->arena);
}
