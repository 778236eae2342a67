-- auto: a large scan is offloaded; an index that is cheaper, or a small table, is left alone.
SELECT plan_text('SELECT id FROM orders WHERE amount < 1 AND md5(note) < ''1''', 'ANALYZE');
SELECT plan_text('SELECT id FROM orders o WHERE amount < 1', 'VERBOSE');
SELECT plan_text('SELECT id FROM orders WHERE md5(note) < ''1''');
CREATE TABLE indexed AS SELECT * FROM orders;
CREATE INDEX ON indexed (id);
CREATE TABLE tiny AS SELECT * FROM orders LIMIT 500;
VACUUM ANALYZE indexed, tiny;
SELECT plan_text('SELECT * FROM indexed WHERE id = 5');
SELECT plan_text('SELECT * FROM tiny WHERE id = 5');
SET penstock.mode = 'FORCE';
SELECT plan_text('SELECT * FROM indexed WHERE id = 5');
SET penstock.mode = off;
SELECT plan_text('SELECT id FROM orders WHERE amount < 1');
RESET penstock.mode;

SELECT key FROM jsonb_object_keys(scan_node('SELECT * FROM orders WHERE id = 1')) key
WHERE key ~ '^(Blocks|Device|Rows Re|Throughput|Mostly)' ORDER BY key COLLATE "C";

-- A user's operator is not mistaken for the built-in one.
CREATE FUNCTION never(int, int) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN false; END';
CREATE OPERATOR public.= (FUNCTION = never, LEFTARG = int, RIGHTARG = int);
SELECT * FROM filters('tiny', 'id OPERATOR(public.=) 5', 'id = 5');
DROP FUNCTION never CASCADE;

-- Row security: a clause that is not leakproof stays behind a policy that the device cannot run.
CREATE ROLE regress_penstock_reader;
GRANT SELECT ON tiny TO regress_penstock_reader;
ALTER TABLE tiny ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON tiny USING (md5(note) > '' AND id <> 7);
SET ROLE regress_penstock_reader;
SET penstock.mode = force;
SELECT plan_text('SELECT id FROM tiny WHERE 10 / (id - 7) > 1 AND customer > 5');
SELECT id FROM tiny WHERE 10 / (id - 7) > 1 AND customer > 5;
SELECT * FROM penstock.engine;
RESET ROLE;
DROP TABLE indexed, tiny;
DROP ROLE regress_penstock_reader;

-- Settings and views
SET penstock.mode = sometimes;
SET penstock.chunk_size = '1 MB';
RESET penstock.chunk_size;
SET penstock.read_path = p2p;
DO $$ BEGIN
    PERFORM FROM orders WHERE id = 1;
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RAISE NOTICE '%', split_part(SQLERRM, ':', 1);
END $$;
RESET penstock.read_path;
SELECT pid > 0 AS has_pid, state, restarts, host_memory_bytes > 0 AS has_memory FROM penstock.engine;
SELECT device, usable = (problem IS NULL) AS explained FROM penstock.devices LIMIT 2;
SELECT scans, blocks_page_cache, rows_removed FROM penstock.stats \gset
SELECT id FROM orders WHERE id = 1;
SELECT scans - :scans AS scans, blocks_page_cache - :blocks_page_cache AS blocks,
       rows_removed - :rows_removed AS removed
FROM penstock.stats;

-- auto leaves alone a clause whose every row would come back undecided.
RESET penstock.mode;
CREATE TABLE documents AS
SELECT jsonb_build_object('rank', n % 20, 'kind', 'k' || n % 20) AS doc FROM generate_series(1, 30000) n;
VACUUM ANALYZE documents;
SELECT plan_text($$SELECT doc FROM documents WHERE doc ->> 'kind' = 'k7'$$);
SELECT plan_text($$SELECT doc FROM documents WHERE doc ->> 'rank' = '7'$$);
DROP TABLE documents;

-- Offloading a scan whose rows PostgreSQL joins does not cost the rest of the query its workers.
CREATE TABLE facts AS SELECT n % 40000 AS key, (n % 40000)::float8 AS unfused, repeat('x', 50) AS pad FROM generate_series(1, 120000) n;
CREATE TABLE kinds AS SELECT n AS key, n::float8 AS unfused, n % 97 AS kind FROM generate_series(1, 40000) n;
VACUUM ANALYZE facts, kinds;
CREATE FUNCTION pg_temp.plan_with(mode text, setup_cost int) RETURNS text LANGUAGE plpgsql
SET min_parallel_table_scan_size = 0 SET max_parallel_workers_per_gather = 2 SET penstock.mode = auto
SET parallel_setup_cost = 0 AS $$
DECLARE
    plan json;
BEGIN
    PERFORM set_config('penstock.mode', mode, true), set_config('parallel_setup_cost', setup_cost::text, true);
    EXPLAIN (FORMAT JSON) SELECT max(pad) FROM facts JOIN kinds USING (unfused)
    WHERE md5(pad) > '' AND kind IN (1, 3, 5, 7, 9, 11, 13, 15) AND kind * 2 + kinds.key * 3 - 1 <> 0 INTO plan;
    RETURN plan;
END $$;
SELECT bool_and(ours ~ 'Gather' OR stock !~ 'Gather') AS keeps_workers, bool_and(ours ~ 'Penstock') AS offloads,
       count(DISTINCT stock ~ 'Gather') AS kinds_of_stock_plan
FROM generate_series(0, 4000, 50) setup_cost,
     pg_temp.plan_with('off', setup_cost) stock, pg_temp.plan_with('auto', setup_cost) ours;

-- A join on a composite key is expected to match each row, as it does, and not one row in thousands.
CREATE TABLE pairs AS SELECT DISTINCT key, key * 3 AS other FROM facts;
ALTER TABLE facts ADD other int;
UPDATE facts SET other = key * 3;
VACUUM ANALYZE facts, pairs;
SELECT (scan_node('SELECT pad FROM facts JOIN pairs USING (key, other)', 'COSTS') -> 'Plan Rows')::int > 60000 AS many;
DROP TABLE facts, kinds, pairs;

-- PostgreSQL expects one row here. Scanning for the real ones would read their pages, so the sum is fused.
CREATE TABLE readings AS SELECT n AS id, n % 10 AS level FROM generate_series(1, 500000) n;
VACUUM (FREEZE, ANALYZE) readings;
CHECKPOINT;
SET penstock.mode = auto;
SET penstock.cache = on;
SELECT penstock.prewarm('readings') > 0 AS cached;
SELECT plan_text('SELECT sum(id) FROM readings WHERE level + 1 = 4 AND level + 2 = 5 AND level + 3 = 6');
DROP TABLE readings;
