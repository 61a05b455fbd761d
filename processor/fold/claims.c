#include "processor/fold/claims.h"

#include "processor/fold/fold_internal.h"
#include "processor/fold/source_tables.h"

/* Beyond this, a key forgets its oldest claim. */
#define CLAIMS_MAX 8

/* Turns from here on follow those that are flows' numbers. */
#define FIRST_LATE_TURN 64

struct row_claim {
    uint32_t source;
    uint32_t turn; /* Among several flows, it orders changes of one stamp in the flow's place. */
    bool live;
    int64_t time_ms;  /* When the table came to have the row, or ceased to. */
    int64_t since_ms; /* Once it has ceased: when it came to have the row, or 0 if not known. */
};

struct claims {
    struct row_claim items[CLAIMS_MAX];
    size_t count;
};

static const struct entry *last_entry(const struct fold *fold)
{
    return fold->held.count ? &fold->held.items[fold->held.count - 1] : NULL;
}

static void end_claim(struct row_claim *claim, int64_t time_ms)
{
    if (claim->live || time_ms > claim->time_ms)
        claim->since_ms = claim->live ? claim->time_ms : 0;
    claim->live = false;
    claim->time_ms = time_ms;
}

/* A truncate that is read late may lie within what seemed one stay. */
static void end_if_truncated(const struct truncates *truncates, struct row_claim *claim)
{
    for (size_t i = 0; i < truncates->count; i++) {
        const struct truncate *truncate = &truncates->items[i];
        bool own = truncate->scope.source == 0 || truncate->scope.source == claim->source;
        if (!own || truncate->withdrawn)
            continue;
        if (claim->live && truncate->time_ms >= claim->time_ms)
            end_claim(claim, truncate->time_ms);
        else if (truncate->time_ms >= claim->since_ms && truncate->time_ms < claim->time_ms)
            claim->since_ms = 0;
    }
}

static void load(struct fold *fold, struct claims *claims)
{
    const struct entry *last = last_entry(fold);
    struct unpacker in = {.rest = fold->summary.claims};
    claims->count = 0;
    if (in.rest.size == 0 && last && last->source)
        claims->items[claims->count++] = (struct row_claim){last->source, last->origin.flow,
                                                            entry_is_live(last), last->time_ms, 0};
    while (in.rest.size && !in.failed && claims->count < CLAIMS_MAX) {
        struct row_claim *claim = &claims->items[claims->count++];
        claim->source = (uint32_t)unpack_varint(&in);
        claim->turn = (uint32_t)unpack_varint(&in);
        claim->live = unpack_byte(&in);
        claim->time_ms = unpack_signed(&in);
        claim->since_ms = unpack_signed(&in);
    }
    for (size_t i = 0; i < claims->count; i++) {
        struct row_claim *claim = &claims->items[i];
        in.failed |= claim->source == 0 || claim->source > fold->sources->numbered.count;
        end_if_truncated(fold->truncates, claim);
    }
    if (in.failed) {
        fold->damaged = true;
        claims->count = 0;
    }
}

static void save(struct fold *fold, const struct claims *claims)
{
    fold->scratch.size = 0;
    for (const struct row_claim *at = claims->items; at < claims->items + claims->count; at++) {
        pack_varint(&fold->scratch, at->source);
        pack_varint(&fold->scratch, at->turn);
        buffer_append_byte(&fold->scratch, at->live);
        pack_signed(&fold->scratch, at->time_ms);
        pack_signed(&fold->scratch, at->since_ms);
    }
    fold->summary.claims = arena_copy(&fold->arena, buffer_slice(&fold->scratch));
}

static enum kinship kinship_of(const struct fold *fold, const struct row_claim *claim,
                               uint32_t source)
{
    return source_tables_kinship(fold->sources, claim->source, source);
}

static struct row_claim *find(struct claims *claims, uint32_t source)
{
    for (size_t i = 0; i < claims->count; i++)
        if (claims->items[i].source == source)
            return &claims->items[i];
    return NULL;
}

/* Tables of one database share a log, so they share a turn, and positions order their changes. Any
 * other newcomer follows those before it. */
static struct row_claim *add(const struct fold *fold, struct claims *claims,
                             const struct change *change)
{
    struct row_claim claim = {change->source, change->origin.flow, false, INT64_MIN, 0};
    for (size_t i = 0; i < claims->count; i++) {
        const struct row_claim *other = &claims->items[i];
        enum kinship kinship = kinship_of(fold, other, change->source);
        if (kinship == KIN_DATABASE || kinship == KIN_TWIN) {
            claim.turn = other->turn;
            break;
        }
        if (kinship == KIN_NONE)
            claim.turn = MAX(MAX(claim.turn, other->turn + 1), FIRST_LATE_TURN);
    }
    if (claims->count == CLAIMS_MAX)
        memmove(claims->items, claims->items + 1, --claims->count * sizeof claim);
    claims->items[claims->count] = claim;
    return &claims->items[claims->count++];
}

static int64_t time_of(const struct change *change)
{
    return change->time_ns / 1000000;
}

/* A connector that was renamed goes on with the rows that it sent under its old name: it updates
 * them, deletes them, or reads them again as they are. A second database would insert its own. */
static bool succeeds(const struct fold *fold, const struct row_claim *claim,
                     const struct change *change)
{
    const struct entry *last = last_entry(fold);
    return claim->source < change->source && kinship_of(fold, claim, change->source) == KIN_TWIN &&
           (!change->creates || (last && row_equal(last->row, change->row)));
}

static bool has_passed_on(const struct row_claim *claim, const struct change *change)
{
    return change->kind == CHANGE_DELETE && time_of(change) == claim->time_ms;
}

/* Whether positions can put the change in its place among those of the claim's table. */
static bool shares_log(const struct fold *fold, const struct row_claim *claim,
                       const struct change *change)
{
    enum kinship kinship = kinship_of(fold, claim, change->source);
    return kinship == KIN_DATABASE ? change->position.count > 0 : kinship != KIN_NONE;
}

uint32_t claims_victim(struct fold *fold, const struct change *change)
{
    struct claims claims;
    load(fold, &claims);
    const struct row_claim *own = find(&claims, change->source);
    if (own && time_of(change) <= own->time_ms)
        return 0;
    for (const struct row_claim *at = claims.items; at < claims.items + claims.count; at++) {
        if (at == own || !at->live || time_of(change) < at->time_ms)
            continue;
        /* The row has passed to this table already, and the other's delete may be on its way. */
        if (own && own->live && own->time_ms >= at->time_ms)
            continue;
        enum kinship kinship = kinship_of(fold, at, change->source);
        if ((kinship == KIN_NONE || kinship == KIN_TWIN) && !has_passed_on(at, change) &&
            !succeeds(fold, at, change))
            return at->source;
    }
    return 0;
}

/* Another database may be on another server, whose positions say nothing of this one's. The rank
 * notices that in a change that is later, or that names its server. Any other has only its time. */
static const struct change *without_foreign_position(struct fold *fold, const struct claims *claims,
                                                     const struct change *change)
{
    if (fold->ordering == ORDER_SHARED || change->provenance.server)
        return change;
    for (const struct row_claim *at = claims->items; at < claims->items + claims->count; at++) {
        if (at->source == change->source || time_of(change) > at->time_ms ||
            kinship_of(fold, at, change->source) != KIN_NONE)
            continue;
        struct change *timed = arena_alloc(&fold->arena, sizeof *timed);
        *timed = *change;
        timed->position = (struct position){0};
        return timed;
    }
    return change;
}

const struct change *claims_take(struct fold *fold, const struct change *change)
{
    bool live = change->kind == CHANGE_UPSERT;
    if (change->source == 0)
        return change;
    struct claims claims;
    load(fold, &claims);
    struct row_claim *own = find(&claims, change->source);
    own = own ? own : add(fold, &claims, change);
    if (time_of(change) >= own->time_ms && !live)
        end_claim(own, time_of(change));
    else if (time_of(change) >= own->time_ms && !own->live)
        *own = (struct row_claim){own->source, own->turn, true, time_of(change), 0};
    bool applies = true;
    for (struct row_claim *at = claims.items; at < claims.items + claims.count; at++) {
        if (at == own || !at->live)
            continue;
        if (succeeds(fold, at, change))
            end_claim(at, MAX(at->time_ms, own->time_ms));
        else if (has_passed_on(at, change) && !shares_log(fold, at, change))
            applies = false;
    }
    fold->turn = own->turn;
    save(fold, &claims);
    return applies ? without_foreign_position(fold, &claims, change) : NULL;
}

static bool overlaps(const struct row_claim *holder, const struct row_claim *rival,
                     const struct entry *last)
{
    if (!holder->live)
        return !rival->live && holder->since_ms && rival->since_ms &&
               holder->since_ms < rival->time_ms && rival->since_ms < holder->time_ms;
    /* Whatever the times say, the table must show the holder's row. */
    return rival->live || rival->time_ms > holder->time_ms || rival->source == last->source;
}

struct dispute claims_dispute(struct fold *fold)
{
    struct claims claims;
    load(fold, &claims);
    const struct row_claim *end = claims.items + claims.count;
    const struct entry *last = last_entry(fold);
    for (const struct row_claim *holder = claims.items; last && holder < end; holder++) {
        for (const struct row_claim *rival = claims.items; rival < end; rival++) {
            if (rival != holder && overlaps(holder, rival, last) &&
                kinship_of(fold, holder, rival->source) != KIN_BACKFILL)
                return (struct dispute){holder->source, rival->source};
        }
    }
    return (struct dispute){0};
}
