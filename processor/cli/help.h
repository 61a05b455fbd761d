/* help.h: --help and --version, written from the tables of commands and flags. */
#pragma once

#include "processor/cli/call.h"

#define TIDELINE_VERSION "0.1.0"

void help_print(const struct call *call);
void help_print_version(FILE *out);
