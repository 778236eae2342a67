/* The raid0 mapping against a model, and volumes described from made-up sysfs trees. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "kmod/raid0.h"
#include "storage/volume.h"

#define CHUNK 24

/* Deals chunks out a row at a time, to the members that still have room. */
static void check_against_dealing(const struct penstock_geometry *geometry)
{
    uint64_t dealt = 0, zone_start = 0;
    uint32_t last_width = 0;

    for (uint64_t row = 0;; row++) {
        uint32_t takers[PENSTOCK_MAX_MEMBERS], width = 0;

        for (uint32_t i = 0; i < geometry->member_count; i++)
            if (geometry->members[i].sectors > row * CHUNK)
                takers[width++] = i;
        if (width == 0)
            break;
        if (width != last_width)
            zone_start = dealt;
        last_width = width;
        for (uint32_t i = 0; i < width; i++, dealt++) {
            uint64_t turn =
                geometry->layout == PENSTOCK_LAYOUT_ORIGINAL ? dealt : dealt - zone_start;
            uint32_t member = takers[turn % width];
            struct raid0_place place = raid0_locate(geometry, dealt * CHUNK + 5);

            assert_int_equal(place.member, member);
            assert_int_equal(place.sector, geometry->members[member].start + row * CHUNK + 5);
            assert_int_equal(place.sectors,
                             width > 1 ? CHUNK - 5
                                       : geometry->members[member].sectors - row * CHUNK - 5);
        }
    }
    assert_int_equal(raid0_locate(geometry, dealt * CHUNK).sectors, 0);
}

static void test_mapping_of_random_arrays(void **state)
{
    unsigned seed = 1;

    (void)state;
    for (int i = 0; i < 500; i++) {
        struct penstock_geometry geometry = {.chunk_sectors = CHUNK,
                                             .layout = 1 + i % 2,
                                             .member_count = 1 + i / 2 % PENSTOCK_MAX_MEMBERS};

        for (uint32_t j = 0; j < geometry.member_count; j++) {
            geometry.members[j].start = rand_r(&seed) % 5000;
            geometry.members[j].sectors = (1 + rand_r(&seed) % 9) * CHUNK;
        }
        check_against_dealing(&geometry);
    }
}

static char root[PATH_MAX];

/* Makes a file, or with text that begins with "->" a link, and the directories above it. */
static void put(const char *name, const char *text)
{
    char path[2 * PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", root, name);
    for (char *slash = path + strlen(root) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    unlink(path);
    if (strncmp(text, "->", 2) == 0) {
        assert_int_equal(symlink(text + 2, path), 0);
        return;
    }

    FILE *file = fopen(path, "w");

    if (!file)
        abort();
    fprintf(file, "%s\n", text);
    fclose(file);
}

static void put_in(const char *device, const char *attribute, const char *text)
{
    char name[128];

    snprintf(name, sizeof(name), "class/block/%s/%s", device, attribute);
    put(name, text);
}

/* A raid0 of three namespaces, as device 9:0. */
static int make_tree(void **state)
{
    const char *temporary = getenv("TMPDIR");

    (void)state;
    snprintf(root, sizeof(root), "%s/sysfs.XXXXXX", temporary ? temporary : "/tmp");
    assert_non_null(mkdtemp(root));
    put("dev/block/9:0", "->../../class/block/md0");
    put_in("md0", "dev", "9:0");
    put_in("md0", "md/level", "raid0");
    put_in("md0", "md/reshape_position", "none");
    put_in("md0", "md/raid_disks", "3");
    put_in("md0", "md/chunk_size", "65536");
    put_in("md0", "md/layout", "-1");
    for (int i = 0; i < 3; i++) {
        char drive[16], member[32], link[32];

        snprintf(drive, sizeof(drive), "nvme%dn1", i);
        snprintf(member, sizeof(member), "md0/md/rd%d", i);
        snprintf(link, sizeof(link), "->../../../%s", drive);
        put_in(member, "block", link);
        put_in(member, "offset", "2048");
        put_in(member, "size", "1000");
        put_in(drive, "nsid", "1");
        put_in(drive, "queue/logical_block_size", "512");
        put_in(drive, "device/transport", "pcie");
        put_in(drive, "device/model", "A drive   ");
    }
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_tree(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct storage_volume volume;

static void assert_declined(const char *reason)
{
    assert_false(storage_volume_describe(&volume, root, makedev(9, 0)));
    if (!strstr(volume.problem, reason))
        fail_msg("\"%s\" does not say \"%s\"", volume.problem, reason);
}

static void test_array_is_described(void **state)
{
    (void)state;
    assert_true(storage_volume_describe(&volume, root, makedev(9, 0)));
    assert_int_equal(volume.geometry.member_count, 3);
    assert_int_equal(volume.geometry.members[2].sectors, 1920);
    assert_string_equal(volume.drives[2].name, "nvme2n1");
    assert_string_equal(volume.drives[2].model, "A drive");
}

static void test_unsupported_members(void **state)
{
    (void)state;
    put_in("nvme2n1", "device/transport", "tcp");
    assert_declined("nvme2n1 is not attached by PCIe");
    put_in("nvme1n1", "queue/logical_block_size", "16384");
    assert_declined("nvme1n1 has blocks of 16384 bytes");
    put_in("sda", "size", "1");
    put_in("md0", "md/rd0/block", "->../../../sda");
    assert_declined("sda is not an NVMe drive");
}

static void test_unsupported_arrays(void **state)
{
    (void)state;
    put_in("md0", "md/rd0/size", "500");
    assert_declined("does not record its layout");
    put_in("md0", "md/raid_disks", "33");
    assert_declined("at most 32 members");
    put_in("md0", "md/level", "raid10");
    assert_declined("md0 is raid10");
    put_in("md0", "md/reshape_position", "4096");
    assert_declined("md0 is being reshaped");
}

static void test_device_mapper(void **state)
{
    (void)state;
    put("dev/block/9:0", "->../../class/block/dm-0");
    put_in("dm-0", "dev", "9:0");
    put_in("dm-0", "dm/uuid", "LVM-abc");
    assert_declined("dm-0 is an LVM volume");
    put_in("dm-0", "dm/uuid", "CRYPT-LUKS2-abc");
    assert_declined("dm-0 is a dm-crypt device");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_mapping_of_random_arrays),
        cmocka_unit_test_setup_teardown(test_array_is_described, make_tree, remove_tree),
        cmocka_unit_test_setup_teardown(test_unsupported_members, make_tree, remove_tree),
        cmocka_unit_test_setup_teardown(test_unsupported_arrays, make_tree, remove_tree),
        cmocka_unit_test_setup_teardown(test_device_mapper, make_tree, remove_tree),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
