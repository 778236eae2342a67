#include "engine/host.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LOCK_POLL_NS 200000

[[gnu::format(printf, 1, 0)]]
static void log_line(const char *format, va_list arguments)
{
    char line[512];

    vsnprintf(line, sizeof(line), format, arguments);
    dprintf(STDOUT_FILENO, "%s\n", line);
}

void host_log(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    log_line(format, arguments);
    va_end(arguments);
}

void host_fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    log_line(format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void *host_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);

    if (!memory)
        host_fail("out of memory for %zu bytes", bytes);
    return memory;
}

void *host_map(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void host_place_memory(void *memory, size_t bytes, int node)
{
    const int bits = 64;

    if (node >= 0 && node < bits)
        syscall(SYS_mbind, memory, bytes, MPOL_PREFERRED, &(uint64_t){UINT64_C(1) << node},
                bits + 1, 0);
}

void host_place_thread(int node, unsigned peers)
{
    cpu_set_t cpus;

    if (node < 0 || sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
        return;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        char path[64];

        snprintf(path, sizeof(path), "/sys/devices/system/node/node%d/cpu%d", node, cpu);
        if (CPU_ISSET(cpu, &cpus) && access(path, F_OK) < 0)
            CPU_CLR(cpu, &cpus);
    }
    if ((unsigned)CPU_COUNT(&cpus) >= peers)
        sched_setaffinity(0, sizeof(cpus), &cpus);
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t host_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t host_thread_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

bool host_poll_until(uint64_t deadline_ns)
{
    return host_now_ns() < deadline_ns && sched_yield() == 0;
}

void host_lock_alertly(pthread_mutex_t *lock)
{
    for (uint64_t until = host_now_ns() + LOCK_POLL_NS; pthread_mutex_trylock(lock) != 0;) {
        if (!host_poll_until(until)) {
            pthread_mutex_lock(lock);
            return;
        }
    }
}

/* The first two numbers in a file; zero where there is none, as in a limit of "max". */
static void read_numbers(const char *directory, const char *name, uint64_t numbers[2])
{
    char path[PATH_MAX + 32];
    char text[64] = "";
    char *rest;

    snprintf(path, sizeof(path), "%s/%s", directory, name);

    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(text, sizeof(text), file))
            text[0] = '\0';
        fclose(file);
    }
    numbers[0] = strtoull(text, &rest, 10);
    numbers[1] = strtoull(rest, NULL, 10);
}

/* Lowers `limit` to the tightest "amount [period]" from our cgroup (version 2) up to the root. */
static uint64_t cgroup_limit(const char *name, uint64_t limit)
{
    char directory[PATH_MAX] = "/sys/fs/cgroup";
    char line[PATH_MAX - 32];
    FILE *groups = fopen("/proc/self/cgroup", "re");

    while (groups && fgets(line, sizeof(line), groups))
        if (strncmp(line, "0::", 3) == 0)
            snprintf(directory, sizeof(directory), "/sys/fs/cgroup%.*s",
                     (int)strcspn(line + 3, "\n"), line + 3);
    if (groups)
        fclose(groups);

    for (char *slash; (slash = strrchr(directory, '/')); *slash = '\0') {
        uint64_t numbers[2];

        read_numbers(directory, name, numbers);

        uint64_t amount = numbers[1] ? (numbers[0] + numbers[1] - 1) / numbers[1] : numbers[0];
        if (amount > 0 && amount < limit)
            limit = amount;
    }
    return limit;
}

unsigned host_cpus(void)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;

    return (unsigned)cgroup_limit("cpu.max", known ? (uint64_t)CPU_COUNT(&allowed) : CPU_SETSIZE);
}

uint64_t host_memory_bytes(void)
{
    return cgroup_limit("memory.max", (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize());
}

uint64_t host_resident_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    char line[256];
    uint64_t kilobytes = 0;

    while (status && fgets(line, sizeof(line), status))
        if (strncmp(line, "RssAnon:", 8) == 0 || strncmp(line, "RssShmem:", 9) == 0)
            kilobytes += strtoull(strchr(line, ':') + 1, NULL, 10);
    if (status)
        fclose(status);
    return kilobytes << 10;
}
