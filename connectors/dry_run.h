/* dry_run.h: a broker for --dry-run, which reads the real one and changes nothing there.
 *
 * It joins no group: a join assigns it every partition. Topics that would be created or grown seem
 * to be, and are empty. What is committed to an inbox, or appended to a control topic, is delivered
 * after that topic's real records; changelog records and dead letters are dropped; and the value of
 * each feed record is printed as a line when its transaction commits. */
#pragma once

#include <stdio.h>

#include "connectors/broker.h"

/* Takes over `real`: closing the dry run closes it. */
struct broker *dry_run_open(struct broker *real, FILE *feed);
