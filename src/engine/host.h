/* The engine's process: its log, its clock, and what the machine and its cgroup allow it. */
#ifndef PENSTOCK_ENGINE_HOST_H
#define PENSTOCK_ENGINE_HOST_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* One line on standard output, which the supervisor copies to the server log. */
[[gnu::format(printf, 1, 2)]]
void host_log(const char *format, ...);

/* Logs and exits. The supervisor starts another engine, and scans finish without this one. */
[[noreturn, gnu::format(printf, 1, 2)]]
void host_fail(const char *format, ...);

/* Zeroed memory; running out is fatal. */
void *host_allocate(size_t bytes);

/* Zeroed too, and in huge pages, for fewer TLB misses and longer DMA segments. NULL if there is
 * none. */
void *host_map(size_t bytes);

/* Best efforts to keep untouched memory, or the calling thread, on a NUMA node; -1 is none. */
void host_place_memory(void *memory, size_t bytes, int node);
/* It stays free if the node has fewer CPUs for this process than `peers`, the threads meant for it.
 */
void host_place_thread(int node, unsigned peers);

uint64_t host_now_ns(void);
uint64_t host_thread_ns(void); /* the CPU time of the calling thread */

/* One turn of a polling loop: lets other threads run, or returns false once the time is up. */
bool host_poll_until(uint64_t deadline_ns);

/* For a lock that is held for less time than it takes to wake a thread. */
void host_lock_alertly(pthread_mutex_t *lock);

unsigned host_cpus(void);
uint64_t host_memory_bytes(void);
uint64_t host_resident_bytes(void); /* without mapped files, which are the page cache's */

#endif
