/*
 * For the TAP tests: functions that hold a session at a chosen point of a race. The extension has
 * no hooks for that.
 */
#include "postgres.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "access/table.h"
#include "access/visibilitymap.h"
#include "fmgr.h"
#include "storage/bufmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/pg_lsn.h"
#include "utils/resowner.h"

PG_MODULE_MAGIC;

static Buffer held_buffer;
static XLogRecPtr true_lsn;
static int reads_until_pause;

/*
 * lock_map(regclass, pg_lsn): locks the map's first page, in a transaction block, and returns its
 * LSN. Given an LSN, it takes the lock exclusively, and the page shows that one until unlock_map().
 */
PG_FUNCTION_INFO_V1(lock_map);
Datum lock_map(PG_FUNCTION_ARGS)
{
    Relation relation = table_open(PG_GETARG_OID(0), AccessShareLock);
    ResourceOwner owner = CurrentResourceOwner;

    CurrentResourceOwner = TopTransactionResourceOwner;
    held_buffer = InvalidBuffer;
    visibilitymap_get_status(relation, 0, &held_buffer);
    CurrentResourceOwner = owner;
    table_close(relation, NoLock);

    LockBuffer(held_buffer, PG_ARGISNULL(1) ? BUFFER_LOCK_SHARE : BUFFER_LOCK_EXCLUSIVE);
    true_lsn = PageGetLSN(BufferGetPage(held_buffer));
    if (!PG_ARGISNULL(1))
        PageSetLSN(BufferGetPage(held_buffer), PG_GETARG_LSN(1));
    PG_RETURN_LSN(true_lsn);
}

PG_FUNCTION_INFO_V1(unlock_map);
Datum unlock_map(PG_FUNCTION_ARGS)
{
    ResourceOwner owner = CurrentResourceOwner;

    PageSetLSN(BufferGetPage(held_buffer), true_lsn);
    CurrentResourceOwner = TopTransactionResourceOwner;
    UnlockReleaseBuffer(held_buffer);
    CurrentResourceOwner = owner;
    PG_RETURN_VOID();
}

static uint8 pausing_get_status(Relation relation, BlockNumber block, Buffer *buffer)
{
    if (--reads_until_pause == 0)
        DirectFunctionCall1(pg_advisory_xact_lock_shared_int8, Int64GetDatum(0));
    return visibilitymap_get_status(relation, block, buffer);
}

/*
 * The server binds a library's calls as it loads it, so their addresses are in writable segments.
 * The search also reads the gaps that ASan leaves between variables.
 */
[[gnu::no_sanitize_address]]
static int divert_calls(struct dl_phdr_info *library, size_t size, void *unused)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();

    for (int i = 0; strstr(library->dlpi_name, "/pg_penstock.") && i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        void **words = (void **)(library->dlpi_addr + segment->p_vaddr);

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        for (size_t at = 0; at < segment->p_filesz / sizeof(*words); at++)
            if (words[at] == (void *)visibilitymap_get_status &&
                mprotect((void *)((uintptr_t)&words[at] & -page_bytes), page_bytes,
                         PROT_READ | PROT_WRITE) == 0)
                words[at] = (void *)pausing_get_status;
    }
    return 0;
}

/* pause_before_map_read(n): before its nth reading of a map, a scan waits for advisory lock 0. */
PG_FUNCTION_INFO_V1(pause_before_map_read);
Datum pause_before_map_read(PG_FUNCTION_ARGS)
{
    dl_iterate_phdr(divert_calls, NULL);
    reads_until_pause = PG_GETARG_INT32(0);
    PG_RETURN_VOID();
}
