/* The manual page, written from the tables of commands and flags. */
#include <time.h>

#include "processor/cli/help.h"

/* Writes text so that roff takes none of it for a request or an escape. */
static void put(FILE *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((*at == '.' || *at == '\'') && (at == text || at[-1] == '\n'))
            fputs("\\&", out);
        if (*at == '\\')
            fputs("\\e", out);
        else if (*at == '-')
            fputs("\\-", out);
        else
            fputc(*at, out);
    }
}

static void put_in_font(FILE *out, char font, const char *text)
{
    fprintf(out, "\\f%c", font);
    put(out, text);
    fputs("\\fR", out);
}

static void put_flag(FILE *out, const struct flag *flag)
{
    fputs(".TP\n", out);
    if (flag->short_name) {
        put_in_font(out, 'B', flag->short_name);
        fputs(", ", out);
    }
    put_in_font(out, 'B', flag->name);
    if (flag->value_name) {
        fputc(' ', out);
        put_in_font(out, 'I', flag->value_name);
    }
    fputc('\n', out);
    struct buffer meaning = {0};
    help_describe_flag(&meaning, flag);
    put(out, buffer_text(&meaning));
    buffer_free(&meaning);
    fputc('\n', out);
    if (flag->variable)
        fprintf(out, ".RB [ %s ]\n", flag->variable);
}

static void put_command(FILE *out, const struct command *command)
{
    fputs(".SS ", out);
    put(out, command->name);
    if (command->operands[0]) {
        fputc(' ', out);
        put(out, command->operands);
    }
    fputs("\nTo ", out);
    put(out, command->summary);
    fputs(".\n", out);
    put(out, command->description);
    fputc('\n', out);
    for (enum flag_id id = 0; id < FLAG_FIRST_SHARED; id++)
        if (command->flags & FLAG_BIT(id))
            put_flag(out, &flag_table[id]);
}

/* The compiler takes its date from SOURCE_DATE_EPOCH, so a build can still be reproduced. */
static void put_title(FILE *out)
{
    struct tm built = {0};
    char date[16] = "";
    if (strptime(__DATE__, "%b %d %Y", &built))
        strftime(date, sizeof date, "%F", &built);
    fprintf(out, ".TH TIDELINE 1 %s \"Tideline " TIDELINE_VERSION "\" \"User Commands\"\n", date);
}

static const char opening[] =
    ".nh\n"
    ".SH NAME\n"
    "tideline \\- turn change events into tables and exactly\\-once feeds\n"
    ".SH SYNOPSIS\n"
    ".B tideline\n"
    ".I COMMAND\n"
    ".RI [ ARGUMENT ...]\n"
    ".RI [ FLAG ...]\n"
    ".SH DESCRIPTION\n"
    "Tideline turns change\\-data\\-capture topics into SCD type 1 and 2 tables,\n"
    "and emits each table's inserts, updates and deletes exactly once.\n"
    "A pipeline is a file of AUTO CDC statements.\n"
    "It runs as a Kafka consumer group, or alone on files.\n"
    ".PP\n"
    "Flags may stand anywhere.\n"
    "Each can also be set by the environment variable that follows it in brackets.\n"
    "A flag wins over its variable, and an empty variable counts as unset.\n";

static const char closing[] = ".SH EXIT STATUS\n"
                              ".TP\n.B 0\nDone.\n"
                              ".TP\n.B 1\nFailed.\n"
                              ".TP\n.B 2\nA wrong call or pipeline.\n"
                              ".TP\n.B 3\n.B verify\nfound a difference.\n"
                              ".SH EXAMPLES\n"
                              ".nf\n"
                              "tideline init shop.public.orders \\-b localhost:9092 > orders.sql\n"
                              "tideline run orders.sql \\-b localhost:9092 \\-\\-name shop\n"
                              "tideline dump orders\n"
                              ".fi\n"
                              ".SH SEE ALSO\n"
                              "The full manual is installed in\n"
                              ".IR share/doc/tideline ,\n"
                              "under the same prefix as this page.\n";

bool command_man(const struct call *call, struct error *err)
{
    (void)err;
    put_title(call->out);
    fputs(opening, call->out);
    fputs(".SH COMMANDS\n", call->out);
    for (size_t i = 0; i < command_count; i++)
        put_command(call->out, &commands[i]);
    fputs(".SH FLAGS OF EVERY COMMAND\n", call->out);
    for (enum flag_id id = FLAG_FIRST_SHARED; id < FLAG_COUNT; id++)
        put_flag(call->out, &flag_table[id]);
    fputs(closing, call->out);
    return true;
}
