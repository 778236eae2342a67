/* penstock.block_map: the drive and LBA of a table's blocks. */
#include "postgres.h"

#include <fcntl.h>

#include "access/relation.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"

#include "pg/compat.h"
#include "pg/module.h"
#include "storage/extents.h"

enum Column {
    FIRST_BLOCK,
    LAST_BLOCK,
    BYTE_OFFSET,
    BYTES,
    STATE,
    DEVICE,
    LBA,
    LBA_BYTES,
    COLUMN_COUNT,
};

static void put_run(ReturnSetInfo *result, uint64 segment, const struct storage_run *run)
{
    uint64 offset = segment * RELSEG_SIZE * BLCKSZ + run->offset;
    bool nulls[COLUMN_COUNT] = {
        [DEVICE] = !run->drive, [LBA] = !run->drive, [LBA_BYTES] = !run->drive};
    Datum values[COLUMN_COUNT] = {
        [FIRST_BLOCK] = UInt64GetDatum(offset / BLCKSZ),
        [LAST_BLOCK] = UInt64GetDatum((offset + run->bytes - 1) / BLCKSZ),
        [BYTE_OFFSET] = UInt32GetDatum(offset % BLCKSZ),
        [BYTES] = UInt64GetDatum(run->bytes),
        [STATE] = CStringGetTextDatum(run->state),
        [LBA] = UInt64GetDatum(run->lba),
    };

    if (run->drive) {
        values[DEVICE] = CStringGetTextDatum(run->drive->name);
        values[LBA_BYTES] = UInt32GetDatum(run->drive->lba_bytes);
    }
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void put_segment(ReturnSetInfo *result, Relation relation, uint32 segment, int fd)
{
    struct storage_volume *volume = palloc(sizeof(*volume));
    struct storage_map map;
    struct storage_run run;

    if (!storage_volume_of_file(volume, fd))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot map the blocks of \"%s\": %s", RelationGetRelationName(relation),
                       volume->problem));

    int status = storage_map_begin(&map, volume, fd, 0);

    while (status >= 0 && (status = storage_map_next(&map, &run)) > 0) {
        CHECK_FOR_INTERRUPTS();
        put_run(result, segment, &run);
    }
    if (status < 0) {
        errno = -status;
        ereport(
            ERROR, errcode_for_file_access(),
            errmsg("could not map the blocks of \"%s\": %m", RelationGetRelationName(relation)));
    }
    pfree(volume);
}

static void check_relation(Relation relation)
{
    const char *name = RelationGetRelationName(relation);
    char kind = relation->rd_rel->relkind;

    if (!RELKIND_HAS_TABLE_AM(kind))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("cannot map the blocks of \"%s\"", name),
                errdetail_relkind_not_supported(kind));
    if (RelationUsesLocalBuffers(relation))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot map the blocks of temporary table \"%s\"", name));
}

PG_FUNCTION_INFO_V1(penstock_block_map);
Datum penstock_block_map(PG_FUNCTION_ARGS)
{
    Relation relation = relation_open(PG_GETARG_OID(0), AccessShareLock);

    check_relation(relation);
    module_check();
    InitMaterializedSRF(fcinfo, 0);

    char *first_path = compat_heap_path(relation);
    uint64 blocks = RelationGetNumberOfBlocks(relation);

    for (uint32 segment = 0; (uint64)segment * RELSEG_SIZE < blocks; segment++) {
        char *path = segment == 0 ? first_path : psprintf("%s.%u", first_path, segment);
        int fd = OpenTransientFile(path, O_RDONLY | PG_BINARY);

        if (fd < 0)
            ereport(ERROR, errcode_for_file_access(),
                    errmsg("could not open file \"%s\": %m", path));
        put_segment((ReturnSetInfo *)fcinfo->resultinfo, relation, segment, fd);
        CloseTransientFile(fd);
    }
    relation_close(relation, AccessShareLock);
    return 0;
}
