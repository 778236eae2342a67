// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Imported dma-bufs. Each is pinned and mapped for a controller when that first writes to it. */
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/slab.h>

#include "penstock.h"

struct mapping {
	struct list_head link;
	struct dma_buf_attachment *attachment;
	struct sg_table *table;
	dma_addr_t units[];
};

static LIST_HEAD(buffers);
static DEFINE_MUTEX(buffers_lock);

/* A pinned buffer does not move, but an importer must have this to ask for peer-to-peer. */
static void buffer_moved(struct dma_buf_attachment *attachment)
{
}

static const struct dma_buf_attach_ops importer_operations = {
	.allow_peer2peer = true,
	.invalidate_mappings = buffer_moved,
};

static struct sg_table *pin_and_map(struct dma_buf_attachment *attachment)
{
	struct sg_table *table;
	int error;

	dma_resv_lock(attachment->dmabuf->resv, NULL);
	error = dma_buf_pin(attachment);
	table = error ? ERR_PTR(error) : dma_buf_map_attachment(attachment, DMA_BIDIRECTIONAL);
	if (!error && IS_ERR(table))
		dma_buf_unpin(attachment);
	dma_resv_unlock(attachment->dmabuf->resv);
	return table;
}

static void free_mapping(struct mapping *mapping)
{
	struct dma_buf_attachment *attachment = mapping->attachment;

	if (!IS_ERR_OR_NULL(mapping->table)) {
		dma_resv_lock(attachment->dmabuf->resv, NULL);
		dma_buf_unmap_attachment(attachment, mapping->table, DMA_BIDIRECTIONAL);
		dma_buf_unpin(attachment);
		dma_resv_unlock(attachment->dmabuf->resv);
	}
	if (!IS_ERR(attachment))
		dma_buf_detach(attachment->dmabuf, attachment);
	list_del(&mapping->link);
	kvfree(mapping);
}

static int list_units(struct mapping *mapping, size_t count)
{
	struct scatterlist *segment;
	size_t listed = 0;
	int i;

	for_each_sgtable_dma_sg(mapping->table, segment, i) {
		dma_addr_t address = sg_dma_address(segment);
		dma_addr_t end = address + sg_dma_len(segment);

		if (!IS_ALIGNED(address | end, PENSTOCK_UNIT))
			return -EINVAL;
		for (; address < end && listed < count; address += PENSTOCK_UNIT)
			mapping->units[listed++] = address;
	}
	return listed == count ? 0 : -EINVAL;
}

static struct mapping *create_mapping(struct ps_buffer *buffer, struct device *controller)
{
	size_t count = buffer->bytes / PENSTOCK_UNIT;
	struct mapping *mapping = kvzalloc(struct_size(mapping, units, count), GFP_KERNEL);
	int error;

	if (!mapping)
		return ERR_PTR(-ENOMEM);
	list_add(&mapping->link, &buffer->mappings);
	mapping->attachment = dma_buf_dynamic_attach(buffer->dmabuf, controller,
						     &importer_operations, NULL);
	error = PTR_ERR_OR_ZERO(mapping->attachment);
	if (!error) {
		mapping->table = pin_and_map(mapping->attachment);
		error = PTR_ERR_OR_ZERO(mapping->table) ?: list_units(mapping, count);
	}
	if (!error)
		return mapping;

	dev_notice_ratelimited(controller, "penstock: cannot map a buffer of %s: error %d\n",
			       buffer->dmabuf->exp_name, error);
	free_mapping(mapping);
	return ERR_PTR(-ENXIO);
}

static struct mapping *find_mapping(struct ps_buffer *buffer, struct device *controller)
{
	struct mapping *mapping;

	list_for_each_entry(mapping, &buffer->mappings, link)
		if (mapping->attachment->dev == controller)
			return mapping;
	return NULL;
}

/* The bus address of each unit. They stay valid while a volume with that controller is held. */
const dma_addr_t *ps_buffer_addresses(struct ps_buffer *buffer, struct device *controller)
{
	struct mapping *mapping;

	mutex_lock(&buffer->lock);
	mapping = find_mapping(buffer, controller) ?: create_mapping(buffer, controller);
	mutex_unlock(&buffer->lock);
	return IS_ERR(mapping) ? ERR_CAST(mapping) : mapping->units;
}

void ps_buffers_detach(struct device *controller)
{
	struct ps_buffer *buffer;

	mutex_lock(&buffers_lock);
	list_for_each_entry(buffer, &buffers, link) {
		struct mapping *mapping;

		mutex_lock(&buffer->lock);
		mapping = find_mapping(buffer, controller);
		if (mapping)
			free_mapping(mapping);
		mutex_unlock(&buffer->lock);
	}
	mutex_unlock(&buffers_lock);
}

static int check_dmabuf(const struct dma_buf *dmabuf)
{
	if (!(dmabuf->file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (dmabuf->size > PENSTOCK_MAX_BUFFER)
		return -E2BIG;
	return IS_ALIGNED(dmabuf->size, PENSTOCK_UNIT) ? 0 : -EINVAL;
}

struct ps_buffer *ps_buffer_import(int fd)
{
	struct dma_buf *dmabuf = dma_buf_get(fd);
	struct ps_buffer *buffer;
	int error;

	if (IS_ERR(dmabuf))
		return ERR_CAST(dmabuf);
	error = check_dmabuf(dmabuf);
	buffer = error ? NULL : kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	if (!buffer) {
		dma_buf_put(dmabuf);
		return ERR_PTR(error ?: -ENOMEM);
	}
	buffer->dmabuf = dmabuf;
	buffer->bytes = dmabuf->size;
	mutex_init(&buffer->lock);
	INIT_LIST_HEAD(&buffer->mappings);

	mutex_lock(&buffers_lock);
	list_add(&buffer->link, &buffers);
	mutex_unlock(&buffers_lock);
	return buffer;
}

void ps_buffer_free(struct ps_buffer *buffer)
{
	/* The lock keeps a drive from going away before its mapping has. */
	mutex_lock(&buffers_lock);
	list_del(&buffer->link);
	while (!list_empty(&buffer->mappings))
		free_mapping(list_first_entry(&buffer->mappings, struct mapping, link));
	mutex_unlock(&buffers_lock);

	dma_buf_put(buffer->dmabuf);
	kfree(buffer);
}
