/* The library's entry point. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "pg/fusion.h"
#include "pg/module.h"
#include "pg/planner.h"
#include "pg/settings.h"
#include "pg/shared.h"
#include "pg/supervisor.h"
#include "pg/upper.h"
#include "version.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/* Loading it later does nothing, and is no error, because pg_upgrade does so to check for it. */
void _PG_init(void)
{
    if (!process_shared_preload_libraries_in_progress)
        return;
    settings_define();
    shared_install_hooks();
    planner_install_hooks();
    fusion_install_hooks();
    upper_install_hooks();
    supervisor_register();
}

static const char *script_version(void)
{
    Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
    const char *version = "unknown";
    ScanKeyData key;
    bool is_null;

    ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum("pg_penstock"));

    SysScanDesc scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1, &key);
    HeapTuple row = systable_getnext(scan);

    if (row)
        version = TextDatumGetCString(heap_getattr(row, Anum_pg_extension_extversion,
                                                   RelationGetDescr(extensions), &is_null));
    systable_endscan(scan);
    table_close(extensions, AccessShareLock);
    return version;
}

void module_check(void)
{
    if (!penstock_shared)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("pg_penstock is not preloaded"),
                errhint("Add shared_preload_libraries = 'pg_penstock' to postgresql.conf, and "
                        "restart the server."));

    const char *version = script_version();

    if (strcmp(version, PENSTOCK_VERSION) != 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("pg_penstock's SQL objects are version %s, but the loaded library is %s",
                       version, PENSTOCK_VERSION),
                errhint("After installing a new version, restart the server, and then run ALTER "
                        "EXTENSION pg_penstock UPDATE."));
}
