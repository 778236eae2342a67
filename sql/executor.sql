-- Every read path and chunk size gives the rows in physical order.
SET penstock.read_path = direct;
SELECT * FROM filters('orders', 'amount < 20');
SELECT scan_node('SELECT * FROM orders WHERE id = 1') -> 'Blocks Direct' = to_jsonb(relpages) AS direct
FROM pg_class WHERE relname = 'orders';
SET penstock.read_path = page_cache;
SET penstock.chunk_size = '24kB';
SELECT * FROM filters('orders', 'amount < 20');
RESET ALL;

SELECT * FROM verify('SELECT id FROM orders WHERE customer > 500 LIMIT 3');
SELECT (scan_node('SELECT id FROM orders WHERE customer > 500 LIMIT 3') -> 'Blocks Page Cache') AS blocks_used;
SELECT * FROM verify('SELECT a.id, b.id FROM orders a JOIN orders b ON a.id = b.customer
                      WHERE a.amount < 1 AND b.placed = ''2021-01-01'' ORDER BY 1, 2');
SELECT * FROM filters('orders', 'id < 9 AND customer = (SELECT customer FROM orders o WHERE o.id = orders.id + 1000)');

-- Rows that are locked, changed or sampled are left to stock scans.
SELECT * FROM verify('SELECT id FROM orders TABLESAMPLE BERNOULLI (0) WHERE customer = 7');
SELECT scan_node('SELECT id FROM orders WHERE customer = 7 FOR UPDATE', 'COSTS') IS NULL AS locked,
       scan_node('DELETE FROM orders WHERE customer = 7', 'COSTS') IS NULL AS changed;

-- Cursors: in both directions, several at once, held, and as the target of an update.
SET penstock.mode = force;
CREATE TABLE small AS SELECT id, customer FROM orders WHERE id <= 2000;
VACUUM small;
CHECKPOINT;
BEGIN;
DECLARE one CURSOR FOR SELECT id FROM orders WHERE id % 7000 = 0;
DECLARE two CURSOR WITH HOLD FOR SELECT id FROM small WHERE id % 600 = 0;
DECLARE target CURSOR FOR SELECT id FROM small WHERE id > 1500;
FETCH 3 FROM one;
FETCH two;
FETCH BACKWARD 3 FROM one;
FETCH ALL FROM one;
FETCH BACKWARD 2 FROM one;
FETCH FIRST FROM one;
FETCH LAST FROM one;
FETCH target;
UPDATE small SET customer = -1 WHERE CURRENT OF target RETURNING *;
COMMIT;
FETCH ALL FROM two;
CLOSE two;

-- Scans that are abandoned, by an error or otherwise, leave nothing behind in the engine.
DO $$
DECLARE
    r record;
BEGIN
    FOR i IN 1..200 LOOP
        PERFORM id FROM orders WHERE customer > 100 LIMIT 1;
        BEGIN
            FOR r IN SELECT id FROM orders WHERE customer > 100 LOOP
                RAISE query_canceled;
            END LOOP;
        EXCEPTION WHEN query_canceled THEN
        END;
    END LOOP;
    FOR i IN 1..1000 LOOP
        EXIT WHEN (SELECT open_files = 0 AND connections <= 4 FROM penstock.engine);
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;
SELECT state, open_files, connections <= 4 AS pooled FROM penstock.engine;

-- Parallel: each block is claimed once, and the workers' counts are summed. min() of text
-- keeps the aggregate in PostgreSQL.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;
SET parallel_leader_participation = off;
SET penstock.chunk_size = '32kB';
SELECT plan_text('SELECT count(*), sum(id), min(note) FROM orders WHERE amount >= 10');
SELECT count(*), sum(id), min(note) FROM orders WHERE amount >= 10;
SELECT node -> 'Blocks Page Cache' = to_jsonb(relpages) AS each_block_once,
       node -> 'Rows Removed by Device Filter' AS removed
FROM scan_node('SELECT min(note) FROM orders WHERE amount >= 10') node, pg_class WHERE relname = 'orders';
SET parallel_leader_participation = on;
SET enable_material = off;
SELECT * FROM (SELECT count(*), min(note) FROM orders WHERE amount >= 10) counted
RIGHT JOIN (VALUES (1), (2), (3)) rescans (n) ON true;
RESET ALL;

-- pg_stat counts the scan and its tuples as it would a stock one.
SET penstock.mode = force;
BEGIN;
SELECT seq_scan AS scans, seq_tup_read AS tuples FROM pg_stat_xact_user_tables WHERE relname = 'small' \gset
SELECT count(*) FROM small WHERE id < 10;
SELECT seq_scan - :scans AS scans, seq_tup_read - :tuples AS tuples
FROM pg_stat_xact_user_tables WHERE relname = 'small';
COMMIT;
DROP TABLE small;
