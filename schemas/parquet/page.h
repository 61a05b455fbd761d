/* page.h: fetches pages from the file: their headers, and their bytes, checked and unpacked. */
#pragma once

#include "base/error.h"
#include "schemas/parquet/format.h"

/* What all the columns of a reader share. */
struct page_source {
    int file;
    bool sealed;
    size_t held_bytes;
    struct buffer packed;
};

struct parquet_page {
    int64_t type;
    int64_t start; /* Of its bytes, after the header. */
    size_t packed_size, size;
    bool has_crc;
    uint32_t crc;
    int64_t value_count; /* Nulls too. */
    int64_t encoding;
    int64_t definition_encoding, repetition_encoding; /* In version 1. */
    size_t definition_size, repetition_size; /* In version 2, whose levels are never packed. */
    bool bare;                               /* Nor, then, are its values. */
};

static inline bool parquet_page_has_data(const struct parquet_page *page)
{
    return page->type == PAGE_DATA || page->type == PAGE_DATA_V2;
}

/* Reads the header at `*at`, and moves that past the page, which must lie before `end`. */
bool parquet_page_next(struct page_source *source, int64_t *at, int64_t end,
                       struct parquet_page *page, struct error *err);

/* Replaces the content of `bytes`, and of `levels` with those that version 2 keeps apart. */
bool parquet_page_load(struct page_source *source, const struct parquet_page *page, int64_t codec,
                       struct buffer *levels, struct buffer *bytes, struct error *err);
