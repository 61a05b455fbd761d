/* change.h: one change to one key, bound to its table but not yet ranked among the key's others. */
#pragma once

#include "schemas/change/position.h"
#include "schemas/change/producer.h"
#include "schemas/change/stamp.h"

/* Where a change was read. */
struct origin {
    uint32_t flow;
    int32_t partition; /* Or a file's number. */
    int64_t offset;    /* Or a line. */
};

static inline void origin_pack(struct buffer *out, struct origin origin)
{
    pack_varint(out, origin.flow);
    pack_varint(out, (uint64_t)origin.partition);
    pack_varint(out, (uint64_t)origin.offset);
}

static inline struct origin origin_unpack(struct unpacker *in)
{
    struct origin origin;
    origin.flow = (uint32_t)unpack_varint(in);
    origin.partition = (int32_t)unpack_varint(in);
    origin.offset = (int64_t)unpack_varint(in);
    return origin;
}

/* The rows that a truncate removes. Zeroed, they are all. */
struct scope {
    uint32_t source;         /* Those of this source table, */
    uint64_t nameless_flows; /* and those of no table from the flows that have a bit here. */
};

enum change_kind {
    CHANGE_UPSERT,
    CHANGE_DELETE,
    CHANGE_TRUNCATE, /* Has no key. */
};

struct unsent;

/* What stands in for a key where the source table has none. Its numbers are hashes. */
struct row_image {
    struct slice digest; /* Of the columns that the table had at first, in hexadecimal. */
    struct slice added;  /* For each other column, 8 bytes for its name and 8 for its value. */
    uint64_t event;      /* The same when the change is sent again; 0 if nothing is. */
    uint64_t message;    /* Of its bytes. */
    uint64_t run;        /* Of the connector's run; 0 if that is not known. */
    uint64_t stream;     /* Of the source table, and of the partition in kcat's output. */
    uint64_t sent_ms;    /* By the connector's clock; 0 if that is not known. */
    bool all_filler;     /* An old image that may say nothing. */
    bool ends_snapshot;
};

struct change {
    enum change_kind kind;
    struct slice key; /* The canonical forms of the key's values, in turn. */
    struct slice row; /* Of an upsert. Unchanged cells are null, and inherited or awaited. */
    struct stamp stamp;
    struct position position;
    int64_t time_ns; /* The commit time, or a tombstone's Kafka time. */
    struct provenance provenance;
    struct slice old_image; /* A row of IMAGE_ cells (row.h), where its place is in doubt. */
    struct origin origin;
    struct slice source_name; /* Its source table: processor/fold/source_tables.h */
    uint32_t source;          /* That table's number, which the shard gives it. */
    struct scope scope;       /* Of a truncate. */
    int32_t lane; /* Changes of one lane arrive in the order written: a partition, or all files. */
    const struct row_image *image; /* NULL if the source table has a key. */
    struct slice old_key; /* Of a key change's insert that has unchanged cells; else empty. */
    enum snapshot_part snapshot_part;
    int64_t snapshot_ms;    /* Of such a part: its time, or else its record's. */
    struct unsent *unsent;  /* What only the key's stored row can settle, or NULL. See unsent.h. */
    uint32_t string_fields; /* A bit for each field of the stamp that is declared STRING. */

    bool nulls_in_doubt; /* A null in the row may be an unchanged large array. See unsent.h. */
    bool enveloped;      /* Its format has log positions, though this change may lack one. */
    bool by_log;         /* It has no sequence value of its own: its stamp is `time_ns`. */
    bool snapshot;       /* A row of a snapshot that is not incremental. */
    bool tombstone;
    bool creates; /* An upsert that Debezium does not call an update. */
    bool partial; /* The row has unchanged cells. */
    bool open;    /* So are the columns past its end. */
    bool by_rule; /* A rule leaves them unchanged, and none was a placeholder. */
    bool departs; /* The delete of a key change. */
    bool leads;   /* It precedes the other changes at its position. */
    bool yields;  /* A leading delete that is void if its key has a change at its position. */
    bool renews;  /* In type 2 it opens a version, even with an equal row. */
    bool marked;  /* Its sequence is in a flat format's marks, which a delete has too. */
};

/* One key change, by its old key and its place in the log, which both of its halves know. */
struct key_change {
    struct slice key, place;
};
