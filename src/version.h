/* The release, as in pg_penstock.control. CREATE EXTENSION fails if the two differ. */
#ifndef PENSTOCK_VERSION_H
#define PENSTOCK_VERSION_H

#define PENSTOCK_VERSION "0.1"

#endif
