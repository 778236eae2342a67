\echo Use "CREATE EXTENSION pg_penstock" to load this file. \quit

CREATE FUNCTION engine_status(
    OUT pid integer, OUT state text, OUT restarts integer, OUT threads integer,
    OUT connections integer, OUT open_files integer,
    OUT host_memory_bytes bigint, OUT gpu_memory_bytes bigint,
    OUT query_memory_bytes bigint, OUT idle_memory_bytes bigint,
    OUT memory_waits bigint, OUT memory_refusals bigint)
RETURNS SETOF record ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_engine_status';

CREATE FUNCTION device_list(
    OUT device text, OUT name text, OUT usable boolean, OUT problem text,
    OUT memory_total_bytes bigint, OUT memory_used_bytes bigint, OUT address text)
RETURNS SETOF record ROWS 2 LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_device_list';

CREATE FUNCTION counters(
    OUT scans bigint, OUT blocks_p2p bigint, OUT blocks_direct bigint,
    OUT blocks_page_cache bigint, OUT blocks_shared_buffers bigint, OUT blocks_cached bigint,
    OUT blocks_skipped bigint, OUT rows_removed bigint, OUT rows_rechecked bigint,
    OUT chunks_cpu bigint, OUT chunks_gpu bigint, OUT chunks_retried bigint,
    OUT rows_aggregated bigint)
RETURNS SETOF record ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_counters';

-- This fails, and says what to do, unless the server has preloaded this version's library.
SELECT FROM counters();

CREATE VIEW engine AS SELECT * FROM engine_status();
CREATE VIEW devices AS SELECT * FROM device_list();
CREATE VIEW stats AS SELECT * FROM counters();

-- These reveal the hardware and other users' work.
GRANT USAGE ON SCHEMA penstock TO PUBLIC;
REVOKE EXECUTE ON FUNCTION engine_status, device_list, counters FROM PUBLIC;
GRANT EXECUTE ON FUNCTION engine_status, device_list, counters TO pg_monitor;
GRANT SELECT ON engine, devices, stats TO pg_monitor;

CREATE FUNCTION restart_engine() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_restart_engine';
REVOKE EXECUTE ON FUNCTION restart_engine FROM PUBLIC;

-- As with pg_stat_progress_*, another role's scans show only their process and database.
CREATE FUNCTION scan_list(
    OUT pid integer, OUT datid oid, OUT leader_pid integer, OUT relid oid, OUT phase text,
    OUT device text, OUT blocks_total bigint, OUT blocks_done bigint, OUT memory_bytes bigint)
RETURNS SETOF record ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_scan_list';

CREATE VIEW progress AS
SELECT s.pid, s.leader_pid, s.datid, d.datname, s.relid, s.phase, s.device, s.blocks_total,
       s.blocks_done, s.memory_bytes
FROM scan_list() s LEFT JOIN pg_database d ON d.oid = s.datid;
GRANT SELECT ON progress TO PUBLIC;

-- A row for each run of bytes that is consecutive on one drive. A run can begin or end within a
-- block, since a file system's blocks are smaller: it starts byte_offset bytes into first_block.
CREATE FUNCTION block_map(
    relation regclass,
    OUT first_block bigint, OUT last_block bigint, OUT byte_offset integer, OUT bytes bigint,
    OUT state text, OUT device text, OUT lba bigint, OUT lba_bytes integer)
RETURNS SETOF record STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_block_map';

-- It reveals the hardware.
REVOKE EXECUTE ON FUNCTION block_map FROM PUBLIC;
GRANT EXECUTE ON FUNCTION block_map TO pg_monitor;

CREATE FUNCTION why(query text,
    OUT relation text, OUT clause text, OUT offloaded boolean, OUT reason text, OUT remedy text)
RETURNS SETOF record ROWS 10 STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_why';

CREATE FUNCTION function_list(
    OUT function regprocedure, OUT collations text, OUT only_as_argument boolean)
RETURNS SETOF record ROWS 600 STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_function_list';

CREATE VIEW functions AS SELECT * FROM function_list();
GRANT SELECT ON functions TO PUBLIC;

CREATE FUNCTION cache_entries(
    OUT database oid, OUT tablespace oid, OUT filenode oid, OUT attnum integer, OUT device text,
    OUT blocks bigint, OUT summarized_blocks bigint, OUT bytes bigint)
RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_cache_entries';

CREATE VIEW cache AS
SELECT d.datname AS database, r.relation, a.attname AS "column", e.device, e.blocks,
       e.summarized_blocks, e.bytes, e.filenode, e.attnum
FROM (SELECT database, tablespace, filenode, attnum, device, sum(blocks)::bigint AS blocks,
             sum(summarized_blocks)::bigint AS summarized_blocks, sum(bytes)::bigint AS bytes
      FROM cache_entries()
      GROUP BY database, tablespace, filenode, attnum, device
      HAVING sum(blocks) + sum(summarized_blocks) > 0) e
LEFT JOIN pg_database d ON d.oid = e.database
CROSS JOIN LATERAL (SELECT CASE WHEN d.datname = current_database()
                                THEN pg_filenode_relation(e.tablespace, e.filenode) END) r (relation)
LEFT JOIN pg_attribute a ON a.attrelid = r.relation AND a.attnum = e.attnum;

REVOKE EXECUTE ON FUNCTION cache_entries FROM PUBLIC;
GRANT EXECUTE ON FUNCTION cache_entries TO pg_monitor;
GRANT SELECT ON cache TO pg_monitor;

CREATE FUNCTION prewarm(relation regclass, columns name[] DEFAULT NULL) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_prewarm';

CREATE FUNCTION evict(relation regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'penstock_evict';

CREATE FUNCTION route(regclass,
    OUT relation regclass, OUT drives text, OUT path text, OUT device text, OUT gpu text,
    OUT read_path text, OUT reason text)
RETURNS SETOF record ROWS 1 LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'penstock_route';

REVOKE EXECUTE ON FUNCTION route FROM PUBLIC;
GRANT EXECUTE ON FUNCTION route TO pg_monitor;
