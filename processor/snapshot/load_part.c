#include "processor/snapshot/load_part.h"

#include <assert.h>
#include <regex.h>
#include <stdlib.h>

#include "base/memory.h"
#include "processor/snapshot/load_name_plain.h"

#define UUID "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
#define UUID_SIZE 36

/* In each pattern, the second group is the mark and the third is the number. The first that fits
 * counts. Spark leaves out the numbers of empty parts, so a gap there shows nothing. */
static const struct part_writer {
    const char *pattern;
    int radix;
    unsigned start;
    bool gapless, needs_first, states_count;
} writers[] = {
    /* Beam and TensorFlow: out-00000-of-00003 */
    {"(^|[^0-9])(([0-9]+)[-_ ]?of[-_ ]?([0-9]+))", 10, .states_count = true},
    /* Redshift: 0001_part_00 */
    {"()(([0-9]{4})_part_[0-9]+)", .radix = 10},
    /* Spark, Hadoop, pyarrow, Dask and people: part-00000-UUID-c000, part-r-00000, t_part1 */
    {"(^|[^a-z])(part[-_. mr]{0,3}([0-9]+)(-tid-[0-9]+)?)", .radix = 10},
    /* BigQuery: t-000000000000 */
    {"(^|[^0-9a-f])((0000[0-9]{8}))($|\\.)", 10, .gapless = true},
    /* AWS DMS: LOAD0000000A */
    {"^()(LOAD(0000[0-9a-f]{4}))\\.", 16, 1, .gapless = true},
    /* DuckDB and Snowflake: data_0, data_0_1_0, data_UUID */
    {"^()(data_()" UUID ")\\.", .radix = 10},
    {"^()(data_([0-9]+)(_[0-9]+)*)\\.", 10, .needs_first = true},
    /* polars: 0000000a */
    {"^()((0000[0-9a-f]{4}))\\.", 16, .needs_first = true},
    /* Hive: 000000_0 */
    {"^()((0[0-9]{5})_[0-9])($|\\.|_copy_)", .radix = 10},
    /* pyarrow's write_to_dataset: HASH-0 */
    {"^()([0-9a-f]{32}-([0-9]+))\\.", .radix = 10},
};

struct part_patterns {
    regex_t writers[ARRAY_COUNT(writers)], job;
};

static void compile(regex_t *compiled, const char *pattern)
{
    int failure = regcomp(compiled, pattern, REG_EXTENDED | REG_ICASE);
    assert(!failure);
    (void)failure;
}

struct part_patterns *part_patterns_new(void)
{
    struct part_patterns *patterns = memory_alloc(sizeof *patterns);
    for (size_t i = 0; i < ARRAY_COUNT(writers); i++)
        compile(&patterns->writers[i], writers[i].pattern);
    compile(&patterns->job, "-" UUID);
    return patterns;
}

void part_patterns_free(struct part_patterns *patterns)
{
    for (size_t i = 0; i < ARRAY_COUNT(writers); i++)
        regfree(&patterns->writers[i]);
    regfree(&patterns->job);
    free(patterns);
}

/* As in part_2026-03-01, an export of a table that is called "part". */
static bool starts_date(const char *number)
{
    return name_has_year(number) && (name_count_digits(number) >= strlen("20260301") ||
                                     (number[4] && name_count_digits(number + 5)));
}

struct part_name part_name_read(const struct part_patterns *patterns, const char *base)
{
    for (size_t i = 0; i < ARRAY_COUNT(writers); i++) {
        const struct part_writer *writer = &writers[i];
        regmatch_t at[5];
        if (regexec(&patterns->writers[i], base, ARRAY_COUNT(at), at, 0) != 0)
            continue;
        bool numbered = at[3].rm_eo > at[3].rm_so;
        if (numbered && starts_date(base + at[3].rm_so))
            continue;
        uint64_t number = numbered ? strtoull(base + at[3].rm_so, NULL, writer->radix) : 0;
        struct part_name part = {{base + at[2].rm_so, (size_t)(at[2].rm_eo - at[2].rm_so)},
                                 number == writer->start,
                                 .needs_first = writer->needs_first};
        if (writer->gapless)
            part.least_count = number + 1 - writer->start;
        if (writer->states_count)
            part.least_count = strtoull(base + at[4].rm_so, NULL, 10);
        const char *rest = base + at[2].rm_eo;
        if (regexec(&patterns->job, rest, 1, at, 0) == 0)
            part.job = (struct slice){rest + at->rm_so + 1, UUID_SIZE};
        return part;
    }
    return (struct part_name){0};
}
