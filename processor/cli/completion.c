/* Completion scripts, written from the tables of commands and flags.
 *
 * Every shell's script does the same. It reads the words before the cursor to find the command so
 * far, and a flag that awaits its value. That gives one state, which a `case` maps to an offer:
 *
 *   "value --state"   the value of that flag
 *   "flag run"        a flag of that command
 *   "word checkpoint" the next word of a command's name, or else an operand */
#include <ctype.h>

#include "processor/cli/help.h"

struct shell {
    const char *name;
    /* The script is these four, with the flags that take a value, the names of commands and groups,
     * and the cases between them. */
    const char *opening, *after_flags, *after_names, *closing;
    const char *between; /* Between the patterns of a case. */
    const char *case_start, *case_body, *case_end;
    const char *files, *folders, *words_start, *words_end;
    const char *summary_mark; /* Between a word and its summary; NULL if none is shown. */
    const char *quote;        /* A single quote, within single quotes. */
};

#define BOURNE_AFTER_FLAGS                                                                         \
    ") flag=$word ;;\n"                                                                            \
    "      -*) ;;\n"                                                                               \
    "      *) case \"${command:+$command }$word\" in "
#define BOURNE_AFTER_NAMES                                                                         \
    ") command=\"${command:+$command }$word\" ;; esac ;;\n"                                        \
    "    esac\n"                                                                                   \
    "  done\n"                                                                                     \
    "  if [[ $last == --*=* ]]; then state=\"value ${last%%=*}\"\n"                                \
    "  elif [[ $flag ]]; then state=\"value $flag\"\n"                                             \
    "  elif [[ $last == -* ]]; then state=\"flag $command\"\n"                                     \
    "  else state=\"word $command\"; fi\n"                                                         \
    "  case $state in\n"
#define BOURNE_LOOP                                                                                \
    "    if [[ $flag ]]; then flag=; continue; fi\n"                                               \
    "    case $word in\n"                                                                          \
    "      "

static const struct shell shells[] = {
    {
        .name = "bash",
        .opening = "# COMP_WORDS is cut at each : and =, so the line is split afresh.\n"
                   "_tideline() {\n"
                   "  local line=${COMP_LINE:0:COMP_POINT} word command='' flag='' state\n"
                   "  local words offers=() IFS=$' \\t\\n'\n"
                   "  # shellcheck disable=SC2162\n"
                   "  read -a words <<<\"$line\"\n"
                   "  [[ $line != *[^\\\\][[:space:]] ]] || words+=('')\n"
                   "  local last=${words[${#words[@]}-1]}\n"
                   "  for word in \"${words[@]:1:${#words[@]}-2}\"; do\n" BOURNE_LOOP,
        .after_flags = BOURNE_AFTER_FLAGS,
        .after_names = BOURNE_AFTER_NAMES,
        .closing = "  esac\n"
                   "  COMPREPLY=()\n"
                   "  for word in \"${offers[@]}\"; do\n"
                   "    [[ $word != \"$2\"* ]] || COMPREPLY+=(\"$word\")\n"
                   "  done\n"
                   "}\n"
                   "complete -F _tideline tideline\n",
        .between = " | ",
        .case_start = "    ",
        .case_body = ") ",
        .case_end = " ;;\n",
        .files = "compopt -o default",
        .folders = "compopt -o dirnames",
        .words_start = "offers=(",
        .words_end = ")",
        .quote = "'\\''",
    },
    {
        .name = "zsh",
        .opening = "#compdef tideline\n"
                   "_tideline() {\n"
                   "  local last=$PREFIX word command flag state\n"
                   "  local -a offers\n"
                   "  [[ $last != --*=* ]] || compset -P 1 '*='\n"
                   "  for word in ${words[2,CURRENT-1]}; do\n" BOURNE_LOOP,
        .after_flags = BOURNE_AFTER_FLAGS,
        .after_names = BOURNE_AFTER_NAMES,
        .closing = "  esac\n"
                   "}\n"
                   "if [[ $funcstack[1] == _tideline ]]; then _tideline \"$@\"\n"
                   "else compdef _tideline tideline; fi\n",
        .between = " | ",
        .case_start = "    ",
        .case_body = ") ",
        .case_end = " ;;\n",
        .files = "_files",
        .folders = "_files -/",
        .words_start = "offers=(",
        .words_end = "); _describe tideline offers",
        .summary_mark = ":",
        .quote = "'\\''",
    },
    {
        .name = "fish",
        .opening = "function __tideline_offers\n"
                   "  set -l words (commandline -opc)\n"
                   "  set -l last (string unescape -- (commandline -ct))\n"
                   "  set -l command\n"
                   "  set -l flag\n"
                   "  set -l before ''\n"
                   "  set -e words[1]\n"
                   "  for word in $words\n"
                   "    if test -n \"$flag\"\n"
                   "      set flag\n"
                   "    else if contains -- $word ",
        .after_flags = "\n"
                       "      set flag $word\n"
                       "    else if contains -- (string trim -- \"$command $word\") ",
        .after_names = "\n"
                       "      set -a command $word\n"
                       "    end\n"
                       "  end\n"
                       "  set -l state \"word $command\"\n"
                       "  if string match -q -- '--*=*' \"$last\"\n"
                       "    set -l parts (string split -m 1 -- = $last)\n"
                       "    set state \"value $parts[1]\"\n"
                       "    set before $parts[1]=\n"
                       "    set last $parts[2]\n"
                       "  else if test -n \"$flag\"\n"
                       "    set state \"value $flag\"\n"
                       "  else if string match -q -- '-*' \"$last\"\n"
                       "    set state \"flag $command\"\n"
                       "  end\n"
                       "  set -l offers\n"
                       "  switch $state\n",
        .closing = "  end\n"
                   "  string join \\n -- $before$offers\n"
                   "end\n"
                   "complete -c tideline -f -a '(__tideline_offers)'\n",
        .between = " ",
        .case_start = "    case ",
        .case_body = "; set offers ",
        .case_end = "\n",
        .files = "(__fish_complete_path \"$last\")",
        .folders = "(__fish_complete_directories \"$last\")",
        .words_start = "",
        .words_end = "",
        .summary_mark = "\t",
        .quote = "\\'",
    },
};

struct completion_script {
    const struct shell *shell;
    FILE *out;
    struct buffer words; /* Those of the case to come, each quoted. */
};

static void add_word(struct completion_script *script, struct slice word, const char *summary)
{
    struct buffer *words = &script->words;
    buffer_format(words, "%s'%.*s", words->size ? " " : "", (int)word.size, word.data);
    if (summary && script->shell->summary_mark) {
        buffer_format(words, "%s", script->shell->summary_mark);
        for (; *summary; summary++)
            buffer_append(words, *summary == '\'' ? slice_of(script->shell->quote)
                                                  : (struct slice){summary, 1});
    }
    buffer_append_byte(words, '\'');
}

/* Offers `action`, or without one the words that were added, if any were. */
static void put_case(struct completion_script *script, const char *kind, struct slice name,
                     const char *action)
{
    const struct shell *shell = script->shell;
    if (!action && script->words.size == 0)
        return;
    fprintf(script->out, "%s'%s %.*s'%s", shell->case_start, kind, (int)name.size, name.data,
            shell->case_body);
    if (action)
        fputs(action, script->out);
    else
        fprintf(script->out, "%s%s%s", shell->words_start, buffer_text(&script->words),
                shell->words_end);
    fputs(shell->case_end, script->out);
    script->words.size = 0;
}

/* `usage` is a value's or the operands' as the help shows it: "DIR", or "stored|source|NAME". */
static void offer_by_usage(struct completion_script *script, const char *kind, const char *name,
                           const char *usage)
{
    const char *action = NULL;
    if (strstr(usage, "FILE") || strstr(usage, "PIPELINE"))
        action = script->shell->files;
    else if (strstr(usage, "DIR") || strstr(usage, "WHERE"))
        action = script->shell->folders;
    while (!action && *usage) {
        struct slice choice = {usage, strcspn(usage, "|")};
        if (islower((unsigned char)*usage))
            add_word(script, choice, NULL);
        usage += choice.size + (usage[choice.size] == '|');
    }
    put_case(script, kind, slice_of(name), action);
}

static void offer_flags(struct completion_script *script, struct slice name, uint64_t own)
{
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        const struct flag *flag = &flag_table[id];
        if (id < FLAG_FIRST_SHARED && !(own & FLAG_BIT(id)))
            continue;
        add_word(script, slice_of(flag->name), flag->summary);
        if (flag->short_name)
            add_word(script, slice_of(flag->short_name), flag->summary);
    }
    put_case(script, "flag", name, NULL);
}

static struct slice first_word(const struct command *command)
{
    return (struct slice){command->name, strcspn(command->name, " ")};
}

static bool opens_group(size_t index)
{
    struct slice group = first_word(&commands[index]);
    for (size_t i = 0; i < index; i++)
        if (slice_equal(group, first_word(&commands[i])))
            return false;
    return commands[index].name[group.size] == ' ';
}

static void offer_group(struct completion_script *script, struct slice group)
{
    for (size_t i = 0; i < command_count; i++)
        if (slice_equal(group, first_word(&commands[i])))
            add_word(script, slice_of(commands[i].name + group.size + 1), commands[i].summary);
    put_case(script, "word", group, NULL);
    offer_flags(script, group, 0);
}

static void offer_first_words(struct completion_script *script)
{
    for (size_t i = 0; i < command_count; i++) {
        if (opens_group(i))
            add_word(script, first_word(&commands[i]), NULL);
        else if (!strchr(commands[i].name, ' '))
            add_word(script, slice_of(commands[i].name), commands[i].summary);
    }
    add_word(script, slice_of("help"), HELP_SUMMARY);
    put_case(script, "word", slice_of(""), NULL);
    offer_flags(script, slice_of(""), 0);
}

static void put_flags_with_values(const struct completion_script *script)
{
    const char *between = "";
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        const struct flag *flag = &flag_table[id];
        if (flag->kind == FLAG_IS_SWITCH)
            continue;
        fprintf(script->out, "%s%s", between, flag->name);
        between = script->shell->between;
        if (flag->short_name)
            fprintf(script->out, "%s%s", between, flag->short_name);
    }
}

static void put_names(const struct completion_script *script)
{
    for (size_t i = 0; i < command_count; i++) {
        struct slice group = first_word(&commands[i]);
        fprintf(script->out, "%s'%s'", i ? script->shell->between : "", commands[i].name);
        if (opens_group(i))
            fprintf(script->out, "%s'%.*s'", script->shell->between, (int)group.size, group.data);
    }
}

static void put_cases(struct completion_script *script)
{
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        const struct flag *flag = &flag_table[id];
        if (flag->value_name)
            offer_by_usage(script, "value", flag->name, flag->value_name);
        if (flag->value_name && flag->short_name)
            offer_by_usage(script, "value", flag->short_name, flag->value_name);
    }
    offer_first_words(script);
    for (size_t i = 0; i < command_count; i++) {
        if (opens_group(i))
            offer_group(script, first_word(&commands[i]));
        offer_by_usage(script, "word", commands[i].name, commands[i].operands);
        offer_flags(script, slice_of(commands[i].name), commands[i].flags);
    }
}

bool command_completion(const struct call *call, struct error *err)
{
    struct completion_script script = {.out = call->out};
    for (size_t i = 0; i < ARRAY_COUNT(shells); i++)
        if (strcmp(shells[i].name, call->operands[0]) == 0)
            script.shell = &shells[i];
    if (!script.shell) {
        error_set(err, ERROR_USAGE, "argument_invalid", "there is no completion for \"%s\"",
                  call->operands[0]);
        return error_hint(err, "It takes %s.", call->command->operands);
    }
    fputs(script.shell->opening, script.out);
    put_flags_with_values(&script);
    fputs(script.shell->after_flags, script.out);
    put_names(&script);
    fputs(script.shell->after_names, script.out);
    put_cases(&script);
    fputs(script.shell->closing, script.out);
    buffer_free(&script.words);
    return true;
}
