-- The CPU's own loops, on each side of the limits past which the general code takes over.
\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/staged.sql
\set ECHO all
SET penstock.chunk_size = '256kB';

-- Every weight and scale around those of an ordinary numeric, behind short and long headers.
CREATE TABLE edges WITH (autovacuum_enabled = off) AS
SELECT n AS id, (n % 5)::int2 AS few, repeat('x', CASE WHEN n % 97 = 0 THEN 130 ELSE n % 3 END) AS pad,
       round((n % 2 * 2 - 1) * (9999 + n % 3) * 10::numeric ^ (n % 17 - 8), n % 6) AS any_scale,
       (n % 3 = 0) AS flag, ((n % 200 - 100) / 4.0)::numeric(9,2) AS small,
       (n::numeric * 2147483647 / 100)::numeric(18,2) AS large,
       nullif(n % 251, 7) AS byte, nullif(('k' || n % 40)::char(12), 'k3') AS word,
       nullif(repeat('y', n % 9), 'y') AS short_word, (n % 64)::int8 << 40 AS spaced
FROM generate_series(1, 20000) n;
CREATE TABLE keys WITH (autovacuum_enabled = off) AS
SELECT k::int8 AS k, k % 3 AS third FROM unnest('{-1,0,3,3,3,17,NULL,4194309,1099511627776}'::int8[]) k;
VACUUM (FREEZE, ANALYZE) edges, keys;
CHECKPOINT;

CREATE TEMP TABLE queries AS SELECT * FROM unnest(ARRAY[
    'SELECT few, sum(any_scale), min(any_scale), count(byte) FROM edges GROUP BY few',
    'SELECT id, sum(any_scale) FROM edges GROUP BY id',
    'SELECT sum(small * small - small), sum(large + small), sum(large * 100), sum(byte * id) FROM edges',
    'SELECT flag, sum(large * large), sum(spaced * 131072), min(small), max(-large) FROM edges GROUP BY 1',
    'SELECT sum(id * 107375) FROM edges',
    'SELECT word, short_word, count(*), sum(spaced) FROM edges GROUP BY 1, 2',
    'SELECT short_word, byte, count(*) FROM edges GROUP BY 1, 2',
    'SELECT count(*), sum(id) FROM edges WHERE byte BETWEEN -5 AND 200 AND small > 24.74 AND spaced > 0',
    'SELECT count(*), sum(id) FROM edges WHERE byte < 1000 AND id > 19999 AND large < 1e15',
    $$SELECT count(*), sum(id) FROM edges WHERE word LIKE 'k1%' AND (byte IS NULL OR byte % 2 = 0)$$,
    $$SELECT count(*), sum(id) FROM edges WHERE coalesce(short_word, '') = '' AND few <> 2$$,
    'SELECT count(*) FROM edges WHERE 100 / (few - 3) > 0',
    'SELECT third, count(*), sum(id) FROM edges JOIN keys ON k = byte GROUP BY 1',
    'SELECT third, count(*), sum(id) FROM edges LEFT JOIN keys ON k = spaced GROUP BY 1',
    'SELECT count(*) FROM edges WHERE NOT EXISTS (SELECT FROM keys WHERE k = byte)']) query;

SELECT s.* FROM queries, pg_temp.staged(query) s;
-- Those also ran with the cache, which must have served them.
SELECT w.cached + w.skipped AS resident, count(*)
FROM queries, pg_temp.warm(format('SELECT q::text COLLATE "C" FROM (%s) q ORDER BY 1', query)) w
WHERE query !~ '107375|100 /' GROUP BY 1;

-- A value that only a row can ask for does not keep the table from being a pipeline.
CREATE FUNCTION pg_temp.limit_of(int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 100 / $1; END';
SELECT * FROM pg_temp.staged_each('SELECT few, count(*) FROM edges WHERE @ GROUP BY few',
    'id > (SELECT avg(id) FROM edges)', 'byte < pg_temp.limit_of(2)', 'byte < (SELECT 100 / min(few) FROM edges)',
    'CASE WHEN id < 0 THEN byte < (SELECT 100 / min(few) FROM edges) ELSE flag END',
    'CASE WHEN id > 19000 THEN byte < pg_temp.limit_of(2) ELSE flag END');

-- A numeric of any width bounds an integer or a fixed-scale column without rechecks.
SELECT * FROM each_operator('edges', '< <= = >= >', 'id @ 10000.50000000000000000001', '-0.5 @ few',
    'few @ 2.000000000000000000000', 'spaced @ 1e40', 'small @ -0.2500000000000000000001', 'small @ -1e30');

-- Under auto: buckets are grouped in the engine, and an early LIMIT is left alone.
RESET penstock.mode;
SELECT plan_text('SELECT id / 1000, count(*) FROM edges GROUP BY 1');
SELECT plan_text('SELECT id FROM edges WHERE few = 1 LIMIT 5');

DROP TABLE edges, keys;
