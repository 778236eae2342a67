/*
 * Rewrites each stage of a program so that it loads its columns in the order of a tuple, and
 * computes nothing twice.
 */
#ifndef PENSTOCK_PG_STREAMLINE_H
#define PENSTOCK_PG_STREAMLINE_H

#include "pg/builder.h"

void streamline(Builder *builder);

#endif
