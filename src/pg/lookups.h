/* The tables that some operators consult, as bytea constants. operators.h has their formats. */
#ifndef PENSTOCK_PG_LOOKUPS_H
#define PENSTOCK_PG_LOOKUPS_H

#include "postgres.h"

#include "nodes/primnodes.h"
#include "pgtime.h"

/* A zone's offsets: always if it has only one, and else at least from 1900 to 2100. */
const Const *lookup_zone(const pg_tz *zone);

/* The place of each of an enum's labels in its order. */
const Const *lookup_enum(Oid type);

/* A "char" as an integer, a fixed-length value as a bytea, and any other as it is. */
const Const *lookup_plain(const Const *value);

/* Hashed sets of such Consts, of which there is at least one and none is NULL. */
const Const *lookup_integers(List *members);
const Const *lookup_strings(List *members, bool unpadded);

#endif
