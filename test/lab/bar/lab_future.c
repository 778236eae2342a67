// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Stands for the penstock module of a later release. It answers only the question of its version. */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "uapi.h"

static long future_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	if (command == PENSTOCK_IOC_VERSION)
		return PENSTOCK_ABI_VERSION + 1;
	pr_err("lab_future: got ioctl %#x from a program of another version\n", command);
	return -ENOTTY;
}

static const struct file_operations future_operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = future_ioctl,
};

static struct miscdevice future_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "penstock",
	.fops = &future_operations,
	.mode = 0666,
};
module_misc_device(future_device);

MODULE_DESCRIPTION("A penstock module of another version, for tests");
MODULE_LICENSE("Dual BSD/GPL");
