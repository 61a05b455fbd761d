#include <strings.h>

#include "base/text.h"
#include "processor/flow/grammar.h"
#include "processor/flow/names.h"
#include "processor/flow/pattern.h"
#include "processor/flow/spelling.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* One "name = value" being applied. One of `source` and `table` is set. */
struct setting {
    struct source *source;
    struct table *table;
    struct label name, value;
    size_t choice; /* The value's index among the option's choices. */
};

struct option {
    const char *name;
    const char *const *choices; /* NULL if the value is free text. */

    /* NULL where the choices all mean the default. With no choices either, the option is refused.
     */
    bool (*set)(struct parser *parser, const struct setting *setting);

    const char *const *refused; /* Values that are known, but not supported. */
    bool refuses_the_rest;      /* So is every value that is not a choice. */
    const char *way_out;
};

struct option_set {
    const char *noun;
    const struct option *options;
    size_t count;
    const char *const *ignored_prefixes;
};

static bool set_location(struct parser *parser, const struct setting *setting)
{
    if (setting->source->location) {
        PARSER_FAIL(parser, setting->name.at, "pipeline_invalid",
                    "a source takes only one of topic, topic_pattern and path");
        return error_hint(parser->err, "Make two sources, each with its flow.");
    }
    setting->source->location = setting->value.text;
    return true;
}

static bool set_topic(struct parser *parser, const struct setting *setting)
{
    setting->source->kind = SOURCE_TOPIC;
    if (name_suits_topic(setting->value.text))
        return set_location(parser, setting);
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "%s cannot name a topic",
                parser_shown(parser, setting->value.at));
    return error_hint(parser->err, TOPIC_NAME_RULE " For several topics, use topic_pattern.");
}

static bool set_pattern(struct parser *parser, const struct setting *setting)
{
    setting->source->kind = SOURCE_PATTERN;
    const char *cause;
    struct pattern *pattern = pattern_compile(setting->value.text, &cause);
    if (pattern) {
        pattern_free(pattern);
        return set_location(parser, setting);
    }
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "the topic pattern %s", cause);
    return error_hint(parser->err, "Write a POSIX extended regular expression whose one group "
                                   "names the table, as in 'shop\\.public\\.(.*)'. \\d, \\w and "
                                   "(?:...), which does not capture, work too.");
}

static bool set_path(struct parser *parser, const struct setting *setting)
{
    const char *path = setting->value.text, *script = parser->script.path;
    if (!path[0]) {
        PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "the path is empty");
        return error_hint(parser->err, "Name a file, a folder, or '-' for standard input.");
    }
    const char *slash = strrchr(script, '/');
    if (slash && path[0] != '/' && strcmp(path, "-") != 0)
        path = arena_format(parser->arena, "%.*s/%s", (int)(slash - script), script, path);
    setting->source->kind = SOURCE_PATH;
    setting->source->path = path;
    return set_location(parser, setting);
}

static bool set_format(struct parser *parser, const struct setting *setting)
{
    (void)parser;
    setting->source->format = (enum source_format)setting->choice;
    return true;
}

static bool set_repartition(struct parser *parser, const struct setting *setting)
{
    (void)parser;
    setting->source->repartition = (enum repartition)setting->choice;
    return true;
}

static bool set_on_error(struct parser *parser, const struct setting *setting)
{
    (void)parser;
    setting->table->dead_letters = setting->choice == 1;
    return true;
}

#define SNAPSHOT_WAY_OUT "Leave it out: it belongs to FROM SNAPSHOT, and only streams are read."

static const struct option source_options[] = {
    {"topic", .set = set_topic},
    {"topic_pattern", .set = set_pattern},
    {"path", .set = set_path},
    {"format", spelling_formats, .set = set_format,
     .refused = WORDS("maxwell", "canal", "goldengate", "dms", "delta-cdf", "iud"),
     .way_out =
         "Flat rows can be read as 'plain', with KEYS, SEQUENCE BY and APPLY AS DELETE WHEN."},
    {"encoding", WORDS("auto", "json"), .refused = WORDS("avro", "csv", "parquet"),
     .way_out = "Convert the input to JSON."},
    {"start", WORDS("earliest"), .refuses_the_rest = true,
     .way_out = "Leave it out: a source is first read from its earliest record."},
    {"repartition", spelling_repartitions, .set = set_repartition},
    {"load", .way_out = SNAPSHOT_WAY_OUT},
    {"delta_column", .way_out = SNAPSHOT_WAY_OUT},
    {"allow_empty", .way_out = SNAPSHOT_WAY_OUT},
};

static const struct option table_properties[] = {
    {"on_error", spelling_on_errors, .set = set_on_error},
    {"deletes", WORDS("remove"), .refused = WORDS("mark", "ignore"),
     .way_out = "Leave it out. To keep the last values of deleted rows, use SCD TYPE 2."},
    {"new_columns", WORDS("add"), .refused = WORDS("ignore", "stop"),
     .way_out = "Leave it out. To keep new columns out, list the wanted ones in COLUMNS."},
    {"surrogate_key", .way_out = "Leave it out: rows are identified by their KEYS."},
};

static const struct option_set source_set = {"option", source_options, ARRAY_COUNT(source_options),
                                             NULL};
static const struct option_set table_set = {
    "property", table_properties, ARRAY_COUNT(table_properties), WORDS("delta.", "pipelines.")};

static bool find_word(const char *const *words, const char *word, size_t *index)
{
    for (*index = 0; words && words[*index]; (*index)++)
        if (strcasecmp(words[*index], word) == 0)
            return true;
    return false;
}

/* The words that could have stood in a place. Only the supported ones are offered. */
struct known_words {
    const char **words;
    size_t count;
    struct buffer offered;
};

static void add_known(struct parser *parser, struct known_words *known, const char *word,
                      bool supported)
{
    PARSER_PUSH(parser, known->words, known->count, word);
    if (supported)
        buffer_format(&known->offered, "%s%s", known->offered.size ? ", " : "", word);
}

static bool hint_known(struct parser *parser, struct known_words *known, const char *typed)
{
    const char *nearest = text_nearest(slice_of(typed), known->words, known->count);
    const char *offered = buffer_text(&known->offered);
    if (nearest)
        error_hint(parser->err, "Did you mean %s? Use one of: %s.", nearest, offered);
    else
        error_hint(parser->err, "Use one of: %s.", offered);
    buffer_free(&known->offered);
    return false;
}

static bool is_supported(const struct option *option)
{
    return option->choices || option->set;
}

static bool fail_unknown_name(struct parser *parser, const struct option_set *set,
                              struct label name)
{
    PARSER_FAIL(parser, name.at, "pipeline_invalid", "unknown %s %s", set->noun,
                parser_shown(parser, name.at));
    struct known_words known = {0};
    for (size_t i = 0; i < set->count; i++)
        add_known(parser, &known, set->options[i].name, is_supported(&set->options[i]));
    return hint_known(parser, &known, name.text);
}

static bool fail_value(struct parser *parser, const struct option *option, struct label value)
{
    size_t index;
    const char *shown = parser_shown(parser, value.at);
    bool refused = find_word(option->refused, value.text, &index);
    if (refused || option->refuses_the_rest) {
        const char *feature =
            refused ? arena_format(parser->arena, "%s = '%s'", option->name, option->refused[index])
                    : arena_format(parser->arena, "%s = %s", option->name, shown);
        return parser_unsupported(parser, value.at, feature, option->way_out);
    }

    PARSER_FAIL(parser, value.at, "pipeline_invalid", "unknown value %s for %s", shown,
                option->name);
    struct known_words known = {0};
    for (size_t i = 0; option->choices[i]; i++)
        add_known(parser, &known, option->choices[i], true);
    for (size_t i = 0; option->refused && option->refused[i]; i++)
        add_known(parser, &known, option->refused[i], false);
    return hint_known(parser, &known, value.text);
}

/* Names and values may be strings or bare. */
static bool read_text(struct parser *parser, const char *what, struct label *label)
{
    if (parser->next->kind != TOKEN_STRING)
        return parser_read_name(parser, what, label);
    *label = (struct label){parser->next->text, parser->next};
    parser->next++;
    return true;
}

static bool read_value(struct parser *parser, struct label *value)
{
    parser_accept(parser, "="); /* Databricks lets it be left out. */
    return read_text(parser, "a value", value);
}

static bool is_ignored(const struct option_set *set, const char *name)
{
    for (const char *const *prefix = set->ignored_prefixes; prefix && *prefix; prefix++)
        if (strncasecmp(name, *prefix, strlen(*prefix)) == 0)
            return true;
    return false;
}

static const struct option *find_option(const struct option_set *set, const char *name)
{
    for (size_t i = 0; i < set->count; i++)
        if (strcasecmp(set->options[i].name, name) == 0)
            return &set->options[i];
    return NULL;
}

static bool read_setting(struct parser *parser, const struct option_set *set, struct map *given,
                         struct setting setting)
{
    if (!read_text(parser, "a name", &setting.name) ||
        !parser_define(parser, given, set->noun, setting.name, given))
        return false;
    if (is_ignored(set, setting.name.text)) {
        parser_notice(parser, setting.name.at,
                      arena_format(parser->arena, "%s %s is ignored", set->noun,
                                   parser_shown(parser, setting.name.at)));
        return read_value(parser, &setting.value);
    }

    const struct option *option = find_option(set, setting.name.text);
    if (!option)
        return fail_unknown_name(parser, set, setting.name);
    if (!is_supported(option))
        return parser_unsupported(parser, setting.name.at, option->name, option->way_out);
    if (!read_value(parser, &setting.value))
        return false;
    if (option->choices && !find_word(option->choices, setting.value.text, &setting.choice))
        return fail_value(parser, option, setting.value);
    return !option->set || option->set(parser, &setting);
}

static bool read_settings(struct parser *parser, const struct option_set *set,
                          struct setting target)
{
    if (!parser_expect(parser, "("))
        return false;
    if (parser_accept(parser, ")"))
        return true;
    struct map given = {0};
    bool read;
    do
        read = read_setting(parser, set, &given, target);
    while (read && parser_accept(parser, ","));
    map_free(&given);
    return read && parser_expect(parser, ")");
}

bool options_read_source(struct parser *parser, struct source_draft *draft)
{
    if (!read_settings(parser, &source_set, (struct setting){.source = &draft->source}))
        return false;
    if (draft->source.location)
        return true;
    PARSER_FAIL(parser, draft->at, "pipeline_invalid",
                "this source needs one of topic, topic_pattern and path");
    return error_hint(parser->err, "Say what it reads, as in WITH (topic = 'shop.public.orders').");
}

bool options_read_table(struct parser *parser, struct table *table)
{
    return read_settings(parser, &table_set, (struct setting){.table = table});
}
