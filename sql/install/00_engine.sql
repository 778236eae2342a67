\echo Use "CREATE EXTENSION pg_penstock" to load this file. \quit

CREATE FUNCTION engine_status(
    OUT pid integer, OUT state text, OUT restarts integer, OUT threads integer,
    OUT connections integer, OUT open_files integer,
    OUT host_memory_bytes bigint, OUT gpu_memory_bytes bigint)
RETURNS SETOF record ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_engine_status';

CREATE FUNCTION device_list(
    OUT device text, OUT name text, OUT usable boolean, OUT problem text,
    OUT memory_total_bytes bigint, OUT memory_used_bytes bigint, OUT address text)
RETURNS SETOF record ROWS 2 LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_device_list';

CREATE FUNCTION counters(
    OUT scans bigint, OUT blocks_p2p bigint, OUT blocks_direct bigint,
    OUT blocks_page_cache bigint, OUT blocks_shared_buffers bigint, OUT blocks_cached bigint,
    OUT blocks_skipped bigint, OUT rows_removed bigint, OUT rows_rechecked bigint,
    OUT chunks_cpu bigint, OUT chunks_gpu bigint, OUT chunks_retried bigint)
RETURNS SETOF record ROWS 1 LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_counters';

CREATE VIEW engine AS SELECT * FROM engine_status();
CREATE VIEW devices AS SELECT * FROM device_list();
CREATE VIEW stats AS SELECT * FROM counters();

-- These reveal the hardware and other users' work.
GRANT USAGE ON SCHEMA penstock TO PUBLIC;
REVOKE EXECUTE ON FUNCTION engine_status, device_list, counters FROM PUBLIC;
GRANT EXECUTE ON FUNCTION engine_status, device_list, counters TO pg_monitor;
GRANT SELECT ON engine, devices, stats TO pg_monitor;
