/*
 * What a CPU does in its own way: moving tuple cursors, compaction, reductions and hash lookups,
 * and vector loops for the commonest values. A function that returns false has done nothing, and
 * leaves the batch to the general code.
 */
#ifndef PENSTOCK_KERNELS_CPU_H
#define PENSTOCK_KERNELS_CPU_H

#include "kernels/job.h"
#include "kernels/value.h"

#ifdef __CUDACC__
#define BY_DEVICE(on_cpu, on_gpu) (on_gpu)
#else
#define BY_DEVICE(on_cpu, on_gpu) (on_cpu)

/* ThreadSanitizer is not yet running when the loader chooses among the clones. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define FOR_EACH_CPU_LEVEL \
    __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define FOR_EACH_CPU_LEVEL __attribute__((noinline))
#endif

#ifdef __clang__
#define WITHOUT_VECTORS
#else
#define WITHOUT_VECTORS __attribute__((optimize("no-tree-vectorize")))
#endif

struct batch;

/* Masks for the first bytes of a word. */
PS_TABLE uint64_t first_bytes[16] = {0,
                                     0xff,
                                     0xffff,
                                     0xffffff,
                                     0xffffffff,
                                     0xffffffffff,
                                     0xffffffffffff,
                                     0xffffffffffffff,
                                     0xffffffffffffffff};

/* Whole blocks of this many flags are read, and a list may be written that far. */
#define LIST_BLOCK 64

/* Lists the places, from 0, of the flags that are odd. Returns their number. */
uint32_t cpu_list_flags(const uint8_t *flags, uint32_t count, uint32_t *list);

/* Closes up the lanes whose outcome is ROW_PASSED. */
void cpu_compact(struct batch *batch, const uint8_t *outcomes);

/* Moves the cursors forward to an attribute. */
void cpu_advance_cursors(struct batch *batch, uint32_t index);

/* From the cursors, if every tuple stores the attribute. */
void cpu_load_decimals(struct batch *batch, uint32_t index, uint32_t dst);

void cpu_load_cached(struct batch *batch, const struct cached_column *column, uint32_t dst);

/* What is true of all the valid values in a register. */
struct survey {
    uint32_t width; /* the bits that their magnitudes need */
    int32_t scale;  /* of decimals; -1 if they differ */
    bool all_valid;
};

struct survey cpu_survey(const struct batch *batch, uint32_t reg, bool has_scale);

/* Arithmetic that cannot overflow, on decimals of one scale or on integers. */
bool cpu_calculate(struct batch *batch, struct ps_instruction step);

/* LIKE with one pattern for all lanes, which has something to search for. */
bool cpu_like(struct batch *batch, struct ps_instruction step);

bool cpu_probe(struct batch *batch, uint32_t level);
void cpu_group_lanes(const struct batch *batch, const uint8_t *outcomes);
void cpu_merge_table(struct batch *batch, const struct table *from);

/* The one copy of the interpreter. It runs the instructions from `first` up to `end`. */
void cpu_run_steps(struct batch *batch, uint32_t first, uint32_t end);

struct survivors {
    uint32_t count;
    uint32_t first_step; /* the first instruction that is still to be run on the rows */
    uint32_t rows[MAX_PIECE_ROWS];
    uint8_t flags[MAX_PIECE_ROWS];
};

/* Lists the rows of a cached piece that pass the program's first stages. It uses the batch. */
void cpu_sieve(struct survivors *sieve, struct batch *batch, const struct cached_piece *piece);

#endif
#endif
