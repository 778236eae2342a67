/*
 * The memory that the engine shares with its supervisor. Each thread keeps a pulse there, so the
 * supervisor can find a hang, and the GPU to blame, without any help from a process that is stuck.
 */
#ifndef PENSTOCK_PROTOCOL_VITALS_H
#define PENSTOCK_PROTOCOL_VITALS_H

#include <stdatomic.h>

#include "protocol/message.h"

#define PS_VITALS_FD 3

/* The engine's exit status if its first argument is not its own ps_version(). */
#define PS_EXIT_OTHER_VERSION 3

#define PS_MAX_WORKERS 256

/* The server thread's pulse is the first. It beats at least this often. */
#define PS_BEAT_MS 200

enum ps_occupation {
    PS_WORKING,
    PS_RESTING, /* it waits for a task or a disk, which may take any time */
    PS_IN_DRIVER,
};

struct ps_pulse {
    alignas(64) atomic_int thread; /* 0 if the pulse is unused */
    atomic_uint beats;
    atomic_uint occupation;
    atomic_uint gpu; /* for PS_IN_DRIVER */
};

/* In place of a GPU's number: the driver, before it has found any. Its address is empty. */
#define PS_ALL_GPUS PS_DEVICE_CPU

struct ps_gpu_problem {
    char address[PS_ADDRESS_BYTES];
    char text[PS_TEXT_BYTES];
};

struct ps_vitals {
    /* From the supervisor. */
    pid_t postmaster;
    uint32_t set_aside_count;
    struct ps_gpu_problem set_aside[PS_MAX_DEVICES];

    /* From the engine. */
    char addresses[PS_MAX_DEVICES][PS_ADDRESS_BYTES];
    atomic_bool has_fault;
    struct ps_gpu_problem fault;
    struct ps_pulse pulses[1 + PS_MAX_WORKERS];
};

/* The protocol's number, and a digest of its layouts and operators. */
const char *ps_version(void);

/* What Linux says of a thread or a process. */
struct ps_thread_status {
    char state; /* as ps(1) shows it; 'X' if there is no such thread */
    pid_t parent;
    uint64_t cpu_ms;
};

struct ps_thread_status ps_thread_status(pid_t thread);

#endif
