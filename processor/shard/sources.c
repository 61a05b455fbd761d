#include "processor/shard/sources.h"

#include <stdlib.h>

#include "base/hash.h"
#include "processor/fold/claims.h"
#include "processor/language/spelling.h"
#include "processor/shard/shard_internal.h"
#include "state/notes.h"

/* A dispute may stand for one whole period. That ends sooner if nothing is waiting to be read. */
#define PERIOD_IDLE_MS 10000
#define PERIOD_BUSY_MS 600000

/* What follows NOTE_SOURCE in a note's name. These are stored. */
enum source_note {
    SOURCE_NOTE_SIGHTING = 'T', /* ordered(index): varint(flow) varint(number), then the name */
    SOURCE_NOTE_OLDER = 'O',    /* The shard has rows from format version 1. */
    SOURCE_NOTE_DISPUTE = 'D',  /* a key */
    SOURCE_NOTE_ECHOES = 'E',   /* fixed(hash) for each */
};

#define PRESENT SLICE("\1")

static void begin_note(struct shard *shard, enum source_note kind)
{
    shard->name.size = shard->value.size = 0;
    buffer_append_byte(&shard->name, NOTE_SOURCE);
    buffer_append_byte(&shard->name, kind);
}

static void put_note(struct shard *shard, struct slice value)
{
    shard_state_put_note(shard->setup.state, buffer_slice(&shard->name), value);
    shard->dirty = true;
}

static bool load_note(void *context, struct slice name, struct slice value, struct error *err)
{
    struct sources *sources = context;
    struct unpacker rest = {.rest = name}, in = {.rest = value};
    unsigned kind = unpack_byte(&rest);
    if (kind == SOURCE_NOTE_SIGHTING) {
        struct sighting sighting = {.flow = (uint32_t)unpack_varint(&in)};
        sighting.number = (uint32_t)unpack_varint(&in);
        sighting.name = in.rest;
        in.failed = in.failed || !source_tables_add(&sources->tables, sighting);
    } else if (kind == SOURCE_NOTE_OLDER) {
        sources->tables.has_older_rows = true;
    } else if (kind == SOURCE_NOTE_DISPUTE) {
        map_place(&sources->recent, rest.rest)->value = sources;
        sources->dispute_count++;
    }
    while (kind == SOURCE_NOTE_ECHOES && in.rest.size && sources->echo_count < ECHOES_MAX)
        sources->echoes[sources->echo_count++] = unpack_fixed(&in);
    return !in.failed || error_damaged(err, "source table");
}

bool sources_load(struct shard *shard, struct error *err)
{
    struct source_tables *tables = &shard->sources.tables;
    const struct table *table = shard->setup.table;
    for (size_t i = 0; i < table->flow_count; i++) {
        tables->all_flows |= UINT64_C(1) << i;
        tables->once_flows |= (uint64_t)table->flows[i].once << i;
        tables->nameless_flows |= (uint64_t)table->flows[i].snapshot << i;
    }
    if (!notes_visit(shard->setup.store, shard_state_space(shard->setup.state), NOTE_SOURCE,
                     load_note, &shard->sources, err))
        return false;
    tables->has_older_rows |= tables->sighting_count == 0 && shard->columns.count > 0;
    shard->fold.sources = table->source_tables == SOURCE_TABLES_ONE ? NULL : tables;
    return true;
}

void sources_adopt(struct shard *shard)
{
    const struct definition *definition = shard->setup.definition;
    for (size_t i = 0; i < definition->flow_count; i++) {
        const struct format *format = format_named(definition->flows[i].format);
        bool naming = !shard->setup.table->flows[i].snapshot &&
                      (!format || (format->enveloped && !format->flat));
        shard->sources.tables.naming_flows &= ~(UINT64_C(1) << i);
        shard->sources.tables.naming_flows |= (uint64_t)naming << i;
    }
}

void sources_free(struct sources *sources)
{
    source_tables_free(&sources->tables);
    map_free(&sources->recent);
    map_free(&sources->overdue);
}

/* A sighting is true of the topic even if its record is then refused, so it is kept at once. */
static uint32_t number_table(struct shard *shard, const struct change *change)
{
    struct source_tables *tables = &shard->sources.tables;
    struct sighting sighting = {change->origin.flow, 0, change->source_name};
    if (change->tombstone)
        return 0;
    if (source_tables_find(tables, &sighting))
        return sighting.number;
    if (tables->has_older_rows && tables->sighting_count == 0) {
        begin_note(shard, SOURCE_NOTE_OLDER);
        put_note(shard, PRESENT);
    }
    begin_note(shard, SOURCE_NOTE_SIGHTING);
    pack_ordered(&shard->name, tables->sighting_count);
    pack_varint(&shard->value, sighting.flow);
    pack_varint(&shard->value, sighting.number);
    buffer_append(&shard->value, sighting.name);
    put_note(shard, buffer_slice(&shard->value));
    source_tables_add(tables, sighting);
    return sighting.number;
}

static const char *describe(struct shard *shard, uint32_t number, struct buffer *out)
{
    out->size = 0;
    source_tables_describe(&shard->sources.tables, number, out);
    return buffer_text(out);
}

/* What a clause calls a part of a table's name. */
static const char *field_of(const char *format, enum source_part part)
{
    static const struct {
        const struct format *format;
        const char *fields[SOURCE_PARTS];
    } spellings[] = {
        {&format_debezium, {"_source.name", "_source.db", "_source.schema", "_source.table"}},
        {&format_cloudevents, {"_source.name", "_source.db", "_source.schema", "_source.table"}},
        {&format_mongodb, {[SOURCE_TABLE] = "_source.collection"}},
        {&format_cloudevents_mongodb, {[SOURCE_TABLE] = "_source.collection"}},
        {&format_flattened, {"__name", "__db", "__schema", "__table"}},
        {&format_maxwell, {[SOURCE_DATABASE] = "_source.database"}},
        {&format_canal, {[SOURCE_DATABASE] = "_source.database"}},
        {&format_dms, {[SOURCE_SCHEMA] = "_source.`schema-name`", "_source.`table-name`"}},
    };
    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++)
        if (spellings[i].format == format_named(format) && spellings[i].fields[part])
            return spellings[i].fields[part];
    return spellings[0].fields[part];
}

static bool hint_at_keys(const struct shard *shard, struct dispute dispute, struct error *err)
{
    const struct definition *definition = shard->setup.definition;
    const struct source_table *tables = shard->sources.tables.numbered.items;
    const struct source_table *holder = &tables[dispute.holder - 1];
    enum source_part part = SOURCE_TABLE;
    while (part > 0 && slice_equal(holder->parts[part], tables[dispute.rival - 1].parts[part]))
        part--;
    const char *field = field_of(definition->flows[__builtin_ctzll(holder->flows)].format, part);
    struct buffer keys = {0};
    if (!definition->route.image_count)
        buffer_format(&keys, "write KEYS (%s", field);
    for (size_t i = 0; keys.size && i < definition->route.key_count; i++) {
        buffer_append(&keys, SLICE(", "));
        spell_column(&keys, definition->route.keys[i], SPELLING_READABLE);
    }
    error_hint(
        err,
        "If they are different tables, %s%skeep one of them with a WHERE "
        "on %s. Then run `tideline replay PIPELINE --from source --execute`.\nIf they are "
        "one table under two names, set TBLPROPERTIES ('source_tables' = 'one') and run again.",
        buffer_text(&keys), definition->route.image_count ? "" : "), or ", field);
    buffer_free(&keys);
    return false;
}

static bool admit_truncate(struct shard *shard, struct change *change, struct error *err)
{
    const struct table *table = shard->setup.table;
    uint32_t doubt;
    change->scope = source_tables_scope(&shard->sources.tables, change->source, &doubt);
    if (!doubt || table->source_tables == SOURCE_TABLES_SEPARATE ||
        table->deletes == DELETES_IGNORE)
        return true;
    error_set(err, ERROR_TABLE, "truncate_ambiguous",
              "source table %s is truncated, and not all rows are known to be its own or another's",
              describe(shard, change->source, &shard->name));
    error_detail(err,
                 "The table also reads %s. Rows from a backfill, from a connector that may have "
                 "been renamed, or from an earlier release could belong to either.",
                 describe(shard, doubt, &shard->name));
    return error_hint(
        err,
        "To remove all rows, set TBLPROPERTIES ('source_tables' = 'one'). To remove only "
        "those that are known to be its own, set 'separate'. Then run again.%s",
        shard->sources.tables.has_older_rows
            ? "\n`tideline replay PIPELINE --from source --execute` gives an earlier release's "
              "rows their table."
            : "");
}

/* A group reads its flows side by side, so an insert can overtake the delete in another flow. */
static bool may_overtake(const struct shard *shard, const struct change *change, uint32_t victim)
{
    uint64_t flows = shard->sources.tables.numbered.items[victim - 1].flows;
    return shard->setup.definition->shard_count > 1 && change->creates && !change->snapshot &&
           !(flows >> change->origin.flow & 1);
}

static bool admit_change(struct shard *shard, const struct change *change, struct error *err)
{
    shard_peek(shard, change->key);
    uint32_t victim =
        claims_concern(&shard->fold, change) ? claims_victim(&shard->fold, change) : 0;
    if (!victim || may_overtake(shard, change, victim))
        return true;
    error_set(err, ERROR_TABLE, "source_tables_clash",
              "a change from source table %s has the key of a row from %s",
              describe(shard, change->source, &shard->name),
              describe(shard, victim, &shard->value));
    return hint_at_keys(shard, (struct dispute){victim, change->source}, err);
}

bool sources_admit(struct shard *shard, struct change *change, bool applied, struct error *err)
{
    const struct source_tables *tables = &shard->sources.tables;
    change->source =
        source_tables_saw_last(tables, change) ? tables->last.number : number_table(shard, change);
    if (!applied || !change->source || !shard->fold.sources)
        return true;
    if (change->kind == CHANGE_TRUNCATE)
        return admit_truncate(shard, change, err);
    /* A row without a key gets one only as it is applied. */
    return tables->numbered.count == 1 || change->image || admit_change(shard, change, err);
}

/* Keeps the note of the loaded key true. */
static struct dispute follow_key(struct shard *shard, struct slice key)
{
    struct sources *sources = &shard->sources;
    struct dispute dispute =
        shard->fold.sources ? claims_dispute(&shard->fold) : (struct dispute){0};
    bool disputed = dispute.holder;
    bool overdue = map_get(&sources->overdue, key);
    if (disputed == (overdue || map_get(&sources->recent, key)))
        return dispute;
    begin_note(shard, SOURCE_NOTE_DISPUTE);
    buffer_append(&shard->name, key);
    put_note(shard, disputed ? PRESENT : NO_SLICE);
    map_place(overdue ? &sources->overdue : &sources->recent, key)->value =
        disputed ? sources : NULL;
    sources->dispute_count = disputed ? sources->dispute_count + 1 : sources->dispute_count - 1;
    return dispute;
}

static void forget_settled(struct sources *sources)
{
    if (sources->dispute_count > 0)
        return;
    map_free(&sources->recent);
    map_free(&sources->overdue);
    sources->period_started_ms = 0;
}

void sources_follow_key(struct shard *shard, struct slice key)
{
    follow_key(shard, key);
    forget_settled(&shard->sources);
}

/* Each key is looked at again, since a truncate, an erasure or a repair may have settled it. */
static bool end_period(struct shard *shard, struct error *err)
{
    struct sources *sources = &shard->sources;
    LIST(struct slice) keys = {0};
    size_t cursor = 0;
    for (const struct map_item *item; (item = map_next(&sources->overdue, &cursor));)
        if (item->value)
            LIST_PUSH(keys, item->key);
    struct dispute dispute = {0};
    for (size_t i = 0; i < keys.count && !dispute.holder; i++) {
        shard_peek(shard, keys.items[i]);
        dispute = follow_key(shard, keys.items[i]);
    }
    free(keys.items);
    if (!dispute.holder) {
        map_free(&sources->overdue);
        sources->overdue = sources->recent;
        sources->recent = (struct map){0};
        forget_settled(sources);
        return true;
    }
    error_set(err, ERROR_TABLE, "source_tables_overlap",
              "table \"%s\" stopped: source tables %s and %s have rows with one key",
              shard->setup.table->name, describe(shard, dispute.holder, &shard->name),
              describe(shard, dispute.rival, &shard->value));
    error_detail(err, "No delete has come to show that the row moved from one to the other. "
                      "If one is only late, run again when it is there.");
    return hint_at_keys(shard, dispute, err);
}

bool sources_check_disputes(struct shard *shard, enum backlog_state backlog, int64_t steady_ms,
                            struct error *err)
{
    struct sources *sources = &shard->sources;
    if (sources->dispute_count == 0 || shard_sweep_state(shard) != SWEEP_DONE)
        return true;
    while (backlog == BACKLOG_ENDED && sources->dispute_count)
        if (!end_period(shard, err))
            return false;
    if (sources->period_started_ms == 0)
        sources->period_started_ms = steady_ms;
    if (steady_ms - sources->period_started_ms <
        (backlog == BACKLOG_NONE ? PERIOD_IDLE_MS : PERIOD_BUSY_MS))
        return true;
    sources->period_started_ms = steady_ms;
    return end_period(shard, err);
}

bool sources_may_resume(const struct shard *shard)
{
    return shard->progress.stop && shard->sources.dispute_count == 0 &&
           error_is(shard->progress.stop, "source_tables_overlap");
}

static uint64_t hash_echo(uint32_t flow, const struct record *record)
{
    return hash_bytes(record->key) + flow;
}

static void forget_echo(struct sources *sources, size_t index)
{
    sources->echo_count--;
    memmove(sources->echoes + index, sources->echoes + index + 1,
            (sources->echo_count - index) * sizeof *sources->echoes);
}

static void put_echoes(struct shard *shard)
{
    begin_note(shard, SOURCE_NOTE_ECHOES);
    for (size_t i = 0; i < shard->sources.echo_count; i++)
        pack_fixed(&shard->value, shard->sources.echoes[i]);
    put_note(shard, buffer_slice(&shard->value));
}

void sources_expect_echo(struct shard *shard, uint32_t flow, const struct record *record)
{
    struct sources *sources = &shard->sources;
    if (sources->echo_count == ECHOES_MAX)
        forget_echo(sources, 0);
    sources->echoes[sources->echo_count++] = hash_echo(flow, record);
    put_echoes(shard);
}

bool sources_take_echo(struct shard *shard, uint32_t flow, const struct record *record)
{
    struct sources *sources = &shard->sources;
    uint64_t hash = hash_echo(flow, record);
    for (size_t i = 0; i < sources->echo_count; i++) {
        if (sources->echoes[i] == hash) {
            forget_echo(sources, i);
            put_echoes(shard);
            return true;
        }
    }
    return false;
}
