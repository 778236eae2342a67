// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Which files hold their bytes plainly in their blocks, and where those are.
 *
 * ->fiemap is the one mapping call that is fast, safe under the inode lock and
 * common to ext4 and XFS. It writes to user memory, where a caller's other
 * threads could replace the sectors with any they liked. So a worker borrows
 * the address space that root registered the volume from.
 */
#include <linux/fiemap.h>
#include <linux/kthread.h>
#include <linux/magic.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "penstock.h"

#define EXTENTS_AT_ONCE (PAGE_SIZE / sizeof(struct fiemap_extent))

int ps_scratch_init(struct ps_scratch *scratch)
{
	scratch->address = vm_mmap(NULL, 0, SCRATCH_PAGES * PAGE_SIZE, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, 0);
	if (IS_ERR_VALUE(scratch->address))
		return scratch->address;
	for (int i = 0; i < SCRATCH_PAGES; i++)
		mutex_init(&scratch->locks[i]);
	scratch->mm = current->mm;
	mmget(scratch->mm);
	return 0;
}

void ps_scratch_free(struct ps_scratch *scratch)
{
	if (scratch->mm)
		mmput(scratch->mm);
}

/* What cannot change while the file is open. */
int ps_file_check_kind(struct file *file)
{
	struct inode *inode = file_inode(file);
	unsigned long magic = inode->i_sb->s_magic;

	if (!(file->f_mode & FMODE_READ))
		return -EBADF;
	if (!S_ISREG(inode->i_mode) || (magic != EXT4_SUPER_MAGIC && magic != XFS_SUPER_MAGIC) ||
	    !inode->i_op->fiemap)
		return -EOPNOTSUPP;
	return 0;
}

/*
 * What can, so the inode must be locked. A file system offers direct I/O
 * unless it journals, verifies or inlines the data, or encrypts it in software.
 */
int ps_file_check_layout(struct file *file)
{
	struct inode *inode = file_inode(file);
	struct kstat stat;
	int error = vfs_getattr(&file->f_path, &stat, STATX_DIOALIGN, AT_STATX_SYNC_AS_STAT);

	if (error)
		return error;
	if (!(stat.result_mask & STATX_DIOALIGN) || !stat.dio_offset_align || IS_DAX(inode) ||
	    IS_ENCRYPTED(inode))
		return -EOPNOTSUPP;
	return 0;
}

/*
 * A realtime file's blocks are on another device, and writeback can move a
 * reflinked file's without waiting for direct I/O. XFS tells of both by
 * refusing ->bmap for a block that is mapped.
 */
static bool xfs_refuses(struct inode *inode, u64 mapped_offset)
{
	sector_t block = mapped_offset >> inode->i_blkbits;

	return inode->i_sb->s_magic == XFS_SUPER_MAGIC && (bmap(inode, &block) || !block);
}

/* Returns how many extents it put in @extents, or an error. */
static int fetch_extents(struct ps_read *read, u64 from, u64 to, struct fiemap_extent *extents)
{
	struct ps_scratch *scratch = &read->volume->scratch;
	struct inode *inode = file_inode(read->file);
	unsigned int page = raw_smp_processor_id() % SCRATCH_PAGES;
	struct fiemap_extent_info info = {
		.fi_extents_max = EXTENTS_AT_ONCE,
		.fi_extents_start = (void __user *)(scratch->address + page * PAGE_SIZE),
	};
	int error;

	mutex_lock(&scratch->locks[page]);
	kthread_use_mm(scratch->mm);
	error = inode->i_op->fiemap(inode, &info, from, to - from);
	if (!error && copy_from_user(extents, info.fi_extents_start,
				     info.fi_extents_mapped * sizeof(*extents)))
		error = -EFAULT;
	kthread_unuse_mm(scratch->mm);
	mutex_unlock(&scratch->locks[page]);
	return error ?: info.fi_extents_mapped;
}

/* Deals with the file from *@offset to the end of an extent, or to @end. */
static int map_extent(struct ps_read *read, const struct fiemap_extent *extent, u64 *offset,
		      u64 end)
{
	u64 from = max(*offset, extent->fe_logical);
	u64 to = min(end, extent->fe_logical + extent->fe_length);
	u64 physical = extent->fe_physical + (from - extent->fe_logical);

	if (from >= to)
		return -EIO;
	ps_read_decline(read, *offset, from);
	*offset = to;
	if (extent->fe_flags & ~(FIEMAP_EXTENT_LAST | FIEMAP_EXTENT_MERGED)) {
		ps_read_decline(read, from, to);
		return 0;
	}
	if (list_empty(&read->commands) && xfs_refuses(file_inode(read->file), from))
		return -EOPNOTSUPP;
	return ps_commands_add(read, from, physical >> SECTOR_SHIFT, to - from);
}

/* Adds commands for the plain, written extents before @end, and declines the rest. */
int ps_file_map(struct ps_read *read, u64 end)
{
	struct fiemap_extent *extents = kmalloc(PAGE_SIZE, GFP_KERNEL);
	u64 offset = read->request.file_offset;
	int count = EXTENTS_AT_ONCE;
	int error = 0;

	if (!extents)
		return -ENOMEM;
	while (!error && offset < end && count == EXTENTS_AT_ONCE) {
		count = fetch_extents(read, offset, end, extents);
		error = min(count, 0);
		for (int i = 0; i < count && !error && offset < end; i++)
			error = map_extent(read, &extents[i], &offset, end);
	}
	kfree(extents);
	ps_read_decline(read, offset, read->request.file_offset + read->request.length);
	return error;
}
