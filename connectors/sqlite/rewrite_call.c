/* rewrite_call.c: function calls and casts. */
#include "connectors/sqlite/collations.h"
#include "connectors/sqlite/rewriter.h"

/* `takes` has a letter for each argument, of which the last stands for all the rest:
 *
 *   n  native     x  native text     p  for printf     m  a native moment     c  a condition
 *   t  tagged     e  tagged, to test equality     s  tagged, to sort */
static const struct function {
    const char *names;
    const char *takes;
    const char *tagger; /* Makes its result tagged: "" if it is, and NULL to leave it native. */
    const char *replacement;
} functions[] = {
    {"coalesce ifnull first_value last_value try_number today now", "t", "", NULL},
    {"iif if", "ct", "", NULL},
    {"lag lead nth_value", "tnt", "", NULL},
    {"nullif", "e", "", NULL},
    {"min max", "s", "", NULL},
    {"count", "t", NULL, NULL},
    {"sum", "t", "", "tl_sum"},
    {"avg", "t", "", "tl_avg"},
    {"total", "t", "", "tl_total"},
    {"abs", "t", "", "tl_abs"},
    {"round", "tn", "", "tl_round"},
    {"floor", "t", "", "tl_floor"},
    {"ceil ceiling", "t", "", "tl_ceil"},
    {"trunc", "t", "", "tl_trunc"},
    {"length lower upper trim ltrim rtrim replace instr like glob group_concat string_agg concat "
     "concat_ws hex unicode",
     "x", NULL, NULL},
    {"substr substring", "xn", NULL, NULL},
    {"printf format", "p", NULL, NULL},
    {"date time datetime", "mn", "tl_literal(", NULL},
    {"julianday unixepoch", "mn", NULL, NULL},
    {"strftime", "nmn", NULL, NULL},
    {"json_extract", "xn", "tl_untyped(", NULL},
    {"", "n", NULL, NULL},
};

static const struct function *find_function(const struct sql_token *name)
{
    const struct function *function = functions;
    while (*function->names && !sql_token_is(name, function->names))
        function++;
    return function;
}

static void pass(struct rewriter *rewriter, struct sql_operand *argument, char how)
{
    if (how == 't')
        operand_tag(rewriter, argument);
    else if (how == 'e' || how == 's')
        operand_collate(rewriter, argument, how == 'e' ? COLLATION_EQUAL : COLLATION_SORT);
    else
        operand_untag(rewriter, argument,
                      how == 'x'   ? "tl_text("
                      : how == 'p' ? "tl_printable("
                      : how == 'c' ? "tl_truth("
                      : how == 'm' ? "tl_moment("
                                   : "tl_native(");
}

/* The two functions that are operators by another name. True if the call is now tagged. */
static bool spell_as_operator(struct rewriter *rewriter, const struct sql_token *name,
                              struct sql_operand *arguments, struct sql_token *written)
{
    struct sql_operand *second = arguments ? arguments->next : NULL;
    if (!second || second->next || !sql_token_is(name, "mod json_extract"))
        return false;
    struct sql_token *comma = &rewriter->tokens.items[arguments->last + 1];
    bool is_mod = sql_token_is(name, "mod");
    pass(rewriter, arguments, is_mod ? 't' : 'x');
    pass(rewriter, second, is_mod ? 't' : 'n');
    operand_wrap(rewriter, arguments, "(", ")");
    operand_wrap(rewriter, second, "(", ")");
    written->replacement = is_mod ? "tl_calculate" : "tl_json";
    comma->replacement = is_mod ? arena_format(&rewriter->tokens.arena, ", %d,", '%') : "->";
    return true;
}

static void parse_filter_and_window(struct rewriter *rewriter)
{
    if (next_is(rewriter, "filter") && sql_token_is(peek(rewriter, 1), "(")) {
        rewriter->at += 2;
        expect_word(rewriter, "where");
        rewrite_condition(rewriter);
        expect_word(rewriter, ")");
    }
    const struct sql_token *window = peek(rewriter, 1);
    if (!next_is(rewriter, "over") || window->kind == SQL_END || sql_token_is(window, ", ) from"))
        return;
    advance(rewriter);
    if (next_is(rewriter, "("))
        rewrite_window(rewriter);
    else
        advance(rewriter);
}

struct sql_operand rewrite_call(struct rewriter *rewriter)
{
    struct sql_operand call = {FORM_TAGGED, .first = rewriter->at};
    struct sql_token *written = peek(rewriter, 0);
    struct sql_token name = {SQL_WORD, .text = sql_token_name(written)};
    const struct function *function = find_function(&name);
    rewriter->at += 2;
    bool distinct = accept_word(rewriter, "distinct");
    accept_word(rewriter, "all");
    struct sql_operand *arguments = accept_word(rewriter, "*") ? NULL : rewrite_list(rewriter);
    expect_word(rewriter, ")");
    parse_filter_and_window(rewriter);
    call.last = rewriter->at - 1;
    if (spell_as_operator(rewriter, &name, arguments, written))
        return call;
    for (struct sql_operand *argument = arguments; argument; argument = argument->next)
        call.variant = call.variant ? call.variant : argument->variant;
    const char *takes = function->takes;
    for (struct sql_operand *argument = arguments; argument; argument = argument->next) {
        argument->variant = call.variant;
        if (distinct && *takes == 't')
            operand_collate(rewriter, argument, COLLATION_GROUP);
        else
            pass(rewriter, argument, *takes);
        if (distinct && argument->form == FORM_NATIVE && call.variant)
            operand_wrap(rewriter, argument, "(",
                         arena_format(&rewriter->tokens.arena, ") COLLATE " COLLATION_GROUP "%s",
                                      call.variant));
        takes += takes[1] != 0;
    }
    written->replacement = function->replacement;
    if (!function->tagger)
        call.form = FORM_NATIVE;
    else if (*function->tagger)
        operand_wrap(rewriter, &call, function->tagger, ")");
    return call;
}

static bool names_type(const struct sql_token *first, const struct sql_token *end, const char *part)
{
    for (; first < end; first++)
        for (size_t at = 0; at + strlen(part) <= first->text.size; at++)
            if (sqlite3_strnicmp(first->text.data + at, part, (int)strlen(part)) == 0)
                return true;
    return false;
}

/* The first that a type's name has decides, as in SQLite. Without a function, the cast is its own
 * and to the type that is given here. */
static const struct sql_cast {
    const char *part, *function, *type;
} casts[] = {
    {"int", "tl_integer", NULL}, {"char", NULL, "TEXT"},       {"clob", NULL, "TEXT"},
    {"text", NULL, "TEXT"},      {"string", NULL, "TEXT"},     {"blob", NULL, "BLOB"},
    {"real", "tl_float", NULL},  {"floa", "tl_float", NULL},   {"doub", "tl_float", NULL},
    {"time", "tl_time", NULL},   {"date", "tl_date", NULL},    {"dec", "tl_decimal", NULL},
    {"num", "tl_decimal", NULL}, {"bool", "tl_boolean", NULL},
};

struct sql_operand rewrite_cast(struct rewriter *rewriter)
{
    struct sql_operand whole = {FORM_TAGGED, .first = rewriter->at};
    rewriter->at += 2;
    struct sql_operand value = rewrite_tagged(rewriter);
    struct sql_token *as = peek(rewriter, 0), *scale = NULL;
    expect_word(rewriter, "as");
    bool has_precision = false;
    for (; !next_is(rewriter, ")") && peek(rewriter, 0)->kind != SQL_END; advance(rewriter)) {
        has_precision |= next_is(rewriter, "(");
        scale = next_is(rewriter, ",") ? peek(rewriter, 1) : scale;
    }
    if (has_precision)
        advance(rewriter);
    struct sql_token *end = peek(rewriter, 0);
    expect_word(rewriter, ")");
    whole.last = rewriter->at - 1;
    whole.variant = value.variant;
    const struct sql_cast *cast = casts;
    while (cast < casts + ARRAY_COUNT(casts) && !names_type(as + 1, end, cast->part))
        cast++;
    if (cast == casts + ARRAY_COUNT(casts)) {
        refuse_query(rewriter, "it casts to an unknown type");
        return whole;
    }
    for (struct sql_token *token = as; token < end; token++)
        token->replacement = "";
    if (!cast->function) {
        operand_untag(rewriter, &value, "tl_text(");
        as->replacement = arena_format(&rewriter->tokens.arena, "AS %s", cast->type);
        whole.form = FORM_NATIVE;
        return whole;
    }
    rewriter->tokens.items[whole.first].replacement = cast->function;
    if (has_precision && strcmp(cast->function, "tl_decimal") == 0)
        as->replacement = arena_format(&rewriter->tokens.arena, ", %.*s",
                                       SLICE_ARGS(scale ? scale->text : SLICE("0")));
    return whole;
}
