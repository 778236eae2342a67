/* Measurements as JSON, with enough of the machine to tell whether they still apply. */
#include <errno.h>
#include <json-c/json.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "storage/measure.h"
#include "storage/pci_path.h"

#define FORMAT_NAME "penstock-bandwidth"
#define MAX_FILE_BYTES (4 << 20)
#define MAX_SAMPLES 5000
#define MAX_RATE 1e15
#define UTF8_BOM "\xef\xbb\xbf"

static void put_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, json_object_new_string(text));
}

static void put_whole(json_object *object, const char *key, double number)
{
    json_object_object_add(object, key, json_object_new_int64(llround(number)));
}

/* Empty if there is none. */
static const char *text_at(const json_object *object, const char *key)
{
    json_object *value = json_object_object_get(object, key);

    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

static struct phrase identity_of(const struct pcie_device *device)
{
    struct phrase text = phrase_of("%04x:%04x", device->vendor, device->product);

    if (device->serial[0])
        phrase_add(&text, " %s", device->serial);
    return text;
}

/* What is unknown is left out, so that running without privileges does not look like a change. */
static void put_setting(json_object *settings, const char *subject, const char *name,
                        const char *value)
{
    if (value[0])
        put_text(settings, phrase_of("%s%s%s", subject, subject[0] ? " " : "", name).text, value);
}

static void put_device_settings(json_object *settings, const struct pcie_device *device)
{
    const char *at = device->address;

    if (pcie_has_uplink(device) && device->link.lanes)
        put_setting(settings, at, "link", pcie_link_text(pcie_link_in_use(device)).text);
    if (!pcie_has_uplink(device) && device->acs != PCIE_ACS_UNKNOWN)
        put_setting(settings, at, "ACS redirection",
                    device->acs == PCIE_ACS_REDIRECT ? "on" : "off");
    if (device->kind != PCIE_DRIVE && device->kind != PCIE_GPU)
        return;
    put_setting(settings, at, "IOMMU", device->iommu);
    put_setting(settings, at, "firmware", device->firmware);
    if (device->payload_bytes) {
        put_setting(settings, at, "payload", phrase_size(device->payload_bytes).text);
        put_setting(settings, at, "read request", phrase_size(device->read_request_bytes).text);
    }
}

struct measurements *measure_new(const struct pcie_topology *topology)
{
    static const char *const versions[][2] = {
        {"kernel", "proc/sys/kernel/osrelease"},
        {"NVIDIA driver", "sys/module/nvidia/version"},
        {"BIOS", "sys/class/dmi/id/bios_version"},
    };
    struct measurements *measurements = calloc(1, sizeof(*measurements));

    if (!measurements)
        return NULL;

    json_object *devices = json_object_new_object(), *settings = json_object_new_object();
    for (size_t i = 0; i < sizeof(versions) / sizeof(versions[0]); i++)
        put_setting(settings, "", versions[i][0],
                    pcie_attribute(topology, "%s", versions[i][1]).text);
    for (unsigned i = 0; i < topology->device_count; i++) {
        const struct pcie_device *device = &topology->devices[i];

        if (device->kind != PCIE_DRIVE && device->kind != PCIE_GPU)
            continue;
        put_text(devices, device->address, identity_of(device).text);
        for (; device; device = device->parent)
            put_device_settings(settings, device);
    }
    measurements->machine = json_object_new_object();
    put_text(measurements->machine, "host",
             pcie_attribute(topology, "proc/sys/kernel/hostname").text);
    json_object_object_add(measurements->machine, "devices", devices);
    json_object_object_add(measurements->machine, "settings", settings);
    return measurements;
}

void measure_free(struct measurements *measurements)
{
    if (measurements) {
        json_object_put(measurements->machine);
        free(measurements->samples);
    }
    free(measurements);
}

struct phrase measure_changes(const struct measurements *before, const struct measurements *after)
{
    json_object *old = json_object_object_get(before->machine, "settings");
    json_object *new = json_object_object_get(after->machine, "settings");
    struct phrase changes = {""};
    struct json_object_iter setting;

    json_object_object_foreachC(new, setting)
    {
        const char *was = text_at(old, setting.key), *is = text_at(new, setting.key);

        if (was[0] && is[0] && strcmp(was, is) != 0)
            phrase_join(&changes, ", ", phrase_of("%s from %s to %s", setting.key, was, is).text);
    }
    return changes;
}

static json_object *sample_to_json(const struct measure_sample *sample)
{
    const struct measure_series *series = &sample->series;
    json_object *object = json_object_new_object();

    put_text(object, "path", measure_path_name(series->path));
    if (series->path <= MEASURE_DRIVE_TO_GPU) {
        json_object *drives = json_object_new_array();

        for (unsigned i = 0; i < series->volume.drives.count; i++)
            json_object_array_add(drives,
                                  json_object_new_string(series->volume.drives.at[i]->address));
        put_text(object, "volume", series->volume.name);
        json_object_object_add(object, "drives", drives);
    }
    if (series->gpu)
        put_text(object, "gpu", series->gpu->address);
    put_whole(object, "request_bytes", sample->request_bytes);
    put_whole(object, "depth", sample->depth);
    put_whole(object, "bytes_per_second", sample->bytes_per_second);
    put_whole(object, "noise", sample->noise);
    put_whole(object, "latency_ns", sample->latency_seconds * 1e9);
    return object;
}

json_object *measure_to_json(const struct measurements *measurements)
{
    json_object *file = json_object_new_object(), *samples = json_object_new_array();

    for (unsigned i = 0; i < measurements->count; i++)
        json_object_array_add(samples, sample_to_json(&measurements->samples[i]));
    put_text(file, "format", FORMAT_NAME);
    put_whole(file, "version", MEASURE_FORMAT_VERSION);
    json_object_object_add(file, "machine", json_object_get(measurements->machine));
    json_object_object_add(file, "samples", samples);
    return file;
}

/* Reading. The first problem is kept, as the end of a sentence about the file. */
struct parser {
    const struct pcie_topology *topology;
    json_object *devices;
    struct phrase place; /* "sample 3: " */
    struct phrase problem;
};

static void refuse(struct parser *parser, struct phrase problem)
{
    if (!parser->problem.text[0])
        parser->problem = problem;
}

static void refuse_field(struct parser *parser, const char *key, const char *fault)
{
    refuse(parser, phrase_of("is damaged: %s\"%s\" %s", parser->place.text, key, fault));
}

static json_object *require(struct parser *parser, const json_object *object, const char *key,
                            json_type type)
{
    json_object *value = json_object_object_get(object, key);

    if (json_object_is_type(value, type) ||
        (type == json_type_double && json_object_is_type(value, json_type_int)))
        return value;
    refuse_field(parser, key,
                 value ? phrase_of("must be a JSON %s",
                                   type == json_type_double ? "number" : json_type_to_name(type))
                             .text
                       : "is missing");
    return NULL;
}

static double require_number(struct parser *parser, const json_object *object, const char *key,
                             double least, double most)
{
    double number = json_object_get_double(require(parser, object, key, json_type_double));

    if (number >= least && number <= most)
        return number;
    refuse_field(parser, key, phrase_of("is %g, which is out of range", number).text);
    return least;
}

static const struct pcie_device *require_device(struct parser *parser, const char *key,
                                                json_object *address)
{
    const char *text = address ? json_object_get_string(address) : "";
    const struct pcie_device *device = pcie_find(parser->topology, text);
    const char *saved = text_at(parser->devices, device ? device->address : text);

    if (!saved[0])
        refuse_field(parser, key,
                     phrase_of("names \"%s\", which \"devices\" does not list", text).text);
    else if (!device || strcasecmp(saved, identity_of(device).text) != 0)
        refuse(parser, phrase_of("is from other hardware: it has device %s at %s, where this "
                                 "machine has %s",
                                 saved, text, device ? identity_of(device).text : "none"));
    return device;
}

static void parse_volume(struct parser *parser, const json_object *object,
                         struct pcie_volume *volume)
{
    json_object *drives = require(parser, object, "drives", json_type_array);

    require(parser, object, "volume", json_type_string);
    snprintf(volume->name, sizeof(volume->name), "%s", text_at(object, "volume"));
    for (size_t i = 0; drives && i < json_object_array_length(drives); i++)
        pcie_set_add(&volume->drives,
                     require_device(parser, "drives", json_object_array_get_idx(drives, i)));
}

static struct measure_sample parse_sample(struct parser *parser, const json_object *object)
{
    struct measure_sample sample = {};
    struct measure_series *series = &sample.series;
    const char *path = text_at(object, "path");

    require(parser, object, "path", json_type_string);
    while (series->path < MEASURE_PATH_COUNT &&
           strcasecmp(path, measure_path_name(series->path)) != 0)
        series->path++;
    if (series->path == MEASURE_PATH_COUNT)
        refuse_field(parser, "path", phrase_of("is \"%s\", which is no path", path).text);
    if (series->path <= MEASURE_DRIVE_TO_GPU)
        parse_volume(parser, object, &series->volume);
    if (series->path != MEASURE_DRIVE_TO_RAM)
        series->gpu =
            require_device(parser, "gpu", require(parser, object, "gpu", json_type_string));
    sample.request_bytes = require_number(parser, object, "request_bytes", 1, UINT32_MAX);
    sample.depth = require_number(parser, object, "depth", 1, UINT32_MAX);
    sample.bytes_per_second = require_number(parser, object, "bytes_per_second", 1, MAX_RATE);
    sample.noise = require_number(parser, object, "noise", 0, MAX_RATE);
    sample.latency_seconds = require_number(parser, object, "latency_ns", 0, MAX_RATE) / 1e9;
    return sample;
}

static void parse_machine(struct parser *parser, json_object *file,
                          struct measurements *measurements)
{
    struct phrase here = pcie_attribute(parser->topology, "proc/sys/kernel/hostname");

    if (strcasecmp(text_at(file, "format"), FORMAT_NAME) != 0)
        refuse(parser, phrase_of("was not saved by \"penstock bandwidth\": its \"format\" is not "
                                 "\"" FORMAT_NAME "\""));

    double version = require_number(parser, file, "version", 0, INT32_MAX);
    if (version != MEASURE_FORMAT_VERSION)
        refuse(parser, phrase_of("has format version %g, and this penstock reads version %d",
                                 version, MEASURE_FORMAT_VERSION));

    json_object *machine = require(parser, file, "machine", json_type_object);
    measurements->machine = json_object_get(machine);
    parser->devices = require(parser, machine, "devices", json_type_object);
    require(parser, machine, "settings", json_type_object);
    require(parser, machine, "host", json_type_string);
    if (strcasecmp(text_at(machine, "host"), here.text) != 0)
        refuse(parser, phrase_of("is from another machine: it was measured on \"%s\", and this is "
                                 "\"%s\"",
                                 text_at(machine, "host"), here.text));
}

static void parse_file(struct parser *parser, json_object *file, struct measurements *measurements)
{
    parse_machine(parser, file, measurements);

    json_object *samples = require(parser, file, "samples", json_type_array);
    if (samples && json_object_array_length(samples) > MAX_SAMPLES)
        refuse(parser, phrase_of("has more than %d samples", MAX_SAMPLES));
    for (size_t i = 0; !parser->problem.text[0] && i < json_object_array_length(samples); i++) {
        parser->place = phrase_of("in sample %zu, ", i + 1);

        struct measure_sample sample = parse_sample(parser, json_object_array_get_idx(samples, i));
        if (!measure_add(measurements, &sample))
            refuse(parser, phrase_of("does not fit in memory"));
    }
}

static json_object *parse_json(struct parser *parser, const char *text, size_t length)
{
    json_tokener *tokener = json_tokener_new();
    size_t start = strncmp(text, UTF8_BOM, 3) == 0 ? 3 : 0;
    json_object *json = json_tokener_parse_ex(tokener, text + start, (int)(length - start) + 1);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    size_t end = start + json_tokener_get_parse_end(tokener);
    unsigned line = 1;

    json_tokener_free(tokener);
    for (size_t i = 0; i < end && i < length; i++)
        line += text[i] == '\n';
    if (length == 0)
        refuse(parser, phrase_of("is empty"));
    else if (memchr(text, '\0', length))
        refuse(parser, phrase_of("is damaged: it is not UTF-8 text"));
    else if (error != json_tokener_success || end < length)
        refuse(parser, phrase_of("is damaged: line %u is not JSON (%s)", line,
                                 error ? json_tokener_error_desc(error) : "text after the end"));
    return json;
}

static json_object *read_json(struct parser *parser, const char *name)
{
    FILE *file = fopen(name, "re");
    char *text = file ? calloc(MAX_FILE_BYTES + 2, 1) : NULL;
    size_t length = text ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
    json_object *json = NULL;

    if (!text || ferror(file))
        refuse(parser, phrase_of("cannot be read: %s", strerror(errno)));
    else if (length > MAX_FILE_BYTES)
        refuse(parser, phrase_of("is over %s, too large for measurements",
                                 phrase_size(MAX_FILE_BYTES).text));
    else
        json = parse_json(parser, text, length);
    if (file)
        fclose(file);
    free(text);
    return json;
}

struct measurements *measure_load(const char *file, const struct pcie_topology *topology,
                                  struct phrase *problem)
{
    struct parser parser = {.topology = topology};
    struct measurements *measurements = calloc(1, sizeof(*measurements));
    json_object *json = read_json(&parser, file);

    if (measurements)
        parse_file(&parser, json, measurements);
    else
        refuse(&parser, phrase_of("does not fit in memory"));
    json_object_put(json);
    if (!parser.problem.text[0])
        return measurements;
    *problem = phrase_of("\"%s\" %s", file, parser.problem.text);
    measure_free(measurements);
    return NULL;
}
