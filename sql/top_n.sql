\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/staged.sql
\set ECHO all
SET penstock.chunk_size = '32kB';

CREATE TABLE scores WITH (autovacuum_enabled = off) AS
SELECT n AS id, nullif(r, 17) AS i, CASE WHEN n % 900 = 0 THEN r END AS sparse, n % 4 AS tied,
       CASE r WHEN 5 THEN 9223372036854775807 WHEN 6 THEN -9223372036854775808 ELSE r END AS i8,
       CASE WHEN r = 5 THEN 'NaN' ELSE nullif(r, 17) / 8.0 - 60 END::numeric(9,3) AS fixed,
       CASE r WHEN 5 THEN 1e30 WHEN 6 THEN '-Infinity' ELSE round(r / 100 - 5, n % 4) END AS mixed,
       CASE r WHEN 5 THEN 'NaN' WHEN 6 THEN '-Infinity' ELSE (r - 500)::float8 END AS f8,
       CASE WHEN n % 2000 < 1000 THEN '-0' ELSE '0' END::float4 AS zero,
       timestamp '1999-12-31' + r * interval '1 h' AS stamp,
       nullif('a long prefix ' || r, 'a long prefix 17') COLLATE "C" AS prefixed,
       (CASE WHEN r % 3 = 0 THEN 'é' ELSE 'e' END || r) COLLATE "C" AS word,
       (r % 50 || CASE WHEN r % 2 = 0 THEN E'\t' ELSE '' END)::char(5) COLLATE "C" AS code
FROM generate_series(1, 5000) n, LATERAL (SELECT n * 7919 % 1009) s(r);
CREATE TABLE teams WITH (autovacuum_enabled = off) AS SELECT n % 500 AS i, n AS rank FROM generate_series(1, 600) n;
VACUUM (FREEZE, ANALYZE) scores, teams;
CHECKPOINT;

-- Each key in both directions, with NULLs at either end. The ties reach across the limit.
SELECT string_agg(rows, ' ') AS rows, string_agg(stages, ' ') AS stages, bool_or(rechecked) AS rechecked, key
FROM unnest(ARRAY['id', 'i', 'sparse', 'tied', 'i8', 'fixed', 'mixed', 'f8', 'zero', 'stamp', 'prefixed',
                  'word', 'code', 'fixed * tied', 'i - id']) WITH ORDINALITY u(key, n),
     pg_temp.staged_each(format('SELECT id, %s FROM scores ORDER BY 2 @, id * 31 %% 5003 LIMIT 12', key),
                         'ASC', 'DESC', 'ASC NULLS FIRST', 'DESC NULLS LAST')
GROUP BY n, key ORDER BY n;

SELECT * FROM pg_temp.staged_each('SELECT id, word FROM scores @',
    'ORDER BY i, id LIMIT 1', 'ORDER BY i, id LIMIT 5 OFFSET 300', 'ORDER BY i, id LIMIT 5 OFFSET 4998',
    'ORDER BY i, id LIMIT 9000', 'ORDER BY i, id LIMIT 0', 'ORDER BY i FETCH FIRST 7 ROWS WITH TIES',
    'ORDER BY tied DESC FETCH FIRST 2 ROWS WITH TIES', 'ORDER BY mixed FETCH FIRST 9 ROWS WITH TIES',
    'ORDER BY zero FETCH FIRST 1 ROW WITH TIES', 'ORDER BY zero DESC FETCH FIRST 1 ROW WITH TIES',
    'WHERE tied = 2 ORDER BY tied, i, id LIMIT 3', 'WHERE id < 0 ORDER BY i LIMIT 3',
    'ORDER BY 1000 / tied, id LIMIT 3');

-- Over joins, and in rescans.
SELECT * FROM pg_temp.staged(
    'SELECT id, rank FROM scores JOIN teams USING (i) ORDER BY fixed DESC, id, rank LIMIT 10',
    'SELECT id, rank FROM scores LEFT JOIN teams USING (i) ORDER BY rank DESC NULLS LAST, id LIMIT 10',
    'SELECT id, rank FROM scores LEFT JOIN teams USING (i) ORDER BY rank DESC, id LIMIT 10',
    'SELECT id FROM scores s WHERE NOT EXISTS (SELECT FROM teams t WHERE t.i = s.i) ORDER BY f8, id LIMIT 10',
    'SELECT k, t.* FROM generate_series(0, 900, 300) k,
     LATERAL (SELECT id FROM scores WHERE i > k ORDER BY fixed + k, id LIMIT 4) t',
    'SELECT k, t.* FROM generate_series(-1, 1) k, LATERAL (SELECT id FROM scores ORDER BY i * k, id LIMIT 4) t');

-- Few rows leave the engine, even from a table in the order of its key; zone maps then skip most of it.
SELECT direction, (scan_node('SELECT * FROM orders ORDER BY id ' || direction || ' LIMIT 5') -> 'Actual Rows')::numeric < 1500 AS few
FROM unnest('{ASC,DESC}'::text[]) direction;
SELECT direction, skipped > 0.8 AS skips
FROM unnest('{ASC,DESC}'::text[]) direction, pg_temp.warm('SELECT id, note FROM orders ORDER BY id ' || direction || ' LIMIT 5');

-- The best rows are on pages that the zone maps no longer describe.
SELECT skipped > 0.5 AS skips FROM pg_temp.warm('SELECT id, i FROM scores ORDER BY id DESC LIMIT 5');
UPDATE scores SET id = id + 9000 WHERE id = 2500;
SELECT * FROM pg_temp.staged('SELECT id, i FROM scores ORDER BY id DESC LIMIT 5');
VACUUM scores;
CHECKPOINT;
SELECT * FROM pg_temp.staged('SELECT id, i FROM scores ORDER BY id DESC LIMIT 5');

-- Where the key is scattered, the zone maps give the bound at once: no row leaves but the best.
CREATE TABLE draws WITH (autovacuum_enabled = off) AS
SELECT n AS id, r, (r / 100.0)::numeric(9,2) AS price, CASE WHEN n % 9000 > 0 THEN r END AS gappy, n % 3 AS tied
FROM generate_series(1, 30000) n, LATERAL (SELECT n::bigint * n * 7919 % 1000003) s(r);
VACUUM (FREEZE, ANALYZE) draws;
CHECKPOINT;
SET penstock.cache = on;
SELECT key, skipped > 0.8 AS skips, (scan_node(query) -> 'Actual Rows')::numeric::int AS rows
FROM unnest('{r,r DESC,price DESC,gappy,gappy DESC}'::text[]) key,
     format('SELECT id FROM draws ORDER BY %s, id LIMIT 5', key) query, pg_temp.warm(query);
SELECT rows, stages, word FROM pg_temp.staged_each('SELECT id FROM draws ORDER BY @',
    'tied, id LIMIT 5', 'r, id LIMIT 200', 'r DESC, id LIMIT 3 OFFSET 4', 'r FETCH FIRST 2 ROWS WITH TIES');
RESET penstock.cache;

-- They still describe rows that are gone, so too few meet the guess.
DELETE FROM draws WHERE id = ANY (ARRAY(SELECT id FROM draws ORDER BY r DESC LIMIT 4));
SELECT rows, stages FROM pg_temp.staged('SELECT id FROM draws ORDER BY r DESC, id LIMIT 5');

-- The bound carries over from one partition to the next.
CREATE TABLE heats (id int, fixed numeric(9,3)) PARTITION BY HASH (id);
CREATE TABLE heats_a PARTITION OF heats FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE heats_b (fixed numeric(9,3), id int);
ALTER TABLE heats ATTACH PARTITION heats_b FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO heats SELECT id, fixed FROM scores;
VACUUM (FREEZE, ANALYZE) heats;
CHECKPOINT;
SELECT * FROM pg_temp.staged_each('SELECT * FROM heats ORDER BY fixed @, id LIMIT 20', 'ASC', 'DESC', 'DESC NULLS LAST');

-- The best group is the one that the engine's cells would split: by equal values with other bytes,
-- in a key that the planner drops as constant, or by a column that only an expression needs.
CREATE TABLE splits (id int PRIMARY KEY, g int, one numeric, zero float8) WITH (autovacuum_enabled = off);
INSERT INTO splits
SELECT n, g, CASE g WHEN 3 THEN round(1, n % 7) ELSE 1 END, CASE WHEN g = 3 AND n % 20 < 10 THEN '-0' ELSE '0' END::float8
FROM generate_series(1, 3050) n, LATERAL (SELECT CASE WHEN n > 3000 THEN 3 ELSE n % 10 END) s(g);
VACUUM (FREEZE, ANALYZE) splits;
CHECKPOINT;
SELECT rows, stages, word FROM pg_temp.staged_each('SELECT @ ORDER BY count(*) DESC, 1 LIMIT 1',
    'g, count(*) FROM splits WHERE one = 1 GROUP BY g, one',
    'g, count(*) FROM splits WHERE zero = 0 GROUP BY g, zero',
    'g, count(*) FROM splits WHERE one * 2 = 2 GROUP BY g, one * 2',
    'g, (one > 0)::int + 1, count(*) FROM splits GROUP BY g, one > 0',
    's.id, s.one, count(*) FROM splits s JOIN splits t ON t.g = s.id GROUP BY s.id');
-- Neither of these needs more than a record for each group, nor more than the best one returned.
SELECT scan_node(query) -> 'Actual Rows' = '1' AS one_record FROM unnest(ARRAY[
    'SELECT id / 2000 + 1, count(*) FROM splits GROUP BY id / 2000 ORDER BY count(*) DESC LIMIT 1',
    'SELECT s.one, count(*) FROM splits t JOIN splits s ON t.g = s.id GROUP BY s.id ORDER BY count(*) DESC LIMIT 1']) query;

DROP TABLE scores, teams, draws, heats, splits;
