#include "base/disk.h"
#include "processor/cli/help.h"
#include "schemas/change/counts.h"
#include "tests/unit/checks.h"

#define WORDS_MAX 16

struct parsed {
    struct call call;
    struct error err;
    bool done;
    char line[256];
    const char *words[WORDS_MAX];
};

static struct parsed *parse(const char *line)
{
    struct parsed *parsed = memory_zeroed(1, sizeof *parsed);
    snprintf(parsed->line, sizeof parsed->line, "%s", line);
    size_t count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(parsed->line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        parsed->words[count++] = word;
    parsed->done = call_parse(&parsed->call, parsed->words, count, &parsed->err);
    return parsed;
}

static void release(struct parsed *parsed)
{
    call_free(&parsed->call);
    free(parsed);
}

static int clear_variables(void **state)
{
    (void)state;
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (flag_table[id].variable)
            unsetenv(flag_table[id].variable);
    return 0;
}

static void check_call(const char *line, const char *want)
{
    struct parsed *parsed = parse(line);
    const struct call *call = &parsed->call;
    if (!parsed->done)
        fail_msg("%s: %s", line, parsed->err.message);
    struct buffer got = {0};
    buffer_format(&got, "%s", call->command->name);
    for (size_t i = 0; i < call->operand_count; i++)
        buffer_format(&got, " <%s>", call->operands[i]);
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        if (!call->values[id].given)
            continue;
        buffer_format(&got, " %s=", flag_table[id].name);
        if (flag_table[id].kind == FLAG_IS_TEXT || flag_table[id].kind == FLAG_IS_NAME ||
            flag_table[id].kind == FLAG_IS_LIST)
            buffer_format(&got, "%s", call_text(call, id));
        else
            buffer_append_decimal(&got, call_number(call, id));
    }
    buffer_format(&got, "%s", call->kafka ? " +kafka" : "");
    check_written(line, &got, want);
    buffer_free(&got);
    release(parsed);
}

static void check_refused(const char *line, const char *code, const char *mention)
{
    struct parsed *parsed = parse(line);
    const struct error *err = &parsed->err;
    if (parsed->done || err->class != ERROR_USAGE || (code && !error_is(err, code)) ||
        !(strstr(err->message, mention) || strstr(err->hint, mention)) ||
        strstr(err->message, "hunter2") || strstr(err->hint, "hunter2"))
        fail_msg("%s: got [%s] %s. %s", line, err->code, err->message, err->hint);
    release(parsed);
}

static void test_calls_that_parse(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"--state s run --once p.sql", "run <p.sql> --once=1 --state=s"},
        {"run p.sql --memory=1G --threads 4", "run <p.sql> --threads=4 --memory=1073741824"},
        {"run p.sql --memory 64MiB --once=false", "run <p.sql> --once=0 --memory=67108864"},
        {"run - --checkpoint-interval 10000", "run <-> --checkpoint-interval=10000"},
        {"history t -5 -.5", "history <t> <-5> <-.5>"},
        {"history t -- --once --", "history <t> <--once> <-->"},
        {"dump t --as-of -5 --output CSV", "dump <t> --as-of=-5 --output=2"},
        {"dump t --state=a=b --state=c=d", "dump <t> --state=c=d"},
        {"status -bh:1 --name a.B_-9", "status --brokers=h:1 --name=a.B_-9 +kafka"},
        {"status -Xbootstrap.servers=h --name n", "status -X=bootstrap.servers=h --name=n +kafka"},
        {"dead-letters --execute skip p --at t:0:1",
         "dead-letters skip <p> --at=t:0:1 --execute=1"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        check_call(cases[i][0], cases[i][1]);
}

static void test_calls_that_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"", "command_missing", "--help"},
        {"dumb t", "command_unknown", "\"dump\""},
        {"dead-letter list", "command_unknown", "\"dead-letters\""},
        {"dead-letters", "command_unknown", "list, redrive, skip"},
        {"dead-letters lsit", "command_unknown", "\"dead-letters list\""},
        {"redrive p", "command_unknown", "\"dead-letters redrive\""},
        {"dump t --http :80", "flag_unknown", "--http"},
        {"run p --onse", "flag_unknown", "--once"},
        {"run p --password=hunter2", "flag_unknown", "--password"},
        {"--verison", "flag_unknown", "--version"},
        {"dump t --once", "flag_unknown", "\"dump\" does not take --once"},
        {"run", "argument_missing", "PIPELINE"},
        {"history t", "argument_missing", "KEY"},
        {"status hunter2", "argument_extra", "no argument"},
        {"run p --state", "flag_invalid", "DIR"},
        {"run p --state --once", "flag_invalid", "DIR"},
        {"run p --threads 0", "flag_invalid", "from 1 to 256"},
        {"run p --threads -1", "flag_invalid", "--threads"},
        {"run p --memory 63M", "flag_invalid", "from 64M"},
        {"run p --memory 12Q", "flag_invalid", "--memory"},
        {"run p --memory 16777217T", "flag_invalid", "--memory"},
        {"run p --checkpoint-interval 10001", "flag_invalid", "10000"},
        {"dump t --output xml", "flag_invalid", "table|jsonl|csv"},
        {"status -b h", "name_missing", "--name"},
        {"status -b h --name a/b", "flag_invalid", "48"},
        {"status -b h --name 0123456789012345678901234567890123456789012345678", "flag_invalid",
         "48"},
        {"status -X sasl.pasword=hunter2", NULL, "sasl.pas"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        check_refused(cases[i][0], cases[i][1], cases[i][2]);
}

static void test_variables_stand_for_flags(void **state)
{
    (void)state;
    setenv("TIDELINE_ONCE", "yes", 1);
    setenv("TIDELINE_STATE", "there", 1);
    setenv("TIDELINE_NAME", "", 1);
    check_call("run p", "run <p> --once=1 --state=there");
    check_call("dump t --state here", "dump <t> --state=here");

    setenv("TIDELINE_THREADS", "many", 1);
    check_refused("run p", "flag_invalid", "TIDELINE_THREADS");
    check_call("run p --threads 2", "run <p> --once=1 --threads=2 --state=there");

    setenv("TIDELINE_X", "bootstrap.servers=h\n\nsocket.timeout.ms=5000\n", 1);
    check_call("status --name n", "status --state=there -X=socket.timeout.ms=5000 --name=n +kafka");
}

static void test_help_is_about_what_was_named(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"--help", "dead-letters skip PIPELINE", "--once"},
        {"help run", "--http ADDR", "--as-of"},
        {"dump --nonsense -h", "--as-of STAMP", "--once"},
        {"dead-letters --help", "dead-letters redrive", "dump"},
        {"help dead-letters skip", "--at PLACE", "--table"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct parsed *parsed = parse(cases[i][0]);
        assert_true(parsed->done && parsed->call.kind == CALL_HELP);
        char *text = NULL;
        size_t size = 0;
        parsed->call.out = open_memstream(&text, &size);
        help_print(&parsed->call);
        fclose(parsed->call.out);
        if (!strstr(text, cases[i][1]) || strstr(text, cases[i][2]))
            fail_msg("%s gave:\n%s", cases[i][0], text);
        free(text);
        release(parsed);
    }
}

static void check_documented(const char *page, const char *word)
{
    if (word && !strstr(page, word))
        fail_msg("docs/commands.md lacks %s", word);
}

static void test_the_reference_has_every_command_flag_and_count(void **state)
{
    (void)state;
    struct buffer page = {0};
    struct error err;
    assert_true(disk_read_file("docs/commands.md", MIB, &page, &err));
    for (size_t i = 0; i < command_count; i++)
        check_documented(buffer_text(&page), commands[i].name);
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        check_documented(buffer_text(&page), flag_table[id].name);
        check_documented(buffer_text(&page),
                         flag_table[id].summary ? flag_table[id].variable : NULL);
    }
    for (enum count count = 0; count < COUNT_KINDS; count++)
        check_documented(buffer_text(&page), count_names[count]);
    buffer_free(&page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_calls_that_parse, clear_variables),
        cmocka_unit_test_setup(test_calls_that_are_refused, clear_variables),
        cmocka_unit_test_setup(test_variables_stand_for_flags, clear_variables),
        cmocka_unit_test(test_help_is_about_what_was_named),
        cmocka_unit_test(test_the_reference_has_every_command_flag_and_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
