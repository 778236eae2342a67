// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Registered volumes. Registration holds no block device open, so it stops
 * nobody from unmounting a file system, stopping an array or removing a drive.
 * The guards and the bus notifier find out instead.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/dmapool.h>
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/pci.h>
#include <linux/slab.h>

#include "penstock.h"

/* Commands in flight on one drive. Each drive has its own, so that a hung one delays no other. */
#define DRIVE_DEPTH 128

/* Changing the list takes both locks. The mutex is also held while a volume drains. */
static LIST_HEAD(volumes);
static DEFINE_SPINLOCK(volumes_lock);
static DEFINE_MUTEX(registry_lock);
static unsigned int volume_count;

static bool guard_holds(const struct ps_guard *guard)
{
	char text[PENSTOCK_NAME_BYTES + 1] = { 0 };
	loff_t position = 0;

	return kernel_read(guard->file, text, sizeof(text) - 1, &position) > 0 &&
	       !strcmp(text, guard->text);
}

bool ps_volume_unchanged(struct ps_volume *volume)
{
	for (u32 i = 0; i < volume->guard_count && !READ_ONCE(volume->stale); i++) {
		if (guard_holds(&volume->guards[i]))
			continue;
		WRITE_ONCE(volume->stale, true);
		pr_notice("volume %u:%u is no longer read: %pD2 has changed\n",
			  MAJOR(volume->device), MINOR(volume->device), volume->guards[i].file);
	}
	return !READ_ONCE(volume->stale);
}

static struct ps_volume *find_volume(dev_t device)
{
	struct ps_volume *volume;

	list_for_each_entry(volume, &volumes, link)
		if (volume->device == device)
			return volume;
	return NULL;
}

/* Until it is put back, the volume's drives stay bound and its buffers mapped. */
struct ps_volume *ps_volume_get(dev_t device)
{
	struct ps_volume *volume;

	spin_lock(&volumes_lock);
	volume = find_volume(device);
	if (volume)
		refcount_inc(&volume->users);
	spin_unlock(&volumes_lock);

	if (!volume)
		return ERR_PTR(-ENODEV);
	if (ps_volume_unchanged(volume))
		return volume;
	ps_volume_put(volume);
	return ERR_PTR(-ESTALE);
}

void ps_volume_put(struct ps_volume *volume)
{
	if (refcount_dec_and_test(&volume->users))
		complete(&volume->unused);
}

static void free_volume(struct ps_volume *volume)
{
	for (u32 i = 0; i < volume->guard_count; i++)
		fput(volume->guards[i].file);
	for (u32 i = 0; i < volume->geometry.member_count; i++) {
		struct ps_drive *drive = &volume->drives[i];

		if (drive->workers)
			destroy_workqueue(drive->workers);
		dma_pool_destroy(drive->prp_lists);
		if (drive->disk)
			put_device(disk_to_dev(drive->disk));
		put_device(drive->controller);
	}
	ps_scratch_free(&volume->scratch);
	kfree(volume);
}

static void retire(struct ps_volume *volume)
{
	spin_lock(&volumes_lock);
	list_del(&volume->link);
	spin_unlock(&volumes_lock);
	volume_count--;

	ps_volume_put(volume);
	wait_for_completion(&volume->unused);
	free_volume(volume);
}

struct disk_search {
	const char *name;
	struct device *found;
};

/* A namespace's disk is a child of the nvme device, which is a child of the PCI function. */
static int search_controller(struct device *device, void *data)
{
	struct disk_search *search = data;

	if (device->class && !strcmp(device->class->name, "nvme"))
		search->found = device_find_child_by_name(device, search->name);
	return !!search->found;
}

static struct gendisk *find_disk(struct device *controller, const char *name)
{
	struct disk_search search = { .name = name };

	/* Unbinding holds this lock, and may be past drive_unbinding() already. */
	if (!device_trylock(controller))
		return ERR_PTR(-EBUSY);
	if (controller->driver && !strcmp(controller->driver->name, "nvme"))
		device_for_each_child(controller, &search, search_controller);
	device_unlock(controller);

	if (search.found && search.found->type && !strcmp(search.found->type->name, "disk"))
		return dev_to_disk(search.found);
	put_device(search.found);
	return ERR_PTR(-ENODEV);
}

static bool is_terminated(const char *name)
{
	return strnlen(name, PENSTOCK_NAME_BYTES) < PENSTOCK_NAME_BYTES;
}

static int open_drive(struct ps_drive *drive, const struct penstock_drive *spec)
{
	struct gendisk *disk;

	if (!is_terminated(spec->pci_address) || !is_terminated(spec->disk) || spec->reserved)
		return -EINVAL;
	drive->controller = bus_find_device_by_name(&pci_bus_type, NULL, spec->pci_address);
	if (!drive->controller)
		return -ENODEV;
	disk = find_disk(drive->controller, spec->disk);
	if (IS_ERR(disk))
		return PTR_ERR(disk);
	drive->disk = disk;
	drive->nsid = spec->nsid;
	drive->prp_lists = dma_pool_create("penstock", drive->controller, PENSTOCK_UNIT,
					   PENSTOCK_UNIT, 0);
	drive->workers = alloc_workqueue("penstock-%s", WQ_UNBOUND, DRIVE_DEPTH, spec->disk);
	return drive->prp_lists && drive->workers ? 0 : -ENOMEM;
}

static int add_guard(struct ps_volume *volume, const struct penstock_guard *spec)
{
	struct ps_guard *guard = &volume->guards[volume->guard_count];

	guard->file = fget(spec->fd);
	if (!guard->file)
		return -EBADF;
	volume->guard_count++;
	if (!(guard->file->f_mode & FMODE_READ) || !S_ISREG(file_inode(guard->file)->i_mode) ||
	    file_inode(guard->file)->i_sb->s_magic != SYSFS_MAGIC || !is_terminated(spec->text))
		return -EINVAL;
	strscpy(guard->text, spec->text, sizeof(guard->text));
	return guard_holds(guard) ? 0 : -ESTALE;
}

static bool geometry_is_valid(const struct penstock_geometry *geometry)
{
	/* Far beyond any drive, and small enough that no sum over the members overflows. */
	const u64 limit = 1ULL << 48;

	if (!geometry->member_count || geometry->member_count > PENSTOCK_MAX_MEMBERS ||
	    !geometry->chunk_sectors || geometry->start > limit || geometry->reserved ||
	    (geometry->layout != PENSTOCK_LAYOUT_ORIGINAL &&
	     geometry->layout != PENSTOCK_LAYOUT_ALTERNATE))
		return false;
	for (u32 i = 0; i < geometry->member_count; i++) {
		u64 sectors = geometry->members[i].sectors;

		if (geometry->members[i].start > limit || sectors > limit ||
		    (geometry->member_count > 1 && sectors % geometry->chunk_sectors))
			return false;
	}
	return true;
}

static int fill_volume(struct ps_volume *volume, const struct penstock_volume *spec)
{
	int error = 0;

	refcount_set(&volume->users, 1);
	init_completion(&volume->unused);
	volume->device = MKDEV(spec->major, spec->minor);
	volume->geometry = spec->geometry;
	for (u32 i = 0; i < spec->geometry.member_count && !error; i++)
		error = open_drive(&volume->drives[i], &spec->drives[i]);
	/* After the drives, so that the guards vouch for what their names meant. */
	for (u32 i = 0; i < spec->guard_count && !error; i++)
		error = add_guard(volume, &spec->guards[i]);
	return error ?: ps_scratch_init(&volume->scratch);
}

static int publish(struct ps_volume *volume)
{
	static u64 last_id;
	struct ps_volume *old = find_volume(volume->device);

	if (!old && volume_count == PENSTOCK_MAX_VOLUMES)
		return -ENOSPC;
	/* The clock keeps them apart even when the module is reloaded. */
	last_id = max(last_id + 1, ktime_get_ns());
	volume->id = last_id;

	spin_lock(&volumes_lock);
	list_add(&volume->link, &volumes);
	spin_unlock(&volumes_lock);
	volume_count++;
	if (old)
		retire(old);
	return 0;
}

/* A stopped array leaves its registration behind, with nothing to unregister it by. */
static void retire_changed_volumes(void)
{
	struct ps_volume *volume, *next;

	list_for_each_entry_safe(volume, next, &volumes, link)
		if (!ps_volume_unchanged(volume))
			retire(volume);
}

int ps_volume_register(const struct penstock_volume *spec)
{
	struct ps_volume *volume;
	int error;

	if (!geometry_is_valid(&spec->geometry) || !spec->guard_count ||
	    spec->guard_count > PENSTOCK_MAX_GUARDS || spec->reserved)
		return -EINVAL;
	volume = kzalloc(sizeof(*volume), GFP_KERNEL);
	if (!volume)
		return -ENOMEM;

	mutex_lock(&registry_lock);
	if (volume_count == PENSTOCK_MAX_VOLUMES)
		retire_changed_volumes();
	error = fill_volume(volume, spec) ?: publish(volume);
	if (error)
		free_volume(volume);
	mutex_unlock(&registry_lock);
	return error;
}

int ps_volume_unregister(dev_t device)
{
	struct ps_volume *volume;
	int error = -ENODEV;

	mutex_lock(&registry_lock);
	volume = find_volume(device);
	if (volume) {
		retire(volume);
		error = 0;
	}
	mutex_unlock(&registry_lock);
	return error;
}

static bool uses_controller(const struct ps_volume *volume, const struct device *controller)
{
	for (u32 i = 0; i < volume->geometry.member_count; i++)
		if (volume->drives[i].controller == controller)
			return true;
	return false;
}

/* DMA mappings can be undone only while their device still has its driver and IOMMU domain. */
static int drive_unbinding(struct notifier_block *block, unsigned long action, void *device)
{
	struct ps_volume *volume, *next;

	if (action != BUS_NOTIFY_UNBIND_DRIVER)
		return NOTIFY_DONE;
	mutex_lock(&registry_lock);
	list_for_each_entry_safe(volume, next, &volumes, link)
		if (uses_controller(volume, device))
			retire(volume);
	ps_buffers_detach(device);
	mutex_unlock(&registry_lock);
	return NOTIFY_OK;
}

static struct notifier_block bus_notifier = { .notifier_call = drive_unbinding };

int ps_volumes_init(void)
{
	return bus_register_notifier(&pci_bus_type, &bus_notifier);
}

void ps_volumes_exit(void)
{
	mutex_lock(&registry_lock);
	while (!list_empty(&volumes))
		retire(list_first_entry(&volumes, struct ps_volume, link));
	mutex_unlock(&registry_lock);
	bus_unregister_notifier(&pci_bus_type, &bus_notifier);
}
