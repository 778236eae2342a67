/* penstock.route(): the way that a table's pages take to a device, and why. */
#include "postgres.h"

#include "access/table.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "pg/link.h"
#include "pg/module.h"
#include "pg/residency.h"
#include "pg/settings.h"

static void put_route(ReturnSetInfo *result, Relation relation)
{
    Route route;

    if (!link_describe_route(relation, &route))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("penstock-engine is not running"));

    const char *texts[] = {route.way.drives, route.way.path,  route.device,
                           route.address,    route.read_path, route.way.reason};
    Datum values[1 + lengthof(texts)] = {ObjectIdGetDatum(RelationGetRelid(relation))};
    bool nulls[lengthof(values)] = {false};

    for (size_t i = 0; i < lengthof(texts); i++) {
        values[1 + i] = CStringGetTextDatum(texts[i]);
        nulls[1 + i] = !texts[i][0];
    }
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(penstock_route);
Datum penstock_route(PG_FUNCTION_ARGS)
{
    ListCell *cell;

    module_check();
    InitMaterializedSRF(fcinfo, 0);
    foreach(cell, tables_under(PG_GETARG_OID(0))) {
        Relation relation = table_open(lfirst_oid(cell), NoLock);

        if (RELKIND_HAS_STORAGE(relation->rd_rel->relkind))
            put_route((ReturnSetInfo *)fcinfo->resultinfo, relation);
        table_close(relation, NoLock);
    }
    return 0;
}
