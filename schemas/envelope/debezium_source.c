/* debezium_source.c: the commit time and log position in a `source`, connector by connector. */
#include "base/text.h"
#include "schemas/envelope/debezium.h"
#include "schemas/json/json_scan.h"
#include "schemas/types/instant.h"

/* The members of `source` that most messages need. Each is NULL if it is absent or null. */
struct debezium_block {
    const struct json_token *object;
    const struct json_token *connector, *snapshot, *ts_ms, *ts_us, *ts_ns;
    const struct json_token *name, *db, *schema, *table;
    const struct json_token *sequence, *lsn;
    const struct json_token *file, *pos, *row, *server_id, *gtid;
    bool incremental;
};

static void find_source_members(const struct json_token *object, struct debezium_block *source)
{
    for (const struct json_token *at = object + 1; at < object + object->span; at += at->span) {
        if (at->kind == JSON_NULL)
            continue;
        if (IS_NAMED(at, "connector"))
            source->connector = at;
        else if (IS_NAMED(at, "snapshot"))
            source->snapshot = at;
        else if (IS_NAMED(at, "ts_ms"))
            source->ts_ms = at;
        else if (IS_NAMED(at, "ts_us"))
            source->ts_us = at;
        else if (IS_NAMED(at, "ts_ns"))
            source->ts_ns = at;
        else if (IS_NAMED(at, "name"))
            source->name = at;
        else if (IS_NAMED(at, "db"))
            source->db = at;
        else if (IS_NAMED(at, "schema"))
            source->schema = at;
        else if (IS_NAMED(at, "table") || IS_NAMED(at, "collection"))
            source->table = at;
        else if (IS_NAMED(at, "sequence"))
            source->sequence = at;
        else if (IS_NAMED(at, "lsn"))
            source->lsn = at;
        else if (IS_NAMED(at, "file"))
            source->file = at;
        else if (IS_NAMED(at, "pos"))
            source->pos = at;
        else if (IS_NAMED(at, "row"))
            source->row = at;
        else if (IS_NAMED(at, "server_id"))
            source->server_id = at;
        else if (IS_NAMED(at, "gtid"))
            source->gtid = at;
    }
}

static bool read_time(const struct debezium_block *source, struct event *event, struct error *err)
{
    const struct json_token *coarse = source->ts_us ? source->ts_us : source->ts_ms;
    uint64_t unit_ns = source->ts_us ? 1000 : 1000000;
    if (!envelope_epoch(coarse, source->ts_us ? "source.ts_us" : "source.ts_ms", unit_ns, event,
                        err))
        return false;
    uint64_t finer_ns;
    if (coarse && source->ts_ns && text_to_unsigned(source->ts_ns->text, &finer_ns) &&
        finer_ns - (uint64_t)event->time_ns < unit_ns)
        event->time_ns = (int64_t)finer_ns;
    return true;
}

/* `sequence` is the text of a JSON array of two decimal strings, either of which may be null. */
static bool read_sequence(struct slice text, uint64_t numbers[2], bool present[2])
{
    size_t element = 0;
    const char *end = text.data + text.size;
    for (const char *at = text.data; at < end; at++) {
        if (json_is_digit(*at)) {
            struct slice digits = {at, (size_t)(json_skip_digits(at, end) - at)};
            if (present[element] || !text_to_unsigned(digits, &numbers[element]))
                return false;
            present[element] = true;
            at += digits.size - 1;
        } else if (*at == ',') {
            if (element++ > 0)
                return false;
        } else if (*at != '"' && *at != '\\' && *at != '[' && *at != ']' && !strchr(" nul", *at)) {
            return false;
        }
    }
    return true;
}

static bool read_postgresql(const struct debezium_block *source, struct event *event,
                            struct error *err)
{
    uint64_t numbers[2] = {0, 0};
    bool present[2] = {false, false};
    if (source->sequence && !read_sequence(source->sequence->text, numbers, present))
        return envelope_refuse("source.sequence", "a pair of log positions", err);
    /* Some releases repeat the first element as the second, so `lsn` is believed over it. */
    if (source->lsn && !envelope_number(source->lsn, "source.lsn", &numbers[1], err))
        return false;
    if (!source->lsn && !present[1])
        return true;
    /* An incremental snapshot's row has no LSN of its own, only the place of the stream. */
    if (present[0])
        event->position =
            (struct position){{numbers[0], source->incremental ? 0 : numbers[1]}, 2, false};
    else
        event->position = (struct position){
            {numbers[1], event->snapshot || source->incremental ? 0 : numbers[1]}, 2, true};
    return true;
}

static bool read_mysql(const struct debezium_block *source, struct event *event, struct error *err)
{
    if (envelope_is_blank(source->file) || !source->pos)
        return true;
    uint64_t *parts = event->position.parts;
    if (source->file->kind != JSON_STRING ||
        !envelope_binlog_number(json_inside(source->file->text), &parts[0]))
        return envelope_refuse("source.file", "the name of a numbered binlog file", err);
    event->position.count = 3;
    if (!event->snapshot && !source->incremental)
        envelope_server(source->server_id, source->gtid, event);
    return envelope_number(source->pos, "source.pos", &parts[1], err) &&
           (!source->row || envelope_number(source->row, "source.row", &parts[2], err));
}

/* Reads three hexadecimal numbers with a separator between them. */
static bool read_triple(struct slice text, char separator, uint64_t numbers[3])
{
    for (size_t i = 0; i < 3; i++)
        if (!text_read_hex(text_take_field(&text, separator), &numbers[i]))
            return false;
    return text.data == NULL;
}

/* An LSN has 80 bits, and takes two parts. Embedded engines write "00" or "NULL" for none. */
static bool is_lsn(const struct json_token *token)
{
    return !envelope_is_blank(token) && !envelope_says(token, SLICE("\"00\"")) &&
           !envelope_says(token, SLICE("\"NULL\""));
}

static bool read_lsn(const struct json_token *token, const char *name, uint64_t parts[2],
                     struct error *err)
{
    uint64_t fields[3];
    if (!read_triple(envelope_bare(token), ':', fields) || (fields[0] | fields[1]) > UINT32_MAX)
        return envelope_refuse(name, "a log sequence number", err);
    parts[0] = fields[0] << 32 | fields[1];
    parts[1] = fields[2];
    return true;
}

static bool read_sqlserver(const struct debezium_block *source, struct event *event,
                           struct error *err)
{
    const struct json_token *commit = envelope_member(source->object, "commit_lsn");
    const struct json_token *change = envelope_member(source->object, "change_lsn");
    const struct json_token *serial = envelope_member(source->object, "event_serial_no");
    uint64_t *parts = event->position.parts;
    if (!is_lsn(commit) || (source->incremental && !is_lsn(change)))
        return true;
    event->position.count = 5;
    return read_lsn(commit, "source.commit_lsn", &parts[0], err) &&
           (!is_lsn(change) || read_lsn(change, "source.change_lsn", &parts[2], err)) &&
           (!serial || envelope_number(serial, "source.event_serial_no", &parts[4], err));
}

/* A position is bytes that order as they stand. It starts with the commit SCN, so that a snapshot's
 * SCN compares with it: 6 bytes of 29 in the first layout, and 8 of 33 in the second. */
static bool read_xstream(const struct json_token *token, struct event *event, struct error *err)
{
    struct position *position = &event->position;
    struct slice rest = envelope_bare(token);
    for (size_t width = rest.size == 58 ? 12 : 16; rest.size; width = 16) {
        struct slice digits = {rest.data, MIN(width, rest.size)};
        if (position->count == POSITION_PARTS_MAX ||
            !text_read_hex(digits, &position->parts[position->count++]))
            return envelope_refuse("source.lcr_position", "an XStream position", err);
        rest = slice_after(rest, digits.size);
    }
    return true;
}

/* The address of a redo record, such as " 0x00002a.0001f3b7.0010 ". */
static bool read_redo_address(const struct json_token *token, uint64_t parts[3], struct error *err)
{
    struct slice text = envelope_bare(token);
    while (text.size && text.data[0] == ' ')
        text = slice_after(text, 1);
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    if (slice_starts_with(text, SLICE("0x")))
        text = slice_after(text, 2);
    return read_triple(text, '.', parts) || envelope_refuse("source.rs_id", "a redo address", err);
}

static bool read_within_commit(const struct json_token *object, uint64_t scn,
                               struct position *position, struct error *err)
{
    const struct json_token *number = envelope_member(object, "txSeq");
    const struct json_token *address = envelope_member(object, "rs_id");
    const struct json_token *row = envelope_member(object, "ssn");
    position->count = number ? 2 : 6;
    if (number)
        return envelope_number(number, "source.txSeq", &position->parts[1], err);
    position->parts[1] = scn;
    return (envelope_is_blank(address) || read_redo_address(address, &position->parts[2], err)) &&
           (!row || envelope_number(row, "source.ssn", &position->parts[5], err));
}

/* An SCN that is absent is 0, as embedded engines write it. */
static bool read_scn(const struct json_token *token, const char *name, uint64_t *scn,
                     struct error *err)
{
    *scn = 0;
    return envelope_is_blank(token) || envelope_number(token, name, scn, err);
}

static bool read_oracle(const struct debezium_block *source, struct event *event, struct error *err)
{
    const struct json_token *object = source->object;
    const struct json_token *xstream = envelope_member(object, "lcr_position");
    uint64_t scn, commit_scn;
    if (!envelope_is_blank(xstream) && !event->snapshot)
        return read_xstream(xstream, event, err);
    if (!read_scn(envelope_member(object, "scn"), "source.scn", &scn, err))
        return false;
    if (event->snapshot) {
        event->position = (struct position){{scn}, scn > 0, false};
        return true;
    }
    /* An incremental snapshot's SCNs are where mining would resume, which lags behind the stream.
     */
    if (source->incremental)
        return true;
    if (!read_scn(envelope_member(object, "commit_scn"), "source.commit_scn", &commit_scn, err))
        return false;
    event->position.parts[0] = commit_scn ? commit_scn : scn;
    return !event->position.parts[0] || read_within_commit(object, scn, &event->position, err);
}

/* Without the connector's name, its fields tell. */
static enum producer_id guess_producer(const struct debezium_block *source)
{
    const struct json_token *object = source->object;
    if (source->file || source->pos || source->server_id || source->gtid)
        return PRODUCER_MYSQL;
    if (source->lsn || source->sequence)
        return PRODUCER_POSTGRESQL;
    if (envelope_member(object, "commit_lsn") || envelope_member(object, "change_lsn"))
        return PRODUCER_SQLSERVER;
    if (envelope_member(object, "scn") || envelope_member(object, "commit_scn") ||
        envelope_member(object, "lcr_position"))
        return PRODUCER_ORACLE;
    return envelope_member(object, "ord") ? PRODUCER_MONGODB : PRODUCER_OTHER_CONNECTOR;
}

static enum producer_id find_producer(const struct debezium_block *source)
{
    if (!source->connector)
        return guess_producer(source);
    enum producer_id id = 0;
    while (producers[id].connector &&
           !slice_equal(envelope_text(source->connector), slice_of(producers[id].connector)))
        id++;
    return id;
}

static bool read_position(enum producer_id id, const struct debezium_block *source,
                          struct event *event, struct error *err)
{
    switch (id) {
    case PRODUCER_POSTGRESQL:
        return read_postgresql(source, event, err);
    case PRODUCER_MYSQL:
    case PRODUCER_MARIADB:
        return read_mysql(source, event, err);
    case PRODUCER_SQLSERVER:
        return read_sqlserver(source, event, err);
    case PRODUCER_ORACLE:
        return read_oracle(source, event, err);
    default:
        return true;
    }
}

/* A statement's time is in whole seconds, so a finer one is a commit's. */
static bool read_clock(enum producer_id id, const struct debezium_block *source,
                       struct event *event, struct error *err)
{
    struct provenance *from = &event->provenance;
    const struct json_token *committed =
        id == PRODUCER_ORACLE ? envelope_member(source->object, "commit_ts_ms") : NULL;
    bool fine = event->time_ns % NANOS_PER_SECOND != 0;
    if (event->snapshot || source->incremental || event->time_ns == 0) {
        from->clock = TIME_OF_READING;
    } else if (committed) {
        from->clock = TIME_OF_COMMIT;
        from->begun_ns = event->time_ns;
        return envelope_epoch(committed, "source.commit_ts_ms", 1000000, event, err);
    } else if (fine && (from->clock == TIME_OF_EITHER || source->gtid)) {
        from->clock = TIME_OF_COMMIT;
    } else if (id == PRODUCER_MONGODB && !fine) {
        const struct json_token *ordinal = envelope_member(source->object, "ord");
        uint64_t number;
        if (ordinal && text_to_unsigned(envelope_bare(ordinal), &number) &&
            number < NANOS_PER_SECOND)
            from->ordinal = (uint32_t)number;
    }
    return true;
}

bool debezium_read_sending(const struct json_token *object, const char *name, struct event *event,
                           struct error *err)
{
    if (event->provenance.clock != TIME_OF_READING && event->kind != EVENT_TRUNCATE)
        return true;
    struct event sending = {0};
    if (!envelope_epoch(envelope_member(object, name), name, 1000000, &sending, err))
        return false;
    event->provenance.sent_ns = sending.time_ns;
    /* No row is sent before it is read: such a time has been shifted by the database's zone. */
    bool ahead = event->time_ns - NANOS_PER_SECOND > sending.time_ns;
    /* Debezium's own connectors time every change, so one of theirs that lacks it is bad. */
    bool may_lack = event->has_time || event->snapshot || !event->provenance.producer->connector;
    if (sending.time_ns && event->provenance.clock == TIME_OF_READING &&
        (ahead || (event->time_ns == 0 && may_lack))) {
        event->time_ns = sending.time_ns;
        event->has_time = true;
    }
    return true;
}

static enum snapshot_part part_of(const struct json_token *mark)
{
    return envelope_is_among(mark, WORDS("first", "first_in_data_collection")) ? SNAPSHOT_FIRST
           : envelope_is_among(mark, WORDS("last", "last_in_data_collection")) ? SNAPSHOT_LAST
                                                                               : SNAPSHOT_ROW;
}

bool debezium_read_source(const struct json_token *object, char operation, bool positioned,
                          struct event *event, struct error *err)
{
    struct debezium_block source = {.object = object};
    if (object && object->kind != JSON_OBJECT)
        return envelope_refuse("source", "an object", err);
    if (object)
        find_source_members(object, &source);
    event->connector = envelope_text(source.name);
    event->table = (struct table_name){envelope_text(source.db), envelope_text(source.schema),
                                       envelope_text(source.table)};
    /* Old MySQL connectors sent snapshot rows as inserts, marked only here. */
    bool marked = source.snapshot && !envelope_says(source.snapshot, SLICE("\"false\"")) &&
                  !envelope_says(source.snapshot, SLICE("false"));
    /* A MariaDB connector can leave the mark on streamed changes, which name their server. */
    if (operation == 'c' && source.server_id && !envelope_says(source.server_id, SLICE("0")))
        marked = false;
    source.incremental = envelope_says(source.snapshot, SLICE("\"incremental\""));
    event->snapshot = (operation == 'r' || (operation == 'c' && marked)) && !source.incremental;
    /* A flattened row may have the mark without its operation. */
    if (event->snapshot || (marked && !source.incremental && !event->operation))
        event->snapshot_part = part_of(source.snapshot);
    enum producer_id id = find_producer(&source);
    event->provenance = provenance_of(id);
    event->provenance.incremental = source.incremental;
    event->provenance.inserts = operation == 'c' && !event->snapshot;
    return read_time(&source, event, err) && read_clock(id, &source, event, err) &&
           (!positioned || read_position(id, &source, event, err));
}
