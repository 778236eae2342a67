/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/*
 * What the module's parts share:
 *
 *   main.c	the device, its ioctls and its completions
 *   volume.c	registered volumes and their drives
 *   buffer.c	dma-bufs, as each drive addresses them
 *   extents.c	which files may be read, and where their blocks are
 *   command.c	NVMe commands
 *   read.c	a read, from submission to completion
 */
#ifndef PENSTOCK_H
#define PENSTOCK_H

#include <linux/blkdev.h>
#include <linux/completion.h>
#include <linux/fs.h>
#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "uapi.h"

#define SCRATCH_PAGES 16

/* ->fiemap writes only to user memory. This is some that no caller can reach. */
struct ps_scratch {
	struct mm_struct *mm;
	unsigned long address;
	struct mutex locks[SCRATCH_PAGES];	/* one for each page */
};

struct ps_drive {
	struct device *controller;	/* the PCI function */
	struct gendisk *disk;
	struct dma_pool *prp_lists;
	struct workqueue_struct *workers;
	u32 nsid;
	atomic64_t commands, bytes, errors, in_flight;
};

struct ps_guard {
	struct file *file;
	char text[PENSTOCK_NAME_BYTES];
};

struct ps_volume {
	struct list_head link;
	refcount_t users;
	struct completion unused;
	dev_t device;
	u64 id;
	bool stale;
	struct ps_scratch scratch;
	struct penstock_geometry geometry;
	struct ps_drive drives[PENSTOCK_MAX_MEMBERS];
	struct ps_guard guards[PENSTOCK_MAX_GUARDS];
	u32 guard_count;
};

struct ps_buffer {
	struct list_head link;
	struct dma_buf *dmabuf;
	struct mutex lock;		/* for mappings */
	struct list_head mappings;
	size_t bytes;
};

/* An open descriptor. */
struct ps_client {
	spinlock_t lock;		/* for all that follows */
	struct ps_buffer *buffers[PENSTOCK_MAX_BUFFERS];
	u32 buffer_count;
	u32 outstanding;		/* running, or finished and not collected */
	u32 running;
	struct list_head finished;
	wait_queue_head_t wait;
};

struct ps_read {
	struct list_head link;
	struct work_struct work;
	struct ps_client *client;
	struct ps_buffer *buffer;
	struct ps_volume *volume;
	struct file *file;
	struct penstock_read request;
	struct penstock_completion completion;
	atomic_t pending;		/* commands, and one for their submitter */
	struct list_head commands;	/* not yet submitted */
	struct ps_command *latest[PENSTOCK_MAX_MEMBERS];
};

void ps_client_complete(struct ps_read *read);

int ps_volumes_init(void);
void ps_volumes_exit(void);
int ps_volume_register(const struct penstock_volume *spec);
int ps_volume_unregister(dev_t device);
struct ps_volume *ps_volume_get(dev_t device);
void ps_volume_put(struct ps_volume *volume);
bool ps_volume_unchanged(struct ps_volume *volume);

struct ps_buffer *ps_buffer_import(int fd);
void ps_buffer_free(struct ps_buffer *buffer);
const dma_addr_t *ps_buffer_addresses(struct ps_buffer *buffer, struct device *controller);
void ps_buffers_detach(struct device *controller);

int ps_scratch_init(struct ps_scratch *scratch);
void ps_scratch_free(struct ps_scratch *scratch);
int ps_file_check_kind(struct file *file);
int ps_file_check_layout(struct file *file);
int ps_file_map(struct ps_read *read, u64 end);

int ps_commands_add(struct ps_read *read, u64 file_offset, u64 sector, u64 bytes);
void ps_commands_submit(struct ps_read *read);
void ps_commands_discard(struct ps_read *read);

int ps_reads_init(void);
void ps_reads_exit(void);
struct ps_read *ps_read_create(struct ps_client *client, struct ps_buffer *buffer,
			       const struct penstock_read *request);
void ps_read_start(struct ps_read *read);
void ps_read_decline(struct ps_read *read, u64 from, u64 to);
void ps_read_put(struct ps_read *read);

#endif
