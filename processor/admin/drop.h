/* drop.h: removes all that is stored of a table, but not its feeds. The session must be one that
 * writes.
 *
 * With brokers the topics go first, and the definition last. A table that is killed in between has
 * lost its changelog, which stops it, and is never taken for a new one. */
#pragma once

#include "processor/repair/session.h"

/* Whether a drop of that table has begun here, and may be given again. */
bool drop_has_begun(struct repair_session *session, const char *table);

bool drop_table(struct repair_session *session, const char *table, struct error *err);

/* Fails if the pipeline names the table. */
bool drop_check_unnamed(const struct pipeline *pipeline, const char *typed, struct error *err);

/* The stored name of the table. It fails if there is none, or if a pattern still gives it. */
const char *drop_find(struct repair_session *session, const char *typed, struct error *err);
