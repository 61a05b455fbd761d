/* snapshot.c: what FROM SNAPSHOT asks of a flow and its source. */
#include "base/text.h"
#include "processor/language/grammar.h"

static bool refuse(struct parser *parser, const struct token *at, const char *cause,
                   const char *way_out)
{
    PARSER_FAIL(parser, at, "pipeline_invalid", "%s", cause);
    return error_hint(parser->err, "%s", way_out);
}

static bool check_source(struct parser *parser, const struct flow_draft *flow,
                         const struct source_draft *draft)
{
    const struct source *source = &draft->source;
    if (source->kind != SOURCE_PATH || strcmp(source->path, "-") == 0)
        return refuse(parser, flow->source.at, "FROM SNAPSHOT reads only files",
                      "Declare the source with a file or a folder, as in CREATE SOURCE s WITH "
                      "(path = 'in/'), or write FROM STREAM.");
    if (source->format != FORMAT_AUTO && source->format != FORMAT_PLAIN)
        return refuse(parser, flow->source.at, "FROM SNAPSHOT reads plain rows, not changes",
                      "Leave out the source's format, or write FROM STREAM.");
    if (source->start.kind != START_EARLIEST)
        return refuse(parser, flow->source.at, "FROM SNAPSHOT takes no start",
                      "Leave it out, and move away the files that are not to be loaded.");
    if (source->load == LOAD_DELTA_IMAGE && !source->delta_column)
        return refuse(parser, draft->load_option_at, "load = 'deltaimage' needs a delta_column",
                      "Name the column whose range a file covers, as in delta_column = 'day'.");
    return true;
}

static bool check_clauses(struct parser *parser, const struct flow_draft *flow,
                          const struct source *source)
{
    if (flow->sequence_at)
        return refuse(parser, flow->sequence_at, "FROM SNAPSHOT takes no SEQUENCE BY",
                      "A load's stamp comes from its file's name. To order rows by a column, "
                      "write FROM STREAM.");
    if (flow->truncate_at)
        return refuse(parser, flow->truncate_at, "FROM SNAPSHOT takes no APPLY AS TRUNCATE WHEN",
                      "Leave it out. With load = 'overwrite', each load empties the table first.");
    const struct pick *keys = &flow->keys.pick;
    if (source->load == LOAD_ADDITIONAL && keys->count)
        return refuse(parser, flow->keys.places[0], "load = 'additional' takes no KEYS",
                      "Each row gets the key " ROW_ID_COLUMN
                      ". To keep your own, use load = 'delta'.");
    if (source->load == LOAD_ADDITIONAL && flow->delete_when)
        return refuse(parser, flow->source.at, "load = 'additional' takes no APPLY AS DELETE WHEN",
                      "Its rows have no key to delete by. Drop rows with WHERE.");
    if (source->load != LOAD_ADDITIONAL && keys->count == 0)
        return refuse(parser, flow->source.at, "FROM SNAPSHOT needs KEYS",
                      "Name the columns that tell rows apart, as in KEYS (id), or append all "
                      "rows with load = 'additional'.");
    if (source->load == LOAD_DELTA_IMAGE &&
        !pick_includes(&flow->columns.pick, slice_of(source->delta_column)))
        return refuse(parser, flow->source.at, "COLUMNS drops the delta_column",
                      "load = 'deltaimage' looks for it in the stored rows, so store it.");
    return true;
}

static void add_name(struct parser *parser, struct pick_draft *list, const char *name,
                     const struct token *at)
{
    size_t place_count = list->pick.count;
    list->pick.kind = PICK_ONLY;
    PARSER_PUSH(parser, list->places, place_count, at);
    PARSER_PUSH(parser, list->pick.names, list->pick.count, name);
}

static void follow_column(struct parser *parser, struct flow_draft *flow, struct source *source)
{
    size_t at = 0;
    while (at < flow->field_count && !(flow->fields[at].part_count == 1 &&
                                       text_equal_folded(slice_of(flow->fields[at].parts[0]),
                                                         slice_of(source->delta_column))))
        at++;
    if (at == flow->field_count)
        PARSER_PUSH(parser, flow->fields, flow->field_count,
                    ((struct field){&source->delta_column, 1}));
    flow->sequence[0] = at;
}

bool snapshot_complete(struct parser *parser, struct flow_draft *flow, struct source_draft *draft)
{
    struct source *source = &draft->source;
    if (!flow->snapshot)
        return !draft->load_option_at ||
               refuse(parser, draft->load_option_at, "this option belongs to FROM SNAPSHOT",
                      "A flow reads the source FROM STREAM. Write FROM SNAPSHOT, or leave it out.");
    if (!check_source(parser, flow, draft) || !check_clauses(parser, flow, source))
        return false;
    if (source->load != LOAD_DELTA && source->load != LOAD_DELTA_IMAGE &&
        source->load != LOAD_ADDITIONAL)
        source->delta_column = NULL;
    if (source->delta_column)
        follow_column(parser, flow, source);
    if (source->load != LOAD_ADDITIONAL)
        return true;
    add_name(parser, &flow->keys, ROW_ID_COLUMN, flow->source.at);
    if (flow->columns.pick.kind == PICK_ONLY &&
        !pick_includes(&flow->columns.pick, SLICE(ROW_ID_COLUMN)))
        add_name(parser, &flow->columns, ROW_ID_COLUMN, flow->source.at);
    return true;
}
