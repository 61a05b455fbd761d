/* pipeline_load.c: reads a pipeline from its text, and frees it. */
#include <stdlib.h>

#include "base/disk.h"
#include "base/text.h"
#include "processor/language/grammar.h"
#include "processor/language/wildcard.h"

static bool parse_into(struct pipeline *pipeline, struct script script, struct error *err)
{
    struct token *tokens = lexer_split(&script, &pipeline->arena, err);
    if (!tokens)
        return false;
    struct parser parser = {
        .script = script,
        .next = tokens,
        .furthest = tokens,
        .pipeline = pipeline,
        .arena = &pipeline->arena,
        .err = err,
    };
    bool parsed = statements_read(&parser) && check_pipeline(&parser);
    map_free(&parser.sources);
    map_free(&parser.flow_names);
    map_free(&parser.feed_names);
    free(parser.feed_drafts.items);
    free(parser.source_drafts.items);
    free(parser.table_declarations.items);
    free(parser.flow_drafts.items);
    free(parser.alterations.items);
    buffer_free(&parser.folded);
    free(tokens);
    return parsed;
}

struct pipeline *pipeline_parse(struct slice text, const char *path, struct error *err)
{
    text = text_without_mark(text);

    struct pipeline *pipeline = memory_zeroed(1, sizeof *pipeline);
    pipeline->path = arena_text(&pipeline->arena, slice_of(path));
    if (parse_into(pipeline, (struct script){path, text.size ? text : SLICE("")}, err))
        return pipeline;
    pipeline_free(pipeline);
    return NULL;
}

/* Whether a source seems to have been given in a pipeline's place. */
static bool names_data(const char *path)
{
    static const char *const endings[] = {".csv",  ".tsv",     ".json", ".jsonl",
                                          ".avro", ".parquet", ".gz",   "/"};
    size_t size = strlen(path);
    for (size_t i = 0; i < ARRAY_COUNT(endings); i++)
        if (size >= strlen(endings[i]) && strcmp(path + size - strlen(endings[i]), endings[i]) == 0)
            return true;
    return false;
}

struct pipeline *pipeline_load(const char *path, struct error *err)
{
    struct buffer text = {0};
    struct pipeline *pipeline = NULL;
    if (disk_read_file(path, PIPELINE_BYTES_MAX, &text, err))
        pipeline = pipeline_parse(buffer_slice(&text), path, err);
    else
        err->class = ERROR_USAGE;
    if (!pipeline && names_data(path))
        error_hint(err, "A pipeline is a file of SQL. For data, `tideline init %s` writes one.",
                   path);
    buffer_free(&text);
    return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    for (size_t i = 0; i < pipeline->wildcard_count; i++) {
        pattern_free(pipeline->wildcards[i].pattern);
        if (pipeline->wildcards[i].exclusion)
            pattern_free(pipeline->wildcards[i].exclusion);
    }
    map_free(&pipeline->tables_by_name);
    map_free(&pipeline->feed_targets);
    map_free(&pipeline->source_paths);
    arena_free(&pipeline->arena);
    free(pipeline);
}
