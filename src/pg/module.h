/* The library as a whole. */
#ifndef PENSTOCK_PG_MODULE_H
#define PENSTOCK_PG_MODULE_H

/*
 * For every SQL function. Raises an error unless the library is preloaded, and is of the same
 * version as the script that declared the function's arguments and results.
 */
void module_check(void);

#endif
