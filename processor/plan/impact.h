/* impact.h: in what a table differs from the meaning that its rows were stored under. */
#pragma once

#include "processor/language/pipeline.h"

struct impact {
    bool scd_type, keys, sequence;
    bool sources;  /* A flow was removed, or reads another topic. */
    bool flows;    /* Their number. */
    bool rules;    /* Which changes are taken, and as what: WHERE, APPLY AS and the like. */
    bool declared; /* The declared columns, or what becomes of others. */
    bool widened;  /* COLUMNS picks what was not stored. */
    bool deletes;
    bool deletes_lost;   /* They were ignored, and so not stored. */
    bool surrogate_lost; /* The surrogate key is gone, or has another name. */
};

struct impact impact_of(const char *stored, const struct table *table);

/* Why the table's stored changes cannot give its rows, as a clause; or NULL if they can. */
const char *impact_needs_source(const struct impact *impact, const struct table *table);
