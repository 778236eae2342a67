-- The first query of docs/getting-started.md, under the default settings.
CREATE EXTENSION pg_penstock;
CREATE TABLE sales AS
SELECT id, date '2024-01-01' + id % 730 AS sold_on, 1 + id % 50 AS quantity,
       (id % 9973 / 100.0)::numeric(8,2) AS price
FROM generate_series(1, 2000000) id;
VACUUM ANALYZE sales;
CHECKPOINT;

\set query 'SELECT count(*), sum(price) FROM sales WHERE quantity < 24'
EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, BUFFERS OFF, SUMMARY OFF) :query;
:query \gset ours_
SET penstock.mode = off;
:query \gset stock_
SELECT 'the answers agree' AS result
FROM penstock.stats
WHERE (:ours_count, :ours_sum) = (:stock_count, :stock_sum) AND rows_removed > 0;
