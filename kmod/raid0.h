/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/*
 * Where md-raid0 puts a sector. The module and user space both compile this.
 *
 * An array is a series of zones. The first stripes over all members until the
 * smallest is full, the next over those that are left, and so on.
 */
#ifndef PENSTOCK_RAID0_H
#define PENSTOCK_RAID0_H

#include "uapi.h"

struct raid0_place {
	__u32 member;
	__u64 sector;		/* within the member's namespace */
	__u64 sectors;		/* how many are consecutive from there; 0 past the end */
};

struct raid0_zone {
	__u64 start;		/* within the array */
	__u64 floor;		/* it takes [floor, ceiling) of each of its members */
	__u64 ceiling;
	__u32 width;		/* 0 past the last zone */
};

/* A zeroed zone comes before the first. */
static inline void raid0_next_zone(const struct penstock_geometry *geometry,
				   struct raid0_zone *zone)
{
	zone->start += (zone->ceiling - zone->floor) * zone->width;
	zone->floor = zone->ceiling;
	zone->width = 0;
	for (__u32 i = 0; i < geometry->member_count; i++) {
		__u64 sectors = geometry->members[i].sectors;

		if (sectors > zone->floor && (!zone->width++ || sectors < zone->ceiling))
			zone->ceiling = sectors;
	}
}

static inline __u32 raid0_member(const struct penstock_geometry *geometry,
				 const struct raid0_zone *zone, __u64 column)
{
	__u32 i = 0;

	while (geometry->members[i].sectors <= zone->floor || column--)
		i++;
	return i;
}

/* @sector counts from the start of the file system. */
static inline struct raid0_place raid0_locate(const struct penstock_geometry *geometry,
					      __u64 sector)
{
	const __u64 chunk = geometry->chunk_sectors;
	struct raid0_place place = { 0 };
	struct raid0_zone zone = { 0 };
	__u64 in_zone, turn;

	sector += geometry->start;
	do {
		raid0_next_zone(geometry, &zone);
		if (!zone.width)
			return place;
		in_zone = sector - zone.start;
	} while (in_zone >= (zone.ceiling - zone.floor) * zone.width);

	/* The layouts differ only in where they start counting members from. */
	turn = geometry->layout == PENSTOCK_LAYOUT_ALTERNATE ? in_zone : sector;
	place.member = raid0_member(geometry, &zone, turn / chunk % zone.width);
	place.sector = geometry->members[place.member].start + zone.floor +
		       in_zone / chunk / zone.width * chunk + in_zone % chunk;
	place.sectors = zone.width > 1 ? chunk - in_zone % chunk :
					 zone.ceiling - zone.floor - in_zone;
	return place;
}

#endif
