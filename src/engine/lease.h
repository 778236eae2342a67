/*
 * Keeps memory that has been given up until the tasks that may be reading it are done. A task takes
 * one lease on a whole column, where a count on each of its pieces would cost more than a GPU's
 * scan.
 */
#ifndef PENSTOCK_ENGINE_LEASE_H
#define PENSTOCK_ENGINE_LEASE_H

#include <stddef.h>
#include <stdint.h>

struct heap;
struct lease;

/*
 * `current` is the owner's, and starts as NULL. The owner's lock must cover these two, and it ends
 * by releasing `*current`.
 */
struct lease *lease_take(struct lease **current);
/* Frees the memory once every lease taken so far has been released. */
void lease_retire(struct lease **current, struct heap *heap, uint8_t *memory, size_t bytes);

/* From any thread. It may be NULL. */
void lease_release(struct lease *lease);

#endif
