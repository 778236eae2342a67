// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * A read's life. It counts as direct I/O on its inode from before its blocks
 * are mapped until the last has arrived, so truncation, hole-punching and
 * reflinking wait for it, and no block can pass to another file meanwhile.
 */
#include <linux/file.h>
#include <linux/pagemap.h>
#include <linux/slab.h>

#include "penstock.h"

/* Apart from the drives' workers: it waits for inode locks, whose holders may wait for them. */
static struct workqueue_struct *starting;

int ps_reads_init(void)
{
	starting = alloc_workqueue("penstock", WQ_UNBOUND, 0);
	return starting ? 0 : -ENOMEM;
}

void ps_reads_exit(void)
{
	destroy_workqueue(starting);
}

static int check_range(const struct penstock_read *request, const struct ps_buffer *buffer)
{
	if (request->length > PENSTOCK_MAX_READ)
		return -E2BIG;
	if (!request->length ||
	    !IS_ALIGNED(request->file_offset | request->buffer_offset | request->length,
			PENSTOCK_UNIT) ||
	    request->file_offset > LLONG_MAX - request->length ||
	    (u64)request->buffer_offset + request->length > buffer->bytes)
		return -EINVAL;
	return 0;
}

struct ps_read *ps_read_create(struct ps_client *client, struct ps_buffer *buffer,
			       const struct penstock_read *request)
{
	loff_t position = request->file_offset;
	int error = check_range(request, buffer);
	struct ps_read *read;
	struct file *file;

	if (error)
		return ERR_PTR(error);
	file = fget(request->fd);
	if (!file)
		return ERR_PTR(-EBADF);
	/* Security modules get their say, as they do for read(2). */
	error = ps_file_check_kind(file) ?: rw_verify_area(READ, file, &position, request->length);
	read = error ? NULL : kzalloc(sizeof(*read), GFP_KERNEL_ACCOUNT);
	if (!read) {
		fput(file);
		return ERR_PTR(error ?: -ENOMEM);
	}
	read->client = client;
	read->buffer = buffer;
	read->file = file;
	read->request = *request;
	read->completion.tag = request->tag;
	atomic_set(&read->pending, 1);
	INIT_LIST_HEAD(&read->commands);
	return read;
}

/* Marks every unit that overlaps a range of the file. */
void ps_read_decline(struct ps_read *read, u64 from, u64 to)
{
	u32 unit = (from - read->request.file_offset) / PENSTOCK_UNIT;
	u32 end = DIV_ROUND_UP(to - read->request.file_offset, PENSTOCK_UNIT);

	for (; from < to && unit < end; unit++)
		read->completion.declined[unit / 64] |= BIT_ULL(unit % 64);
}

/* The last to put a read completes it. */
void ps_read_put(struct ps_read *read)
{
	if (!atomic_dec_and_test(&read->pending))
		return;
	if (read->volume) {
		if (!ps_volume_unchanged(read->volume))
			read->completion.status = -ESTALE;
		ps_volume_put(read->volume);
		inode_dio_end(file_inode(read->file));
	}
	fput(read->file);
	ps_client_complete(read);
}

/* The inode is locked. */
static int prepare(struct ps_read *read)
{
	struct inode *inode = file_inode(read->file);
	u64 start = read->request.file_offset;
	u64 end = start + read->request.length;
	struct ps_volume *volume;
	int error = ps_file_check_layout(read->file) ?:
		    filemap_write_and_wait_range(inode->i_mapping, start, end - 1);

	if (error)
		return error;
	volume = ps_volume_get(inode->i_sb->s_dev);
	if (IS_ERR(volume))
		return PTR_ERR(volume);
	read->volume = volume;
	read->completion.volume = volume->id;
	inode_dio_begin(inode);
	return ps_file_map(read, min_t(u64, end, round_down(i_size_read(inode), PENSTOCK_UNIT)));
}

static void start(struct work_struct *work)
{
	struct ps_read *read = container_of(work, struct ps_read, work);
	struct inode *inode = file_inode(read->file);

	inode_lock_shared(inode);
	read->completion.status = prepare(read);
	inode_unlock_shared(inode);
	if (read->completion.status)
		ps_commands_discard(read);
	else
		ps_commands_submit(read);
	ps_read_put(read);
}

void ps_read_start(struct ps_read *read)
{
	INIT_WORK(&read->work, start);
	queue_work(starting, &read->work);
}
