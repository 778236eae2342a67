/*
 * The options of topology, bandwidth and doctor. Bad input ends the program with a message and
 * EXIT_USAGE.
 */
#ifndef PENSTOCK_CLI_OPTIONS_H
#define PENSTOCK_CLI_OPTIONS_H

#include <stdint.h>

#define SWEEP_MAX_STEPS 16
#define SWEEP_MAX_DEPTH 256
#define SWEEP_MAX_REQUEST_BYTES (64 << 20)

/* Ascending; empty asks for the defaults. */
struct steps {
    unsigned count;
    uint32_t at[SWEEP_MAX_STEPS];
};

struct options {
    const char *path, *root, *gpus, *heap, *save, *load, *compare;
    bool json, dot, all, same_socket, no_measure;
    struct steps sizes, depths;
    double seconds;
};

/* A command accepts the options that its help text lists, and a path if that says [PATH]. */
struct options options_parse(int argc, char **argv, const char *help);

#endif
