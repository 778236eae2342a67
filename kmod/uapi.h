/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause */
/*
 * The interface of /dev/penstock, which has NVMe drives write a file's blocks
 * into a dma-buf, such as a GPU's memory.
 *
 * Root describes each volume once, with PENSTOCK_IOC_REGISTER. After that, a
 * caller adds buffers to its descriptor, submits reads, and collects a
 * struct penstock_completion for each with poll(2) and read(2). It names files
 * and offsets, never sectors. Closing the descriptor waits for its reads.
 *
 * Sectors are 512 bytes. Reserved fields must be zero.
 */
#ifndef PENSTOCK_UAPI_H
#define PENSTOCK_UAPI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define PENSTOCK_DEVICE		"/dev/penstock"
#define PENSTOCK_ABI_VERSION	1

/* Offsets and lengths of reads and the sizes of buffers are multiples of this. */
#define PENSTOCK_UNIT		4096U

#define PENSTOCK_MAX_READ	(4U << 20)	/* bytes */
#define PENSTOCK_MAX_READS	64U		/* submitted and not collected */
#define PENSTOCK_MAX_BUFFER	(256U << 20)	/* bytes */
#define PENSTOCK_MAX_BUFFERS	64U		/* for each descriptor */
#define PENSTOCK_MAX_VOLUMES	64U
#define PENSTOCK_MAX_MEMBERS	32U
#define PENSTOCK_MAX_GUARDS	(PENSTOCK_MAX_MEMBERS * 2 + 8)
#define PENSTOCK_NAME_BYTES	32U		/* with the terminating zero */

struct penstock_read {
	__u64 tag;		/* returned in the completion */
	__u64 file_offset;
	__u32 buffer_offset;
	__u32 length;
	__u32 buffer;		/* from PENSTOCK_IOC_ADD_BUFFER */
	__s32 fd;		/* a regular file, open for reading */
};

struct penstock_batch {
	__u64 reads;		/* the address of an array of struct penstock_read */
	__u32 count;
	__u32 reserved;
};

/*
 * Status 0 means that all units were read, except those with a bit set in
 * @declined: holes, extents that are unwritten or shared, and whatever is not
 * wholly before the end of the file. Otherwise nothing can be relied on:
 *
 * -ENODEV	the file's volume is not registered
 * -ESTALE	the volume has changed since it was registered
 * -EOPNOTSUPP	the file's bytes are not simply its blocks: it is journalled,
 *		encrypted, verified, inline, DAX, reflinked or realtime
 * -ENXIO	the buffer's exporter refused one of the drives
 * -EIO		a drive failed the read, or was reset or removed
 */
struct penstock_completion {
	__u64 tag;
	__u64 volume;		/* differs for every registration */
	__s32 status;
	__u32 members;		/* a bit for each member that took part */
	__u64 declined[PENSTOCK_MAX_READ / PENSTOCK_UNIT / 64];
};

enum penstock_layout {
	PENSTOCK_LAYOUT_ORIGINAL = 1,
	PENSTOCK_LAYOUT_ALTERNATE = 2,
};

/* An md-raid0 array. A single namespace is an array of one. */
struct penstock_geometry {
	__u64 start;		/* of the file system's partition, within the array */
	__u32 chunk_sectors;
	__u32 layout;
	__u32 member_count;
	__u32 reserved;
	struct {
		__u64 start;	/* of the array's data, within the namespace */
		__u64 sectors;	/* a multiple of the chunk, unless it is alone */
	} members[PENSTOCK_MAX_MEMBERS];
};

struct penstock_drive {
	char pci_address[PENSTOCK_NAME_BYTES];
	char disk[PENSTOCK_NAME_BYTES];	/* under multipath, the hidden path's name */
	__u32 nsid;		/* of a namespace formatted without metadata */
	__u32 reserved;
};

/*
 * A sysfs attribute and its text. The module reads all guards before and after
 * each read, and gives a volume up for good once one has changed or gone. That
 * is how it notices a reshape without looking into md's private structures.
 */
struct penstock_guard {
	__s32 fd;
	char text[PENSTOCK_NAME_BYTES];
};

struct penstock_volume {
	__u32 major;		/* of the device that holds the file system */
	__u32 minor;
	__u32 guard_count;
	__u32 reserved;
	struct penstock_geometry geometry;
	struct penstock_drive drives[PENSTOCK_MAX_MEMBERS];
	struct penstock_guard guards[PENSTOCK_MAX_GUARDS];
};

struct penstock_device_number {
	__u32 major;
	__u32 minor;
};

/* The block layer's statistics do not include these commands. */
struct penstock_counters {
	__u64 commands;
	__u64 bytes;
	__u64 errors;
	__u64 in_flight;
};

struct penstock_status {
	struct penstock_device_number device;	/* in */
	__u64 volume;
	__u32 member_count;
	__u32 reserved;
	struct penstock_counters members[PENSTOCK_MAX_MEMBERS];
};

#define PENSTOCK_IOC_TYPE	0xB9

/* Returns the module's PENSTOCK_ABI_VERSION. */
#define PENSTOCK_IOC_VERSION	_IO(PENSTOCK_IOC_TYPE, 0x40)

/*
 * These two need CAP_SYS_ADMIN and CAP_SYS_RAWIO. Registering replaces an
 * earlier registration, and keeps the caller's address space alive.
 */
#define PENSTOCK_IOC_REGISTER	_IOW(PENSTOCK_IOC_TYPE, 0x41, struct penstock_volume)
#define PENSTOCK_IOC_UNREGISTER	_IOW(PENSTOCK_IOC_TYPE, 0x42, struct penstock_device_number)

/* Fails with ENODEV or ESTALE, as a read would. */
#define PENSTOCK_IOC_STATUS	_IOWR(PENSTOCK_IOC_TYPE, 0x43, struct penstock_status)

/* The argument is a writable dma-buf's descriptor. Returns the buffer's number. */
#define PENSTOCK_IOC_ADD_BUFFER	_IO(PENSTOCK_IOC_TYPE, 0x44)

/*
 * Returns how many reads were accepted, or fails if the first was not: EBADF,
 * EINVAL (alignment, range or buffer), E2BIG, EAGAIN (too many outstanding), or
 * EOPNOTSUPP (not a regular file on ext4 or XFS).
 */
#define PENSTOCK_IOC_SUBMIT	_IOW(PENSTOCK_IOC_TYPE, 0x45, struct penstock_batch)

#endif
