/* Every difference between the supported versions of PostgreSQL. */
#ifndef PENSTOCK_PG_COMPAT_H
#define PENSTOCK_PG_COMPAT_H

#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_class.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/tidbitmap.h"
#include "pgstat.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/datetime.h"
#include "utils/pg_locale.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "protocol/result.h"

#if PG_VERSION_NUM < 150000
#error "pg_penstock needs PostgreSQL 15 or later"
#endif
#if PG_VERSION_NUM >= 190000
#error "PostgreSQL 19 sets visibility-map bits differently: see docs/architecture.md first"
#endif
#if BLCKSZ != 8192 || MAXIMUM_ALIGNOF != 8 || defined(WORDS_BIGENDIAN)
#error "pg_penstock needs 8 kB pages on a 64-bit little-endian machine"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* 15 declares these callbacks with (), which in C23 means that they take no arguments. */
#if PG_VERSION_NUM < 160000
#define expression_tree_walker(node, walker, context) \
    expression_tree_walker(node, (bool (*)(void))(void (*)(void))(walker), context)
#define expression_tree_mutator(node, mutator, context) \
    expression_tree_mutator(node, (Node * (*)(void))(void (*)(void))(mutator), context)
#endif

static inline void compat_buffer_tag(BufferTag *tag, Relation relation, BlockNumber block)
{
#if PG_VERSION_NUM >= 160000
    InitBufferTag(tag, &relation->rd_locator, MAIN_FORKNUM, block);
#else
    INIT_BUFFERTAG(*tag, relation->rd_node, MAIN_FORKNUM, block);
#endif
}

static inline bool compat_tag_is_in_heap(const BufferTag *tag, Relation relation)
{
#if PG_VERSION_NUM >= 160000
    return BufTagMatchesRelFileLocator(tag, &relation->rd_locator) && tag->forkNum == MAIN_FORKNUM;
#else
    return RelFileNodeEquals(tag->rnode, relation->rd_node) && tag->forkNum == MAIN_FORKNUM;
#endif
}

/* The first segment of a permanent relation, in palloc'd memory. */
static inline char *compat_heap_path(Relation relation)
{
#if PG_VERSION_NUM >= 180000
    return pstrdup(relpathperm(relation->rd_locator, MAIN_FORKNUM).str);
#elif PG_VERSION_NUM >= 160000
    return relpathperm(relation->rd_locator, MAIN_FORKNUM);
#else
    return relpathperm(relation->rd_node, MAIN_FORKNUM);
#endif
}

static inline bool compat_snapshots_expire(void)
{
#if PG_VERSION_NUM >= 170000
    return false;
#else
    return old_snapshot_threshold >= 0;
#endif
}

static inline void compat_check_snapshot_age(Snapshot snapshot, Relation relation, Page page)
{
#if PG_VERSION_NUM < 170000
    TestForOldSnapshot(snapshot, relation, page);
#endif
}

static inline void compat_count_tuples_returned(Relation relation, uint32 tuples)
{
    if (!pgstat_should_count_relation(relation))
        return;
#if PG_VERSION_NUM >= 160000
    relation->pgstat_info->counts.tuples_returned += tuples;
#else
    relation->pgstat_info->t_counts.t_tuples_returned += tuples;
#endif
}

static inline bool compat_collation_is_bytewise(Oid collation)
{
#if PG_VERSION_NUM >= 180000
    return pg_newlocale_from_collation(collation)->collate_is_c;
#else
    return lc_collate_is_c(collation);
#endif
}

static inline bool compat_ctype_is_ascii(Oid collation)
{
#if PG_VERSION_NUM >= 180000
    return pg_newlocale_from_collation(collation)->ctype_is_c;
#else
    return lc_ctype_is_c(collation);
#endif
}

/* Returns TZ or DTZ, and sets the seconds east of UTC; or DYNTZ; or UNKNOWN_FIELD. */
static inline int compat_zone_abbreviation(char *lower_case, int *offset)
{
    pg_tz *zone;
#if PG_VERSION_NUM >= 160000
    DateTimeErrorExtra extra;
    int kind;

    return DecodeTimezoneAbbrev(0, lower_case, &kind, offset, &zone, &extra) ? DYNTZ : kind;
#else
    return DecodeTimezoneAbbrev(0, lower_case, offset, &zone);
#endif
}

static inline void compat_check_privileges(PlannedStmt *statement)
{
#if PG_VERSION_NUM >= 160000
    ExecCheckPermissions(statement->rtable, statement->permInfos, true);
#else
    ExecCheckRTPerms(statement->rtable, true);
#endif
}

static inline IndexScanDesc compat_begin_bitmap_scan(Relation index, Snapshot snapshot, int keys)
{
#if PG_VERSION_NUM >= 180000
    return index_beginscan_bitmap(index, snapshot, NULL, keys);
#else
    return index_beginscan_bitmap(index, snapshot, keys);
#endif
}

#if PG_VERSION_NUM >= 180000
typedef TBMPrivateIterator CompatBlockIterator;
#define compat_iterate_blocks tbm_begin_private_iterate
#else
typedef TBMIterator CompatBlockIterator;
#define compat_iterate_blocks tbm_begin_iterate
#endif

static inline BlockNumber compat_next_block(CompatBlockIterator *iterator)
{
#if PG_VERSION_NUM >= 180000
    TBMIterateResult page;

    return tbm_private_iterate(iterator, &page) ? page.blockno : InvalidBlockNumber;
#else
    const TBMIterateResult *page = tbm_iterate(iterator);

    return page ? page->blockno : InvalidBlockNumber;
#endif
}

/* `event` remembers the answer, and starts as 0. */
static inline uint32 compat_wait_event(const char *name, uint32 *event)
{
#if PG_VERSION_NUM >= 170000
    if (!*event)
        *event = WaitEventExtensionNew(name);
    return *event;
#else
    return PG_WAIT_EXTENSION;
#endif
}

static inline uint32 compat_engine_wait_event(void)
{
    static uint32 event;

    return compat_wait_event("PenstockEngine", &event);
}

static inline uint32 compat_memory_wait_event(void)
{
    static uint32 event;

    return compat_wait_event("PenstockMemory", &event);
}

static inline List *compat_group_clause(const PlannerInfo *root)
{
#if PG_VERSION_NUM >= 160000
    return root->processed_groupClause;
#else
    return root->parse->groupClause;
#endif
}

static inline bool compat_owns_relation(Oid relation)
{
#if PG_VERSION_NUM >= 160000
    return object_ownercheck(RelationRelationId, relation, GetUserId());
#else
    return pg_class_ownercheck(relation, GetUserId());
#endif
}

#endif
