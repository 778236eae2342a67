#include "nodes/pathnodes.h"

static inline List *compat_group_clause(const PlannerInfo *root)
{
#if PG_VERSION_NUM >= 160000
    return root->processed_groupClause;
#else
    return root->parse->groupClause;
#endif
}

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"

static inline bool compat_owns_relation(Oid relation)
{
#if PG_VERSION_NUM >= 160000
    return object_ownercheck(RelationRelationId, relation, GetUserId());
#else
    return pg_class_ownercheck(relation, GetUserId());
#endif
}
