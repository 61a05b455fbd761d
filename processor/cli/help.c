#include "processor/cli/help.h"

#define LEFT_WIDTH 30

/* Ends the line that `left` begins, and empties it. */
static void print_item(FILE *out, struct buffer *left, const char *summary)
{
    if (left->size > LEFT_WIDTH)
        fprintf(out, "  %s\n  %*s  %s\n", buffer_text(left), LEFT_WIDTH, "", summary);
    else
        fprintf(out, "  %-*s  %s\n", LEFT_WIDTH, buffer_text(left), summary);
    left->size = 0;
}

void help_describe_flag(struct buffer *out, const struct flag *flag)
{
    buffer_format(out, "%s", flag->summary);
    if (flag->default_text) {
        buffer_format(out, " (default %s)", flag->default_text);
    } else if (flag->kind == FLAG_IS_NUMBER || flag->kind == FLAG_IS_SIZE) {
        buffer_format(out, " (default ");
        flag_write_number(out, flag, flag->default_number);
        buffer_append_byte(out, ')');
    }
}

static void print_flag(FILE *out, const struct flag *flag)
{
    struct buffer left = {0};
    struct buffer right = {0};
    if (flag->short_name)
        buffer_format(&left, "%s, ", flag->short_name);
    buffer_format(&left, "%s", flag->name);
    if (flag->value_name)
        buffer_format(&left, " %s", flag->value_name);
    help_describe_flag(&right, flag);
    print_item(out, &left, buffer_text(&right));
    buffer_free(&left);
    buffer_free(&right);
}

static void print_shared_flags(FILE *out)
{
    fputs("\nFlags of every command:\n", out);
    for (enum flag_id id = FLAG_FIRST_SHARED; id < FLAG_COUNT; id++)
        print_flag(out, &flag_table[id]);
    fprintf(
        out,
        "\nA flag can also be set by its variable: %s, %s, %s and so on.\n"
        "Exit status: 0 done, 1 failed, 2 a wrong call or pipeline, 3 verify found a difference.\n",
        flag_table[FLAG_STATE].variable, flag_table[FLAG_DRY_RUN].variable,
        flag_table[FLAG_SETTING].variable);
}

static void print_commands(FILE *out, const char *group)
{
    struct buffer left = {0};
    fputs("\nCommands:\n", out);
    for (size_t i = 0; i < command_count; i++) {
        if (group && !command_is_in_group(&commands[i], group))
            continue;
        buffer_format(&left, "%s %s", commands[i].name, commands[i].operands);
        print_item(out, &left, commands[i].summary);
    }
    buffer_format(&left, "help %s%sCOMMAND", group ? group : "", group ? " " : "");
    print_item(out, &left, HELP_SUMMARY);
    buffer_free(&left);
}

static void print_command(FILE *out, const struct command *command)
{
    fprintf(out, "tideline %s: %s\n\nUsage: tideline %s %s%s[FLAGS]\n\n%s\n", command->name,
            command->summary, command->name, command->operands, command->operands[0] ? " " : "",
            command->description);
    if (command->flags)
        fputs("\nFlags:\n", out);
    for (enum flag_id id = 0; id < FLAG_FIRST_SHARED; id++)
        if (command->flags & FLAG_BIT(id))
            print_flag(out, &flag_table[id]);
}

void help_print(const struct call *call)
{
    if (call->command) {
        print_command(call->out, call->command);
    } else if (call->group) {
        fprintf(call->out, "Usage: tideline %s COMMAND [FLAGS]\n", call->group);
        print_commands(call->out, call->group);
    } else {
        fputs("Tideline turns change events into tables, and tables into an exactly-once change "
              "feed.\n\nUsage: tideline COMMAND [FLAGS]\n",
              call->out);
        print_commands(call->out, NULL);
    }
    print_shared_flags(call->out);
}

void help_print_version(FILE *out)
{
    fprintf(out, "tideline " TIDELINE_VERSION " (librdkafka %s)\n", kafka_library_version());
}
