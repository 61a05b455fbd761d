/* missing_keys.c: the commands that close or keep the keys that a snapshot lacks. */
#include "processor/admin/missing_keys.h"
#include "base/log.h"
#include "processor/cli/dead_letters.h"

static bool choose(const struct call *call, enum missing_keys choice, struct error *err)
{
    const char *snapshot = call->operands[1];
    struct view *view = stored_open(call, err);
    const struct table_view *table = view ? stored_read_table(view, call->operands[0], err) : NULL;
    bool done = table && missing_keys_check(view, table, snapshot, err) &&
                (!call_has(call, FLAG_EXECUTE) ||
                 missing_keys_send(view, table->name, snapshot, choice, err));
    if (done) {
        log_info("table \"%s\" %s the keys that snapshot %s lacks, and goes on", table->name,
                 choice == MISSING_KEYS_CLOSE ? "deletes" : "keeps", snapshot);
        dead_letters_log_outcome(call, view);
    }
    stored_close(view);
    return done;
}

bool command_close_missing(const struct call *call, struct error *err)
{
    return choose(call, MISSING_KEYS_CLOSE, err);
}

bool command_keep_missing(const struct call *call, struct error *err)
{
    return choose(call, MISSING_KEYS_KEEP, err);
}
