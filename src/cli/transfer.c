#include "cli/transfer.h"

#include <err.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/commands.h"

#define NODE_BITS 64

char *transfer_allocate(size_t bytes, int numa_node)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        err(EXIT_USAGE, "cannot allocate %s", phrase_size(bytes).text);
    madvise(memory, bytes, MADV_HUGEPAGE);
    if (numa_node >= 0 && numa_node < NODE_BITS) {
        uint64_t nodes = UINT64_C(1) << numa_node;

        syscall(SYS_mbind, memory, bytes, MPOL_PREFERRED, &nodes, NODE_BITS + 1, 0);
    }
    return memset(memory, 1, bytes);
}
