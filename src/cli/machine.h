/*
 * What topology, bandwidth and doctor share: their options, and the machine that they describe.
 * Bad input ends the program with a message and EXIT_USAGE.
 */
#ifndef PENSTOCK_CLI_MACHINE_H
#define PENSTOCK_CLI_MACHINE_H

#include <json-c/json.h>

#include "storage/route.h"

#define MACHINE_JSON_STYLE \
    (JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE)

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

struct machine {
    struct pcie_topology *topology;
    struct pcie_set gpus;  /* those that work; in a copied tree, all */
    struct phrase no_cuda; /* why CUDA has none, if so */
    const char *heap;      /* a dma-heap whose device is the only GPU, or NULL */
    struct route_policy policy;
};

/* A command accepts the options that its help text lists, and a path if that says [PATH]. */
struct options machine_parse_options(int argc, char **argv, const char *help);

struct machine machine_open(const struct options *options);
struct pcie_topology *machine_read_topology(const struct options *options);

/* NULL if `file` is. */
struct measurements *machine_load(const struct machine *machine, const char *file);

/* Prints and releases it. */
void machine_print_json(json_object *json);

/* These give JSON's null for what is unknown: an empty text, a number below `least`. */
void machine_put_text(json_object *object, const char *key, const char *text);
void machine_put_number(json_object *object, const char *key, int64_t number, int64_t least);

#endif
