/*
 * The whole engine, on threads of this process, given any sequence of requests and programs.
 * Whatever the validators accept must be safe to run, and be answered.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "engine/heap.h"
#include "protocol/vitals.h"
#include "sample.h"
#include "target.h"

#define SEEDS 240
#define MAX_STEPS 16
#define MAX_ALLOCATION (4u << 20)
#define FILE_PAGES 4
#define NARROW_ROWS 140 /* in the last page: enough for the loops that only large pieces get */
#define FILE_NAME "pages"
#define SOCKET_NAME "engine.sock"

/* Its program follows, and then the start of its slot. */
struct step {
    struct ps_request request;
    uint16_t slot_bytes;
    uint8_t sends_file;
};

static const struct ps_file only_file = {.number = 1, .path = FILE_NAME};
static alignas(8) uint8_t pages[FILE_PAGES][PS_PAGE_BYTES];
static int file;
static int connection = -1;
static struct ps_arena *arena;

int engine_main(int argc, char **argv);

/* ASan sees nothing within the segments of the engine's own allocator. */
uint8_t *__wrap_heap_allocate(struct heap *heap, size_t bytes)
{
    (void)heap;
    return bytes <= MAX_ALLOCATION ? malloc(bytes) : NULL;
}

void __wrap_heap_free(struct heap *heap, uint8_t *memory, size_t bytes)
{
    (void)heap;
    (void)bytes;
    free(memory);
}

static bool receive(void *message, size_t bytes, int *fd)
{
    while (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, -1) < 0)
        REQUIRE(errno == EINTR);
    return ps_receive(connection, message, bytes, fd) == 0;
}

static void connect_to_engine(void)
{
    struct sockaddr_un address = {AF_UNIX, SOCKET_NAME};
    struct ps_greeting greeting;
    int fd;

    if (arena) {
        munmap(arena, sizeof(*arena));
        close(connection);
    }
    connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    REQUIRE(connection >= 0);
    while (connect(connection, (struct sockaddr *)&address, sizeof(address)) < 0)
        REQUIRE(errno == ECONNREFUSED || errno == EINTR);
    REQUIRE(receive(&greeting, sizeof(greeting), &fd));
    arena = mmap(NULL, sizeof(*arena), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(arena != MAP_FAILED && close(fd) == 0);
}

static void exchange(const struct ps_request *request, int fd)
{
    struct ps_reply reply;

    REQUIRE(ps_send(connection, request, sizeof(*request), fd) == 0);
    if (request->type == PS_REQUEST_END)
        return;
    if (receive(&reply, sizeof(reply), NULL))
        REQUIRE(reply.slot == request->slot);
    else
        connect_to_engine();
}

/* False if a validator refuses it. To send it anyway would only cost the connection. */
static bool take_step(struct input *input)
{
    struct step step = {.slot_bytes = 0};
    struct ps_request *request = &step.request;

    if (input_take(input, &step, sizeof(step)) < sizeof(step) || ps_request_validate(request))
        return false;
    request->cache.file = only_file;
    request->slot %= 2;

    struct ps_slot *slot = &arena->slots[request->slot];
    if (input_take(input, slot->program, request->program_bytes) < request->program_bytes)
        return false;
    if (request->program_bytes > 0) {
        struct ps_program *copy = malloc(request->program_bytes);
        const char *problem = ps_program_validate(
            memcpy(copy, slot->program, request->program_bytes), request->program_bytes);

        free(copy);
        if (problem)
            return false;
    }
    memcpy(slot->pages, pages, sizeof(pages));
    input_take(input, slot->bytes, step.slot_bytes % sizeof(pages));
    exchange(request, step.sends_file ? file : -1);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    int steps = 0;

    while (steps < MAX_STEPS && take_step(&input))
        steps++;
    if (steps > 0) {
        exchange(&(struct ps_request){.type = PS_REQUEST_END}, -1);
        exchange(&(struct ps_request){.type = PS_REQUEST_EVICT, .cache.file = only_file}, -1);
    }
    return 0;
}

struct seed {
    size_t size;
    uint8_t bytes[3 * SAMPLE_PROGRAM_BYTES];
    union sample_program program;
    bool sent_program;
};

static void add_bytes(struct seed *seed, const void *bytes, size_t size)
{
    memcpy(seed->bytes + seed->size, bytes, size);
    seed->size += size;
}

static void add_step(struct seed *seed, struct ps_request request, const void *slot, size_t bytes)
{
    if (request.type <= PS_REQUEST_LOOKUP && !seed->sent_program)
        request.program_bytes = seed->program.header.bytes;
    seed->sent_program |= request.program_bytes > 0;
    add_bytes(seed, &(struct step){request, bytes, request.type == PS_REQUEST_CHUNK},
              sizeof(struct step));
    add_bytes(seed, &seed->program, request.program_bytes);
    add_bytes(seed, slot, bytes);
}

static void add_table_step(struct seed *seed, uint8_t type, struct ps_table_request table,
                           const void *bytes)
{
    add_step(seed, (struct ps_request){.type = type, .table = table}, bytes ? bytes : "",
             bytes ? table.bytes : 0);
}

static void add_inner_side(struct seed *seed)
{
    struct {
        struct ps_record header;
        struct ps_cell cells[SAMPLE_JOIN_CELLS];
    } records[5];
    struct ps_table_request table = {.number = SAMPLE_JOIN_TABLE,
                                     .shape = {5, 32, SAMPLE_JOIN_CELLS, 1, 0, false}};

    memset(records, 0, sizeof(records));
    for (int i = 0; i < 5; i++) {
        records[i].cells[0].bits = i % 3;
        records[i].cells[1] = (struct ps_cell){.bits = i, .aux = 6 + i, .is_string = true};
    }
    add_table_step(seed, PS_REQUEST_SHAPE, table, NULL);
    table.bytes = sizeof(records);
    add_table_step(seed, PS_REQUEST_WRITE, table, records);
    table.records = 5;
    add_table_step(seed, PS_REQUEST_INDEX, table, NULL);
}

static void add_scan(struct seed *seed, bool cached)
{
    uint32_t page_count = FILE_PAGES - sample_below(2);
    struct ps_block_mask mask = {{(1 << page_count) - 1}};
    struct ps_request lookup = {
        .type = PS_REQUEST_LOOKUP,
        .page_count = page_count,
        .relation_blocks = FILE_PAGES,
        .cache = {.piece_blocks = 8, .map_lsn = 1, .map_read_ns = INT64_MAX}};
    struct ps_request chunk = lookup;

    chunk.type = PS_REQUEST_CHUNK;
    chunk.file_block = sample_below(FILE_PAGES - page_count + 1);
    chunk.read_path = sample_below(4) ? PS_READ_PAGE_CACHE : sample_below(PS_READ_PATH_COUNT);
    chunk.sources[1] = sample_below(PS_SOURCE_UNREAD - cached);
    if (cached) {
        chunk.to_cache = mask;
        add_step(seed, lookup, &mask, sizeof(mask));
    }
    add_step(seed, chunk, "", 0);
    if (cached)
        add_step(seed, lookup, &mask, sizeof(mask));
    lookup.type = PS_REQUEST_LIST + sample_below(PS_REQUEST_TYPES - PS_REQUEST_LIST);
    lookup.zones.attribute = 1 + sample_below(4);
    lookup.zones.value_class = PS_INT;
    if (cached && sample_below(2) == 0)
        add_step(seed, lookup, "", 0);
}

static void add_seed(enum ps_sink_kind kind)
{
    struct seed seed = {.size = 0};
    const struct ps_sink *sink = &seed.program.header.sink;

    sample_program(&seed.program, kind, kind ? sample_below(3) : 0);

    struct ps_table_request table = {.number = SAMPLE_SINK_TABLE,
                                     .shape = {4 << sample_below(8), 16 << sample_below(8),
                                               sink->cell_count,
                                               kind == PS_SINK_GROUP ? sink->cell_count : 0,
                                               sink->word_count, kind == PS_SINK_GROUP}};

    if (seed.program.header.join_count > 0)
        add_inner_side(&seed);
    if (kind)
        add_table_step(&seed, PS_REQUEST_SHAPE, table, NULL);
    add_scan(&seed, sample_below(2));
    if (!kind && sample_below(2)) {
        sample_program(&seed.program, kind, 0);
        seed.sent_program = false;
        add_scan(&seed, true);
    }
    if (kind) {
        table.bytes = 16;
        table.area = sample_below(PS_AREA_COUNT);
        table.records = sample_below(2);
        table.shape.record_capacity *= 2;
        add_table_step(&seed, sample_below(4) ? PS_REQUEST_READ : PS_REQUEST_SHAPE, table, NULL);
    }
    target_add_seed(seed.bytes, seed.size);
}

static void *run_engine(void *unused)
{
    char *argv[] = {
        "penstock-engine", (char *)ps_version(), SOCKET_NAME, "1", "1", "all", "0", "", NULL};

    engine_main(sizeof(argv) / sizeof(*argv) - 1, argv);
    return unused;
}

/* Stands in for the supervisor. The engine runs until its standard input is readable. */
static void start_engine(void)
{
    struct ps_vitals vitals = {.postmaster = getppid()};
    int shared = memfd_create("vitals", 0);
    pthread_t thread;

    REQUIRE(write(shared, &vitals, sizeof(vitals)) > 0 && dup2(shared, PS_VITALS_FD) >= 0);
    unlink(SOCKET_NAME);
    setenv("CUDA_VISIBLE_DEVICES", "", true);
    REQUIRE(dup2(eventfd(0, 0), STDIN_FILENO) >= 0 && freopen("/dev/null", "w", stdout));
    REQUIRE(pthread_create(&thread, NULL, run_engine, NULL) == 0);
    while (access(SOCKET_NAME, F_OK) < 0)
        usleep(1000);
}

void target_start(void)
{
    for (unsigned number = 0; number < SEEDS; number++) {
        sample_seed(number);
        add_seed(number % (PS_SINK_GROUP + 1));
    }
    for (unsigned page = 0; page < FILE_PAGES; page++) {
        sample_seed(page);
        if (page < FILE_PAGES - 1)
            sample_page(pages[page], 3 + page, TYPE_COUNT);
        else
            sample_page(pages[page], NARROW_ROWS, TYPE_INT2 + 1);
    }
    start_engine();
    file = open(FILE_NAME, O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(file >= 0 && write(file, pages, sizeof(pages)) == sizeof(pages));
    connect_to_engine();
}
