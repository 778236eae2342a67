-- Kinds of fault that accelerated scans are known for.
\set ECHO none
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/agrees.sql
\set ECHO all
SET penstock.chunk_size = '16kB';

-- Aggregates see every row of every chunk, and so do those above a join that multiplies its rows.
CREATE TABLE flights (flight int, airport int, seats int, remarks char(100));
INSERT INTO flights SELECT n, n % 12, 50 + n * 31 % 250, 'on time' FROM generate_series(1, 9001) n;
CREATE TABLE gates (airport int, gate int);
INSERT INTO gates SELECT n % 15, n FROM generate_series(1, 900) n;
VACUUM ANALYZE flights, gates;
CHECKPOINT;
SELECT * FROM pg_temp.agrees(
    'SELECT count(*) FROM flights',
    'SELECT count(seats), sum(flight), max(flight) FROM flights WHERE seats >= 50',
    'SELECT seats, count(*) FROM flights GROUP BY seats ORDER BY seats',
    'SELECT count(*), sum(gate), sum(seats) FROM flights JOIN gates USING (airport)',
    'SELECT airport, count(*), count(flight) FROM gates LEFT JOIN flights USING (airport)
     GROUP BY airport ORDER BY airport DESC');

-- A NULL parameter matches nothing, however it arrives, and the next value matches again.
CREATE FUNCTION pg_temp.flights_from(wanted int) RETURNS bigint LANGUAGE plpgsql
SET penstock.mode = force AS 'BEGIN RETURN (SELECT count(*) FROM flights WHERE airport = wanted); END';
SET plan_cache_mode = force_generic_plan;
SELECT pg_temp.flights_from(a) FROM unnest('{NULL,0,NULL,1}'::int[]) a;
SET plan_cache_mode = force_custom_plan;
SELECT pg_temp.flights_from(a) FROM unnest('{NULL,0,NULL,1}'::int[]) a;
RESET plan_cache_mode;
SELECT * FROM pg_temp.agrees(
    'SELECT count(*) FROM flights WHERE airport <> (SELECT max(airport) FROM gates WHERE gate < 0)',
    'SELECT count(*) FROM flights WHERE airport NOT IN (1, (SELECT NULL::int))',
    'SELECT count(*) FROM flights WHERE airport IS DISTINCT FROM (SELECT NULL::int)');

-- A scan that is given up part-way leaves no file open and no connection beyond the pool.
SET penstock.mode = force;
DO $$
BEGIN
    FOR i IN 1..100 LOOP
        BEGIN
            PERFORM sum(100 / (flight - 40 * i)) FROM flights JOIN gates USING (airport) WHERE gate < 16;
            RAISE 'no row failed';
        EXCEPTION WHEN division_by_zero THEN
        END;
    END LOOP;
    FOR i IN 1..1000 LOOP
        EXIT WHEN (SELECT open_files = 0 AND connections <= 4 FROM penstock.engine);
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;
RESET penstock.mode;
SELECT restarts, open_files, connections <= 4 AS pooled FROM penstock.engine;

-- With a BRIN index: rescans that come before the first run, and parallel scans that start mid-table.
CREATE INDEX ON flights USING brin (flight) WITH (pages_per_range = 3);
SELECT * FROM pg_temp.agrees(
    'SELECT array_agg(n) FROM (VALUES (NULL, 5), (700, 20), (1, 1), (4000, 4100), (8990, 9999)) v(a, b),
     LATERAL (SELECT count(*) n FROM flights WHERE flight BETWEEN a AND b) s',
    'SELECT a FROM unnest(ARRAY[-9, 17, NULL, 9001]) a
     WHERE a < 0 OR EXISTS (SELECT FROM flights WHERE flight > a AND flight < a + 3)');
BEGIN;
SET LOCAL penstock.mode = force;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT count(*) FROM (SELECT FROM flights WHERE seats > 0 LIMIT 5000) stopped_early;
SELECT bool_or(line ~ 'Parallel Custom Scan') AS parallel
FROM plan_text('SELECT flight FROM flights WHERE flight BETWEEN 3001 AND 7000') line;
SELECT count(*), min(flight), max(flight)
FROM (SELECT flight FROM flights WHERE flight BETWEEN 3001 AND 7000 OFFSET 0) scanned;
SELECT count(*), min(flight), max(flight) FROM flights WHERE flight BETWEEN 3001 AND 7000;
COMMIT;

-- Rows that are older than a column have its default, even after the default is changed.
ALTER TABLE gates ADD width numeric DEFAULT 32.50, ADD terminal text DEFAULT 'main', ADD closed date;
ALTER TABLE gates ALTER width SET DEFAULT 1, DROP airport;
INSERT INTO gates (gate, terminal) VALUES (901, NULL), (902, 'east');
VACUUM gates;
CHECKPOINT;
SELECT * FROM pg_temp.agrees(
    'SELECT count(terminal), count(closed), sum(width), min(terminal) FROM gates',
    'SELECT * FROM gates WHERE width > 2 AND terminal = ''main'' AND closed IS NULL',
    'SELECT terminal, width, count(*) FROM gates GROUP BY 1, 2 ORDER BY 3 DESC, 1');

-- NaN equals itself and is above infinity; numerics keep every digit; "<" is strict for text.
CREATE TABLE samples (id int, ratio float8, rough real, balance numeric, word text COLLATE "C");
INSERT INTO samples
SELECT n, f, f, 9007199254740993.001 * n + 1e-25,
       ('{pea,pear,pearl,Pear,"",plum}'::text[])[n % 7]
FROM generate_series(1, 700) n, LATERAL (SELECT ('{NaN,Inf,-Inf,1.25}'::float8[])[n % 5]) v(f);
VACUUM ANALYZE samples;
CHECKPOINT;
SELECT * FROM pg_temp.agrees(
    'SELECT count(*) FROM samples WHERE ratio = rough',
    'SELECT count(*) FROM samples WHERE rough > ''Infinity''',
    'SELECT min(ratio), max(ratio), max(rough), count(DISTINCT ratio) FROM samples',
    'SELECT ratio, id FROM samples WHERE ratio IS NOT NULL ORDER BY ratio DESC, id LIMIT 3',
    'SELECT sum(balance) FROM samples',
    'SELECT min(balance) FROM samples WHERE id > 1',
    'SELECT id % 2, avg(balance), stddev(balance) > 0 FROM samples GROUP BY 1 ORDER BY 1',
    'SELECT max(word), count(*) FROM samples WHERE word < ''pear''',
    'SELECT min(word), count(*) FROM samples WHERE word > ''pear''',
    'SELECT count(*) FROM samples WHERE word BETWEEN ''pear'' AND ''pear''');

-- Local times that a change of the clocks skips or repeats.
CREATE TABLE alarms AS
SELECT day + n * interval '15 min' AS rings
FROM unnest('{2023-03-26,2023-10-29}'::timestamp[]) day, generate_series(0, 19) n;
VACUUM alarms;
SET timezone = 'Europe/Berlin';
SET datestyle = ISO;
SELECT * FROM pg_temp.agrees(
    'SELECT rings FROM alarms WHERE rings = timestamptz ''2023-03-26 01:30+00''',
    'SELECT rings FROM alarms WHERE rings::timestamptz BETWEEN ''2023-10-29 00:00+00'' AND ''2023-10-29 01:00+00''',
    'SELECT count(DISTINCT rings::timestamptz), count(DISTINCT rings AT TIME ZONE ''Asia/Tokyo'') FROM alarms');

-- Compressed and out-of-line values, as filters, join keys and groups.
CREATE TABLE letters (id int, reply_to int, body text);
INSERT INTO letters
SELECT n, n * 2, CASE n % 20 WHEN 3 THEN repeat('dear all ', 900) ELSE 'note ' || n % 30 END
FROM generate_series(1, 200) n;
ALTER TABLE letters ALTER body SET STORAGE EXTERNAL;
INSERT INTO letters SELECT n, NULL, repeat('dear all ', 900) FROM generate_series(201, 205) n;
VACUUM ANALYZE letters;
CHECKPOINT;
SELECT * FROM pg_temp.agrees(
    'SELECT count(*) FROM letters WHERE body LIKE ''dear%all ''',
    'SELECT count(*), count(b.id) FROM letters a LEFT JOIN letters b ON a.body = b.body AND b.id > 190',
    'SELECT sum(length(a.body)) FROM letters a LEFT JOIN letters b ON a.reply_to = b.id WHERE b.id IS NULL',
    'SELECT length(body), count(*) FROM letters GROUP BY body ORDER BY 1 DESC, 2 LIMIT 2');

-- A temporary table's pages are in local buffers, and may never have reached its file.
CREATE TEMPORARY TABLE scratch AS SELECT flight, seats FROM flights;
VACUUM scratch;
SELECT * FROM pg_temp.agrees(
    'SELECT count(*), sum(seats) FROM scratch WHERE flight % 9 = 4',
    'SELECT count(*) FROM scratch JOIN flights USING (flight, seats)');

-- A constant that is first needed at the very end of a chunk changes the program between chunks.
SET penstock.chunk_size = '8kB';
SET penstock.read_path = direct;
SELECT count(*), bool_and(offloaded) AS offloaded, min(first_row), max(first_row)
FROM generate_series(1, 20) n,
     pg_temp.agrees(format('SELECT count(*) FROM flights WHERE seats > (SELECT %s * 0 + 99)', n));

DROP TABLE flights, gates, samples, alarms, letters;
