/* penstock topology: the tree as text, as a Graphviz picture, or as JSON. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/machine.h"
#include "cli/output.h"

static const char help[] =
    "Usage: penstock topology [OPTION...]\n\n"
    "Shows how drives, arrays, switches, root ports, sockets and GPUs are connected.\n"
    "ACS and the payload and read-request sizes need root, and read \"unknown\" without it.\n\n"
    "  --all          every PCI device, not only those on the way to a drive or GPU\n"
    "  --dot          a picture for Graphviz: penstock topology --dot | dot -Tsvg >topology.svg\n"
    "  --json         the same facts for programs; what is unknown is null\n"
    "  --heap DEVICE  show the PCI device of this dma-heap as a GPU\n"
    "  --root DIR     read a copy of another machine's sys/ and proc/\n";

struct view {
    const struct pcie_topology *topology;
    const struct pcie_device *begin, *end; /* of the topology's devices */
    bool all;
};

static bool is_endpoint(const struct pcie_device *device)
{
    return device->kind == PCIE_DRIVE || device->kind == PCIE_GPU;
}

static unsigned endpoints_below(const struct view *view, const struct pcie_device *top)
{
    unsigned count = 0;

    for (const struct pcie_device *device = view->begin; device < view->end; device++) {
        count += is_endpoint(device) && pcie_is_below(device, top);
    }
    return count;
}

static bool is_shown(const struct view *view, const struct pcie_device *device)
{
    return view->all || endpoints_below(view, device) > 0;
}

/* The next child of `parent`, or with none of the root complex `root`, from `from` on. */
static const struct pcie_device *next_child(const struct view *view, const struct pcie_device *from,
                                            const struct pcie_device *parent, const char *root)
{
    for (; from < view->end; from++)
        if (from->parent == parent && strcmp(from->root, root) == 0 && is_shown(view, from))
            return from;
    return NULL;
}

static bool opens_root_complex(const struct view *view, const struct pcie_device *device)
{
    const struct pcie_device *first = next_child(view, view->begin, NULL, device->root);

    return first && first == device;
}

static const char *or_unknown(const char *text)
{
    return text[0] ? text : "unknown";
}

static struct phrase number_text(int number)
{
    return number < 0 ? phrase_of("unknown") : phrase_of("%d", number);
}

static struct phrase size_text(uint64_t bytes)
{
    return bytes ? phrase_size(bytes) : phrase_of("unknown");
}

static struct phrase root_title(const struct pcie_device *device)
{
    return phrase_of("root complex %s", or_unknown(device->root));
}

static struct phrase root_facts(const struct pcie_device *device)
{
    return phrase_of("socket %s, NUMA node %s", number_text(device->socket).text,
                     number_text(device->numa_node).text);
}

static struct phrase title(const struct pcie_device *device)
{
    return phrase_of("%s %s%s%s", pcie_kind_name(device->kind), device->address,
                     device->disk[0] ? " " : "", device->disk);
}

static struct phrase link_facts(const struct view *view, const struct pcie_device *device,
                                const char *separator)
{
    struct phrase text = phrase_of("link %s", pcie_link_text(device->link).text);
    unsigned sharers = endpoints_below(view, device);

    if (device->max_link.lanes)
        phrase_add(&text, " (max %s)", pcie_link_text(device->max_link).text);
    if (sharers > 1)
        phrase_add(&text, "%sshared by %u", separator, sharers);
    return text;
}

static const char *acs_text(const struct pcie_device *port)
{
    return port->acs == PCIE_ACS_UNKNOWN    ? "ACS unknown"
           : port->acs == PCIE_ACS_REDIRECT ? "ACS redirects"
                                            : "ACS off";
}

static void print_endpoint(const struct view *view, const struct pcie_device *device,
                           const char *indent)
{
    printf(": %s\n%s  %s", device->model, indent, link_facts(view, device, ", ").text);
    if (device->kind == PCIE_GPU)
        printf(", BAR1 %s", size_text(device->bar1_bytes).text);
    printf("\n%s  payload %s, read request %s, IOMMU %s\n", indent,
           size_text(device->payload_bytes).text, size_text(device->read_request_bytes).text,
           or_unknown(device->iommu));
}

static void print_children(const struct view *view, const struct pcie_device *parent,
                           const char *root, const char *indent)
{
    const struct pcie_device *next = next_child(view, view->begin, parent, root);

    for (const struct pcie_device *device; (device = next);) {
        next = next_child(view, device + 1, parent, root);

        struct phrase deeper = phrase_of("%s%s", indent, next ? "│  " : "   ");
        printf("%s%s %s", indent, next ? "├─" : "└─", title(device).text);
        if (is_endpoint(device))
            print_endpoint(view, device, deeper.text);
        else if (!pcie_has_uplink(device))
            printf(": %s\n", acs_text(device));
        else
            printf(": %s\n", device->kind == PCIE_OTHER ? device->model
                                                        : link_facts(view, device, ", ").text);
        print_children(view, device, root, deeper.text);
    }
}

static void print_tree(const struct view *view)
{
    bool any = false;

    for (const struct pcie_device *device = view->begin; device < view->end; device++) {
        if (!opens_root_complex(view, device))
            continue;
        printf("%s: %s\n", root_title(device).text, root_facts(device).text);
        print_children(view, NULL, device->root, "");
        any = true;
    }
    if (!any)
        puts("There is no drive or GPU on PCI.");
    for (unsigned i = 0; i < view->topology->volume_count; i++)
        if (view->topology->volumes[i].stacked)
            printf("volume %s\n", route_volume_text(&view->topology->volumes[i]).text);
}

/* For use inside a quoted string. */
static struct phrase escaped(const char *text)
{
    struct phrase result = {""};

    for (; *text; text++)
        phrase_add(&result, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    return result;
}

static void draw_device(const struct view *view, const struct pcie_device *device)
{
    const char *colour = device->kind == PCIE_GPU           ? "#c8e6c9"
                         : device->kind == PCIE_DRIVE       ? "#bbdefb"
                         : device->acs == PCIE_ACS_REDIRECT ? "#ffe0b2"
                                                            : "white";
    const char *detail = !pcie_has_uplink(device) ? acs_text(device) : device->model;

    if (opens_root_complex(view, device))
        printf("  \"%s\" [label=\"%s\\n%s\", fillcolor=\"#e0e0e0\"]\n", root_title(device).text,
               root_title(device).text, root_facts(device).text);
    printf("  \"%s\" [label=\"%s\\n%s\", fillcolor=\"%s\"]\n", device->address,
           escaped(title(device).text).text, escaped(detail).text, colour);
    printf("  \"%s\" -- \"%s\" [label=\" %s\"]\n",
           device->parent ? device->parent->address : root_title(device).text, device->address,
           pcie_has_uplink(device) ? link_facts(view, device, "\\n").text : "");
}

static void print_dot(const struct view *view)
{
    puts("graph topology {\n"
         "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11]\n"
         "  edge [fontname=Helvetica, fontsize=9]");
    for (const struct pcie_device *device = view->begin; device < view->end; device++) {
        if (is_shown(view, device))
            draw_device(view, device);
    }
    for (unsigned i = 0; i < view->topology->volume_count; i++) {
        const struct pcie_volume *volume = &view->topology->volumes[i];
        struct phrase name = escaped(volume->name);

        if (!volume->stacked)
            continue;
        printf("  \"%s\" [label=\"%s\\n%s\", shape=cylinder, fillcolor=\"#fff9c4\"]\n", name.text,
               name.text, escaped(volume->level).text);
        for (unsigned drive = 0; drive < volume->drives.count; drive++)
            printf("  \"%s\" -- \"%s\" [style=dashed]\n", volume->drives.at[drive]->address,
                   name.text);
    }
    puts("}");
}

static void put_link(json_object *object, const char *key, struct pcie_link link)
{
    json_object *value = link.lanes ? json_object_new_object() : NULL;

    if (value) {
        json_object_object_add(value, "gigatransfers", json_object_new_double(link.gigatransfers));
        output_put_number(value, "lanes", link.lanes, 1);
    }
    json_object_object_add(object, key, value);
}

static json_object *device_json(const struct view *view, const struct pcie_device *device)
{
    json_object *object = json_object_new_object();

    output_put_text(object, "address", device->address);
    output_put_text(object, "kind", pcie_kind_name(device->kind));
    output_put_text(object, "model", device->model);
    output_put_text(object, "parent", device->parent ? device->parent->address : "");
    output_put_text(object, "root_complex", device->root);
    output_put_number(object, "socket", device->socket, 0);
    output_put_number(object, "numa_node", device->numa_node, 0);
    put_link(object, "link", device->link);
    put_link(object, "max_link", device->max_link);
    output_put_number(object, "shared_by", endpoints_below(view, device), 0);
    json_object_object_add(object, "acs_redirects",
                           device->acs == PCIE_ACS_UNKNOWN
                               ? NULL
                               : json_object_new_boolean(device->acs == PCIE_ACS_REDIRECT));
    output_put_number(object, "payload_bytes", device->payload_bytes, 1);
    output_put_number(object, "read_request_bytes", device->read_request_bytes, 1);
    output_put_text(object, "iommu", device->iommu);
    if (device->kind == PCIE_GPU)
        output_put_number(object, "bar1_bytes", (int64_t)device->bar1_bytes, 1);
    if (device->kind == PCIE_DRIVE)
        output_put_text(object, "disk", device->disk);
    return object;
}

static json_object *volume_json(const struct pcie_volume *volume)
{
    json_object *object = json_object_new_object(), *drives = json_object_new_array();

    for (unsigned i = 0; i < volume->drives.count; i++)
        json_object_array_add(drives, json_object_new_string(volume->drives.at[i]->address));
    output_put_text(object, "name", volume->name);
    output_put_text(object, "level", volume->level);
    json_object_object_add(object, "drives", drives);
    return object;
}

static void print_json(const struct view *view)
{
    json_object *json = json_object_new_object();
    json_object *devices = json_object_new_array(), *volumes = json_object_new_array();

    for (const struct pcie_device *device = view->begin; device < view->end; device++) {
        if (is_shown(view, device))
            json_object_array_add(devices, device_json(view, device));
    }
    for (unsigned i = 0; i < view->topology->volume_count; i++)
        json_object_array_add(volumes, volume_json(&view->topology->volumes[i]));
    output_put_number(json, "sockets", view->topology->socket_count, 1);
    json_object_object_add(json, "devices", devices);
    json_object_object_add(json, "volumes", volumes);
    output_json(json);
}

int command_topology(int argc, char **argv)
{
    struct options options = options_parse(argc, argv, help);

    if (options.json && options.dot)
        errx(EXIT_USAGE, "choose one of --json and --dot");

    struct pcie_topology *topology = machine_read_topology(&options);
    struct view view = {topology, topology->devices, topology->devices + topology->device_count,
                        options.all};
    (options.json ? print_json : options.dot ? print_dot : print_tree)(&view);
    pcie_free(topology);
    return EXIT_SUCCESS;
}
