#include "tests/unit/fold_support.h"

#include <ctype.h>

#include "processor/query/versions.h"
#include "schemas/row/row.h"
#include "schemas/types/value_format.h"

static void hold(struct slice *held, struct slice bytes)
{
    char *copy = bytes.size ? exact_copy(bytes) : NULL;
    free((char *)held->data);
    *held = (struct slice){copy, bytes.size};
}

static void require(struct subject *subject, bool holds, const char *fault)
{
    if (!holds && !subject->fault)
        subject->fault = fault;
}

/* The index of the first entry that is not below the order. */
static size_t find_entry(const struct subject *subject, struct slice order, bool *exact)
{
    size_t low = 0;
    for (size_t high = subject->history.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (slice_compare(subject->history.items[middle].order, order) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *exact = low < subject->history.count && slice_equal(subject->history.items[low].order, order);
    return low;
}

static bool seek(void *context, enum direction direction, struct slice order,
                 struct slice *found_order, struct slice *entry)
{
    struct subject *subject = context;
    bool exact;
    size_t index = find_entry(subject, order, &exact);
    subject->reads++;
    index = direction == BEFORE ? index - 1 : index + (direction == AFTER && exact);
    if (index >= subject->history.count || (direction == AT && !exact))
        return false;
    const struct stored_entry *stored = &subject->history.items[index];
    buffer_set(&subject->text, stored->order);
    buffer_append(&subject->text, stored->entry);
    hold(&subject->found, buffer_slice(&subject->text));
    *found_order = (struct slice){subject->found.data, stored->order.size};
    *entry = slice_after(subject->found, stored->order.size);
    return true;
}

static void put(void *context, struct slice order, struct slice entry)
{
    struct subject *subject = context;
    bool exact;
    size_t index = find_entry(subject, order, &exact);
    size_t after = subject->history.count - index;
    subject->writes++;
    require(subject, exact || entry.size, "an entry was removed that is not there");
    if (!exact)
        LIST_PUSH(subject->history, (struct stored_entry){0});
    struct stored_entry *stored = &subject->history.items[index];
    if (!exact) {
        memmove(stored + 1, stored, after * sizeof *stored);
        *stored = (struct stored_entry){0};
    }
    hold(&stored->order, entry.size ? order : NO_SLICE);
    hold(&stored->entry, entry);
    if (entry.size == 0)
        memmove(stored, stored + 1, (--subject->history.count - index) * sizeof *stored);
    hold(&subject->found, NO_SLICE);
}

struct subject *subject_new(int scd_type, enum ordering ordering, bool tracks_second)
{
    struct subject *subject = memory_zeroed(1, sizeof *subject);
    columns_add(&subject->columns, SLICE("id"), true);
    columns_add(&subject->columns, SLICE("first"), true);
    columns_add(&subject->columns, SLICE("second"), tracks_second);
    subject->fold = (struct fold){.scd_type = scd_type,
                                  .ordering = ordering,
                                  .columns = &subject->columns,
                                  .truncates = &subject->truncates,
                                  .timeline = {seek, put, subject},
                                  .counts = subject->counts};
    return subject;
}

void subject_mark_deletes(struct subject *subject)
{
    columns_add(&subject->columns, SLICE(MARK_COLUMN), true);
    subject->fold.mark.name = MARK_COLUMN;
}

void subject_free(struct subject *subject)
{
    for (size_t i = 0; i < subject->history.count; i++) {
        hold(&subject->history.items[i].order, NO_SLICE);
        hold(&subject->history.items[i].entry, NO_SLICE);
    }
    hold(&subject->head, NO_SLICE);
    hold(&subject->found, NO_SLICE);
    struct buffer *buffers[] = {&subject->feed, &subject->order, &subject->text, &subject->sort,
                                &subject->row};
    for (size_t i = 0; i < ARRAY_COUNT(buffers); i++)
        buffer_free(buffers[i]);
    free(subject->history.items);
    free(subject->copy.items);
    fold_free(&subject->fold);
    columns_free(&subject->columns);
    truncates_free(&subject->truncates);
    free(subject);
}

static struct shown_stamp stamp_shown(struct stamp stamp)
{
    if (stamp.sort.size == 0)
        return (struct shown_stamp){0};
    struct unpacker in = {.rest = slice_after(stamp.sort, 1)};
    uint64_t biased = unpack_big_endian(&in, INSTANT_SECONDS_SIZE);
    return (struct shown_stamp){(int)(biased - INSTANT_SECONDS_BIAS), stamp.text.size > 0};
}

static struct shown_row row_shown(struct slice row, struct stamp start, struct stamp end)
{
    struct shown_row shown = {{NULL_CELL, NULL_CELL}, stamp_shown(start), stamp_shown(end), false};
    row_take(&row);
    for (size_t i = 0; i < 2; i++) {
        struct slice text = row_take(&row).text;
        if (text.size)
            shown.cells[i] = text.data[1];
    }
    shown.marked = slice_equal(row_take(&row).text, SLICE("true"));
    return shown;
}

static bool same_stamp(struct shown_stamp a, struct shown_stamp b)
{
    return a.seconds == b.seconds && a.respelled == b.respelled;
}

static bool same_row(const struct shown_row *a, const struct shown_row *b)
{
    return memcmp(a->cells, b->cells, 2) == 0 && same_stamp(a->start, b->start) &&
           same_stamp(a->end, b->end) && a->marked == b->marked;
}

static void show_stamp(struct buffer *out, char before, struct shown_stamp stamp)
{
    buffer_append_byte(out, before);
    if (stamp.seconds)
        buffer_append_decimal(out, (uint64_t)stamp.seconds);
    if (stamp.respelled)
        buffer_append_byte(out, '\'');
}

void show_row(struct buffer *out, const struct shown_row *row)
{
    if (out->size)
        buffer_append_byte(out, ' ');
    buffer_append(out, (struct slice){row->cells, row->cells[1] == NULL_CELL ? 1 : 2});
    if (row->marked)
        buffer_append_byte(out, '!');
    if (row->start.seconds == 0)
        return;
    show_stamp(out, '[', row->start);
    show_stamp(out, ',', row->end);
    buffer_append_byte(out, ')');
}

static void read_difference(struct subject *subject, const struct difference *difference)
{
    struct shown_row row = row_shown(difference->row, difference->start, difference->end);
    require(subject, difference->sequence == ++subject->feed_sequence, "__seq did not rise by 1");
    require(subject, difference->cause.sort.size, "a record has no __stamp");
    buffer_append_byte(&subject->feed,
                       difference->late ? (unsigned)tolower(difference->kind) : difference->kind);

    size_t index = subject->copy.count;
    while (index > 0 && subject->copy.items[index - 1].start.seconds >= row.start.seconds)
        index--;
    size_t after = subject->copy.count - index;
    bool exists = after && same_stamp(subject->copy.items[index].start, row.start);
    if (difference->kind == DIFFERENCE_INSERT) {
        require(subject, !exists, "an I for a row that exists");
        LIST_PUSH(subject->copy, row);
        memmove(subject->copy.items + index + 1, subject->copy.items + index, after * sizeof row);
        subject->copy.items[index] = row;
        return;
    }
    require(subject, exists, "a U or a D for a row that does not exist");
    if (!exists)
        return;
    struct shown_row *copy = &subject->copy.items[index];
    if (difference->kind == DIFFERENCE_UPDATE) {
        require(subject, !same_row(copy, &row), "a U that changes nothing");
        *copy = row;
    } else {
        require(subject, same_row(copy, &row), "a D that is not the last stored row");
        memmove(copy, copy + 1, (--subject->copy.count - index) * sizeof row);
    }
}

static void save(struct subject *subject)
{
    for (size_t i = 0; i < subject->fold.differences.count; i++)
        read_difference(subject, &subject->fold.differences.items[i]);
    require(subject, !subject->fold.damaged, "the fold found damage");
    hold(&subject->head, fold_save(&subject->fold));
}

static struct slice write_row(struct buffer *row, const char cells[2])
{
    row->size = 0;
    row_append(row, (struct cell){SLICE("1"), CELL_OWN});
    for (size_t i = 0; i < 2; i++) {
        char text[] = {'"', cells[i], '"'};
        row_append(row, (struct cell){{text, isalpha(cells[i]) ? sizeof text : 0},
                                      cells[i] == UNCHANGED ? CELL_INHERITED
                                      : cells[i] == AWAITED ? CELL_AWAITED
                                                            : CELL_OWN});
    }
    return buffer_slice(row);
}

static struct change change_of(struct subject *subject, const struct act *act)
{
    subject->sort.size = 0;
    value_encode_instant(&subject->sort, (struct instant){act->x ? act->x : act->time, 0});
    struct change change = {
        .kind = act->kind == ACT_UPSERT     ? CHANGE_UPSERT
                : act->kind == ACT_TRUNCATE ? CHANGE_TRUNCATE
                                            : CHANGE_DELETE,
        .stamp = {buffer_slice(&subject->sort), act->respelled ? SLICE("\"other\"") : NO_SLICE},
        .time_ns = (int64_t)act->time * NANOS_PER_SECOND,
        .origin = {.flow = (uint32_t)act->flow, .partition = act->lane},
        .lane = act->lane,
        .enveloped = act->enveloped,
        .by_log = act->x == 0,
        .snapshot = act->snapshot,
        .tombstone = act->kind == ACT_TOMBSTONE,
        .leads = act->leads,
    };
    uint64_t lsn = (uint64_t)act->position;
    if (lsn)
        change.position =
            (struct position){{lsn, act->snapshot ? 0 : lsn}, 2, act->snapshot || act->lsn_only};
    if (act->kind == ACT_UPSERT) {
        change.row = write_row(&subject->row, act->cells);
        change.old_key = memchr(act->cells, AWAITED, 2) ? SLICE("old") : NO_SLICE;
        change.partial = change.old_key.size || memchr(act->cells, UNCHANGED, 2);
    }
    return change;
}

void subject_apply(struct subject *subject, const struct act *act)
{
    struct change change = change_of(subject, act);
    if (change.kind != CHANGE_TRUNCATE) {
        fold_load(&subject->fold, subject->head);
        buffer_set(&subject->order, fold_change(&subject->fold, &change).order);
        save(subject);
    } else if (!truncates_have(&subject->truncates, &change)) {
        subject->text.size = 0;
        truncate_pack(&subject->text, &change);
        assert_true(truncates_add(&subject->truncates, buffer_slice(&subject->text)));
    }
}

void subject_sweep(struct subject *subject)
{
    fold_load(&subject->fold, subject->head);
    if (subject->fold.differences.count || subject->fold.wrote_entries)
        save(subject);
}

void subject_carry(struct subject *subject, struct slice order, const char cells[2])
{
    fold_load(&subject->fold, subject->head);
    fold_carry(&subject->fold, order, &(struct carry){write_row(&subject->row, cells), false});
    save(subject);
}

static void list_row(struct subject *subject, struct row_version version, size_t *count)
{
    struct shown_row row = row_shown(version.row, version.start, version.end);
    require(subject, *count < subject->copy.count && same_row(&subject->copy.items[*count], &row),
            "the feed does not give the stored table");
    show_row(&subject->text, &row);
    ++*count;
}

static void list_versions(struct subject *subject, const struct entry *last, size_t *count)
{
    struct version_fold versions = {.columns = &subject->columns};
    struct row_version version;
    struct entry entry = {0};
    for (size_t i = 0; i < subject->history.count; i++) {
        const struct stored_entry *stored = &subject->history.items[i];
        assert_true(entry_unpack(&entry, stored->order, stored->entry));
        if (version_fold_add(&versions, &entry, &version))
            list_row(subject, version, count);
    }
    while (version_fold_finish(&versions, &version))
        list_row(subject, version, count);
    version_fold_free(&versions);

    subject->sort.size = subject->row.size = 0;
    entry_pack(&subject->sort, &entry);
    entry_pack(&subject->row, last);
    require(subject,
            slice_equal(entry.order, last->order) &&
                slice_equal(buffer_slice(&subject->sort), buffer_slice(&subject->row)),
            "the head does not hold the last entry");
}

const char *subject_table(struct subject *subject)
{
    struct head_reader reader = head_read(subject->head);
    struct entry last = {0};
    for (struct entry entry; head_next_entry(&reader, &entry);)
        last = entry;
    size_t count = 0;
    subject->text.size = 0;
    if (subject->fold.scd_type == 2)
        list_versions(subject, &last, &count);
    else if (last.row.size)
        list_row(subject, (struct row_version){.row = last.row}, &count);
    require(subject, count == subject->copy.count, "the feed gives more rows than are stored");
    require(subject,
            subject->counts[COUNT_VERSIONS] == count &&
                subject->counts[COUNT_ROWS] == (last.row.size > 0),
            "the counts of rows are wrong");
    return subject->fault ? subject->fault : buffer_text(&subject->text);
}
