/* The penstock.* settings. */
#ifndef PENSTOCK_PG_SETTINGS_H
#define PENSTOCK_PG_SETTINGS_H

#include "protocol/message.h"

enum {
    MODE_OFF,
    MODE_AUTO,
    MODE_FORCE,
};

#define DEVICE_AUTO PS_DEVICE_COUNT

typedef struct Settings {
    int mode;
    int device;    /* enum ps_device, or DEVICE_AUTO */
    int read_path; /* enum ps_read_path */
    bool cache;
    int chunk_blocks;
    int query_kilobytes;
    int total_query_megabytes;
    int queue_timeout_ms;
    int engine_timeout_ms;
    int cache_megabytes;
    int engine_threads;
    char *gpus;
    bool same_socket;
    char *measurements;
} Settings;

extern Settings penstock_settings;

void settings_define(void);
const char *device_name(int device);
/* For a device's number: "cpu", "gpu", "gpu2" and so on. */
const char *device_label(int number);
const char *read_path_name(int read_path);

#endif
