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
