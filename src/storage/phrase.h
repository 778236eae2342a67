/* Bounded text for people, passed by value so that it can be built inside an argument list. */
#ifndef PENSTOCK_STORAGE_PHRASE_H
#define PENSTOCK_STORAGE_PHRASE_H

#include <stdint.h>

/* What does not fit is cut off. Control characters become '?', so it is always one line. */
struct phrase {
    char text[1024];
};

[[gnu::format(printf, 1, 2)]]
struct phrase phrase_of(const char *format, ...);
[[gnu::format(printf, 2, 3)]]
void phrase_add(struct phrase *phrase, const char *format, ...);

/* Adds `item`, after `separator` unless it is the first. */
void phrase_join(struct phrase *phrase, const char *separator, const char *item);

struct phrase phrase_rate(double bytes_per_second); /* "6.30 GB/s" */
struct phrase phrase_size(uint64_t bytes);          /* "64 KiB" */
struct phrase phrase_time(double seconds);          /* "85 us" */

#endif
