/* sql.c: runs the statements of the command line, of standard input, or of a prompt. */
#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "processor/cli/stored.h"
#include "processor/lake/lake.h"

/* A name that comes again gets a number, so that no reader of JSON loses a value. */
static void add_columns(struct printer *printer, const struct sql_statement *statement)
{
    struct columns columns = {0};
    struct buffer name = {0};
    for (size_t i = 0; i < sql_column_count(statement); i++) {
        buffer_set(&name, slice_of(sql_column_name(statement, i)));
        for (size_t number = 2; columns_find(&columns, buffer_slice(&name)) != NO_COLUMN;
             number++) {
            name.size = 0;
            buffer_format(&name, "%s_%zu", sql_column_name(statement, i), number);
        }
        columns_add(&columns, buffer_slice(&name), false);
    }
    printer_add_columns(printer, &columns);
    columns_free(&columns);
    buffer_free(&name);
}

static bool print_rows(const struct call *call, struct sql_statement *statement, struct error *err)
{
    const struct slice *cells;
    if (!sql_next(statement, &cells, err))
        return false;
    struct printer *printer = printer_new(call->out, call_output(call));
    add_columns(printer, statement);
    bool read = true;
    while (read && cells && printer_row(printer, cells))
        read = sql_next(statement, &cells, err);
    printer_close(printer);
    fflush(call->out);
    return read;
}

/* Each has a view of its own, so it sees what is committed now, and a prompt holds no lock. */
static bool run_statement(const struct call *call, struct slice text, struct error *err)
{
    if (sql_is_blank(text))
        return true;
    struct view *view = stored_open(call, err);
    if (!view)
        return false;
    struct lake *lake = lake_open(view, call_text(call, FLAG_AS_OF));
    struct sql_statement *statement = sql_prepare(&lake->catalog, text, err);
    bool done = statement && print_rows(call, statement, err);
    sql_close(statement);
    lake_close(lake);
    stored_close(view);
    return done;
}

/* Runs the statements that have their semicolon, and leaves the rest in `text`. */
static bool run_finished(const struct call *call, struct slice *text, struct error *err)
{
    for (size_t size; !ferror(call->out) && (size = sql_statement_size(*text));) {
        struct slice statement = {text->data, size};
        *text = slice_after(*text, size);
        if (!run_statement(call, statement, err))
            return false;
    }
    return true;
}

/* Appends a line, or as much as shows that the statement is too long. False at the end. */
static bool read_line(struct buffer *text)
{
    for (int byte; text->size <= SQL_BYTES_MAX && (byte = getchar()) != EOF;) {
        buffer_append_byte(text, (unsigned)byte);
        if (byte == '\n')
            return true;
    }
    return text->size > SQL_BYTES_MAX && sql_statement_size(buffer_slice(text));
}

static bool asks_to_leave(struct slice text)
{
    while (text.size && sql_is_blank(slice_after(text, text.size - 1)))
        text.size--;
    return text_equal_folded(text, SLICE("exit")) || text_equal_folded(text, SLICE("quit")) ||
           slice_equal(text, SLICE(".quit"));
}

/* On a terminal an error ends only its statement. */
static bool run_input(const struct call *call, struct error *err)
{
    bool prompts = isatty(STDIN_FILENO);
    struct buffer text = {0};
    bool done = true;
    if (prompts)
        fputs("End each query with a semicolon, and leave with Ctrl-D. To begin:\n"
              "  select * from lake_meta.tables;\n",
              stderr);
    for (bool more = true; done && more && !ferror(call->out);) {
        if (prompts)
            fputs(text.size ? "     ...> " : "tideline> ", stderr);
        size_t known = text.size;
        more = read_line(&text);
        if (ferror(stdin))
            done = error_system(err, errno, "read", "standard input");
        if (!done || (known == 0 && asks_to_leave(buffer_slice(&text))))
            break;
        if (prompts && !more)
            fputc('\n', stderr);
        struct slice rest = buffer_slice(&text);
        if (more && known && !memchr(text.data + known, ';', text.size - known))
            continue;
        done = run_finished(call, &rest, err) && (more || run_statement(call, rest, err));
        if (!done && prompts) {
            log_error(err);
            done = true;
            rest.size = 0;
        }
        /* A block comment may still be open. */
        text.size =
            sql_is_blank(rest) && !(rest.data && memchr(rest.data, '*', rest.size)) ? 0 : rest.size;
        if (text.size && rest.data)
            memmove(text.data, rest.data, text.size);
    }
    buffer_free(&text);
    return done;
}

bool command_sql(const struct call *call, struct error *err)
{
    if (call->operand_count == 0)
        return run_input(call, err);
    struct slice text = slice_of(call->operands[0]);
    if (!sql_is_blank(text))
        return run_finished(call, &text, err) &&
               (ferror(call->out) || run_statement(call, text, err));
    error_set(err, ERROR_USAGE, "sql_invalid", "the query is empty");
    return error_hint(err,
                      "Give one, as in \"select * from lake_meta.tables\", or none for a prompt.");
}
