/* What only the engine can ask of a route, and the sweep. test/t/022_doctor.pl has the rest. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "cli/sweep.h"

enum {
    DRIVE_A,
    DRIVE_B,
    DRIVE_C,
    GPU,
    DEVICE_COUNT
};

static struct pcie_device devices[DEVICE_COUNT + 1];
static struct pcie_topology topology;
static struct pcie_volume volume = {
    .name = "md0",
    .level = "raid0",
    .stacked = true,
    .drives = {3, {&devices[DRIVE_A], &devices[DRIVE_B], &devices[DRIVE_C]}},
};

static int set_up(void **state)
{
    (void)state;
    devices[DRIVE_A] = (struct pcie_device){.address = "0000:00:01.0", .disk = "a"};
    devices[DRIVE_B] = (struct pcie_device){.address = "0000:00:02.0", .disk = "b"};
    devices[DRIVE_C] = (struct pcie_device){.address = "0000:00:03.0", .disk = "c"};
    devices[GPU] = (struct pcie_device){.address = "0000:00:1f.0", .kind = PCIE_GPU};
    for (int i = 0; i < DEVICE_COUNT; i++)
        memcpy(devices[i].root, "0000:00", sizeof("0000:00"));
    topology = (struct pcie_topology){.root = {"/nonexistent"},
                                      .socket_count = 1,
                                      .device_count = DEVICE_COUNT,
                                      .device_capacity = DEVICE_COUNT + 1,
                                      .devices = devices};
    return 0;
}

static void an_obstacle_stages_pages(void **state)
{
    struct route_question question = {
        .topology = &topology, .volume = &volume, .gpus = {1, {&devices[GPU]}}};

    (void)state;
    assert_true(route_choose(&question).peer_to_peer);
    question.obstacle = "it is encrypted";

    struct route route = route_choose(&question);
    assert_false(route.peer_to_peer);
    assert_string_equal(route.drives.text, "md0 (raid0 of a, b, c)");
    assert_string_equal(route.path.text, "a, b, c > root complex 0000:00 > RAM > root complex "
                                         "0000:00 > GPU 0000:00:1f.0");
    assert_string_equal(route.reason.text, "GPU 0000:00:1f.0 is the only one; pages are staged "
                                           "through RAM because it is encrypted");
}

static void a_sandbox_may_hide_the_gpu_and_the_drives(void **state)
{
    struct pcie_volume hidden = pcie_volume_of(&topology, 42);
    struct route_question question = {.topology = &topology, .volume = &hidden};

    (void)state;
    assert_ptr_equal(pcie_add_gpu(&topology, "00000000:00:1F.0"), &devices[GPU]);
    assert_null(pcie_add_gpu(&topology, "3b:00"));
    pcie_set_add(&question.gpus, pcie_add_gpu(&topology, "0000:3B:00.0"));

    struct route route = route_choose(&question);
    assert_string_equal(route.gpu->address, "0000:3b:00.0");
    assert_false(route.peer_to_peer);
    assert_int_equal(route.numa_node, -1);
    assert_string_equal(route.path.text, "unknown");

    question.policy.gpus = (struct pcie_set){1, {&devices[GPU]}};
    assert_null(route_choose(&question).gpu);
}

/* It notes the deepest queue for each path and number of drives. */
static unsigned queue[TRANSFER_MAX_SLOTS], queued, deepest[MEASURE_PATH_COUNT][4];

static void start(struct transfer *transfer, const struct measure_sample *point, unsigned slot)
{
    unsigned *most = &deepest[point->series.path][point->series.volume.drives.count];

    (void)transfer;
    queue[queued++] = slot;
    if (queued > *most)
        *most = queued;
}

static unsigned finish(struct transfer *transfer)
{
    (void)transfer;
    return queue[--queued];
}

static void a_sweep_covers_each_drive_and_direction(void **state)
{
    static struct source source;
    struct transfer fake = {start, finish};
    struct sweep_rig rig = {.gpus = {1, {&devices[GPU]}},
                            .copies = {&fake},
                            .peers = {&fake},
                            .source = &source,
                            .reads = &fake};
    struct options options = {.seconds = 0.001, .sizes = {1, {1 << 20}}, .depths = {1, {5}}};
    struct phrase points = {""};

    (void)state;
    source.volume = volume;
    source.piece_bytes = 64 << 10;

    struct measurements *result = sweep_run(&topology, &rig, &options, false);
    for (unsigned i = 0; i < result->count; i++)
        if (result->samples[i].series.path == MEASURE_DRIVE_TO_GPU)
            phrase_add(&points, "%s: %s; ",
                       pcie_names(&result->samples[i].series.volume.drives).text,
                       phrase_size(result->samples[i].request_bytes).text);
    assert_string_equal(points.text,
                        "a: 64 KiB; b: 64 KiB; c: 64 KiB; a, b: 64 KiB; a, b, c: 1 MiB; ");
    assert_int_equal(result->count, 5 + 5 + 3);
    assert_int_equal(queued, 0);
    for (unsigned drives = 1; drives <= 3; drives++)
        assert_int_equal(deepest[MEASURE_DRIVE_TO_RAM][drives], 5 * drives);
    assert_int_equal(deepest[MEASURE_GPU_TO_RAM][0], 5);
    assert_int_equal(deepest[MEASURE_BOTH_WAYS][0], 10);
    measure_free(result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_obstacle_stages_pages, set_up),
        cmocka_unit_test_setup(a_sandbox_may_hide_the_gpu_and_the_drives, set_up),
        cmocka_unit_test_setup(a_sweep_covers_each_drive_and_direction, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
