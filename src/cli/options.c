#include "cli/options.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/transfer.h"
#include "cli/units.h"

#define DEFAULT_SECONDS 0.5
#define MAX_SECONDS 600

static void add_step(struct steps *steps, uint32_t value)
{
    unsigned at = 0;

    while (at < steps->count && steps->at[at] < value)
        at++;
    if (at < steps->count && steps->at[at] == value)
        return;
    if (steps->count == SWEEP_MAX_STEPS)
        errx(EXIT_USAGE, "a sweep has at most %d sizes and as many depths", SWEEP_MAX_STEPS);
    memmove(&steps->at[at + 1], &steps->at[at], (steps->count++ - at) * sizeof(value));
    steps->at[at] = value;
}

static uint32_t parse_size(const char *text)
{
    double bytes;

    if (!units_parse_bytes(text, &bytes))
        errx(EXIT_USAGE, "\"%s\" is not a size; write it like 64k, 64KB or 1 MiB", text);
    if (bytes < TRANSFER_ALIGNMENT || bytes > SWEEP_MAX_REQUEST_BYTES ||
        (uint32_t)bytes % TRANSFER_ALIGNMENT)
        errx(EXIT_USAGE, "the size \"%s\" must be a multiple of %s, up to %s", text,
             phrase_size(TRANSFER_ALIGNMENT).text, phrase_size(SWEEP_MAX_REQUEST_BYTES).text);
    return (uint32_t)bytes;
}

static uint32_t parse_depth(const char *text)
{
    double depth;

    if (!units_parse_count(text, &depth) || depth < 1 || depth > SWEEP_MAX_DEPTH)
        errx(EXIT_USAGE, "the depth \"%s\" must be a whole number from 1 to %d", text,
             SWEEP_MAX_DEPTH);
    return (uint32_t)depth;
}

static void parse_steps(char *list, uint32_t (*parse)(const char *), struct steps *steps)
{
    while (list)
        add_step(steps, parse(strsep(&list, ",")));
}

static double parse_time(const char *text)
{
    double seconds;

    if (!units_parse_seconds(text, &seconds) || seconds < 0.001 || seconds > MAX_SECONDS)
        errx(EXIT_USAGE, "the time \"%s\" must be from 1ms to %ds, written like 500ms or 2 s", text,
             MAX_SECONDS);
    return seconds;
}

static void apply_option(struct options *options, int code, char *value)
{
    // clang-format off
    switch (code) {
    case 'a': options->all = true; break;
    case 'c': options->compare = value; break;
    case 'd': parse_steps(value, parse_depth, &options->depths); break;
    case 'D': options->dot = true; break;
    case 'g': options->gpus = value; break;
    case 'H': options->heap = value; break;
    case 'j': options->json = true; break;
    case 'l': options->load = value; break;
    case 'n': options->no_measure = true; break;
    case 'r': options->root = value; break;
    case 's': options->save = value; break;
    case 'S': options->same_socket = true; break;
    case 't': options->seconds = parse_time(value); break;
    case 'z': parse_steps(value, parse_size, &options->sizes); break;
    default: break;
    }
    // clang-format on
}

struct options options_parse(int argc, char **argv, const char *help)
{
    static const struct option known[] = {
        {"help", no_argument, NULL, 'h'},          {"all", no_argument, NULL, 'a'},
        {"compare", required_argument, NULL, 'c'}, {"depths", required_argument, NULL, 'd'},
        {"dot", no_argument, NULL, 'D'},           {"gpus", required_argument, NULL, 'g'},
        {"json", no_argument, NULL, 'j'},          {"load", required_argument, NULL, 'l'},
        {"no-measure", no_argument, NULL, 'n'},    {"root", required_argument, NULL, 'r'},
        {"save", required_argument, NULL, 's'},    {"same-socket", no_argument, NULL, 'S'},
        {"time", required_argument, NULL, 't'},    {"sizes", required_argument, NULL, 'z'},
        {"heap", required_argument, NULL, 'H'},
    };
    struct option accepted[sizeof(known) / sizeof(known[0]) + 1] = {known[0]};
    struct options options = {.seconds = DEFAULT_SECONDS};

    for (size_t i = 1, count = 1; i < sizeof(known) / sizeof(known[0]); i++)
        if (strstr(help, phrase_of("  --%s ", known[i].name).text))
            accepted[count++] = known[i];
    for (int code; (code = getopt_long(argc, argv, "h", accepted, NULL)) != -1;) {
        if (code == '?')
            errx(EXIT_USAGE, "see \"penstock %s --help\"", argv[0]);
        if (code == 'h') {
            fputs(help, stdout);
            exit(EXIT_SUCCESS);
        }
        apply_option(&options, code, optarg);
    }
    if (optind < argc && strstr(help, "[PATH]"))
        options.path = argv[optind++];
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument \"%s\"; see \"penstock %s --help\"", argv[optind],
             argv[0]);
    if (options.root && (options.path || options.heap))
        errx(EXIT_USAGE, "a PATH or a heap is on this machine, so it cannot go with --root");
    return options;
}
