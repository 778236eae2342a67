#include "target.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "protocol/program.h"

#define SEEDS_OPTION "--seeds="
#define WINDOW_BYTES 16

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static const char *seed_directory;

void target_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void target_add_seed(const void *bytes, size_t size)
{
    static unsigned count;
    char path[PATH_MAX];

    if (!seed_directory)
        return;
    snprintf(path, sizeof(path), "%s/%u", seed_directory, count++);

    FILE *file = fopen(path, "w");
    REQUIRE(file && fwrite(bytes, size, 1, file) == 1 && fclose(file) == 0);
}

size_t input_take(struct input *input, void *to, size_t bytes)
{
    bytes = MIN(bytes, input->size);
    memcpy(to, input->data, bytes);
    input->data += bytes;
    input->size -= bytes;
    return bytes;
}

uint8_t *copy_with_slack(const void *bytes, size_t size, uint8_t filler)
{
    uint8_t *copy = malloc(size + PS_READ_SLACK);

    memcpy(copy, bytes, size);
    memset(copy + size, filler, PS_READ_SLACK);
    return copy;
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    for (int i = 1; i < *argc; i++)
        if (strncmp((*argv)[i], SEEDS_OPTION, strlen(SEEDS_OPTION)) == 0)
            seed_directory = (*argv)[i] + strlen(SEEDS_OPTION);
    target_start();
    return 0;
}

/*
 * The inputs are full of offsets, which an insertion ruins, and of zeros that nothing reads. So
 * most mutations keep the size, and fall near a byte that is in use.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (size <= WINDOW_BYTES || rand_r(&seed) % 8 == 0)
        return LLVMFuzzerMutate(data, size, max_size);

    size_t at = (size_t)rand_r(&seed) % size;
    for (int tries = 0; tries < 8 && !data[at]; tries++)
        at = (size_t)rand_r(&seed) % size;

    if (rand_r(&seed) % 4 == 0) {
        static const int32_t edges[] = {0, 0, 1, -1, INT16_MAX, 1 << 16, INT32_MAX, INT32_MIN};

        memcpy(data + MIN(at, size - sizeof(*edges)), &edges[rand_r(&seed) % 8],
               1 << rand_r(&seed) % 3);
        return size;
    }

    size_t before = (size_t)rand_r(&seed) % WINDOW_BYTES;
    uint8_t *start = data + MIN(at - MIN(at, before), size - WINDOW_BYTES);
    uint8_t window[WINDOW_BYTES];

    memcpy(window, start, WINDOW_BYTES);
    if (LLVMFuzzerMutate(window, WINDOW_BYTES, WINDOW_BYTES) == WINDOW_BYTES)
        memcpy(start, window, WINDOW_BYTES);
    else
        data[at] = (uint8_t)rand_r(&seed);
    return size;
}
