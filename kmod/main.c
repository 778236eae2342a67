// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* /dev/penstock. Every argument is copied once, and only the copy is checked and used. */
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "penstock.h"

static int client_open(struct inode *inode, struct file *file)
{
	struct ps_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);

	if (!client)
		return -ENOMEM;
	spin_lock_init(&client->lock);
	INIT_LIST_HEAD(&client->finished);
	init_waitqueue_head(&client->wait);
	file->private_data = client;
	return stream_open(inode, file);
}

void ps_client_complete(struct ps_read *read)
{
	struct ps_client *client = read->client;

	/* The client may be freed as soon as the lock is dropped. */
	spin_lock(&client->lock);
	list_add_tail(&read->link, &client->finished);
	client->running--;
	wake_up(&client->wait);
	spin_unlock(&client->lock);
}

static bool client_is_idle(struct ps_client *client)
{
	bool idle;

	spin_lock(&client->lock);
	idle = !client->running;
	spin_unlock(&client->lock);
	return idle;
}

static struct ps_read *take_finished(struct ps_client *client)
{
	struct ps_read *read;

	spin_lock(&client->lock);
	read = list_first_entry_or_null(&client->finished, struct ps_read, link);
	if (read) {
		list_del(&read->link);
		client->outstanding--;
	}
	spin_unlock(&client->lock);
	return read;
}

static int client_release(struct inode *inode, struct file *file)
{
	struct ps_client *client = file->private_data;

	/* A command cannot be recalled, so its buffer must outlive even a killed caller. */
	wait_event(client->wait, client_is_idle(client));
	while (client->outstanding)
		kfree(take_finished(client));
	for (u32 i = 0; i < client->buffer_count; i++)
		ps_buffer_free(client->buffers[i]);
	kfree(client);
	return 0;
}

/* Returns one completion. */
static ssize_t client_read(struct file *file, char __user *to, size_t bytes, loff_t *position)
{
	struct ps_client *client = file->private_data;
	ssize_t result = sizeof(struct penstock_completion);
	struct ps_read *read;

	if (bytes < result)
		return -EINVAL;
	while (!(read = take_finished(client))) {
		if (file->f_flags & O_NONBLOCK)
			return -EAGAIN;
		if (wait_event_interruptible(client->wait, !list_empty(&client->finished)))
			return -ERESTARTSYS;
	}
	if (copy_to_user(to, &read->completion, result))
		result = -EFAULT;
	kfree(read);
	return result;
}

static __poll_t client_poll(struct file *file, poll_table *table)
{
	struct ps_client *client = file->private_data;
	bool empty;

	poll_wait(file, &client->wait, table);
	spin_lock(&client->lock);
	empty = list_empty(&client->finished);
	spin_unlock(&client->lock);
	return empty ? 0 : EPOLLIN | EPOLLRDNORM;
}

static long add_buffer(struct ps_client *client, unsigned long fd)
{
	struct ps_buffer *buffer;
	long number = -ENOSPC;

	if (fd > INT_MAX)
		return -EBADF;
	buffer = ps_buffer_import(fd);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);

	spin_lock(&client->lock);
	if (client->buffer_count < PENSTOCK_MAX_BUFFERS) {
		number = client->buffer_count++;
		client->buffers[number] = buffer;
	}
	spin_unlock(&client->lock);
	if (number < 0)
		ps_buffer_free(buffer);
	return number;
}

static struct ps_buffer *find_buffer(struct ps_client *client, u32 number)
{
	struct ps_buffer *buffer = NULL;

	spin_lock(&client->lock);
	if (number < client->buffer_count)
		buffer = client->buffers[array_index_nospec(number, PENSTOCK_MAX_BUFFERS)];
	spin_unlock(&client->lock);
	return buffer;
}

static bool reserve_read(struct ps_client *client)
{
	bool room;

	spin_lock(&client->lock);
	room = client->outstanding < PENSTOCK_MAX_READS;
	client->outstanding += room;
	client->running += room;
	spin_unlock(&client->lock);
	return room;
}

static int submit_one(struct ps_client *client, const struct penstock_read __user *from)
{
	struct penstock_read request;
	struct ps_buffer *buffer;
	struct ps_read *read;

	if (copy_from_user(&request, from, sizeof(request)))
		return -EFAULT;
	buffer = find_buffer(client, request.buffer);
	if (!buffer)
		return -EINVAL;
	read = ps_read_create(client, buffer, &request);
	if (IS_ERR(read))
		return PTR_ERR(read);
	if (!reserve_read(client)) {
		fput(read->file);
		kfree(read);
		return -EAGAIN;
	}
	ps_read_start(read);
	return 0;
}

static long submit(struct ps_client *client, const void __user *argument)
{
	const struct penstock_read __user *reads;
	struct penstock_batch batch;

	if (copy_from_user(&batch, argument, sizeof(batch)))
		return -EFAULT;
	if (batch.reserved)
		return -EINVAL;
	if (batch.count > PENSTOCK_MAX_READS)
		return -E2BIG;
	reads = u64_to_user_ptr(batch.reads);
	for (long i = 0; i < batch.count; i++) {
		int error = submit_one(client, reads + i);

		if (error)
			return i ?: error;
	}
	return batch.count;
}

static int copy_device_number(dev_t *device, const void __user *argument)
{
	struct penstock_device_number number;

	if (copy_from_user(&number, argument, sizeof(number)))
		return -EFAULT;
	*device = MKDEV(number.major, number.minor);
	return MAJOR(*device) == number.major && MINOR(*device) == number.minor ? 0 : -ENODEV;
}

static void describe(const struct ps_volume *volume, struct penstock_status *status)
{
	status->device.major = MAJOR(volume->device);
	status->device.minor = MINOR(volume->device);
	status->volume = volume->id;
	status->member_count = volume->geometry.member_count;
	for (u32 i = 0; i < status->member_count; i++) {
		const struct ps_drive *drive = &volume->drives[i];

		status->members[i] = (struct penstock_counters){
			.commands = atomic64_read(&drive->commands),
			.bytes = atomic64_read(&drive->bytes),
			.errors = atomic64_read(&drive->errors),
			.in_flight = atomic64_read(&drive->in_flight),
		};
	}
}

static long report_status(void __user *argument)
{
	struct penstock_status *status;
	struct ps_volume *volume;
	dev_t device;
	int error = copy_device_number(&device, argument);

	if (error)
		return error;
	volume = ps_volume_get(device);
	if (IS_ERR(volume))
		return PTR_ERR(volume);
	status = kzalloc(sizeof(*status), GFP_KERNEL);
	if (status)
		describe(volume, status);
	ps_volume_put(volume);
	if (!status)
		return -ENOMEM;
	error = copy_to_user(argument, status, sizeof(*status)) ? -EFAULT : 0;
	kfree(status);
	return error;
}

/* A wrong geometry would let a caller read any sector. */
static bool may_register(void)
{
	return capable(CAP_SYS_ADMIN) && capable(CAP_SYS_RAWIO);
}

static long register_volume(const void __user *argument)
{
	struct penstock_volume *spec = memdup_user(argument, sizeof(*spec));
	int error;

	if (IS_ERR(spec))
		return PTR_ERR(spec);
	error = ps_volume_register(spec);
	kfree(spec);
	return error;
}

static long unregister_volume(const void __user *argument)
{
	dev_t device;

	return copy_device_number(&device, argument) ?: ps_volume_unregister(device);
}

static long client_ioctl(struct file *file, unsigned int command, unsigned long value)
{
	void __user *argument = (void __user *)value;

	switch (command) {
	case PENSTOCK_IOC_VERSION:
		return PENSTOCK_ABI_VERSION;
	case PENSTOCK_IOC_REGISTER:
		return may_register() ? register_volume(argument) : -EPERM;
	case PENSTOCK_IOC_UNREGISTER:
		return may_register() ? unregister_volume(argument) : -EPERM;
	case PENSTOCK_IOC_STATUS:
		return report_status(argument);
	case PENSTOCK_IOC_ADD_BUFFER:
		return add_buffer(file->private_data, value);
	case PENSTOCK_IOC_SUBMIT:
		return submit(file->private_data, argument);
	default:
		return -ENOTTY;
	}
}

static const struct file_operations client_operations = {
	.owner = THIS_MODULE,
	.open = client_open,
	.release = client_release,
	.read = client_read,
	.poll = client_poll,
	.unlocked_ioctl = client_ioctl,
};

static struct miscdevice penstock_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &client_operations,
};

static int __init penstock_init(void)
{
	int error = ps_reads_init();

	if (error)
		return error;
	error = ps_volumes_init();
	if (error)
		goto stop_reads;
	error = misc_register(&penstock_device);
	if (!error)
		return 0;

	ps_volumes_exit();
stop_reads:
	ps_reads_exit();
	return error;
}

static void __exit penstock_exit(void)
{
	misc_deregister(&penstock_device);
	ps_volumes_exit();
	ps_reads_exit();
}

module_init(penstock_init);
module_exit(penstock_exit);

MODULE_DESCRIPTION("Peer-to-peer reads of files on NVMe drives into dma-bufs");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_IMPORT_DMA_BUF();
