/* The library's entry point. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "pg/fusion.h"
#include "pg/planner.h"
#include "pg/settings.h"
#include "pg/shared.h"
#include "pg/supervisor.h"
#include "pg/upper.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/* Loading it later does nothing, and is no error, so that pg_restore and pg_upgrade work. */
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
