# shellcheck shell=bash
# shellcheck disable=SC2016 # these are Perl's variables
# Each trap: its name, the file and name of the test that must fail, and how to remove its guard.

VISIBILITY=src/pg/visibility.c
ANY_TRANSACTION='s/&&\s+!altered_in_this_transaction\(relation\)/&& (altered_in_this_transaction(relation), true)/'
ANY_PERSISTENCE='s/RelationIsPermanent\(relation\) &&//'

check serializable 'tap/051*' 'write skew does not commit' \
    $VISIBILITY 's/&& !IsolationIsSerializable\(\)//'

check map-lock 'tap/051*' 'a bit that is set before the LSN moves' \
    $VISIBILITY 's/LockBuffer\(visibility->map_buffer, \w+\);/{}/g'

check dirty-lookup-first 'tap/051*' 'a vacuum before reading 1 ' \
    $VISIBILITY 's/(XLogRecPtr lsn = read_map\(visibility, first, count, all_visible\);.*?)lookup_is_dirty\(visibility, first \+ i\)/
    bool dirty[PS_CHUNK_PAGES];
    for (uint32 i = 0; i < count; i++)
        dirty[i] = lookup_is_dirty(visibility, first + i);
    $1 dirty[i]/s'

check dirty-sweep-first 'tap/051*' 'a vacuum before reading' \
    $VISIBILITY 's/(for \(uint32 i = 0; i < visibility->swept_pages; i\+\+\).*?)(sweep_buffers\(visibility\);)/$2 $1/s'

check dirty-sweep-reused 'tap/051*' 'a vacuum before reading' \
    $VISIBILITY 's/&& visibility->swept_lsns\[page\] == lsn//'

check write-back 'lab/041*' 'a page that is written during a scan' \
    kmod/read.c 's/\?:\s+filemap_write_and_wait_range\(.*?\);/;/'

check copy-freeze 'tap/050*' 'two COPY FREEZEs' \
    $VISIBILITY "$ANY_TRANSACTION"

check minimal-truncate 'tap/050*' 'TRUNCATE under wal_level = minimal' \
    $VISIBILITY "$ANY_TRANSACTION" \
    src/pg/pieces.c 's/&& !XLogRecPtrIsInvalid\(request.cache.map_lsn\)//'

check unlogged 'tap/050*' 'an unlogged table' \
    $VISIBILITY "$ANY_PERSISTENCE" \
    src/pg/pieces.c 's/&& !XLogRecPtrIsInvalid\(request.cache.map_lsn\)//'

check temporary 'tap/050*' 'a temporary table' \
    $VISIBILITY "$ANY_PERSISTENCE" \
    src/pg/compat.h 's/relpathperm\((relation->\w+),/relpathbackend($1, relation->rd_backend,/g'

check catalog 'tap/050*' 'a catalog' \
    $VISIBILITY 's/!IsSystemRelation\(relation\) &&//' \
    src/pg/planner.c 's/IsSystemRelation\(relation\)/false/'

check alter-type 'tap/050*' 'a change of type' \
    src/engine/cache.c 's/load->imm \+ 1, load->count,/load->imm + 1, 0,/'

check rolled-back-default 'tap/050*' 'a default that was rolled back' \
    $VISIBILITY "$ANY_TRANSACTION" \
    src/engine/cache.c 's/memcmp\(column->missing, missing, key.missing_bytes\) != 0/false/'

check page-flag 'tap/001*' 'a damaged visibility map: page_cache' \
    src/kernels/verify.h 's/\(page_header\(page\)->flags & PAGE_ALL_VISIBLE\)/true/'

check page-flag-in-cache 'tap/001*' 'delete 3 under that map' \
    src/engine/fill.c 's/!\(page_header\(.*?\)->flags & PAGE_ALL_VISIBLE\)/false/'

check zero-page unit/test_kernels a_page_of_zeros_is_rejected \
    src/kernels/verify.h 's/\|\| !page_header_is_sane\(page\)//'

check confirm-lsn 'tap/003*' 'a bit that is cleared and set again' \
    $VISIBILITY 's/&all_visible\) != lsn\)/&all_visible) != lsn && false)/'

check confirm-bit 'tap/003*' 'a bit that is cleared$' \
    $VISIBILITY 's/&all_visible\) != lsn\)/&all_visible) != lsn && false)/; s/sources\[i\] = PS_SOURCE_UNREAD;/{}/'
