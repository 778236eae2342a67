/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/* Every difference between kernel versions. */
#ifndef PENSTOCK_COMPAT_H
#define PENSTOCK_COMPAT_H

#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
#error "penstock needs Linux 6.1 or later, for STATX_DIOALIGN"
#endif
#ifndef CONFIG_64BIT
#error "penstock needs a 64-bit kernel"
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)
#define MODULE_IMPORT_DMA_BUF() MODULE_IMPORT_NS(DMA_BUF)
#else
#define MODULE_IMPORT_DMA_BUF() MODULE_IMPORT_NS("DMA_BUF")
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(7, 1, 0)
#define invalidate_mappings move_notify
#endif

#endif
