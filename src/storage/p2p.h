/*
 * The kernel module's client, which has drives write a file's blocks into a dma-buf. Functions
 * return -errno on failure. kmod/uapi.h has the limits and the meaning of a completion.
 */
#ifndef PENSTOCK_STORAGE_P2P_H
#define PENSTOCK_STORAGE_P2P_H

#include <stddef.h>

#include "storage/volume.h"

/* Returns a non-blocking descriptor for the other functions. */
int storage_p2p_open(void);

/* Why opening, asking about a volume or reading gave this error, and what to do about it. */
const char *storage_p2p_explain(int error);

int storage_p2p_register(int module, const struct storage_volume *volume);
int storage_p2p_unregister(int module, dev_t device);
int storage_p2p_status(int module, dev_t device, struct penstock_status *status);

/* Returns the buffer's number. The module keeps a reference of its own. */
int storage_p2p_add_buffer(int module, int dmabuf);

int storage_p2p_start(int module, const struct penstock_read *read);

/* Returns -EAGAIN if no read has finished, unless told to wait for one. */
int storage_p2p_finish(int module, struct penstock_completion *completion, bool wait);

/* Whether any of these bytes of a read, counted from its start, were left unread. */
bool storage_p2p_declined(const struct penstock_completion *completion, size_t offset,
                          size_t bytes);

/* Allocates from a dma-heap, such as a device's memory, and maps it. Returns the dma-buf. */
int storage_dma_heap_allocate(const char *heap, size_t bytes, uint8_t **memory);

#endif
