-- Columns of every alignment and of types that the device does not know, with NULLs among them.
CREATE TABLE mixed AS
SELECT n % 2 = 0 AS flag, nullif(n % 11, 0)::int8 AS big, repeat('x', n % 150) AS filler,
       nullif(n % 5, 0)::int2 AS small, md5(n::text)::uuid AS id, ARRAY[n::float8, 0.5] AS list,
       ('n' || n)::name AS label, point(n, 1) AS place, make_interval(secs => n) AS span,
       '08:00:2b:01:02:03'::macaddr AS mac, 'q'::"char" AS letter, n
FROM generate_series(1, 3000) n;
VACUUM mixed;
CHECKPOINT;
SELECT * FROM filters('mixed', 'n % 7 = 1', 'n > 5 AND small = 2 AND flag AND big < 9',
                      'place IS NOT NULL AND big IS NULL', 'true');
SELECT * FROM verify('SELECT mixed FROM mixed WHERE small = 1');
SELECT * FROM verify('SELECT tableoid, ctid, list, n + 1 FROM mixed WHERE small = 1');
SELECT * FROM verify('SELECT FROM mixed WHERE small = 1');
SELECT * FROM verify('SELECT n FROM mixed WHERE xmin <> 0 AND small = 1');
SELECT * FROM verify('SELECT cmax, n FROM mixed WHERE small = 1');

-- Dropped columns, and columns newer than the tuples.
ALTER TABLE mixed DROP COLUMN filler, DROP COLUMN id,
    ADD COLUMN tier int2 DEFAULT -5, ADD COLUMN plan text DEFAULT 'basic', ADD COLUMN nothing date,
    ADD COLUMN fee numeric DEFAULT 2.50, ADD COLUMN ratio float4 DEFAULT 0.25;
INSERT INTO mixed (n, tier, plan) SELECT n, nullif(n % 3, 0), 'plus' FROM generate_series(1, 500) n;
VACUUM mixed;
CHECKPOINT;
SELECT * FROM filters('mixed', 'tier = -5', 'tier IS NULL', 'plan = ''basic'' AND n < 9',
                      'nothing IS NULL', 'fee * 2 = 5', 'ratio = 0.25', 'plan LIKE ''pl%''');
SELECT * FROM verify('SELECT mixed FROM mixed WHERE n = 400');
DROP TABLE mixed;

-- Defaults can make a chunk's rows larger than its result; those pages are scanned by the backend.
CREATE TABLE swollen AS SELECT n FROM generate_series(1, 5000) n;
ALTER TABLE swollen ADD COLUMN essay text DEFAULT repeat('x', 1500);
VACUUM swollen;
CHECKPOINT;
SELECT rows, filter, blocks FROM filters('swollen', 'n > 10');
DROP TABLE swollen;

-- The widest table, the narrowest, and an empty one.
DO $$ BEGIN
    EXECUTE (SELECT format('CREATE TABLE wide AS SELECT %s FROM generate_series(1, 50) n',
                           string_agg(format('nullif((n + %s) %% 9, 0)::int2 AS c%1$s', c), ', '))
             FROM generate_series(1, 1600) c);
END $$;
CREATE TABLE narrow AS SELECT FROM generate_series(1, 1000);
CREATE TABLE empty (n int);
VACUUM wide, narrow, empty;
CHECKPOINT;
SELECT * FROM filters('wide', 'c1600 = 3 AND c1 > 0 AND c800 IS NOT NULL');
SELECT * FROM filters('narrow', 'true');
SELECT * FROM filters('empty', 'n = 1');
DROP TABLE wide, narrow, empty;
