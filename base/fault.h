/* fault.h: named steps at which a test can kill the process.
 *
 * With TIDELINE_FAULT=NAME:N in the environment, the process sends itself SIGKILL the Nth time that
 * it reaches the step NAME. Otherwise a fault point does nothing. */
#pragma once

void fault_point(const char *name);
