/* Tries what a scan needs of this machine, and says what is missing and how to get it. */
#ifndef PENSTOCK_CLI_PREREQUISITES_H
#define PENSTOCK_CLI_PREREQUISITES_H

#include "cli/sweep.h"

/* Returns what works. `path` may be NULL. */
struct sweep_rig prerequisites_check(struct findings *findings, const struct machine *machine,
                                     const char *path);

#endif
