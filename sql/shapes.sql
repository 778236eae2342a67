-- The relations and statements that a scan can be part of.
\set ECHO none
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/agrees.sql
\set ECHO all

-- Partitions whose columns are in other orders, with dropped ones, on two levels.
CREATE TABLE sales (region int, id int, amount numeric(12,2), note text) PARTITION BY LIST (region);
CREATE TABLE sales_0 PARTITION OF sales FOR VALUES IN (0);
CREATE TABLE sales_1 (note text, gone bigint, amount numeric(12,2), id int, region int);
ALTER TABLE sales_1 DROP gone;
ALTER TABLE sales ATTACH PARTITION sales_1 FOR VALUES IN (1);
CREATE TABLE sales_2 (id int, note text, region int, amount numeric(12,2)) PARTITION BY RANGE (id);
CREATE TABLE sales_2_old PARTITION OF sales_2 FOR VALUES FROM (MINVALUE) TO (3000);
CREATE TABLE sales_2_new PARTITION OF sales_2 DEFAULT;
ALTER TABLE sales ATTACH PARTITION sales_2 FOR VALUES IN (2);
INSERT INTO sales SELECT id % 3, id, amount, note FROM orders WHERE id <= 6000;
VACUUM ANALYZE sales;
CHECKPOINT;
SELECT * FROM pg_temp.agrees(
    'SELECT tableoid::regclass, * FROM sales WHERE amount = 10.03 ORDER BY id',
    'SELECT s FROM sales s WHERE note LIKE ''order 400_'' ORDER BY id',
    'SELECT region, count(*), sum(amount), max(note) FROM sales WHERE id > 10 GROUP BY 1 ORDER BY 1',
    'SELECT count(*), sum(s.amount) FROM sales s JOIN orders o USING (id) WHERE o.customer < 100',
    'SELECT id, amount FROM sales ORDER BY amount DESC, id LIMIT 4');
SET enable_partitionwise_aggregate = on;
SET enable_partitionwise_join = on;
SELECT * FROM pg_temp.agrees(
    'SELECT region, avg(amount) FROM sales GROUP BY 1 ORDER BY 1',
    'SELECT id % 2, count(*) FROM sales WHERE amount > 1 GROUP BY 1 ORDER BY 1',
    'SELECT count(*) FROM sales a JOIN sales b USING (region, id) WHERE a.amount < 5');
RESET ALL;

-- Partitions are pruned when the plan starts and while it runs: the engine reads only the others.
CREATE FUNCTION pg_temp.blocks_read(query text) RETURNS bigint LANGUAGE plpgsql
SET penstock.mode = force SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN sum(n::int) FROM jsonb_path_query(plan,
        'strict $.** ? (@.type() == "object").keyvalue() ? (@.key starts with "Blocks ").value') n;
END $$;
SET plan_cache_mode = force_generic_plan;
PREPARE in_region(int) AS SELECT id FROM sales WHERE region = $1 AND amount < 1;
SELECT pg_temp.blocks_read('EXECUTE in_region(1)') = relpages AS at_start,
       pg_temp.blocks_read('SELECT id FROM sales WHERE region = (SELECT 1)') = relpages AS at_run,
       pg_temp.blocks_read('SELECT sum(id) FROM sales WHERE region = (SELECT 1)') = relpages AS aggregated
FROM pg_class WHERE relname = 'sales_1';
RESET plan_cache_mode;
SELECT * FROM pg_temp.agrees(
    'SELECT count(*), min(id) FROM sales WHERE region = (SELECT 2) AND id >= (SELECT 3000)',
    'SELECT array_agg((SELECT max(id) FROM sales WHERE region = r AND amount < 9))
     FROM unnest(ARRAY[2, 7, 0, NULL, 1, 2]) r');

-- Inheritance: rows in the parent, and children with columns of their own in front.
CREATE TABLE vehicles (id int, weight int);
CREATE TABLE vans (payload text, weight int, id int);
ALTER TABLE vans INHERIT vehicles;
CREATE TABLE campers (berths int) INHERITS (vans);
INSERT INTO vehicles SELECT n, n % 100 FROM generate_series(1, 500) n;
INSERT INTO vans SELECT 'boxes', n % 200, n FROM generate_series(501, 1000) n;
INSERT INTO campers SELECT NULL, n % 300, n, 2 FROM generate_series(1001, 1500) n;
VACUUM ANALYZE vehicles, vans, campers;
CHECKPOINT;
SELECT * FROM pg_temp.agrees(
    'SELECT tableoid::regclass, v FROM vehicles v WHERE weight = 99 ORDER BY id DESC',
    'SELECT count(*), sum(weight) FROM vehicles WHERE id % 2 = 0',
    'SELECT count(*), sum(weight) FROM ONLY vehicles WHERE id % 2 = 0',
    'SELECT payload, max(id) FROM vans GROUP BY 1 ORDER BY 1');

-- A materialized view gets a new file when it is refreshed, and new rows when that is concurrent.
CREATE MATERIALIZED VIEW heavy AS SELECT * FROM vehicles WHERE weight > 50;
CREATE UNIQUE INDEX ON heavy (id);
\set total 'SELECT count(*), sum(weight) FROM heavy WHERE id > 60'
VACUUM heavy;
CHECKPOINT;
SELECT * FROM pg_temp.agrees(:'total');
DELETE FROM campers;
REFRESH MATERIALIZED VIEW heavy;
VACUUM heavy;
CHECKPOINT;
SELECT * FROM pg_temp.agrees(:'total');
UPDATE vans SET weight = weight + 1;
REFRESH MATERIALIZED VIEW CONCURRENTLY heavy;
SELECT * FROM pg_temp.agrees(:'total');
REFRESH MATERIALIZED VIEW heavy WITH NO DATA;
SELECT answer(:'total', 'force') = answer(:'total', 'off') AS same, (answer(:'total', 'force')).rows;

-- A table is read from its tablespace's files, also after it moves.
SET allow_in_place_tablespaces = on;
CREATE TABLESPACE regress_penstock_space LOCATION '';
CREATE TABLE moved TABLESPACE regress_penstock_space AS SELECT * FROM orders WHERE id <= 3000;
VACUUM moved;
CHECKPOINT;
SELECT rows, filter, blocks <> 'buffers' AS beneath_buffers FROM filters('moved', 'customer < 10');
ALTER TABLE moved SET TABLESPACE pg_default;
CHECKPOINT;
SELECT rows, filter, blocks <> 'buffers' AS beneath_buffers FROM filters('moved', 'customer < 10');
DROP TABLESPACE regress_penstock_space;

-- Subplans: correlated, hashed and initial; common table expressions; set operations.
SELECT * FROM pg_temp.agrees(
    'SELECT id, (SELECT count(*) FROM moved WHERE customer = v.weight) FROM vehicles v WHERE id < 9',
    'SELECT count(*) FROM moved WHERE customer NOT IN (SELECT weight FROM vans WHERE id > 900)',
    'SELECT count(*) FROM moved WHERE id < 5 OR customer IN (SELECT id FROM vans WHERE weight = 7)',
    'SELECT count(*) FROM moved WHERE amount > (SELECT avg(amount) FROM moved WHERE customer < 9)',
    'SELECT id FROM moved m WHERE id < 40 AND customer > ALL (SELECT id FROM vans WHERE weight = m.id)',
    'WITH few AS MATERIALIZED (SELECT id FROM moved WHERE customer < 3)
     SELECT count(*) FROM few a, few b WHERE a.id < b.id',
    'WITH RECURSIVE walk(id) AS (SELECT 1 UNION SELECT customer::int FROM walk JOIN moved USING (id))
     SELECT count(*), max(id) FROM walk',
    'SELECT id FROM moved WHERE customer < 50 INTERSECT SELECT id FROM vans WHERE weight > 100 ORDER BY 1');

-- Statements that write what a scan returns. One that reads its own target sees none of its own rows.
SET penstock.mode = force;
SELECT bool_or(line ~ 'Penstock') AS offloaded
FROM plan_text('INSERT INTO moved SELECT * FROM moved WHERE customer < 500') line;
INSERT INTO moved SELECT * FROM moved WHERE customer < 500;
CREATE TABLE totals AS SELECT customer, count(*) FROM moved WHERE customer IN (499, 500) GROUP BY 1;
SELECT * FROM totals ORDER BY 1;
WITH removed AS (DELETE FROM moved WHERE customer = 499 RETURNING id)
SELECT (SELECT count(*) FROM removed) AS removed, count(*) AS still_seen FROM moved WHERE customer = 499;
SELECT scans FROM penstock.stats \gset
COPY (SELECT id, amount, note FROM moved WHERE customer = 500) TO STDOUT (FORMAT csv);
SELECT scans > :scans AS offloaded FROM penstock.stats;
RESET penstock.mode;

-- Behind a security barrier, neither a function nor an error can reveal a hidden row, whether or
-- not the device can evaluate the view's own condition.
CREATE VIEW shown WITH (security_barrier) AS SELECT * FROM ONLY vehicles WHERE id <> 3;
CREATE FUNCTION pg_temp.allowed(id int) RETURNS bool LANGUAGE plpgsql STABLE COST 1000
AS 'BEGIN RETURN id <> 3; END';
CREATE VIEW shown_slowly WITH (security_barrier) AS SELECT * FROM ONLY vehicles WHERE pg_temp.allowed(id);
CREATE FUNCTION pg_temp.peek(id int) RETURNS bool LANGUAGE plpgsql COST 0.001
AS 'BEGIN ASSERT id <> 3; RETURN true; END';
SELECT a.* FROM unnest('{shown,shown_slowly}'::text[]) view, pg_temp.agrees(
    format('SELECT count(*) FROM %s WHERE pg_temp.peek(id) AND weight < 5', view),
    format('SELECT count(*) FROM %s WHERE 10 / (id - 3) > 0', view),
    format('SELECT sum(100 / (id - 3)) FROM %s', view)) a;

SET client_min_messages = warning;
DROP TABLE sales, vehicles, moved, totals CASCADE;
