/* help.h: --help and --version, written from the tables of commands and flags. */
#pragma once

#include "processor/cli/call.h"

#define TIDELINE_VERSION "0.1.0"
#define HELP_SUMMARY "show a command's own flags"

void help_print(const struct call *call);
void help_print_version(FILE *out);

/* Appends the flag's summary, with its default. */
void help_describe_flag(struct buffer *out, const struct flag *flag);
