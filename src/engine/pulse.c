#include "engine/pulse.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/host.h"

struct ps_vitals *vitals;

static thread_local struct ps_pulse unwatched;
static thread_local struct ps_pulse *watched;

static struct ps_pulse *own_pulse(void)
{
    return watched ? watched : &unwatched;
}

static void occupy(enum ps_occupation occupation)
{
    struct ps_pulse *pulse = own_pulse();

    atomic_store_explicit(&pulse->occupation, occupation, memory_order_relaxed);
    atomic_store_explicit(&pulse->beats, pulse->beats + 1, memory_order_relaxed);
}

void pulse_start(void)
{
    vitals = mmap(NULL, sizeof(*vitals), PROT_READ | PROT_WRITE, MAP_SHARED, PS_VITALS_FD, 0);
    if (vitals == MAP_FAILED)
        host_fail("could not map the supervisor's memory: %m");
    pulse_watch_thread();
}

void pulse_watch_thread(void)
{
    static atomic_uint pulses_in_use;

    watched = &vitals->pulses[pulses_in_use++];
    watched->thread = gettid();
}

void pulse_beat(void)
{
    occupy(PS_WORKING);
}

void pulse_rest(void)
{
    occupy(PS_RESTING);
}

void pulse_enter_driver(void)
{
    occupy(PS_IN_DRIVER);
}

void pulse_choose_gpu(unsigned device)
{
    own_pulse()->gpu = device;
}

void pulse_blame_gpu(const char *function, const char *error)
{
    /* A fault reaches every thread that uses the GPU. The first one reports it. */
    while (atomic_exchange(&vitals->has_fault, true))
        pause();
    memcpy(vitals->fault.address, vitals->addresses[own_pulse()->gpu], PS_ADDRESS_BYTES);
    snprintf(vitals->fault.text, PS_TEXT_BYTES, "%s failed: %s", function, error);
    host_fail("GPU fault: %s", vitals->fault.text);
}
