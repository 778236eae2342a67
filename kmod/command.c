// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * NVMe READ commands. They go to the stock driver as passthrough requests with
 * no bio, so it leaves their data pointers (PRPs) as they are set here.
 *
 * A worker waits for each. An end_io callback would be cheaper, but on 6.12 it
 * is told that a failed passthrough command succeeded: the real status is in
 * the driver's private structure, and only its synchronous call returns it.
 */
#include <linux/dmapool.h>
#include <linux/nvme.h>
#include <linux/slab.h>

#include "penstock.h"
#include "raid0.h"

/* The nvme driver exports this, and declares it only in a private header. */
int nvme_submit_sync_cmd(struct request_queue *queue, struct nvme_command *command, void *buffer,
			 unsigned int bytes);

/* The driver gives every controller pages of one unit. A command gets one page of PRPs. */
#define MAX_COMMAND_BYTES ((u32)(PENSTOCK_UNIT / sizeof(__le64) * PENSTOCK_UNIT))

struct ps_command {
	struct list_head link;
	struct work_struct work;
	struct ps_read *read;
	struct ps_drive *drive;
	const dma_addr_t *units;	/* the buffer, as this drive addresses it */
	u64 sector;
	u32 bytes;
	u32 buffer_end;
	dma_addr_t first;
	__le64 *list;			/* the pages after the first */
	dma_addr_t list_address;
	u32 listed;
};

static u32 lba_bytes(const struct ps_drive *drive)
{
	return queue_logical_block_size(drive->disk->queue);
}

static u32 command_limit(const struct ps_drive *drive)
{
	u64 bytes = (u64)queue_max_hw_sectors(drive->disk->queue) << SECTOR_SHIFT;

	return round_down(min_t(u64, bytes, MAX_COMMAND_BYTES), PENSTOCK_UNIT);
}

static void free_command(struct ps_command *command)
{
	dma_pool_free(command->drive->prp_lists, command->list, command->list_address);
	kfree(command);
}

static struct ps_command *create_command(struct ps_read *read, struct raid0_place place,
					 u32 buffer_offset)
{
	struct ps_drive *drive = &read->volume->drives[place.member];
	const dma_addr_t *units = ps_buffer_addresses(read->buffer, drive->controller);
	struct ps_command *command;

	if (IS_ERR(units))
		return ERR_CAST(units);
	command = kzalloc(sizeof(*command), GFP_KERNEL);
	if (!command)
		return ERR_PTR(-ENOMEM);
	command->list = dma_pool_alloc(drive->prp_lists, GFP_KERNEL, &command->list_address);
	if (!command->list) {
		kfree(command);
		return ERR_PTR(-ENOMEM);
	}
	command->read = read;
	command->drive = drive;
	command->units = units;
	command->sector = place.sector;
	command->first = units[buffer_offset / PENSTOCK_UNIT] + buffer_offset % PENSTOCK_UNIT;

	list_add_tail(&command->link, &read->commands);
	read->latest[place.member] = command;
	read->completion.members |= BIT(place.member);
	return command;
}

/*
 * Sectors must be consecutive, but memory may jump between pages. So one
 * command can take a member's successive chunks, which are a stripe apart in
 * the buffer.
 */
static bool can_extend(const struct ps_command *command, u64 sector, u32 buffer_offset)
{
	return command && command->bytes < command_limit(command->drive) &&
	       command->sector + (command->bytes >> SECTOR_SHIFT) == sector &&
	       (command->buffer_end == buffer_offset ||
		IS_ALIGNED(command->buffer_end | buffer_offset, PENSTOCK_UNIT));
}

static void extend(struct ps_command *command, u32 buffer_offset, u32 bytes)
{
	u32 page = round_up(buffer_offset + !command->bytes, PENSTOCK_UNIT);

	command->bytes += bytes;
	command->buffer_end = buffer_offset + bytes;
	for (; page < command->buffer_end; page += PENSTOCK_UNIT)
		command->list[command->listed++] = cpu_to_le64(command->units[page / PENSTOCK_UNIT]);
}

/* Takes as much of a run of sectors as one command can. Returns the bytes, or an error. */
static long add_run(struct ps_read *read, struct raid0_place place, u32 buffer_offset, u64 bytes)
{
	struct ps_drive *drive = &read->volume->drives[place.member];
	struct ps_command *command = read->latest[place.member];

	/* A removed namespace has no capacity. */
	if (!bytes || place.sector + (bytes >> SECTOR_SHIFT) > get_capacity(drive->disk))
		return -EIO;
	if (!IS_ALIGNED(place.sector << SECTOR_SHIFT | bytes | PENSTOCK_UNIT, lba_bytes(drive)))
		return -EOPNOTSUPP;
	if (!can_extend(command, place.sector, buffer_offset))
		command = create_command(read, place, buffer_offset);
	if (IS_ERR(command))
		return PTR_ERR(command);

	bytes = min3(bytes, (u64)command_limit(drive) - command->bytes,
		     (u64)MAX_COMMAND_BYTES - command->bytes);
	extend(command, buffer_offset, bytes);
	return bytes ?: -EIO;
}

/* @sector is where the file system has @file_offset. */
int ps_commands_add(struct ps_read *read, u64 file_offset, u64 sector, u64 bytes)
{
	u32 buffer_offset = read->request.buffer_offset + (file_offset - read->request.file_offset);

	while (bytes) {
		struct raid0_place place = raid0_locate(&read->volume->geometry, sector);
		long added = add_run(read, place, buffer_offset,
				     min(bytes, place.sectors << SECTOR_SHIFT));

		if (added < 0)
			return added;
		buffer_offset += added;
		sector += added >> SECTOR_SHIFT;
		bytes -= added;
	}
	return 0;
}

static void encode(const struct ps_command *command, struct nvme_rw_command *to)
{
	u32 lba = lba_bytes(command->drive);

	to->opcode = nvme_cmd_read;
	to->nsid = cpu_to_le32(command->drive->nsid);
	to->slba = cpu_to_le64((command->sector << SECTOR_SHIFT) / lba);
	to->length = cpu_to_le16(command->bytes / lba - 1);
	to->dptr.prp1 = cpu_to_le64(command->first);
	if (command->listed == 1)
		to->dptr.prp2 = command->list[0];
	else if (command->listed > 1)
		to->dptr.prp2 = cpu_to_le64(command->list_address);
}

static void execute(struct work_struct *work)
{
	struct ps_command *command = container_of(work, struct ps_command, work);
	struct ps_drive *drive = command->drive;
	struct ps_read *read = command->read;
	struct nvme_command nvme = { 0 };

	encode(command, &nvme.rw);
	if (nvme_submit_sync_cmd(drive->disk->queue, &nvme, NULL, 0)) {
		atomic64_inc(&drive->errors);
		WRITE_ONCE(read->completion.status, -EIO);
	} else {
		atomic64_add(command->bytes, &drive->bytes);
	}
	atomic64_inc(&drive->commands);
	atomic64_dec(&drive->in_flight);
	free_command(command);
	ps_read_put(read);
}

void ps_commands_submit(struct ps_read *read)
{
	struct ps_command *command, *next;

	list_for_each_entry_safe(command, next, &read->commands, link) {
		atomic_inc(&read->pending);
		atomic64_inc(&command->drive->in_flight);
		INIT_WORK(&command->work, execute);
		queue_work(command->drive->workers, &command->work);
	}
}

void ps_commands_discard(struct ps_read *read)
{
	struct ps_command *command, *next;

	list_for_each_entry_safe(command, next, &read->commands, link)
		free_command(command);
}
