/* flow_files.h: how a flow's files are read. */
#pragma once

#include "connectors/path/file_source.h"
#include "processor/language/pipeline.h"
#include "processor/plan/renaming.h"

/* The result borrows from the table. */
static inline struct file_options file_options_of(const struct table *table,
                                                  const struct flow *flow, bool once)
{
    const struct source *source = flow->source;
    struct file_options options = {
        .once = once,
        .encoding = source->encoding,
        .separator = source->separator,
        .start_version = source->start.version,
        .starts_at_version = source->start.has_version,
        .check_rename = renaming_check_declared,
        .rename_context = table,
        .charset = source->charset,
        .headerless = source->headerless,
        .escape = source->escape,
        .declared = table->declared,
        .declared_count = table->declared_count,
    };
    /* A header may have names that the pipeline has since renamed, or not the key that we make. */
    options.checks_header = !table->renames.count && !flow_numbers_rows(flow);
    options.keys = table->keys;
    options.key_count = table->key_count;
    return options;
}
