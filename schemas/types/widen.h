/* widen.h: the type of a column whose source has changed it, and which still has its older rows. */
#pragma once

#include "schemas/types/type.h"

/* The narrowest type that holds the values of both; where no other does, a string. An unknown type
 * gives way to the other. */
struct type type_widen(struct type a, struct type b);
