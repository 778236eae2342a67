\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/staged.sql
\set ECHO all
SET penstock.chunk_size = '64kB';

-- A device cannot add to a NaN, which leaves its row undecided.
CREATE TABLE sales WITH (autovacuum_enabled = off) AS
SELECT n AS id, nullif(n % 120, 7) AS item, (n % 9)::int2 AS shop, nullif('name ' || n % 130, 'name 3') AS name,
       ('c' || n % 12)::char(8) AS code, date '2020-01-01' + n % 50 AS day,
       CASE WHEN n % 1001 = 0 THEN 'NaN' ELSE n % 40 / 4.0 END::numeric(8,2) AS paid
FROM generate_series(1, 6000) n;
CREATE TABLE items WITH (autovacuum_enabled = off) AS
SELECT nullif(n % 100, 11)::int8 AS item, n AS serial, n % 9 AS shop, nullif('name ' || n % 100, 'name 4') AS name,
       ('c' || n % 10)::char(4) AS code, date '2020-01-01' + n AS day, (n / 4.0)::float4 AS weight,
       CASE WHEN n IN (20, 130) THEN 'NaN' ELSE n % 20 / 2.0 END::numeric(6,1) AS price
FROM generate_series(1, 150) n;
CREATE TABLE shops WITH (autovacuum_enabled = off) AS
SELECT n % 7 AS shop, 'the town of ' || n AS town FROM generate_series(1, 10) n;
VACUUM (FREEZE, ANALYZE) sales, items, shops;
CHECKPOINT;

-- Each kind of join, on duplicate and NULL keys of each kind, with further conditions.
CREATE FUNCTION pg_temp.each_join(VARIADIC conditions text[])
RETURNS TABLE (rows text, stages text, rechecked bool, condition text) LANGUAGE sql AS $$
    SELECT string_agg(rows, ' '), string_agg(coalesce(stages, '-'), ' '), bool_or(rechecked), c
    FROM unnest(conditions) WITH ORDINALITY u(c, n), pg_temp.staged(
        'SELECT s.id, i.serial, i.name, i.weight, i.price FROM sales s JOIN items i ON ' || c || ' WHERE s.id % 7 = 0',
        'SELECT s.id, i.serial, i.code FROM sales s LEFT JOIN items i ON ' || c || ' WHERE s.id % 7 = 0',
        'SELECT count(*), sum(id) FROM sales s WHERE EXISTS (SELECT FROM items i WHERE ' || c || ')',
        'SELECT count(*), sum(id) FROM sales s WHERE NOT EXISTS (SELECT FROM items i WHERE ' || c || ')')
    GROUP BY n, c ORDER BY n
$$;
SELECT * FROM pg_temp.each_join(
    's.item = i.item', 's.name = i.name', 's.code = i.code AND i.serial < 25', 's.day = i.day',
    's.item = i.item AND s.shop = i.shop AND s.name = i.name', 's.item + 1 = i.item * 2',
    's.item = i.item AND s.id % 200 > i.serial', 's.item = i.item AND s.paid = i.price',
    's.item = i.item AND s.paid + i.price > 9', 's.item = i.item AND i.serial < 0');

-- Chains, and inner columns in later keys, filters, groups and aggregates.
-- Which blocks are read again depends on the order of a row's matches, which a GPU leaves to chance.
SELECT rows, stages, rechecked, query FROM pg_temp.staged(
    'SELECT town, i.code, sum(paid * price), max(weight) FROM sales s JOIN items i USING (item)
     JOIN shops h ON h.shop = s.shop GROUP BY 1, 2');
SELECT * FROM pg_temp.staged(
    'SELECT town, count(*), count(serial) FROM sales s LEFT JOIN items i ON i.item = s.item AND serial > id % 150
     LEFT JOIN shops h ON h.shop = i.shop AND h.shop <> s.shop GROUP BY 1',
    'SELECT id, serial FROM sales s LEFT JOIN items i USING (item) WHERE coalesce(serial, 0) < 5',
    'SELECT count(*), sum(serial) FROM sales s LEFT JOIN items i USING (item)
     WHERE NOT EXISTS (SELECT FROM shops h WHERE h.shop = i.shop) AND EXISTS (SELECT FROM shops h WHERE h.shop = s.shop)',
    'SELECT town, count(*) FROM sales s LEFT JOIN (items i JOIN shops h USING (shop)) ON i.item = s.item AND price + 1 > 2 GROUP BY 1',
    'SELECT 1 FROM sales JOIN items USING (item)',
    'SELECT sum(id / (serial - 9)) FROM sales JOIN items USING (item)');

-- The backend builds an inner side that is not a pipeline.
-- Whether such a row's blocks are read again depends on the order of its matches.
SELECT rows, stages, rechecked, query FROM pg_temp.staged(
    $$SELECT i.code, sum(price), sum(weight) FROM sales s LEFT JOIN items i ON i.name = s.name AND md5(i.name) < 'a' GROUP BY 1$$,
    $$SELECT count(*), sum(serial) FROM sales s LEFT JOIN items i ON i.code = s.code AND md5(i.name) < 'a'$$);

-- Fan-out beyond what a device follows, and TOASTed inner values.
CREATE TABLE crowd WITH (autovacuum_enabled = off) AS
SELECT CASE WHEN n <= 1100 THEN 1 WHEN n <= 6100 THEN 2 ELSE n - 6098 END AS key, n FROM generate_series(1, 6200) n;
CREATE TABLE manuals (item int, body text) WITH (autovacuum_enabled = off);
INSERT INTO manuals VALUES (1, 'short'), (2, repeat('compressed', 1000)),
    (3, (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)), (4, NULL);
VACUUM (FREEZE, ANALYZE) crowd, manuals;
CHECKPOINT;
SELECT * FROM pg_temp.staged(
    'SELECT id, count(*), sum(n) FROM sales LEFT JOIN crowd ON key = id WHERE id <> 2 GROUP BY 1',
    'SELECT id, n FROM sales LEFT JOIN crowd ON key = id WHERE id < 200',
    'SELECT sum(id) FROM sales WHERE NOT EXISTS (SELECT FROM crowd WHERE key = id AND n > id * 1090)',
    'SELECT body, count(*) FROM sales LEFT JOIN manuals USING (item) GROUP BY 1',
    $$SELECT id FROM sales LEFT JOIN manuals USING (item) WHERE coalesce(body, '') LIKE '%c%'$$,
    'SELECT a.item, b.item FROM manuals a LEFT JOIN manuals b USING (body)');

-- An inner side that is far beyond its estimate, and then beyond the budget.
\set query 'SELECT count(*), count(note), sum(amount) FROM sales s LEFT JOIN orders o ON o.id = s.id * 5 AND o.id % 1 = 0 AND customer % 1 = 0'
SELECT * FROM pg_temp.staged(:'query');
SET penstock.query_memory = '256kB';
SELECT answer(:'query', 'force') = answer(:'query', 'off') AS same, scan_node(:'query') ->> 'Device' AS device;
SELECT * FROM pg_temp.staged('SELECT id, s.name, i.name FROM sales s JOIN items i USING (item)');
RESET penstock.query_memory;

-- Rescans, with a parameter on each side, between them, and nowhere.
SELECT rows, stages, rechecked, word FROM pg_temp.staged_each(
    'SELECT k, (SELECT count(*) || ''/'' || count(serial) + k FROM sales s LEFT JOIN items i ON i.item = s.item AND paid + price > 3 AND @)
     FROM generate_series(0, 3) k',
    'true', 'i.shop = k', 'serial > k * 40', 'serial + k > id % 100', 'true WHERE s.shop = k',
    $$md5(i.name) > (k * 3)::text$$, 'i.shop = (SELECT k + 1)', 's.shop + k = i.shop');
SELECT * FROM pg_temp.staged(
    'SELECT k, j.* FROM generate_series(0, 3) k, LATERAL (SELECT id, serial FROM sales s LEFT JOIN items i
     ON i.item = s.item AND i.shop > k WHERE paid + k > 9 OFFSET 0) j',
    'SELECT k, (SELECT count(town) FROM sales s LEFT JOIN (items i JOIN shops h ON h.shop = i.shop AND h.shop > k)
     ON i.item = s.item AND price + paid > k) FROM generate_series(0, 3) k');

-- Columns of two inner sides that are alike in type and place are still two columns.
CREATE TABLE ones AS SELECT n AS item, 1 AS one FROM generate_series(0, 119) n;
CREATE TABLE twos AS SELECT n::int2 AS shop, 2 AS two FROM generate_series(0, 8) n;
ANALYZE ones, twos;
SET join_collapse_limit = 1;
SELECT rows, stages, word FROM pg_temp.staged_each('SELECT @ FROM sales JOIN ones USING (item) JOIN twos USING (shop)',
    'sum(one), sum(two)', 'max(one), max(two)', 'count(*) FILTER (WHERE one > 1), count(*) FILTER (WHERE two > 1)');
RESET join_collapse_limit;
DROP TABLE ones, twos;

-- An inner side that far outgrows its estimate leaves room for the next table, and for the groups.
SET penstock.query_memory = '2MB';
SELECT rows, stages, rechecked FROM pg_temp.staged(
    'SELECT s.id % 300, count(*), count(n), count(m) FROM sales s
     LEFT JOIN generate_series(1, (SELECT 22000)) n ON n = s.id
     LEFT JOIN generate_series(1, (SELECT 3000)) m ON m = coalesce(n, 0) GROUP BY 1');
RESET penstock.query_memory;

-- Inner sides that are not plain tables.
SELECT rows, stages, rechecked, word FROM pg_temp.staged_each('SELECT count(*), sum(id) FROM sales s @',
    'WHERE item IN (SELECT item FROM items GROUP BY item HAVING count(*) > 0)',
    'JOIN (SELECT item, max(price) FROM items GROUP BY item) i USING (item) WHERE paid + max > 3',
    'JOIN (VALUES (1), (2), (2), (NULL)) v(item) USING (item)',
    'LEFT JOIN unnest(ARRAY[1, 2, 2]) u(item) USING (item) WHERE u.item IS NULL',
    'WHERE NOT EXISTS (SELECT FROM (SELECT item FROM items ORDER BY serial LIMIT 20) i WHERE i.item = s.item)');
SELECT rows, stages FROM pg_temp.staged(
    'WITH i AS MATERIALIZED (TABLE items) SELECT id, i.name FROM sales JOIN i USING (item)');

-- Such a side runs once, although PostgreSQL joins the rows that the engine leaves.
CREATE SEQUENCE draws;
SET penstock.mode = force;
SET max_parallel_workers_per_gather = 0;
CREATE VIEW drawn AS
SELECT count(*), max(draw) FROM sales
JOIN (SELECT item, nextval('draws') AS draw FROM generate_series(0, 199) item) d USING (item)
WHERE CASE WHEN id % 2 = 0 THEN 1e30 ELSE 1 END * id + draw > 0 AND (SELECT true) = (id > 0);
SELECT node -> 'Device Joins' IS NOT NULL AS joined, (node -> 'Rows Rechecked')::int > 0 AS rechecked, currval('draws')
FROM scan_node('TABLE drawn') node;
RESET penstock.mode;
RESET max_parallel_workers_per_gather;
DROP VIEW drawn;
DROP SEQUENCE draws;

-- Row security on both sides.
CREATE ROLE regress_clerk;
GRANT SELECT ON sales, items TO regress_clerk;
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON sales USING (shop > 0);
CREATE POLICY own ON items USING (shop > 0);
SET ROLE regress_clerk;
SELECT * FROM pg_temp.staged(
    'SELECT s.shop, i.shop, count(*) FROM sales s JOIN items i USING (item) GROUP BY 1, 2',
    'SELECT count(*) FROM sales s JOIN items i ON 100 / s.shop = 100 / i.shop');
RESET ROLE;

-- Dirty pages on both sides.
UPDATE sales SET item = 1 WHERE id BETWEEN 1000 AND 1100;
DELETE FROM items WHERE serial < 10;
SELECT * FROM pg_temp.each_join('s.item = i.item');

SET penstock.mode = force;
SELECT line FROM plan_text('SELECT count(town) FROM sales LEFT JOIN shops USING (shop) WHERE id > 5000', 'ANALYZE') line
WHERE line ~ 'Device';
RESET penstock.mode;

-- A BRIN index lets scans and pipelines skip blocks.
CREATE TABLE ledger WITH (autovacuum_enabled = off) AS SELECT id, customer % 9 AS shop, note FROM orders;
CREATE INDEX ON ledger USING brin (id) WITH (pages_per_range = 4);
VACUUM (FREEZE, ANALYZE) ledger;
CHECKPOINT;
SELECT * FROM pg_temp.staged(
    'SELECT town, count(*) FROM ledger JOIN shops USING (shop) WHERE id BETWEEN 9000 AND 9500 GROUP BY 1',
    'SELECT k, (SELECT sum(id) FROM ledger WHERE id BETWEEN k AND k + 300) FROM generate_series(0, 30000, 7000) k',
    'SELECT k, (SELECT sum(id) FROM ledger WHERE id BETWEEN (SELECT k) AND k + 300) FROM generate_series(0, 30000, 7000) k');
SELECT rows, (scan_node(query) -> 'Blocks Skipped')::int > 200 AS skips
FROM unnest(ARRAY['SELECT * FROM ledger WHERE id BETWEEN 9000 AND 9500',
                  'SELECT l.* FROM generate_series(0, 30000, 7000) k,
                   LATERAL (SELECT * FROM ledger WHERE id BETWEEN k AND k + 9 OFFSET 0) l']) query, verify(query);
SET penstock.mode = force;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
\set query 'SELECT count(*), sum(id) FROM ledger WHERE id BETWEEN 9000 AND 12000 AND md5(note) > '''''
SELECT node -> 'Parallel Aware' AS parallel, (node -> 'Blocks Skipped')::int > 200 AS skips FROM scan_node(:'query') node;
:query;

DROP TABLE sales, items, shops, crowd, manuals, ledger;
DROP ROLE regress_clerk;

-- With an empty inner side the outer one is not read, and neither is more than one row for the
-- DISTINCT of a constant.
SELECT node -> 'Device Table' AS outer_table, node -> 'Blocks Page Cache' AS blocks
FROM scan_node('SELECT count(*) FROM orders o WHERE EXISTS
                (SELECT FROM orders absent WHERE absent.id = o.customer AND absent.id < 0)') node;
SELECT scan_node('SELECT DISTINCT 1 FROM orders WHERE id > 0') ->> 'Custom Plan Provider' AS provider;
