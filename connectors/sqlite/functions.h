/* functions.h: the SQL functions that a rewritten query calls. Each is described where it is. */
#pragma once

#include <sqlite3.h>

#define FUNCTION_FLAGS (SQLITE_UTF8 | SQLITE_DETERMINISTIC)

#define NOT_A_NUMBER "a calculation or a condition has a value that is not a number"

/* conversions.c: between native and tagged values; and today() and now(). */
int conversions_install(sqlite3 *database);

/* arithmetic.c: operators, rounding, sums and averages, on tagged values. */
int arithmetic_install(sqlite3 *database);

/* json_walk.c: tl_json_each and tl_json_tree, which take and give tagged values. */
int json_walk_install(sqlite3 *database);
