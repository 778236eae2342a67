/* A monotonic clock in nanoseconds. */
#ifndef PENSTOCK_PG_CLOCK_H
#define PENSTOCK_PG_CLOCK_H

#include "postgres.h"

#include <time.h>

static inline uint64 clock_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64)now.tv_sec * 1000000000 + (uint64)now.tv_nsec;
}

#endif
