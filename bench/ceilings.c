/*
 * Moves files with no filtering at all, to show what the machine allows a scan. It shares no code
 * with the engine, so that a flaw there cannot lower the bar.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define MAX_THREADS 16

static const char usage[] =
    "usage: ceilings TRANSPORT RUNS FILE...   prints the seconds that each run took\n"
    "       ceilings gpu                      prints the GPU's name\n"
    "transports:\n"
    "  pread          1 MiB reads through the page cache\n"
    "  blocking-copy  64 MiB reads into pinned memory, each then copied to the GPU\n"
    "  o-direct       4 MiB reads from the disk, 16 at a time\n";

typedef struct Transport {
    const char *name;
    size_t chunk_size;
    bool direct;
    bool to_gpu;
} Transport;

static const Transport transports[] = {
    {.name = "pread", .chunk_size = MIB},
    {.name = "blocking-copy", .chunk_size = 64 * MIB, .to_gpu = true},
    {.name = "o-direct", .chunk_size = 4 * MIB, .direct = true},
};

typedef struct Chunk {
    const char *path;
    int fd;
    off_t offset;
    size_t size;
} Chunk;

typedef struct Queue {
    Chunk *chunks;
    size_t count;
    atomic_size_t next;
} Queue;

typedef unsigned long long DevicePointer;

typedef struct Worker {
    pthread_t thread;
    Queue *queue;
    void *buffer;
    DevicePointer device_buffer; /* 0 unless the transport ends at the GPU */
} Worker;

/* Loaded at run time, so that this builds without the toolkit and runs without a driver. */
static struct {
    int (*init)(unsigned flags);
    int (*error_name)(int result, const char **name);
    int (*device_get)(int *device, int ordinal);
    int (*device_name)(char *name, int size, int device);
    int (*context_retain)(void **context, int device);
    int (*context_set)(void *context);
    int (*alloc_pinned)(void **pointer, size_t size, unsigned flags);
    int (*alloc_device)(DevicePointer *pointer, size_t size);
    int (*copy_to_device)(DevicePointer to, const void *from, size_t size);
    int device;
    void *context;
} cuda;

static void *cuda_symbol(void *library, const char *name)
{
    void *symbol = dlsym(library, name);

    if (!symbol)
        errx(1, "the CUDA driver has no %s", name);
    return symbol;
}

static void cuda_check(int result, const char *action)
{
    const char *name = NULL;

    if (result == 0)
        return;
    cuda.error_name(result, &name);
    errx(1, "could not %s: %s", action, name ? name : "unknown CUDA error");
}

static void cuda_load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);

    if (!library)
        errx(1, "no CUDA driver: %s", dlerror());
    cuda.init = cuda_symbol(library, "cuInit");
    cuda.error_name = cuda_symbol(library, "cuGetErrorName");
    cuda.device_get = cuda_symbol(library, "cuDeviceGet");
    cuda.device_name = cuda_symbol(library, "cuDeviceGetName");
    cuda.context_retain = cuda_symbol(library, "cuDevicePrimaryCtxRetain");
    cuda.context_set = cuda_symbol(library, "cuCtxSetCurrent");
    cuda.alloc_pinned = cuda_symbol(library, "cuMemHostAlloc");
    cuda.alloc_device = cuda_symbol(library, "cuMemAlloc_v2");
    cuda.copy_to_device = cuda_symbol(library, "cuMemcpyHtoD_v2");

    cuda_check(cuda.init(0), "start the CUDA driver");
    cuda_check(cuda.device_get(&cuda.device, 0), "find a GPU");
}

static void cuda_enter_context(void)
{
    if (!cuda.context)
        cuda_check(cuda.context_retain(&cuda.context, cuda.device), "create a context");
    cuda_check(cuda.context_set(cuda.context), "enter the context");
}

static void print_gpu_name(void)
{
    char name[256];

    cuda_load();
    cuda_check(cuda.device_name(name, sizeof(name), cuda.device), "name the GPU");
    puts(name);
}

static void queue_file(Queue *queue, const Transport *transport, const char *path)
{
    int fd = open(path, O_RDONLY | (transport->direct ? O_DIRECT : 0));
    size_t step = transport->chunk_size;
    size_t size;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        err(1, "could not open %s for %s", path, transport->name);
    size = status.st_size;
    queue->chunks = reallocarray(queue->chunks, queue->count + size / step + 1, sizeof(Chunk));
    if (!queue->chunks)
        err(1, "could not list the chunks of %s", path);
    for (size_t offset = 0; offset < size; offset += step) {
        size_t rest = size - offset;

        queue->chunks[queue->count++] = (Chunk){path, fd, offset, rest < step ? rest : step};
    }
}

static void allocate_buffers(Worker *worker, const Transport *transport)
{
    size_t size = transport->chunk_size;

    if (transport->to_gpu) {
        cuda_enter_context();
        cuda_check(cuda.alloc_pinned(&worker->buffer, size, 0), "allocate pinned memory");
        cuda_check(cuda.alloc_device(&worker->device_buffer, size), "allocate GPU memory");
        return;
    }
    errno = posix_memalign(&worker->buffer, 2 * MIB, size);
    if (errno)
        err(1, "could not allocate a buffer");
    /* Huge pages let the block layer build larger requests. Touching them now keeps faults untimed.
     */
    madvise(worker->buffer, size, MADV_HUGEPAGE);
    memset(worker->buffer, 1, size);
}

static void read_chunk(const Chunk *chunk, void *buffer)
{
    ssize_t done = pread(chunk->fd, buffer, chunk->size, chunk->offset);

    if (done < 0)
        err(1, "could not read %s", chunk->path);
    if ((size_t)done != chunk->size)
        errx(1, "%s shrank while it was read", chunk->path);
}

static void *drain_queue(void *argument)
{
    Worker *worker = argument;
    Queue *queue = worker->queue;

    if (worker->device_buffer)
        cuda_enter_context();
    for (size_t i = queue->next++; i < queue->count; i = queue->next++) {
        const Chunk *chunk = &queue->chunks[i];

        read_chunk(chunk, worker->buffer);
        if (worker->device_buffer)
            cuda_check(cuda.copy_to_device(worker->device_buffer, worker->buffer, chunk->size),
                       "copy to the GPU");
    }
    return NULL;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double time_one_run(Queue *queue, Worker *workers, int count)
{
    double start = now();

    queue->next = 0;
    for (int i = 0; i < count; i++) {
        workers[i].queue = queue;
        errno = pthread_create(&workers[i].thread, NULL, drain_queue, &workers[i]);
        if (errno)
            err(1, "could not start a thread");
    }
    for (int i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    return now() - start;
}

/* Threads that wait for a disk need no core: their number is the queue depth. */
static int thread_count(const Transport *transport)
{
    cpu_set_t cores;

    if (transport->direct || sched_getaffinity(0, sizeof(cores), &cores) < 0)
        return MAX_THREADS;
    return CPU_COUNT(&cores) < MAX_THREADS ? CPU_COUNT(&cores) : MAX_THREADS;
}

static const Transport *find_transport(const char *name)
{
    for (size_t i = 0; i < sizeof(transports) / sizeof(transports[0]); i++) {
        if (strcmp(name, transports[i].name) == 0)
            return &transports[i];
    }
    errx(2, "unknown transport \"%s\"; see --help", name);
}

static long parse_runs(const char *text)
{
    char *end;
    long runs = strtol(text, &end, 10);

    if (*end || runs < 1)
        errx(2, "RUNS must be a positive number, not \"%s\"", text);
    return runs;
}

static void measure(const Transport *transport, long runs, char **paths)
{
    static Queue queue;
    static Worker workers[MAX_THREADS];
    int count = thread_count(transport);

    for (; *paths; paths++)
        queue_file(&queue, transport, *paths);
    if (transport->to_gpu)
        cuda_load();
    for (int i = 0; i < count; i++)
        allocate_buffers(&workers[i], transport);
    for (long run = 0; run < runs; run++)
        printf("%.6f\n", time_one_run(&queue, workers, count));
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        fputs(usage, stdout);
    else if (argc == 2 && strcmp(argv[1], "gpu") == 0)
        print_gpu_name();
    else if (argc >= 4)
        measure(find_transport(argv[1]), parse_runs(argv[2]), argv + 3);
    else {
        fputs(usage, stderr);
        return 2;
    }
    return 0;
}
