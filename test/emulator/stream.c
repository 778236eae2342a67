/*
 * Work is done as late as CUDA allows, so that a missing wait shows: all of a stream's when it is
 * synchronised, and one operation each time that it is queried. One thread at a time uses a stream.
 */
#include <sys/queue.h>

#include "../mock/fault.h"
#include "device.h"

#define INVALID_VALUE 1
#define NOT_FOUND 500
#define NOT_READY 600

struct operation {
    enum {
        COPY,
        FILL,
        LAUNCH,
    } kind;
    void *to;
    const void *from;
    unsigned char value;
    size_t bytes;
    struct launch launch;
    STAILQ_ENTRY(operation) link;
};

struct stream {
    const void *context;
    STAILQ_HEAD(, operation) operations;
};

static int enqueue(const char *function, struct stream *stream, struct operation operation)
{
    int error = stream->context == current_context() ? fault(function) : INVALID_CONTEXT;

    if (error)
        return error;

    struct operation *queued = malloc(sizeof(*queued));
    if (!queued)
        return OUT_OF_MEMORY;
    *queued = operation;
    STAILQ_INSERT_TAIL(&stream->operations, queued, link);
    return 0;
}

/* Does the first operation, if there is one. Returns whether that leaves none. */
static bool advance(struct stream *stream)
{
    struct operation *first = STAILQ_FIRST(&stream->operations);

    if (!first)
        return true;
    STAILQ_REMOVE_HEAD(&stream->operations, link);
    if (first->kind == COPY)
        memcpy(first->to, first->from, first->bytes);
    else if (first->kind == FILL)
        memset(first->to, first->value, first->bytes);
    else
        run_grid(&first->launch);
    free(first);
    return STAILQ_EMPTY(&stream->operations);
}

int cuStreamCreate(struct stream **stream)
{
    *stream = malloc(sizeof(**stream));
    if (!*stream)
        return OUT_OF_MEMORY;
    (*stream)->context = current_context();
    STAILQ_INIT(&(*stream)->operations);
    return fault("cuStreamCreate");
}

int cuStreamQuery(struct stream *stream)
{
    return advance(stream) ? fault("cuStreamQuery") : NOT_READY;
}

int cuStreamSynchronize(struct stream *stream)
{
    while (!advance(stream))
        ;
    return fault("cuStreamSynchronize");
}

#define COPIES(name)                                                                       \
    int name(void *to, const void *from, size_t bytes, struct stream *stream)              \
    {                                                                                      \
        return enqueue(#name, stream, (struct operation){COPY, to, from, .bytes = bytes}); \
    }

COPIES(cuMemcpyAsync)
COPIES(cuMemcpyHtoDAsync_v2)
COPIES(cuMemcpyDtoHAsync_v2)

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, struct stream *stream)
{
    return enqueue("cuMemsetD8Async", stream, (struct operation){FILL, to, NULL, value, bytes});
}

int cuModuleGetFunction(kernel_function *kernel, void *module, const char *name)
{
    *kernel = find_kernel(name);
    return *kernel ? fault("cuModuleGetFunction") : NOT_FOUND;
}

int cuLaunchKernel(kernel_function kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   struct stream *stream, void **arguments)
{
    struct operation operation = {LAUNCH, .launch = {kernel, grid_x, block_x}};

    if (grid_x == 0 || block_x == 0 || block_x > MAX_BLOCK_THREADS || block_x % WARP_THREADS ||
        grid_y * grid_z * block_y * block_z != 1 || shared_bytes)
        return INVALID_VALUE;
    for (int i = 0; i < KERNEL_ARGUMENTS; i++)
        memcpy(&operation.launch.arguments[i], arguments[i], sizeof(void *));
    return enqueue("cuLaunchKernel", stream, operation);
}
