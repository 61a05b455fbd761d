/* wildcard.h: a flow INTO *. */
#pragma once

#include "processor/flow/pattern.h"
#include "processor/flow/pipeline.h"

struct wildcard {
    struct pattern *pattern;
    struct table model; /* It has no name, and its one flow reads the pattern. */
};
