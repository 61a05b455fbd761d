/* bind_identity.c: what a record shows of whether the table's key still tells the source's rows
 * apart. The shard judges that against what it has seen before (shard/identity.c). */
#include "processor/bind/bind_internal.h"
#include "processor/expr/numeral.h"
#include "processor/language/spelling.h"
#include "schemas/envelope/envelope.h"

static enum key_fit find_fit(struct binder *binder)
{
    const struct slice *names;
    size_t count = bind_source_key(binder, &names);
    size_t shared = 0;
    bool in_row = false;
    for (size_t i = 0; i < count; i++) {
        const struct member *member = members_named(&binder->members, names[i]);
        bool is_key = member->is_key || kafka_key_is_alias(&binder->key_rules, names[i]);
        shared += is_key;
        in_row |= !is_key && members_token(&binder->members, member);
    }
    if (count == 0)
        return binder->event.row && bind_lacks_key(binder) && binder->table->key_count == 0
                   ? KEY_FIT_NONE
                   : KEY_FIT_UNKNOWN;
    if (shared == count)
        return shared == binder->route->key_count ? KEY_FIT_SAME : KEY_FIT_FEWER;
    /* A Kafka key need not be made of columns at all. */
    return in_row || shared == binder->route->key_count || binder->table->key_count == 0
               ? KEY_FIT_OTHER
               : KEY_FIT_UNKNOWN;
}

enum key_fit bind_key_fit(struct binder *binder)
{
    const struct record *record = binder->record;
    if (!binder->format || binder->flow->source->trusts_keys)
        return KEY_FIT_UNKNOWN;
    if (key_pattern_matches(&binder->key_pattern, record))
        return binder->key_fit;
    if (!record->key.data && !binder->format->enveloped)
        return KEY_FIT_UNKNOWN;
    binder->key_fit = find_fit(binder);
    key_pattern_take(&binder->key_pattern, bind_kafka_key(binder), record);
    return binder->key_fit;
}

/* Whether the connector may be this one. A flattened row seldom says. */
static bool may_be_from(const struct binder *binder, struct slice connector)
{
    const struct json_token *named = envelope_member(binder->event.source, "connector");
    return !named || slice_equal(envelope_bare(named), connector);
}

static bool is_empty_string(struct slice text)
{
    return slice_equal(text, SLICE("\"\""));
}

/* PostgreSQL logs only the replica identity of a deleted row. If the Kafka key has other columns,
 * Debezium fills them with zeros. A real key can be zero too, so that needs a second sign: a logged
 * column outside the key. Under WHERE it is no sign, since the table may rightly lack the row. */
static bool may_have_filler_key(struct binder *binder)
{
    bool (*may_be_filler)(struct slice text) = binder->format->may_be_filler;
    bool zero = false, empty = false, logged = false;
    for (size_t i = 0; may_be_filler && i < binder->route->key_count; i++) {
        zero |= may_be_filler(binder->key_values[i]);
        empty |= is_empty_string(binder->key_values[i]);
    }
    if (!zero || !may_be_from(binder, SLICE("postgresql")))
        return false;
    for (size_t i = 0; !binder->flow->where && i < binder->members.row.count; i++) {
        const struct member *member = binder->members.row.items[i].member;
        logged |= !member->is_key && member->token && !may_be_filler(member->token->text);
    }
    return logged || empty;
}

/* Whether a key column could change while the Kafka key stays, and the record not say so. */
static bool may_drift(struct binder *binder, enum key_fit fit)
{
    const struct format *format = binder->format;
    if ((fit != KEY_FIT_FEWER && fit != KEY_FIT_OTHER) || !binder->event.operation ||
        !(format->key_row || format == &format_flattened ||
          (format->may_be_filler && may_be_from(binder, SLICE("postgresql")))))
        return false;
    const struct kafka_key *kafka_key = bind_kafka_key(binder);
    bool outside = false;
    for (size_t i = 0; i < binder->route->key_count; i++) {
        if (kafka_key->values.items[i].size)
            continue;
        /* A key with metadata in it is meant to differ from change to change. */
        if (!members_token(&binder->members, binder->key_members[i]) &&
            bind_is_metadata(binder, binder->key_members[i]->name))
            return false;
        outside = true;
    }
    return outside;
}

void bind_identity(struct binder *binder, struct binding *binding)
{
    if (binder->flow->source->trusts_keys)
        return;
    const struct event *event = &binder->event;
    struct identity *identity = &binding->identity;
    identity->filler = event->kind == EVENT_DELETE && may_have_filler_key(binder);
    identity->may_drift = may_drift(binder, identity->fit);
    identity->unwitnessed = identity->may_drift && event_updates(event) && binding->count == 1;
}

static const char *kind_name(enum value_kind kind)
{
    return kind == VALUE_NUMBER    ? "a number"
           : kind == VALUE_TEXT    ? "a text"
           : kind == VALUE_BOOLEAN ? "a boolean"
                                   : "an object or array";
}

static enum value_kind kind_of(struct slice text)
{
    enum json_kind kind = json_kind_of(text);
    return kind == JSON_NUMBER    ? VALUE_NUMBER
           : kind == JSON_STRING  ? VALUE_TEXT
           : kind == JSON_BOOLEAN ? VALUE_BOOLEAN
                                  : VALUE_NESTED;
}

/* A database's column has one type, but plain rows may mix 7 with "abc", which is no number's twin.
 */
static bool is_plain_word(const struct binder *binder, struct slice text)
{
    struct numeral numeral;
    return !(binder->format && binder->format->enveloped) && json_kind_of(text) == JSON_STRING &&
           !numeral_parse(json_inside(text), &numeral);
}

static bool check_kind(const struct binder *binder, size_t column, struct slice text,
                       enum value_kind earlier, struct error *err)
{
    const struct member *member = binder->key_members[column];
    enum value_kind kind = kind_of(text);
    /* In MongoDB, "7" and 7 are two documents. */
    if (kind == earlier || member->declared || slice_equal(member->name, SLICE("_id")) ||
        (earlier == VALUE_NUMBER && is_plain_word(binder, text)))
        return true;
    error_set(err, ERROR_RECORD, "mixed_key",
              "the key column \"%s\" is %s, where earlier it was %s", binder->route->keys[column],
              kind_name(kind), kind_name(earlier));
    error_detail(err, "Values of different kinds are different keys, so one row could be "
                      "stored twice.");
    return error_hint(err,
                      "Declare the column's type in CREATE STREAMING TABLE, as BIGINT or "
                      "STRING, or as VARIANT if they are different keys.\nThen use `tideline "
                      "replay PIPELINE --table %s --from source --execute`, and run again.",
                      binder->table->name);
}

bool bind_check_kinds(const struct binder *binder, struct error *err)
{
    struct slice kinds = binder->route->kinds;
    for (size_t i = 0; i < kinds.size; i++)
        if (!check_kind(binder, i, binder->key_values[i], (enum value_kind)kinds.data[i], err))
            return false;
    return true;
}

bool bind_check_like(struct binder *binder, struct slice key, struct slice stored,
                     struct error *err)
{
    for (size_t i = 0; key.size && stored.size; i++) {
        struct slice value = value_take(&key);
        enum value_kind earlier = value_kind_of(value_take(&stored));
        if (value_kind_of(value) == earlier)
            continue;
        binder->text.size = 0;
        value_write(&binder->text, value, JSON_SPELLING_PLAIN);
        if (!check_kind(binder, i, buffer_slice(&binder->text), earlier, err))
            return false;
    }
    return true;
}

void bind_spell_source_key(struct binder *binder, const struct record *record, struct buffer *out)
{
    struct arena arena = {0};
    struct binding binding;
    struct error ignored;
    const struct slice *names;
    bind_record(binder, record, &arena, &binding, &ignored);
    size_t count = bind_source_key(binder, &names);
    const char **texts = arena_zeroed(&arena, count, sizeof *texts);
    for (size_t i = 0; i < count; i++)
        texts[i] = arena_text(&arena, names[i]);
    if (count)
        spell_columns(out, texts, count, SPELLING_READABLE);
    arena_free(&arena);
}
