/*
 * lab-probe, which uses the kernel module directly in the lab's guest. Its files hold a pattern
 * that depends on a seed and the offset, so it can check any byte with no second read.
 */
#ifndef PENSTOCK_LAB_PROBE_H
#define PENSTOCK_LAB_PROBE_H

#include <stdint.h>

#include "storage/p2p.h"

#define HEAP "/dev/lab_bar0"
#define POISON 0xA5

/* The module, with one buffer in the stand-in's BAR. */
struct session {
    int module;
    int dmabuf;
    uint32_t buffer;
    uint8_t *memory;
};

/* Exits unless the result, of a system call or as -errno, is success. */
long must(long result, const char *what);
uint64_t parse_size(const char *text);
uint64_t next_random(uint64_t *state);
struct session open_session(size_t bytes);
bool has_pattern(const uint8_t *at, uint64_t seed, uint64_t offset, size_t bytes);
bool is_poison(const uint8_t *at, size_t bytes);

void probe_read(char **arguments);
void probe_refusals(char **arguments);
void probe_fuzz(char **arguments);

#endif
