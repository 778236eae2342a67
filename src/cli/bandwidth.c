/* penstock bandwidth: measure, show, save and compare. */
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/chart.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/prerequisites.h"
#include "cli/rules.h"

static const char help[] =
    "Usage: penstock bandwidth [OPTION...] [PATH]\n\n"
    "Measures RAM to each GPU, back, and both at once. With a file or directory, also measures "
    "its\n"
    "drives to RAM and to each GPU, alone and together. The drives are only read.\n\n"
    "  --sizes LIST    request sizes, such as 64k,1MiB (drives: 8k,64k,512k; GPUs: 64k,1M,16M)\n"
    "  --depths LIST   requests in flight for each drive or direction (1,8,32; GPUs: 1,2,4)\n"
    "  --time TIME     for each point (500ms)\n"
    "  --gpus LIST     only the GPUs with these PCI addresses\n"
    "  --heap DEVICE   read into a PCI device's dma-heap, in place of any GPU\n"
    "  --save FILE     keep the measurements\n"
    "  --compare FILE  report what is slower than in this file, beyond the noise\n"
    "  --load FILE     show saved measurements instead of measuring\n"
    "  --root DIR      with --load: they are from the machine whose sys/ and proc/ are copied "
    "here\n"
    "  --json          print what --save keeps, and the findings\n\n"
    "Exit status: 0 done, 1 slower than --compare's file, 2 bad input or a failure.\n";

/* Better now than after a minute of measuring. */
static void check_destination(const char *file)
{
    struct phrase directory = phrase_of("%s", file);
    struct stat status;
    bool exists = stat(file, &status) == 0;

    if (exists && !S_ISREG(status.st_mode))
        errx(EXIT_USAGE, "cannot save to \"%s\": it is not a regular file", file);
    if (access(dirname(directory.text), W_OK) != 0)
        err(EXIT_USAGE, "cannot save to \"%s\"", file);
}

/* A reader sees the old file or the new, never part of one. */
static void save(const struct measurements *measurements, const char *name)
{
    struct phrase partial = phrase_of("%s.%d", name, getpid());
    json_object *json = measure_to_json(measurements);
    FILE *file = fopen(partial.text, "wxe");

    if (!file)
        err(EXIT_USAGE, "cannot save to \"%s\"", name);
    if (fprintf(file, "%s\n", json_object_to_json_string_ext(json, OUTPUT_JSON_STYLE)) < 0 ||
        fclose(file) != 0 || rename(partial.text, name) != 0) {
        warn("cannot save to \"%s\"", name);
        unlink(partial.text);
        exit(EXIT_USAGE);
    }
    json_object_put(json);
}

static struct measurements *measure(const struct machine *machine, const struct options *options)
{
    struct findings findings = {};
    struct sweep_rig rig = prerequisites_check(&findings, machine, options->path);

    for (unsigned i = 0; i < findings.count; i++)
        if (findings.at[i].level == FINDING_MISSING)
            warnx("%s", findings.at[i].text.text);
    free(findings.at);
    if (options->path && !rig.reads)
        errx(EXIT_USAGE, "cannot measure \"%s\": %s", options->path,
             rig.source->files.count ? "it cannot be read directly" : SOURCE_TOO_SMALL);
    if (!rig.reads && rig.gpus.count == 0)
        errx(EXIT_USAGE, "there is nothing to measure: give a PATH to measure its drives");
    return sweep_run(machine->topology, &rig, options, false);
}

static void print(const struct measurements *measurements, const struct findings *findings,
                  bool as_json)
{
    if (as_json) {
        json_object *json = measure_to_json(measurements);

        json_object_object_add(json, "findings", findings_to_json(findings));
        output_json(json);
        return;
    }
    chart_print(measurements);
    if (findings->count)
        putchar('\n');
    findings_print(findings);
}

int command_bandwidth(int argc, char **argv)
{
    struct options options = options_parse(argc, argv, help);

    if (options.root && !options.load)
        errx(EXIT_USAGE, "a copy of a machine cannot be measured: --root needs --load");
    if (options.load && options.path)
        errx(EXIT_USAGE, "--load measures nothing, so it takes no PATH");
    if (options.save)
        check_destination(options.save);

    struct machine machine = machine_open(&options);
    struct measurements *before = machine_load(&machine, options.compare);
    struct measurements *now =
        options.load ? machine_load(&machine, options.load) : measure(&machine, &options);
    struct findings findings = {};

    if (options.save)
        save(now, options.save);

    bool comparable = !before || rules_compare(&findings, before, now);
    print(now, &findings, options.json);
    if (!comparable)
        errx(EXIT_USAGE, RULES_INCOMPARABLE, options.compare);
    return findings_status(&findings);
}
