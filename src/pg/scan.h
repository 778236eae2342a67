/* The PenstockScan executor node. */
#ifndef PENSTOCK_PG_SCAN_H
#define PENSTOCK_PG_SCAN_H

#include "postgres.h"

#include "nodes/extensible.h"

#define PENSTOCK_SCAN_NAME "PenstockScan"

extern const CustomScanMethods penstock_scan_methods;

#endif
