/* penstock doctor: gathers the facts, applies the rules, and reports. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/prerequisites.h"
#include "cli/rules.h"
#include "engine/host.h"

static const char help[] =
    "Usage: penstock doctor [OPTION...] [PATH]\n\n"
    "Checks what peer-to-peer reads need, measures for some seconds, and names the bottleneck, "
    "its\n"
    "remedy and the route to take. PATH is a table's file or a directory, such as the data\n"
    "directory, and is only read. Without it every volume is examined, and none is measured.\n\n"
    "  --load FILE     use what \"penstock bandwidth --save\" kept, instead of measuring\n"
    "  --no-measure    judge by the topology alone\n"
    "  --time TIME     for each point measured (500ms)\n"
    "  --compare FILE  report what is slower than in this file, beyond the noise\n"
    "  --gpus LIST     allow only the GPUs with these PCI addresses\n"
    "  --same-socket   allow only GPUs on the drives' socket\n"
    "  --heap DEVICE   read into a PCI device's dma-heap, in place of any GPU\n"
    "  --root DIR      examine a copy of another machine's sys/ and proc/\n"
    "  --json          the findings and routes, for programs\n\n"
    "Exit status: 0 healthy, 1 warnings, 2 bad input or a failure, 3 a prerequisite is missing.\n";

struct report {
    struct findings findings;
    struct route *routes;
    struct pcie_volume *volumes; /* one for each route */
    unsigned route_count;
};

static void examine_volume(struct report *report, struct route_question question,
                           const struct pcie_volume *volume)
{
    struct route *route = &report->routes[report->route_count];

    report->volumes[report->route_count++] = *volume;
    question.volume = volume;
    *route = route_choose(&question);
    rules_check_way(&report->findings, &question, route);
    rules_check_volume_rates(&report->findings, &question, route);
}

static void examine(struct report *report, const struct machine *machine,
                    const struct sweep_rig *rig, const struct measurements *measurements)
{
    const struct pcie_topology *topology = machine->topology;
    struct route_question question = {
        .topology = topology,
        .gpus = rig->gpus,
        .measurements = measurements,
        .policy = machine->policy,
        .obstacle = rig->obstacle.text[0] ? rig->obstacle.text : NULL,
    };

    report->routes = host_allocate((topology->volume_count + 1) * sizeof(*report->routes));
    report->volumes = host_allocate((topology->volume_count + 1) * sizeof(*report->volumes));
    for (unsigned i = 0; i < rig->gpus.count; i++) {
        rules_check_links(&report->findings, rig->gpus.at[i]);
        rules_check_gpu_rates(&report->findings, measurements, rig->gpus.at[i]);
    }
    if (rig->source)
        examine_volume(report, question, &rig->source->volume);
    for (unsigned i = 0; !rig->source && i < topology->volume_count; i++)
        if (!topology->volumes[i].member)
            examine_volume(report, question, &topology->volumes[i]);
}

static void print_json(const struct report *report)
{
    json_object *json = json_object_new_object(), *routes = json_object_new_array();

    for (unsigned i = 0; i < report->route_count; i++) {
        const struct route *route = &report->routes[i];
        json_object *object = json_object_new_object();

        output_put_text(object, "volume", report->volumes[i].name);
        output_put_text(object, "drives", route->drives.text);
        output_put_text(object, "gpu", route->gpu ? route->gpu->address : "");
        output_put_number(object, "numa_node", route->numa_node, 0);
        json_object_object_add(object, "peer_to_peer",
                               json_object_new_boolean(route->peer_to_peer));
        output_put_text(object, "path", route->path.text);
        output_put_text(object, "reason", route->reason.text);
        json_object_array_add(routes, object);
    }
    output_put_number(json, "status", findings_status(&report->findings), 0);
    json_object_object_add(json, "findings", findings_to_json(&report->findings));
    json_object_object_add(json, "routes", routes);
    output_json(json);
}

static void print_text(const struct report *report)
{
    findings_print(&report->findings);
    for (unsigned i = 0; i < report->route_count; i++) {
        const struct route *route = &report->routes[i];
        const char *way = !route->gpu           ? "to the CPU"
                          : route->peer_to_peer ? "peer-to-peer"
                                                : "staged through RAM";

        putchar('\n');
        findings_print_paragraph("route", phrase_of("%s, %s", route->drives.text, way).text);
        findings_print_paragraph("via", route->path.text);
        findings_print_paragraph("why", route->reason.text);
    }
}

int command_doctor(int argc, char **argv)
{
    struct options options = options_parse(argc, argv, help);
    bool measuring = !options.load && !options.no_measure && !options.root;

    if (options.compare && !measuring && !options.load)
        errx(EXIT_USAGE, "with nothing measured, --compare needs --load");

    struct machine machine = machine_open(&options);
    struct measurements *before = machine_load(&machine, options.compare);
    struct measurements *now = machine_load(&machine, options.load);
    struct report report = {};
    struct sweep_rig rig = {.gpus = machine.gpus};

    if (options.root)
        findings_add(
            &report.findings, FINDING_NOTE, "copy",
            phrase_of("This is a copy of a machine, so its prerequisites are taken as met"), "");
    else
        rig = prerequisites_check(&report.findings, &machine, options.path);
    if (measuring)
        now = sweep_run(machine.topology, &rig, &options, !before);
    examine(&report, &machine, &rig, now);
    if (before && !rules_compare(&report.findings, before, now))
        errx(EXIT_USAGE, RULES_INCOMPARABLE, options.compare);
    (options.json ? print_json : print_text)(&report);
    return findings_status(&report.findings);
}
