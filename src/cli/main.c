/* penstock: the operator's tool. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "cli/commands.h"
#include "version.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"doctor", command_doctor, "check the prerequisites, and name the bottleneck"},
    {"topology", command_topology, "show how drives and GPUs are connected"},
    {"map", command_map, "show where a file's blocks are on the drives"},
    {"bandwidth", command_bandwidth, "measure the paths between drives, RAM and GPUs"},
    {"register", command_register, "allow peer-to-peer reads from a volume (as root)"},
};

#define COMMAND_COUNT (sizeof(commands) / sizeof(commands[0]))

static void print_usage(FILE *to)
{
    fputs("Usage: penstock COMMAND [OPTION...]\n\n", to);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(to, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\n\"penstock COMMAND --help\" describes one, and \"penstock --version\" names the "
          "release.\n",
          to);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";

    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(name, "--version") == 0) {
        puts("penstock " PENSTOCK_VERSION);
        return 0;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcasecmp(name, commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    if (argc > 1)
        fprintf(stderr, "penstock: unknown command \"%s\"\n", name);
    print_usage(stderr);
    return EXIT_USAGE;
}
