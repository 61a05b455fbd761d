#include <ctype.h>
#include <strings.h>

#include "base/charset.h"
#include "base/text.h"
#include "processor/language/grammar.h"
#include "processor/language/names.h"
#include "processor/language/path.h"
#include "processor/language/pattern.h"
#include "processor/language/spelling.h"
#include "schemas/envelope/placeholder.h"
#include "schemas/types/instant.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define START_VALUES                                                                               \
    "'earliest', 'latest', a time from 1970 on, such as '2026-03-01T10:00:00Z', or a Delta "       \
    "table's version."

/* Where the options that suit only topics, or only files, were given. */
struct source_places {
    const struct token *file_encoding, *csv_option, *charset, *version, *exclude, *load_option;
};

/* One "name = value" being applied, to a source, a table or a feed. */
struct option_setting {
    struct source *source;
    struct source_places *places;
    struct table_declaration *declaration;
    struct feed_draft *feed;
    struct label name, value;
    size_t choice; /* The value's index among the option's choices. */
};

struct option {
    const char *name;
    const char *const *choices; /* NULL if the value is free text. */
    bool (*set)(struct parser *parser, const struct option_setting *setting);
};

struct option_set {
    const char *noun;
    const struct option *options;
    size_t count;
    const char *const *ignored_prefixes;
};

static bool set_location(struct parser *parser, const struct option_setting *setting)
{
    if (setting->source->location) {
        PARSER_FAIL(parser, setting->name.at, "pipeline_invalid",
                    "a source takes only one of topic, topic_pattern and path");
        return error_hint(parser->err, "Make two sources, each with its flow.");
    }
    setting->source->location = setting->value.text;
    return true;
}

static bool set_topic(struct parser *parser, const struct option_setting *setting)
{
    setting->source->kind = SOURCE_TOPIC;
    if (name_suits_topic(setting->value.text))
        return set_location(parser, setting);
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "%s cannot name a topic",
                parser_shown(parser, setting->value.at));
    return error_hint(parser->err, TOPIC_NAME_RULE " For several topics, use topic_pattern.");
}

static bool set_pattern(struct parser *parser, const struct option_setting *setting)
{
    setting->source->kind = SOURCE_PATTERN;
    const char *cause;
    struct pattern *pattern = pattern_compile(setting->value.text, PATTERN_NAMES, &cause);
    if (pattern) {
        pattern_free(pattern);
        return set_location(parser, setting);
    }
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "the topic pattern %s", cause);
    return error_hint(parser->err, "Write a POSIX extended regular expression whose one group "
                                   "names the table, as in 'shop\\.public\\.(.*)'. \\d, \\w and "
                                   "(?:...), which does not capture, work too.");
}

static bool set_exclude(struct parser *parser, const struct option_setting *setting)
{
    const char *cause;
    struct pattern *pattern = pattern_compile(setting->value.text, PATTERN_MATCHES, &cause);
    setting->places->exclude = setting->name.at;
    setting->source->exclude = setting->value.text;
    if (pattern) {
        pattern_free(pattern);
        return true;
    }
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "the topic pattern %s", cause);
    return error_hint(parser->err, "Write a POSIX extended regular expression for whole topic "
                                   "names, as in '.*\\.(audit_log|tmp_.*)'.");
}

static bool set_path(struct parser *parser, const struct option_setting *setting)
{
    const char *path = setting->value.text;
    if (!path[0]) {
        PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "the path is empty");
        return error_hint(parser->err, "Name a file, a folder, or '-' for standard input.");
    }
    if (strcmp(path, "-") != 0)
        path = path_resolve(parser->arena, parser->script.path, path);
    setting->source->kind = SOURCE_PATH;
    setting->source->path = path;
    return set_location(parser, setting);
}

static bool set_format(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->source->format = (enum source_format)setting->choice;
    return true;
}

static bool set_repartition(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->source->repartition = (enum repartition)setting->choice;
    return true;
}

static bool set_encoding(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->source->encoding = (enum encoding)setting->choice;
    if (setting->source->encoding == ENCODING_CSV || setting->source->encoding == ENCODING_PARQUET)
        setting->places->file_encoding = setting->value.at;
    return true;
}

static bool set_date_order(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->source->date_order = (enum date_order)setting->choice;
    return true;
}

static bool set_placeholder(struct parser *parser, const struct option_setting *setting)
{
    setting->source->placeholder = setting->value.text;
    if (placeholder_is_valid(setting->value.text))
        return true;
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "%s cannot be a placeholder",
                parser_shown(parser, setting->value.at));
    return error_hint(parser->err, "Write the connector's unavailable.value.placeholder: a line of "
                                   "text, or 'hex:' and pairs of hexadecimal digits.");
}

static bool set_start(struct parser *parser, const struct option_setting *setting)
{
    static const char *const words[] = {"earliest", "latest"};
    struct slice text = slice_of(setting->value.text);
    struct instant time;
    uint64_t version;
    setting->source->states_start = true;
    if (text_equal_folded(text, SLICE("earliest")))
        return true;
    if (text_equal_folded(text, SLICE("latest"))) {
        setting->source->start.kind = START_LATEST;
        return true;
    }
    if (instant_parse(text, &time) && time.seconds >= 0 && time.seconds <= INSTANT_SECONDS_MAX) {
        setting->source->start =
            (struct start){START_TIME, .time_ms = time.seconds * 1000 + time.nanos / 1000000};
        return true;
    }
    if (text_to_unsigned(text, &version) && version <= INT64_MAX) {
        setting->source->start.version = (int64_t)version;
        setting->source->start.has_version = true;
        setting->places->version = setting->value.at;
        return true;
    }
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "unknown value %s for start",
                parser_shown(parser, setting->value.at));
    const char *nearest = text_nearest(text, words, ARRAY_COUNT(words));
    if (nearest)
        return error_hint(parser->err, "Did you mean %s? Write " START_VALUES, nearest);
    return error_hint(parser->err, "Write " START_VALUES);
}

static bool set_separator(struct parser *parser, const struct option_setting *setting)
{
    const char *text = strcasecmp(setting->value.text, "tab") == 0 ? "\t" : setting->value.text;
    unsigned char byte = (unsigned char)text[0];
    setting->places->csv_option = setting->name.at;
    setting->source->separator = text[0];
    if (strlen(text) == 1 && byte < 0x80 && !isalnum(byte) && !strchr("\"\r\n", byte))
        return true;
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "%s cannot separate fields",
                parser_shown(parser, setting->value.at));
    return error_hint(parser->err, "Write 'tab', or one ASCII character that is not a letter, a "
                                   "digit, a double quote or a line break.");
}

static bool set_header(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->places->csv_option = setting->name.at;
    setting->source->headerless = setting->choice == 0;
    return true;
}

static bool set_escape(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->places->csv_option = setting->name.at;
    setting->source->escape = (enum csv_escape)setting->choice;
    return true;
}

/* After a slash, iconv takes requests to drop or replace what it cannot read. */
static bool set_charset(struct parser *parser, const struct option_setting *setting)
{
    const char *name = setting->value.text;
    setting->places->charset = setting->name.at;
    if (strcasecmp(name, "UTF-8") == 0 || strcasecmp(name, "UTF8") == 0)
        return true;
    setting->source->charset = name;
    struct charset *charset =
        isalnum((unsigned char)name[0]) && !strpbrk(name, "/,") ? charset_open(name) : NULL;
    bool known = charset != NULL;
    charset_close(charset);
    if (known)
        return true;
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "unknown charset %s",
                parser_shown(parser, setting->value.at));
    return error_hint(parser->err, "Write a name that `iconv -l` lists, such as 'WINDOWS-1252'.");
}

static bool set_load(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->places->load_option = setting->name.at;
    setting->source->load = (enum load_type)setting->choice;
    return true;
}

static bool set_parts(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->places->load_option = setting->name.at;
    setting->source->parts = (enum load_parts)setting->choice;
    return true;
}

static bool set_delta_column(struct parser *parser, const struct option_setting *setting)
{
    setting->places->load_option = setting->name.at;
    setting->source->delta_column = setting->value.text;
    if (setting->value.text[0] && !strchr(setting->value.text, '\n'))
        return true;
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "%s cannot name a column",
                parser_shown(parser, setting->value.at));
    return error_hint(parser->err,
                      "Name a column of the files, as in delta_column = 'changed_at'.");
}

static bool set_check_keys(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->source->trusts_keys = setting->choice == 0;
    return true;
}

static bool set_allow_empty(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->places->load_option = setting->name.at;
    setting->source->allow_empty = setting->choice == 1;
    return true;
}

static bool set_on_error(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->declaration->table->dead_letters = setting->choice == 1;
    return true;
}

static bool set_deletes(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->declaration->table->deletes = (enum deletes)setting->choice;
    return true;
}

static bool set_missing_keys(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->declaration->table->missing_keys = (enum missing_keys)setting->choice;
    return true;
}

static bool set_source_tables(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->declaration->table->source_tables = (enum source_tables_rule)setting->choice;
    return true;
}

static bool set_new_columns(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->declaration->table->new_columns = (enum new_columns)setting->choice;
    setting->declaration->new_columns_at = setting->value.at;
    return true;
}

static bool set_surrogate_key(struct parser *parser, const struct option_setting *setting)
{
    const char *name = setting->value.text;
    const struct table fullest = {.scd_type = 2, .deletes = DELETES_MARK};
    setting->declaration->table->surrogate_key = name;
    if (name[0] && !strchr(name, '\n') && !table_writes_column(&fullest, slice_of(name)))
        return true;
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "%s cannot name the surrogate key",
                parser_shown(parser, setting->value.at));
    return error_hint(parser->err, "Name a new column, as in 'surrogate_key' = 'order_sk'.");
}

static bool has_stray_brace(const char *text)
{
    for (; (text = strpbrk(text, "{}")); text += strlen(TABLE_PLACEHOLDER))
        if (!slice_starts_with(slice_of(text), SLICE(TABLE_PLACEHOLDER)))
            return true;
    return false;
}

static bool set_feed_topic(struct parser *parser, const struct option_setting *setting)
{
    struct feed_rule *rule = &setting->feed->rule;
    const struct token *at = setting->feed->location_at = setting->value.at;
    if (rule->location) {
        PARSER_FAIL(parser, setting->name.at, "pipeline_invalid",
                    "a feed takes only one of topic and path");
        return error_hint(parser->err, "Give it a topic with brokers, and a path without.");
    }
    rule->location = setting->value.text;
    if (has_stray_brace(rule->location)) {
        PARSER_FAIL(parser, at, "pipeline_invalid", "%s has an unknown placeholder",
                    parser_shown(parser, at));
        return error_hint(parser->err, "The only one is " TABLE_PLACEHOLDER ".");
    }
    if (rule->table || strstr(rule->location, TABLE_PLACEHOLDER))
        return true;
    PARSER_FAIL(parser, at, "pipeline_invalid",
                "a feed FROM * needs " TABLE_PLACEHOLDER " in its topic or path");
    return error_hint(parser->err, "Each table needs its own, as in 'out." TABLE_PLACEHOLDER "'.");
}

static bool set_feed_path(struct parser *parser, const struct option_setting *setting)
{
    setting->feed->rule.is_path = true;
    if (setting->value.text[0] && strcmp(setting->value.text, "-") != 0)
        return set_feed_topic(parser, setting);
    PARSER_FAIL(parser, setting->value.at, "pipeline_invalid", "a feed's path must name a folder");
    return error_hint(parser->err, "To see a feed on standard output, use \"run --dry-run\".");
}

static bool set_shape(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->feed->rule.style.shape = (enum feed_shape)setting->choice;
    return true;
}

static bool set_feed_encoding(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->feed->rule.style.encoding = (enum feed_encoding)setting->choice;
    return true;
}

static bool set_rows(struct parser *parser, const struct option_setting *setting)
{
    (void)parser;
    setting->feed->rule.style.current_only = setting->choice == 1;
    return true;
}

static const char *const booleans[] = {"false", "true", NULL};

static const struct option source_options[] = {
    {"topic", .set = set_topic},
    {"topic_pattern", .set = set_pattern},
    {"exclude_topics", .set = set_exclude},
    {"path", .set = set_path},
    {"format", spelling_formats, .set = set_format},
    {"encoding", spelling_encodings, .set = set_encoding},
    {"start", .set = set_start},
    {"date_order", spelling_date_orders, .set = set_date_order},
    {"unavailable_value_placeholder", .set = set_placeholder},
    {"separator", .set = set_separator},
    {"header", booleans, .set = set_header},
    {"escape", spelling_escapes, .set = set_escape},
    {"charset", .set = set_charset},
    {"repartition", spelling_repartitions, .set = set_repartition},
    {"check_keys", booleans, .set = set_check_keys},
    {"load", spelling_loads, .set = set_load},
    {"parts", spelling_parts, .set = set_parts},
    {"delta_column", .set = set_delta_column},
    {"allow_empty", booleans, .set = set_allow_empty},
};

static const struct option table_properties[] = {
    {"on_error", spelling_on_errors, .set = set_on_error},
    {"deletes", spelling_deletes, .set = set_deletes},
    {"missing_keys", spelling_missing_keys, .set = set_missing_keys},
    {"new_columns", spelling_new_columns, .set = set_new_columns},
    {"source_tables", spelling_source_tables, .set = set_source_tables},
    {"surrogate_key", .set = set_surrogate_key},
};

static const struct option feed_options[] = {
    {"topic", .set = set_feed_topic},
    {"path", .set = set_feed_path},
    {"shape", spelling_shapes, .set = set_shape},
    {"encoding", spelling_feed_encodings, .set = set_feed_encoding},
    {"rows", spelling_rows, .set = set_rows},
};

static const struct option_set feed_set = {"option", feed_options, ARRAY_COUNT(feed_options), NULL};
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

/* The words that could have stood in a place. */
struct known_words {
    const char **words;
    size_t count;
    struct buffer offered;
};

static void add_known(struct parser *parser, struct known_words *known, const char *word)
{
    PARSER_PUSH(parser, known->words, known->count, word);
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

static bool fail_unknown_name(struct parser *parser, const struct option_set *set,
                              struct label name)
{
    PARSER_FAIL(parser, name.at, "pipeline_invalid", "unknown %s %s", set->noun,
                parser_shown(parser, name.at));
    struct known_words known = {0};
    for (size_t i = 0; i < set->count; i++)
        add_known(parser, &known, set->options[i].name);
    return hint_known(parser, &known, name.text);
}

static bool fail_value(struct parser *parser, const struct option *option, struct label value)
{
    const char *shown = parser_shown(parser, value.at);
    PARSER_FAIL(parser, value.at, "pipeline_invalid", "unknown value %s for %s", shown,
                option->name);
    struct known_words known = {0};
    for (size_t i = 0; option->choices[i]; i++)
        add_known(parser, &known, option->choices[i]);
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
                         struct option_setting setting)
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
    if (!read_value(parser, &setting.value))
        return false;
    if (option->choices && !find_word(option->choices, setting.value.text, &setting.choice))
        return fail_value(parser, option, setting.value);
    return option->set(parser, &setting);
}

static bool read_settings(struct parser *parser, const struct option_set *set,
                          struct option_setting target)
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

static bool check_options_agree(struct parser *parser, const struct source *source,
                                struct source_places places)
{
    if (source->kind != SOURCE_PATH && (places.file_encoding || places.csv_option)) {
        PARSER_FAIL(parser, places.file_encoding ? places.file_encoding : places.csv_option,
                    "pipeline_invalid", "%s is read only from files",
                    source->encoding == ENCODING_PARQUET ? "Parquet" : "CSV");
        return error_hint(parser->err,
                          "A topic holds JSON or Avro. Leave this out, or give the source a path.");
    }
    if (source->kind != SOURCE_PATH && places.charset) {
        PARSER_FAIL(parser, places.charset, "pipeline_invalid", "a charset belongs to files");
        return error_hint(parser->err, "A topic's JSON is UTF-8. Leave this out.");
    }
    if (source->kind != SOURCE_PATTERN && places.exclude) {
        PARSER_FAIL(parser, places.exclude, "pipeline_invalid",
                    "exclude_topics belongs to a topic_pattern");
        return error_hint(parser->err,
                          "Leave it out. To drop some of a source's records, use WHERE.");
    }
    if (source->kind != SOURCE_PATH && places.version) {
        PARSER_FAIL(parser, places.version, "pipeline_invalid",
                    "only a Delta table starts at a version");
        return error_hint(parser->err, "For a topic, write 'earliest', 'latest' or a time.");
    }
    if (places.csv_option && source->encoding != ENCODING_AUTO &&
        source->encoding != ENCODING_CSV) {
        PARSER_FAIL(parser, places.csv_option, "pipeline_invalid", "this option belongs to CSV");
        return error_hint(parser->err, "Leave it out, or write encoding = 'csv'.");
    }
    return true;
}

bool options_read_source(struct parser *parser, struct source_draft *draft)
{
    struct source_places places = {0};
    if (!read_settings(parser, &source_set,
                       (struct option_setting){.source = &draft->source, .places = &places}))
        return false;
    draft->load_option_at = places.load_option;
    if (draft->source.location)
        return check_options_agree(parser, &draft->source, places);
    PARSER_FAIL(parser, draft->at, "pipeline_invalid",
                "this source needs one of topic, topic_pattern and path");
    return error_hint(parser->err, "Say what it reads, as in WITH (topic = 'shop.public.orders').");
}

bool options_read_table(struct parser *parser, struct table_declaration *declaration)
{
    return read_settings(parser, &table_set, (struct option_setting){.declaration = declaration});
}

bool options_read_feed(struct parser *parser, struct feed_draft *draft)
{
    return read_settings(parser, &feed_set, (struct option_setting){.feed = draft});
}
