/* What the fuzz targets share: libFuzzer's entry points, seed files, and memory that ASan bounds.
 */
#ifndef PENSTOCK_FUZZ_TARGET_H
#define PENSTOCK_FUZZ_TARGET_H

#include <stddef.h>
#include <stdint.h>

#define REQUIRE(condition) ((condition) ? (void)0 : target_fail(#condition, __FILE__, __LINE__))

[[noreturn]] void target_fail(const char *condition, const char *file, int line);

/* Each target defines these. The first runs once, and calls target_add_seed(). */
void target_start(void);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes a file to the directory that --seeds= names, if it was given. */
void target_add_seed(const void *bytes, size_t size);

struct input {
    const uint8_t *data;
    size_t size;
};

/* Moves up to `bytes` from the front of an input, and returns how many there were. */
size_t input_take(struct input *input, void *to, size_t bytes);

/* A copy on the heap, followed by PS_READ_SLACK bytes of `filler` and by nothing else. */
uint8_t *copy_with_slack(const void *bytes, size_t size, uint8_t filler);

#endif
