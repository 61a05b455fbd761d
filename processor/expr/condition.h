/* condition.h: SQL's conditions over one record, in three-valued logic. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

struct condition;

/* Sets `*holds` if the condition is true: false and null are not. `values[i]` is the JSON text of
 * the flow's field number i, and is empty if that is null or absent.
 *
 * Values of one kind compare by value, and two strings that both spell ISO 8601 timestamps compare
 * as instants. As in Databricks, a string compared with a number or a boolean is cast to that kind.
 * One that cannot be, and any other mix of kinds, fails with an ERROR_RECORD that names the column
 * but not its value. Safe from any thread; comparing scalars allocates nothing in the usual case.
 */
bool condition_holds(const struct condition *condition, const struct slice *values, bool *holds,
                     struct error *err);

/* False only if the condition cannot be true, whatever the fields with empty `values` hold. */
bool condition_may_hold(const struct condition *condition, const struct slice *values);

/* Returns the name of a field that is `unknown`, and whose value could change the result; or NULL.
 */
const char *condition_hangs_on(const struct condition *condition, const struct slice *values,
                               const bool *unknown);
