#include "storage/pci.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <pci/pci.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "storage/pci_sysfs.h"

#define DEVICES "sys/bus/pci/devices"
#define LEGACY_CONFIG_BYTES 256

struct address {
    unsigned domain, bus, slot, function;
};

static bool parse_address(const char *text, struct address *address)
{
    int end = 0;

    if (sscanf(text, " %x:%x:%x.%x %n", &address->domain, &address->bus, &address->slot,
               &address->function, &end) != 4) {
        address->domain = 0;
        sscanf(text, " %x:%x.%x %n", &address->bus, &address->slot, &address->function, &end);
    }
    return end > 0 && !text[end] && address->bus <= 0xff && address->slot <= 0x1f &&
           address->function <= 7;
}

static struct phrase spell_address(const struct address *address)
{
    return phrase_of("%04x:%02x:%02x.%x", address->domain, address->bus, address->slot,
                     address->function);
}

struct phrase pcie_attribute(const struct pcie_topology *topology, const char *format, ...)
{
    char path[PATH_MAX], line[512] = "";
    int prefix = snprintf(path, sizeof(path), "%s/", topology->root.text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path + prefix, sizeof(path) - prefix, format, arguments);
    va_end(arguments);

    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof(line), file))
            line[0] = '\0';
        fclose(file);
    }

    int length = (int)strlen(line);
    while (length > 0 && isspace((unsigned char)line[length - 1]))
        length--;
    return phrase_of("%.*s", length, line);
}

static struct phrase attribute_of(const struct pcie_topology *topology,
                                  const struct pcie_device *device, const char *name)
{
    return pcie_attribute(topology, DEVICES "/%s/%s", device->address, name);
}

glob_t pcie_list(const struct pcie_topology *topology, const char *pattern)
{
    struct phrase path = {""};
    glob_t found = {};

    for (const char *c = topology->root.text; *c; c++)
        phrase_add(&path, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    phrase_add(&path, "/%s", pattern);
    glob(path.text, 0, NULL, &found);
    return found;
}

static size_t count_matches(const struct pcie_topology *topology, const char *pattern)
{
    glob_t found = pcie_list(topology, pattern);
    size_t count = found.gl_pathc;

    globfree(&found);
    return count;
}

static struct pcie_device *find(const struct pcie_topology *topology, const char *text)
{
    struct address address;

    if (!parse_address(text, &address))
        return NULL;

    struct phrase spelled = spell_address(&address);
    for (unsigned i = 0; i < topology->device_count; i++)
        if (strcmp(topology->devices[i].address, spelled.text) == 0)
            return &topology->devices[i];
    return NULL;
}

const struct pcie_device *pcie_find(const struct pcie_topology *topology, const char *address)
{
    return find(topology, address);
}

struct pcie_device *pcie_enclosing_device(const struct pcie_topology *topology, const char *path)
{
    char real[PATH_MAX];
    struct pcie_device *device = NULL;

    if (!realpath(path, real))
        return NULL;
    *strrchr(real, '/') = '\0';
    for (char *slash; !device && (slash = strrchr(real, '/')); *slash = '\0')
        device = find(topology, slash + 1);
    return device;
}

static void read_root_bus(struct pcie_device *device, const char *path)
{
    char real[PATH_MAX];
    unsigned domain, bus;

    if (!realpath(path, real))
        return;
    for (const char *at = real; (at = strstr(at, "/pci")) && !device->root[0]; at++)
        if (sscanf(at, "/pci%x:%x", &domain, &bus) == 2)
            COPY(device->root, phrase_of("%04x:%02x", domain, bus).text);
}

int pcie_number_or_unknown(struct phrase text)
{
    return text.text[0] ? (int)strtol(text.text, NULL, 10) : -1;
}

static int socket_of_node(const struct pcie_topology *topology, int node)
{
    struct phrase cpus = pcie_attribute(topology, "sys/devices/system/node/node%d/cpulist", node);
    /* Firmware gives no node where there is only one socket to be on. */
    int cpu = topology->socket_count == 1 ? 0 : pcie_number_or_unknown(cpus);

    return pcie_number_or_unknown(
        pcie_attribute(topology, "sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu));
}

static unsigned count_sockets(const struct pcie_topology *topology)
{
    glob_t files = pcie_list(topology, "sys/devices/system/cpu/cpu*/topology/physical_package_id");
    int seen[PCIE_SET_CAPACITY];
    unsigned count = 0;

    for (size_t i = 0; i < files.gl_pathc && count < PCIE_SET_CAPACITY; i++) {
        const char *name = files.gl_pathv[i] + strlen(topology->root.text);
        unsigned at = 0;

        seen[count] = pcie_number_or_unknown(pcie_attribute(topology, "%s", name));
        while (seen[at] != seen[count])
            at++;
        count += at == count;
    }
    globfree(&files);
    return count;
}

static struct pcie_link read_link(const struct pcie_topology *topology,
                                  const struct pcie_device *device, const char *which)
{
    struct phrase speed = attribute_of(topology, device, phrase_of("%s_link_speed", which).text);
    struct phrase width = attribute_of(topology, device, phrase_of("%s_link_width", which).text);
    struct pcie_link link = {strtod(speed.text, NULL), strtoul(width.text, NULL, 10)};

    /* A device that is powered down reads as all ones. */
    return link.gigatransfers > 0 && link.lanes > 0 && link.lanes <= 32 ? link
                                                                        : (struct pcie_link){};
}

static const char *read_iommu(const struct pcie_topology *topology,
                              const struct pcie_device *device)
{
    struct phrase type = attribute_of(topology, device, "iommu_group/type");

    if (strcmp(type.text, "identity") == 0)
        return "passthrough";
    if (strncmp(type.text, "DMA", 3) == 0)
        return "translated";
    return count_matches(topology, phrase_of(DEVICES "/%s/iommu_group", device->address).text)
               ? ""
               : "off";
}

/* NVIDIA's BAR1, the window onto its memory, is the second region, wherever its slot is. */
static uint64_t read_bar1(const struct pcie_topology *topology, const struct pcie_device *device)
{
    FILE *file = fopen(
        phrase_of("%s/" DEVICES "/%s/resource", topology->root.text, device->address).text, "re");
    unsigned long long start, end;
    uint64_t bytes = 0;
    unsigned regions = 0;

    if (!file)
        return 0;
    for (int slot = 0; slot < 6 && fscanf(file, "%llx %llx %*x", &start, &end) == 2; slot++)
        if (end > start && ++regions == 2)
            bytes = end - start + 1;
    fclose(file);
    return bytes;
}

/* Without CAP_SYS_ADMIN the kernel shows only the header, and all of this stays unknown. */
static void read_config(struct pci_dev *config, struct pcie_device *device)
{
    uint8_t probe[LEGACY_CONFIG_BYTES];

    if (!pci_read_block(config, 0, probe, sizeof(probe)))
        return;

    struct pci_cap *express = pci_find_cap(config, PCI_CAP_ID_EXP, PCI_CAP_NORMAL);
    if (!express) {
        device->acs = PCIE_ACS_DIRECT;
        return;
    }

    unsigned control = pci_read_word(config, (int)express->addr + PCI_EXP_DEVCTL);
    device->payload_bytes = 128u << ((control & PCI_EXP_DEVCTL_PAYLOAD) >> 5);
    device->read_request_bytes = 128u << ((control & PCI_EXP_DEVCTL_READRQ) >> 12);
    if (!pci_read_block(config, LEGACY_CONFIG_BYTES, probe, 4))
        return;

    struct pci_cap *acs = pci_find_cap(config, PCI_EXT_CAP_ID_ACS, PCI_CAP_EXTENDED);
    unsigned enabled = acs ? pci_read_word(config, (int)acs->addr + PCI_ACS_CTRL) : 0;
    device->acs = enabled & (PCI_ACS_CTRL_REQ_RED | PCI_ACS_CTRL_CMPLT_RED | PCI_ACS_CTRL_EGRESS)
                      ? PCIE_ACS_REDIRECT
                      : PCIE_ACS_DIRECT;
}

static enum pcie_kind kind_of_class(unsigned class, uint16_t vendor)
{
    if (class == PCI_CLASS_BRIDGE_PCI)
        return PCIE_BRIDGE;
    if (class == 0x0108)
        return PCIE_DRIVE;
    return class >> 8 == PCI_BASE_CLASS_DISPLAY && vendor == PCIE_VENDOR_NVIDIA ? PCIE_GPU
                                                                                : PCIE_OTHER;
}

static void read_device(const struct pcie_topology *topology, struct pci_access *library,
                        struct pcie_device *device)
{
    struct address at;

    device->vendor = strtoul(attribute_of(topology, device, "vendor").text, NULL, 16);
    device->product = strtoul(attribute_of(topology, device, "device").text, NULL, 16);
    device->kind = kind_of_class(
        strtoul(attribute_of(topology, device, "class").text, NULL, 16) >> 8, device->vendor);
    device->numa_node = pcie_number_or_unknown(attribute_of(topology, device, "numa_node"));
    device->socket = socket_of_node(topology, device->numa_node);
    device->link = read_link(topology, device, "current");
    device->max_link = read_link(topology, device, "max");
    device->bar1_bytes = read_bar1(topology, device);
    COPY(device->iommu, read_iommu(topology, device));
    pci_lookup_name(library, device->model, sizeof(device->model), PCI_LOOKUP_DEVICE,
                    device->vendor, device->product);
    if (!parse_address(device->address, &at))
        return;

    struct pci_dev *config =
        pci_get_dev(library, (int)at.domain, (int)at.bus, (int)at.slot, (int)at.function);
    read_config(config, device);
    pci_free_dev(config);
}

static void ignore_warning(char *format, ...)
{
    (void)format;
}

static bool has_bridge_below(const struct pcie_topology *topology, const struct pcie_device *device)
{
    for (unsigned i = 0; i < topology->device_count; i++)
        if (topology->devices[i].parent == device && topology->devices[i].kind == PCIE_BRIDGE)
            return true;
    return false;
}

/* A port's type needs privileges to read, but follows from its place. Parents sort first. */
static void classify_bridge(const struct pcie_topology *topology, struct pcie_device *bridge)
{
    enum pcie_kind above = bridge->parent ? bridge->parent->kind : PCIE_OTHER;

    if (above == PCIE_OTHER)
        bridge->kind = PCIE_ROOT_PORT;
    else if (above == PCIE_SWITCH)
        bridge->kind = PCIE_SWITCH_PORT;
    else if (above != PCIE_BRIDGE && has_bridge_below(topology, bridge))
        bridge->kind = PCIE_SWITCH;
}

static void read_devices(struct pcie_topology *topology, const glob_t *paths)
{
    struct pci_access *library = pci_alloc();

    library->method = PCI_ACCESS_SYS_BUS_PCI;
    library->warning = ignore_warning;
    pci_set_param(library, "sysfs.path", phrase_of("%s/sys/bus/pci", topology->root.text).text);
    pci_init(library);

    topology->device_count = paths->gl_pathc;
    for (unsigned i = 0; i < topology->device_count; i++)
        COPY(topology->devices[i].address, basename(paths->gl_pathv[i]));
    for (unsigned i = 0; i < topology->device_count; i++) {
        topology->devices[i].parent = pcie_enclosing_device(topology, paths->gl_pathv[i]);
        read_root_bus(&topology->devices[i], paths->gl_pathv[i]);
        read_device(topology, library, &topology->devices[i]);
    }
    pci_cleanup(library);
    for (unsigned i = 0; i < topology->device_count; i++)
        if (topology->devices[i].kind == PCIE_BRIDGE)
            classify_bridge(topology, &topology->devices[i]);
}

static bool read_topology(struct pcie_topology *topology)
{
    glob_t devices = pcie_list(topology, DEVICES "/*"), disks = pcie_list(topology, "sys/block/*");

    topology->socket_count = count_sockets(topology);
    topology->device_capacity = devices.gl_pathc + PCIE_SET_CAPACITY;
    topology->devices = calloc(topology->device_capacity, sizeof(*topology->devices));
    topology->volumes = calloc(disks.gl_pathc + 1, sizeof(*topology->volumes));

    bool allocated = topology->devices && topology->volumes;
    if (allocated) {
        read_devices(topology, &devices);
        pcie_read_volumes(topology, &disks);
    }
    globfree(&devices);
    globfree(&disks);
    return allocated;
}

struct pcie_topology *pcie_read(const char *root, struct phrase *problem)
{
    struct phrase sysfs = phrase_of("%s/sys", strcmp(root, "/") == 0 ? "" : root);

    if (access(sysfs.text, X_OK) != 0) {
        *problem = phrase_of("cannot read \"%s\": %s", sysfs.text, strerror(errno));
        return NULL;
    }

    struct pcie_topology *topology = calloc(1, sizeof(*topology));
    if (topology) {
        topology->root = phrase_of("%.*s", (int)(strlen(sysfs.text) - strlen("/sys")), sysfs.text);
        if (read_topology(topology))
            return topology;
    }
    pcie_free(topology);
    *problem = phrase_of("out of memory");
    return NULL;
}

void pcie_free(struct pcie_topology *topology)
{
    if (topology) {
        free(topology->devices);
        free(topology->volumes);
    }
    free(topology);
}

const struct pcie_device *pcie_add_gpu(struct pcie_topology *topology, const char *address)
{
    struct pcie_device *gpu = find(topology, address);
    struct address parsed;

    if (!gpu) {
        if (!parse_address(address, &parsed) || topology->device_count == topology->device_capacity)
            return NULL;
        gpu = &topology->devices[topology->device_count++];
        *gpu = (struct pcie_device){.numa_node = -1, .socket = -1};
        COPY(gpu->address, spell_address(&parsed).text);
    }
    gpu->kind = PCIE_GPU;
    return gpu;
}

const struct pcie_device *pcie_owner_of(const struct pcie_topology *topology, dev_t device)
{
    return pcie_enclosing_device(
        topology,
        phrase_of("%s/sys/dev/char/%u:%u", topology->root.text, major(device), minor(device)).text);
}

bool pcie_set_has(const struct pcie_set *set, const struct pcie_device *device)
{
    for (unsigned i = 0; i < set->count; i++)
        if (set->at[i] == device)
            return true;
    return false;
}

bool pcie_set_add(struct pcie_set *set, const struct pcie_device *device)
{
    if (pcie_set_has(set, device))
        return true;
    if (set->count == PCIE_SET_CAPACITY)
        return false;

    unsigned at = set->count++;
    for (; at > 0 && set->at[at - 1] > device; at--)
        set->at[at] = set->at[at - 1];
    set->at[at] = device;
    return true;
}

bool pcie_set_equals(const struct pcie_set *a, const struct pcie_set *b)
{
    bool equal = a->count == b->count;

    for (unsigned i = 0; equal && i < a->count; i++)
        equal = a->at[i] == b->at[i];
    return equal;
}
