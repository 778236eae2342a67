/* Copies from a kept mapping, while its file changes. */
#include "fixture.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "storage/mapping.h"

#define FILE_BYTES ((size_t)1 << 20)
#define BUDGET_BYTES (8 * FILE_BYTES)

struct sample {
    char path[32];
    int fd;
    struct mapping *mapping;
};

static struct sigaction on_bus_error;
static uint8_t written[FILE_BYTES], copied[FILE_BYTES];

static void write_sample(const struct sample *sample, unsigned seed)
{
    for (size_t i = 0; i < FILE_BYTES; i++)
        written[i] = (uint8_t)((i + seed) % 251);
    assert_int_equal(pwrite(sample->fd, written, FILE_BYTES, 0), FILE_BYTES);
}

static struct mapping *acquire(const struct sample *sample)
{
    struct stat status;

    assert_int_equal(fstat(sample->fd, &status), 0);
    return mapping_acquire(sample->fd, &status);
}

static bool copies(struct mapping *mapping, size_t bytes, size_t offset)
{
    memset(copied, 0, sizeof(copied));
    if (!mapping_copy(mapping, copied, bytes, offset))
        return false;
    assert_memory_equal(copied, written + offset, bytes);
    return true;
}

/* A file that has been read once over. */
static struct sample make_sample(void)
{
    struct sample sample = {.path = "/tmp/penstock-mapping-XXXXXX"};

    sample.fd = mkstemp(sample.path);
    if (sample.fd < 0)
        err(1, "could not create %s", sample.path);
    write_sample(&sample, 0);
    sample.mapping = acquire(&sample);
    assert_false(copies(sample.mapping, FILE_BYTES, 0));
    return sample;
}

static void remove_sample(const struct sample *sample)
{
    mapping_release(sample->mapping);
    close(sample->fd);
    unlink(sample->path);
}

static void later_scans_see_later_writes(void **)
{
    struct sample sample = make_sample();

    mapping_release(sample.mapping);
    sample.mapping = acquire(&sample);
    for (unsigned seed = 1; seed <= 2; seed++) {
        write_sample(&sample, seed);
        assert_true(copies(sample.mapping, FILE_BYTES - 8192, 8192));
    }
    remove_sample(&sample);
}

static void a_file_that_is_cut_short_fails_only_the_copy(void **)
{
    struct sample sample = make_sample();

    /* cmocka has put its own handler in place of the one under test. */
    sigaction(SIGBUS, &on_bus_error, NULL);
    assert_true(copies(sample.mapping, FILE_BYTES, 0));
    assert_int_equal(ftruncate(sample.fd, FILE_BYTES / 2), 0);
    assert_false(copies(sample.mapping, FILE_BYTES, 0));
#ifndef __SANITIZE_THREAD__ /* which ignores SA_NODEFER, so that a second fault is fatal */
    assert_false(copies(sample.mapping, 8192, FILE_BYTES / 2));
#endif
    assert_true(copies(sample.mapping, FILE_BYTES / 2, 0));
    remove_sample(&sample);
}

static void a_file_that_outgrows_the_budget_is_read(void **)
{
    struct sample sample = make_sample();

    assert_int_equal(ftruncate(sample.fd, BUDGET_BYTES + 1), 0);

    struct mapping *larger = acquire(&sample);
    assert_ptr_not_equal(larger, sample.mapping);
    for (size_t read = 0; read < 2 * BUDGET_BYTES; read += FILE_BYTES)
        assert_false(copies(larger, FILE_BYTES, 0));
    mapping_release(larger);
    remove_sample(&sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_scans_see_later_writes),
        cmocka_unit_test(a_file_that_is_cut_short_fails_only_the_copy),
        cmocka_unit_test(a_file_that_outgrows_the_budget_is_read),
    };

    if (mappings_start_keeping(BUDGET_BYTES) < 0)
        return 1;
    sigaction(SIGBUS, NULL, &on_bus_error);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
