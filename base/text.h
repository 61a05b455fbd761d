/* text.h: UTF-8, names that ignore case, and near misses. */
#pragma once

#include "base/buffer.h"

/* Takes one character off the front of non-empty text. A stray byte stands for itself. */
uint32_t text_take_character(struct slice *text);

void text_append_character(struct buffer *out, uint32_t character);

/* Appends `name` in lower case: a column's identity. */
void text_fold(struct buffer *out, struct slice name);

bool text_equal_folded(struct slice a, struct slice b);

/* Orders an array of terminated texts by their bytes, for qsort and bsearch. */
int text_compare_pointed(const void *a, const void *b);

/* Returns the word that `typed` most likely misspells, or NULL if none is near. */
const char *text_nearest(struct slice typed, const char *const *words, size_t count);

/* Reads digits and nothing else. False if there are none or the number passes 64 bits. */
bool text_to_unsigned(struct slice digits, uint64_t *number);
