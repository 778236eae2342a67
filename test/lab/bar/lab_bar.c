// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * The lab's stand-in for a GPU. It hands out an ivshmem device's BAR as
 * dma-bufs, through the dma-heap ioctl on /dev/lab_barN. As with a GPU, they
 * have bus addresses and no pages. It cannot be unplugged.
 */
#include <linux/dma-buf.h>
#include <linux/genalloc.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <uapi/linux/dma-heap.h>

#include "compat.h"

/* Mappings come in pieces, so that an importer cannot count on consecutive addresses. */
#define SEGMENT_BYTES SZ_64K

static char *lose_from = "";
module_param(lose_from, charp, 0644);
MODULE_PARM_DESC(lose_from, "PCI address of a device whose writes go astray in new mappings");

static bool refuse;
module_param(refuse, bool, 0644);
MODULE_PARM_DESC(refuse, "refuse new attachments");

static atomic_t live_buffers, live_mappings;
module_param_named(buffers, live_buffers.counter, int, 0444);
module_param_named(mappings, live_mappings.counter, int, 0444);

struct bar {
	struct miscdevice device;
	struct gen_pool *pool;
	phys_addr_t astray;
};

struct region {
	struct bar *bar;
	phys_addr_t address;
};

static int region_attach(struct dma_buf *dmabuf, struct dma_buf_attachment *attachment)
{
	return attachment->peer2peer && !refuse ? 0 : -EOPNOTSUPP;
}

static void free_table(struct device *device, struct sg_table *table)
{
	struct scatterlist *segment;
	int i;

	for_each_sgtable_sg(table, segment, i)
		if (sg_dma_len(segment))
			dma_unmap_resource(device, sg_dma_address(segment), sg_dma_len(segment),
					   DMA_BIDIRECTIONAL, 0);
	sg_free_table(table);
	kfree(table);
}

static struct sg_table *region_map(struct dma_buf_attachment *attachment,
				   enum dma_data_direction direction)
{
	struct region *region = attachment->dmabuf->priv;
	bool lose = sysfs_streq(lose_from, dev_name(attachment->dev));
	struct sg_table *table = kzalloc(sizeof(*table), GFP_KERNEL);
	size_t size = attachment->dmabuf->size;
	struct scatterlist *segment;
	int i;

	if (!table || sg_alloc_table(table, DIV_ROUND_UP(size, SEGMENT_BYTES), GFP_KERNEL)) {
		kfree(table);
		return ERR_PTR(-ENOMEM);
	}
	for_each_sgtable_sg(table, segment, i) {
		size_t offset = (size_t)i * SEGMENT_BYTES;
		size_t bytes = min_t(size_t, size - offset, SEGMENT_BYTES);
		phys_addr_t address = lose ? region->bar->astray : region->address + offset;

		sg_dma_address(segment) = dma_map_resource(attachment->dev, address, bytes,
							   DMA_BIDIRECTIONAL, 0);
		if (dma_mapping_error(attachment->dev, sg_dma_address(segment))) {
			free_table(attachment->dev, table);
			return ERR_PTR(-ENOMEM);
		}
		sg_dma_len(segment) = bytes;
	}
	atomic_inc(&live_mappings);
	return table;
}

static void region_unmap(struct dma_buf_attachment *attachment, struct sg_table *table,
			 enum dma_data_direction direction)
{
	free_table(attachment->dev, table);
	atomic_dec(&live_mappings);
}

static int region_mmap(struct dma_buf *dmabuf, struct vm_area_struct *vma)
{
	struct region *region = dmabuf->priv;

	return vm_iomap_memory(vma, region->address, dmabuf->size);
}

static void region_release(struct dma_buf *dmabuf)
{
	struct region *region = dmabuf->priv;

	gen_pool_free(region->bar->pool, region->address, dmabuf->size);
	kfree(region);
	atomic_dec(&live_buffers);
}

static const struct dma_buf_ops region_operations = {
	.attach = region_attach,
	.map_dma_buf = region_map,
	.unmap_dma_buf = region_unmap,
	.mmap = region_mmap,
	.release = region_release,
};

static struct dma_buf *export_region(struct bar *bar, size_t bytes, int flags)
{
	struct region *region = kzalloc(sizeof(*region), GFP_KERNEL);
	struct dma_buf *dmabuf = ERR_PTR(-ENOMEM);
	DEFINE_DMA_BUF_EXPORT_INFO(info);

	if (!region)
		return dmabuf;
	region->bar = bar;
	region->address = gen_pool_alloc(bar->pool, bytes);
	info.ops = &region_operations;
	info.size = bytes;
	info.flags = flags;
	info.priv = region;
	if (region->address)
		dmabuf = dma_buf_export(&info);
	if (!IS_ERR(dmabuf)) {
		atomic_inc(&live_buffers);
		return dmabuf;
	}
	if (region->address)
		gen_pool_free(bar->pool, region->address, bytes);
	kfree(region);
	return dmabuf;
}

static long bar_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct bar *bar = container_of(file->private_data, struct bar, device);
	struct dma_heap_allocation_data __user *user = (void __user *)argument;
	struct dma_heap_allocation_data request;
	struct dma_buf *dmabuf;
	int fd;

	if (command != DMA_HEAP_IOCTL_ALLOC)
		return -ENOTTY;
	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	dmabuf = export_region(bar, PAGE_ALIGN(request.len), request.fd_flags);
	if (IS_ERR(dmabuf))
		return PTR_ERR(dmabuf);
	fd = dma_buf_fd(dmabuf, request.fd_flags);
	if (fd < 0) {
		dma_buf_put(dmabuf);
		return fd;
	}
	return put_user(fd, &user->fd);
}

static const struct file_operations bar_operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = bar_ioctl,
};

static int bar_probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	static int count;
	struct bar *bar = devm_kzalloc(&pci->dev, sizeof(*bar), GFP_KERNEL);
	size_t usable = pci_resource_len(pci, 2) - SEGMENT_BYTES;

	if (!bar)
		return -ENOMEM;
	bar->pool = devm_gen_pool_create(&pci->dev, PAGE_SHIFT, NUMA_NO_NODE, NULL);
	if (IS_ERR(bar->pool))
		return PTR_ERR(bar->pool);
	bar->astray = pci_resource_start(pci, 2) + usable;
	bar->device = (struct miscdevice){
		.minor = MISC_DYNAMIC_MINOR,
		.name = devm_kasprintf(&pci->dev, GFP_KERNEL, "lab_bar%d", count++),
		.fops = &bar_operations,
		.parent = &pci->dev,
		.mode = 0666,
	};
	pci_set_drvdata(pci, bar);
	return pcim_enable_device(pci) ?:
	       gen_pool_add(bar->pool, pci_resource_start(pci, 2), usable, NUMA_NO_NODE) ?:
	       misc_register(&bar->device);
}

static void bar_remove(struct pci_dev *pci)
{
	struct bar *bar = pci_get_drvdata(pci);

	misc_deregister(&bar->device);
}

static const struct pci_device_id ivshmem[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT_QUMRANET, 0x1110) },
	{ }
};

static struct pci_driver bar_driver = {
	.name = KBUILD_MODNAME,
	.id_table = ivshmem,
	.probe = bar_probe,
	.remove = bar_remove,
	.driver.suppress_bind_attrs = true,
};
module_pci_driver(bar_driver);

MODULE_DESCRIPTION("A stand-in for GPU memory, for pg_penstock's lab");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_IMPORT_DMA_BUF();
