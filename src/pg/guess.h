/*
 * A top-N's bound, guessed from the cache's minimums and maximums before any row is read. They are
 * not confirmed against the visibility map, so only finding N rows that meet a guess proves it.
 */
#ifndef PENSTOCK_PG_GUESS_H
#define PENSTOCK_PG_GUESS_H

#include "pg/pieces.h"
#include "pg/pipeline.h"

/*
 * For some blocks, all of whose rows compete. Sets the threshold to the guess, unless it is already
 * tighter. False, with the threshold as it was, if too little is known of the key.
 */
bool guess_threshold(Threshold *threshold, const Operand *key, const Source *source,
                     BlockNumber first, BlockNumber end);

#endif
