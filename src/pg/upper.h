/* Offers paths that end a pipeline in aggregates, in DISTINCT, or in a top-N. */
#ifndef PENSTOCK_PG_UPPER_H
#define PENSTOCK_PG_UPPER_H

void upper_install_hooks(void);

#endif
