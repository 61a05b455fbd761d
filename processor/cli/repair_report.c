#include "processor/cli/repair_report.h"

#include "schemas/feed/iud.h"
#include "schemas/json/display.h"

#define SAMPLES_OF_A_KIND 3

static const char *const summary_names[] = {"table",        "executed", "inserts",
                                            "updates",      "deletes",  "pruned",
                                            "dead_letters", "archive",  "samples"};
static const char *const finding_names[] = {"table", "key", "finding"};

static bool is_for_eyes(const struct repair_report *report)
{
    return call_output(report->call) == OUTPUT_TABLE;
}

static void keep_sample(void *context, const struct definition *definition, struct slice key,
                        const struct columns *columns, const struct difference *difference)
{
    (void)definition, (void)key;
    struct repair_report *report = context;
    size_t kind = difference->kind == DIFFERENCE_INSERT   ? 0
                  : difference->kind == DIFFERENCE_UPDATE ? 1
                                                          : 2;
    if (report->sample_counts[kind]++ >= SAMPLES_OF_A_KIND)
        return;
    buffer_append_byte(&report->samples, report->samples.size ? ',' : '[');
    size_t start = report->samples.size;
    iud_write_value(&report->samples, columns, difference);
    display_text(&report->shown, slice_of(report->table));
    buffer_format(&report->shown, "  %c  ", difference->kind);
    display_text(&report->shown, slice_after(buffer_slice(&report->samples), start));
    buffer_append_byte(&report->shown, '\n');
}

static void print_finding(void *context, const struct definition *definition, struct slice key,
                          const char *finding)
{
    struct repair_report *report = context;
    report->key.size = 0;
    for (size_t i = 0; key.size && i < definition->route.key_count; i++) {
        buffer_append_byte(&report->key, i ? ',' : '{');
        json_write_string(&report->key, slice_of(definition->route.keys[i]));
        buffer_append_byte(&report->key, ':');
        value_write(&report->key, value_take(&key), JSON_SPELLING_PLAIN);
    }
    buffer_append(&report->key, report->key.size ? SLICE("}") : NO_SLICE);
    arena_reset(&report->arena);
    struct slice cells[] = {cell_of_text(&report->arena, report->table), buffer_slice(&report->key),
                            cell_of_text(&report->arena, finding)};
    printer_row(report->printer, cells);
    report->finding_count++;
}

static void print_difference(void *context, const struct definition *definition, struct slice key,
                             const struct columns *columns, const struct difference *difference)
{
    (void)columns;
    struct repair_report *report = context;
    if (slice_equal(key, buffer_slice(&report->last_key)))
        return;
    buffer_set(&report->last_key, key);
    print_finding(
        report, definition, key,
        difference->kind == DIFFERENCE_INSERT   ? "the table lacks a row that the rebuilt one has"
        : difference->kind == DIFFERENCE_DELETE ? "the table has a row that the rebuilt one lacks"
                                                : "a row differs from the rebuilt one");
}

void repair_report_open(struct repair_report *report, const struct call *call,
                        struct repair *repair, bool executes)
{
    bool verifies = repair->kind == REPAIR_VERIFY;
    *report = (struct repair_report){call, printer_new(call->out, call_output(call)),
                                     .executes = executes};
    repair->observer = (struct observer){verifies ? print_difference : keep_sample, report};
    repair->report = print_finding;
    if (verifies)
        printer_add_names(report->printer, finding_names, ARRAY_COUNT(finding_names));
    else
        printer_add_names(report->printer, summary_names,
                          ARRAY_COUNT(summary_names) - is_for_eyes(report));
}

void repair_report_begin(struct repair_report *report, const char *table)
{
    report->table = table;
    report->samples.size = report->last_key.size = 0;
    memset(report->sample_counts, 0, sizeof report->sample_counts);
}

void repair_report_end(struct repair_report *report, const struct repair *repair)
{
    struct arena *arena = &report->arena;
    report->table_count++;
    if (repair->kind == REPAIR_VERIFY)
        return;
    buffer_append(&report->samples, report->samples.size ? SLICE("]") : SLICE("[]"));
    struct slice cells[ARRAY_COUNT(summary_names)] = {
        cell_of_text(arena, report->table),
        report->executes ? SLICE("true") : SLICE("false"),
        cell_of_number(arena, (int64_t)repair->counts.inserts),
        cell_of_number(arena, (int64_t)repair->counts.updates),
        cell_of_number(arena, (int64_t)repair->counts.deletes),
        cell_of_number(arena, (int64_t)repair->counts.pruned),
        cell_of_number(arena, (int64_t)repair->letter_count),
        cell_of_text(arena, repair->archive_path),
        buffer_slice(&report->samples),
    };
    printer_row(report->printer, cells);
}

void repair_report_close(struct repair_report *report)
{
    printer_close(report->printer);
    if (is_for_eyes(report) && report->shown.size)
        fprintf(report->call->out, "\nSome of the rows:\n%s", buffer_text(&report->shown));
    buffer_free(&report->samples);
    buffer_free(&report->shown);
    buffer_free(&report->key);
    buffer_free(&report->last_key);
    arena_free(&report->arena);
}
