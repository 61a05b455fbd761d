#include "processor/init/sample.h"

#include <stdlib.h>

void sample_free(struct sample *sample)
{
    free(sample->records.items);
    arena_free(&sample->arena);
}
