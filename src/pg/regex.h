/* Turns a regular expression into LIKE patterns, one of which every string that it matches fits. */
#ifndef PENSTOCK_PG_REGEX_H
#define PENSTOCK_PG_REGEX_H

#include "postgres.h"

#include "nodes/pg_list.h"

typedef struct LikePattern {
    const char *text;
    bool exact; /* a string that fits it also matches the regular expression */
} LikePattern;

/* A list of LikePattern. NIL if the expression is invalid, or no pattern would rule out much. */
List *regex_as_patterns(const char *regex, bool ignore_case, Oid collation);

#endif
