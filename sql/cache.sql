\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/staged.sql
\set ECHO all
SET penstock.chunk_size = '64kB';

CREATE TABLE stock (id int, amount numeric(8,2), note varchar(20), stamp timestamp) WITH (autovacuum_enabled = off, fillfactor = 80);
CREATE PROCEDURE pg_temp.restock(step int) LANGUAGE sql AS $$
    INSERT INTO stock SELECT n * step - 100, n % 500 / 4.0, 'note ' || n % 7 || ' ', timestamp '2020-01-01' + n * interval '1 min'
    FROM generate_series(1, 5000) n
$$;
CALL pg_temp.restock(1);

-- An aggregate, a row scan and a range, each against stock PostgreSQL. After the first of them has
-- met whatever the cache held, they must come from it.
CREATE VIEW pg_temp.checked AS
SELECT a.cached AS aggregate, b.cached + b.skipped >= 0.9 AS rows, c.skipped >= 0.5 AS range
FROM pg_temp.warm('SELECT note, count(*), sum(amount), max(id), min(stamp) FROM stock GROUP BY 1 ORDER BY 1') a,
     pg_temp.warm('SELECT * FROM stock WHERE amount > 900') b,
     pg_temp.warm('SELECT count(*) FROM stock WHERE id > 2000000') c;
VACUUM stock; CHECKPOINT; TABLE checked;

-- Changes, before and after a vacuum sets the same bits again.
UPDATE stock SET amount = 999, id = 3000000 WHERE id = 77;
TABLE checked;
VACUUM stock; CHECKPOINT; TABLE checked;
UPDATE stock SET amount = 998 WHERE id = 78;
VACUUM stock; CHECKPOINT; TABLE checked;
-- Until the checkpoint, this page's file has the old row under a bit that is set.
UPDATE stock SET amount = 996 WHERE id = 80;
VACUUM stock;
SELECT rows, blocks FROM verify('SELECT sum(amount) FROM stock');
DELETE FROM stock WHERE id % 10 = 0;
VACUUM stock; CHECKPOINT; TABLE checked;
BEGIN;
UPDATE stock SET amount = 997 WHERE id = 79;
TABLE checked;
ROLLBACK;

-- The same blocks again, after vacuum or TRUNCATE has removed them.
DELETE FROM stock;
VACUUM stock;
CALL pg_temp.restock(2);
VACUUM stock; CHECKPOINT; TABLE checked;
TRUNCATE stock;
CALL pg_temp.restock(3);
VACUUM stock; CHECKPOINT; TABLE checked;
BEGIN;
TRUNCATE stock;
SELECT rows FROM verify('SELECT * FROM stock WHERE id > 0');
ROLLBACK;
TABLE checked;

-- Rewrites.
DELETE FROM stock WHERE id % 11 = 0;
VACUUM FULL stock;
VACUUM stock; CHECKPOINT; TABLE checked;
ALTER TABLE stock ALTER amount TYPE numeric(9,3) USING amount * 2;
VACUUM stock; CHECKPOINT; TABLE checked;

-- Changes of type that keep the file.
SELECT pg_relation_filenode('stock') AS filenode \gset
SET timezone = UTC;
ALTER TABLE stock ALTER amount TYPE numeric, ALTER note TYPE bpchar, ALTER stamp TYPE timestamptz;
TABLE checked;
ALTER TABLE stock ALTER id TYPE oid;
SELECT pg_relation_filenode('stock') = :filenode AS same_file;
SELECT cached FROM pg_temp.warm('SELECT count(*) FROM stock WHERE id > 4000000000');

-- One attribute number with one default after another. A transaction that alters a table bypasses the cache.
SELECT $$SELECT extra, count(*) FROM stock GROUP BY 1$$ AS query \gset
BEGIN; ALTER TABLE stock ADD extra int DEFAULT 1; SELECT cached FROM pg_temp.warm(:'query'); ROLLBACK;
BEGIN; ALTER TABLE stock ADD extra int DEFAULT 2; SELECT cached FROM pg_temp.warm(:'query'); ROLLBACK;
BEGIN; ALTER TABLE stock ADD extra int; SELECT cached FROM pg_temp.warm(:'query'); ROLLBACK;
BEGIN; ALTER TABLE stock ADD extra text; SELECT cached FROM pg_temp.warm(:'query'); ROLLBACK;
BEGIN; ALTER TABLE stock ADD extra text DEFAULT ''; SELECT cached FROM pg_temp.warm(:'query'); ROLLBACK;
ALTER TABLE stock ADD extra text DEFAULT 'kept';
SELECT cached FROM pg_temp.warm(:'query');
ALTER TABLE stock DROP extra, ADD extra text DEFAULT 'again';
SELECT cached FROM pg_temp.warm(:'query');

-- Dropping frees the memory, and a new table of the same name starts afresh.
SELECT count(*) > 0 AS resident FROM penstock.cache WHERE filenode = :filenode;
DROP TABLE stock;
SELECT count(*) > 0 AS resident FROM penstock.cache WHERE filenode = :filenode;
CREATE TABLE stock (id int, amount numeric(8,2), note text, stamp timestamp) WITH (autovacuum_enabled = off);
CALL pg_temp.restock(4);
VACUUM stock; CHECKPOINT; TABLE checked;

-- Tables whose maps do not record every change are never cached.
CREATE UNLOGGED TABLE unlogged AS TABLE stock;
CREATE TEMP TABLE scratch AS TABLE stock;
VACUUM unlogged, scratch;
CHECKPOINT;
SELECT name, cached, penstock.prewarm(name::regclass)
FROM unnest('{unlogged,scratch}'::text[]) name, pg_temp.warm('SELECT count(*) FROM ' || name || ' WHERE id > 0');
SELECT penstock.prewarm('pg_class', '{relpages}');

-- Rows change between these two loads while neither bit nor LSN need do so.
BEGIN;
TRUNCATE stock;
COPY stock (id) FROM stdin (FREEZE);
1
\.
SELECT cached FROM pg_temp.warm('SELECT sum(id) FROM stock');
COPY stock (id) FROM stdin (FREEZE);
2
\.
SELECT cached FROM pg_temp.warm('SELECT sum(id) FROM stock');
COMMIT;
CALL pg_temp.restock(5);
VACUUM stock; CHECKPOINT; TABLE checked;

-- Prewarming and evicting.
CREATE VIEW pg_temp.resident AS
SELECT string_agg(DISTINCT "column"::text, ' ') AS columns FROM penstock.cache WHERE relation = 'stock'::regclass AND blocks > 0;
SELECT penstock.evict('stock');
TABLE resident;
SELECT penstock.prewarm('stock', '{ID, amount}') = pg_relation_size('stock') / 8192 AS whole;
TABLE resident;
SET penstock.cache = on;
SELECT (scan_node('SELECT sum(amount) FROM stock WHERE id > 0') -> 'Blocks Cached')::int = pg_relation_size('stock') / 8192 AS first_run_hits;
RESET penstock.cache;
SELECT scan_node('SELECT sum(amount) FROM stock') -> 'Blocks Cached' AS when_off;
SELECT penstock.prewarm('stock') > 0;
TABLE resident;

CREATE TABLE shelves (LIKE stock) PARTITION BY HASH (id);
CREATE TABLE shelf_a PARTITION OF shelves FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE shelf_b PARTITION OF shelves FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO shelves TABLE stock;
VACUUM shelves;
CHECKPOINT;
SELECT penstock.prewarm('shelves') = (pg_relation_size('shelf_a') + pg_relation_size('shelf_b')) / 8192 AS whole;
SELECT penstock.evict('shelves');
SELECT count(*) FROM penstock.cache WHERE relation::text LIKE 'shelf%';

SELECT penstock.prewarm(NULL), penstock.evict(NULL);
SELECT penstock.prewarm('stock', '{missing}');
SELECT penstock.prewarm('stock', '{ctid}');
SELECT penstock.prewarm('stock', '{id, NULL}');
SELECT penstock.prewarm('resident');
SELECT penstock.evict('resident');
SELECT penstock.prewarm(0);
SELECT penstock.evict(0);

-- What is cached is no way round privileges or row security.
CREATE ROLE regress_guest;
GRANT SELECT (id) ON stock TO regress_guest;
ALTER TABLE stock ENABLE ROW LEVEL SECURITY;
CREATE POLICY low ON stock USING (id % 100 = 0);
SET ROLE regress_guest;
SELECT count(*) FROM penstock.cache;
SELECT count(*) FROM penstock.cache_entries();
SELECT penstock.evict('stock');
SELECT penstock.prewarm('stock');
SELECT penstock.prewarm('stock', '{amount}');
SELECT penstock.prewarm('shelves', '{}');
SELECT penstock.prewarm('stock', '{id}') > 0;
SELECT rows FROM answer('SELECT sum(amount) FROM stock', 'force', cache => true);
SELECT cached FROM pg_temp.warm('SELECT count(*), sum(id) FROM stock');
SET ROLE pg_monitor;
SELECT count(*) > 0 FROM penstock.cache;
RESET ROLE;

DROP VIEW resident;
DROP TABLE stock, unlogged, shelves;
DROP ROLE regress_guest;
