-- A constant that is learnt late spares only the chunks that have not been sent.
SET penstock.chunk_size = '16kB';
CREATE TABLE readings (n int, day date, tag varchar COLLATE "C", gap int, noise int, pad char(100) DEFAULT '')
WITH (autovacuum_enabled = off);
INSERT INTO readings
SELECT n, date '2020-01-01' + n / 100, 'tag' || 1000 + n / 100, CASE WHEN n > 300 THEN n END, n * 7919 % 1000
FROM generate_series(1, 10000) n;
CREATE INDEX ON readings USING brin (n, day, tag, gap) WITH (pages_per_range = 2);
CREATE INDEX ON readings USING brin (noise) WITH (pages_per_range = 2) WHERE n < 100;
VACUUM ANALYZE readings;
CHECKPOINT;
SET max_parallel_workers_per_gather = 0;

CREATE FUNCTION pg_temp.skipping(VARIADIC clauses text[])
RETURNS TABLE (rows text, skips_most boolean, clause text) LANGUAGE sql AS $$
    SELECT rows, (scan_node('SELECT FROM readings WHERE ' || clause) -> 'Blocks Skipped')::int > 130, clause
    FROM filters('readings', VARIADIC clauses)
$$;
SELECT * FROM pg_temp.skipping('n = 5000', 'n BETWEEN 4000 AND 4500', '300 > n', 'n < 100::bigint',
    'n < 100 OR n > 9900', 'n < 100 OR (day = ''2020-03-01'' AND noise > 5)', 'n IN (1, 5000, NULL, 9999)',
    'day < timestamp ''2020-01-03 12:00''', 'tag = ''tag1050''', 'gap IS NULL', 'n > 20000', 'n < (SELECT NULL::int)');
SELECT * FROM pg_temp.skipping('n < 100 OR noise = 7', 'n <> 5', 'n + 1 < 100', 'noise = 7', 'n = gap',
    'n <> ALL (''{1,2}'')', 'gap IS NOT NULL', 'tag COLLATE "POSIX" = ''tag1050''');

-- A constant that might fail counts once a row has needed it, and is never computed otherwise.
SELECT * FROM pg_temp.skipping('n > (SELECT 9900)');
SELECT rows FROM answer('SELECT FROM readings WHERE n > 20000 AND n < (SELECT 1 / count(*) FROM readings WHERE false)', 'force');

-- Each rescan asks the index again.
SELECT rows FROM verify('SELECT lo, (SELECT sum(n) FROM readings WHERE n BETWEEN lo AND lo + 50)
                         FROM unnest(''{9000,1,NULL,5000}''::int[]) lo');

-- Ranges that are not summarized yet are read.
INSERT INTO readings (n) SELECT 5000 FROM generate_series(1, 500);
SELECT * FROM pg_temp.skipping('n = 5000');
DROP TABLE readings;
