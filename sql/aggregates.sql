\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/staged.sql
\set ECHO all
SET penstock.chunk_size = '64kB';

-- The floats are multiples of a power of two, so that their sums do not depend on the order.
CREATE TABLE measures WITH (autovacuum_enabled = off) AS
SELECT n AS id, nullif(n % 7, 6) AS g, nullif(n % 2001 - 1500, 3)::int2 AS i2,
       nullif((n - 2500) * 800000, 0) AS i4, (n - 2500) * 1000003::int8 AS i8,
       9223372036854775807 - n AS huge, -9223372036854775807 + n AS low,
       (nullif(n % 1000, 5) / 8.0 - 100)::numeric(12,3) AS fixed,
       round((n - 2500) / 7.0, n % 6) AS mixed,
       (999999999999999999 - n)::numeric(18,0) AS wide,
       CASE n WHEN 700 THEN 'NaN' WHEN 1401 THEN 'Infinity' WHEN 2102 THEN '-Infinity'
              WHEN 2103 THEN 1e45 WHEN 2104 THEN 1e-30 ELSE n / 4.0 END AS odd,
       (nullif(n % 64, 9) / 4.0 - 9)::float4 AS f4, (nullif(n % 512, 9) / 8.0 - 40)::float8 AS f8,
       CASE n WHEN 700 THEN 'NaN' WHEN 1401 THEN 'Infinity' WHEN 2102 THEN '-Infinity'
              ELSE n::float8 END AS odd8,
       nullif(n % 3, 2) = 0 AS flag, date '2020-01-01' + n % 400 AS day,
       timestamp '1999-12-30' + n * interval '97 s' AS stamp,
       timestamptz '1999-12-30 00:00Z' + n * interval '97 s' AS zoned,
       time '00:00' + n * interval '17 s' AS clock, (4294960000 + n)::oid AS object,
       nullif(repeat('k', n % 13), 'k') AS label, ('c' || n % 5)::char(6) AS code,
       md5((n % 9)::text)::uuid AS token, NULL::int AS nothing
FROM generate_series(1, 4000) n;
VACUUM (FREEZE, ANALYZE) measures;
CHECKPOINT;

-- Each exact state, which the server deserializes and combines.
SELECT * FROM pg_temp.staged_each('SELECT g, count(@), sum(@), avg(@), min(@), max(@) FROM measures GROUP BY g',
    'i2', 'i4', 'i8', 'huge', 'low', 'fixed', 'mixed', 'wide', 'odd', 'nothing', 'nothing::numeric',
    'fixed * fixed', 'fixed * mixed', '-fixed + id', 'fixed - fixed', 'wide * wide', 'i4::int8 * id',
    'CASE WHEN flag THEN fixed ELSE 0 END', 'CASE WHEN flag THEN fixed END', '0.00001');
SELECT * FROM pg_temp.staged_each(
    'SELECT g, var_pop(@), var_samp(@), variance(@), stddev_pop(@), stddev_samp(@), stddev(@) FROM measures GROUP BY g',
    'i2', 'i4', 'i8', 'huge', 'fixed', 'mixed', 'wide', 'odd', 'nothing');
SELECT * FROM pg_temp.staged_each('SELECT g, count(@), sum(@), avg(@), min(@), max(@) FROM measures GROUP BY g',
    'f4', 'f8', 'odd8', 'nothing::float8', '(-(id * 0)::float8)');
SELECT * FROM pg_temp.staged_each(
    'SELECT g, avg(@), var_pop(@)::numeric(20,3), stddev_samp(@)::numeric(20,3) FROM measures GROUP BY g',
    'f4', 'f8', 'f8 + 1e9', 'CASE WHEN id < 20 THEN -(id * 0)::float8 ELSE f8 END');
SELECT * FROM pg_temp.staged_each('SELECT g, count(@), min(@), max(@) FROM measures GROUP BY g',
    'day', 'stamp', 'zoned', 'clock');
SELECT * FROM pg_temp.staged(
    'SELECT g, bool_and(flag), bool_or(flag), every(id > 0), bool_or(nothing > 0) FROM measures GROUP BY g',
    'SELECT avg(f8) FROM measures HAVING variance(f8) > 300',
    'SELECT variance(odd8), stddev(odd8) FROM measures',
    'SELECT id, variance(i4), var_pop(fixed), stddev(f8), var_pop(f8) FROM measures WHERE id < 20 GROUP BY id');

-- The first value is far from all the others.
CREATE TABLE outlier WITH (autovacuum_enabled = off) AS
SELECT CASE WHEN n = 1 THEN 1e12 ELSE n % 7 / 7.0 END::float8 AS f FROM generate_series(1, 300000) n;
VACUUM outlier;
CHECKPOINT;
SELECT rows, stages FROM pg_temp.staged('SELECT round(variance(f) / 1e11) FROM outlier');
DROP TABLE outlier;

-- Sums beyond 128 bits, and errors.
SELECT * FROM pg_temp.staged(
    'SELECT sum(huge::numeric * huge), sum(huge::numeric * low), sum(huge + mixed) FROM measures',
    'SELECT sum(CASE WHEN flag THEN huge::numeric ELSE 0.000000000000000001 END) FROM measures',
    'SELECT sum(f8 * 1e306) FROM measures', 'SELECT sum(i4 * 2) FROM measures',
    'SELECT sum(100 / g) FROM measures', 'SELECT sum(100 / g) FILTER (WHERE g > 0) FROM measures');

-- Empty input, FILTER, HAVING and DISTINCT.
SELECT * FROM pg_temp.staged(
    'SELECT count(*), sum(i2), avg(i4), sum(i8), avg(fixed), sum(f8), avg(f4), stddev(i4), max(day) FROM measures WHERE id < 0',
    'SELECT g, count(*) FROM measures WHERE id < 0 GROUP BY g',
    'SELECT g, count(*) FILTER (WHERE flag), count(label) FILTER (WHERE g > 3), sum(fixed) FILTER (WHERE g = 1),
            avg(f8) FILTER (WHERE NOT flag), min(mixed) FILTER (WHERE id < 0) FROM measures GROUP BY g',
    'SELECT label FROM measures GROUP BY label HAVING sum(id) > 615000 AND max(i2) > 0',
    'SELECT sum(id) / count(*) + g FROM measures GROUP BY g',
    'SELECT DISTINCT g, label FROM measures',
    'SELECT DISTINCT id % 3, code FROM measures ORDER BY 2 DESC',
    'SELECT count(DISTINCT label), count(DISTINCT mixed), max(label), sum(DISTINCT g) FROM measures',
    'SELECT g, count(DISTINCT day) FILTER (WHERE flag), min(code) FROM measures GROUP BY g',
    'SELECT g, count(DISTINCT id % 50 + i2), max(object) FROM measures WHERE g = 1 GROUP BY g, flag');

-- Groups that a leading comparison of HAVING rules out never reach PostgreSQL.
CREATE TABLE tallies WITH (autovacuum_enabled = off) AS
SELECT g, n, (n / 4.0 - 3)::numeric(9,2) AS price, nullif(g % 2, 0) AS odd, (g - 20) * 400000000000000000 AS vast,
       round(1, n % 3) AS one
FROM generate_series(1, 40) g, generate_series(1, g) n;
VACUUM (FREEZE, ANALYZE) tallies;
CHECKPOINT;
SELECT rows, (scan_node(query) -> 'Actual Rows')::numeric::int AS from_engine, condition
FROM unnest(ARRAY['count(*) > 35', 'count(*) >= 35', '3 > count(*)', 'count(*) = 7', 'count(*) BETWEEN 5 AND 8',
                  'count(*) <> 7', 'count(*) FILTER (WHERE n > 30) < 1', 'sum(n) <= 10 AND max(n) > 2',
                  'sum(price) > 85', 'sum(price) >= 84.999', 'sum(price) = -7.5', 'sum(price) < -16.499',
                  'sum(price) < 1e30', $$sum(price) < 'NaN'$$, 'sum(odd) > 36', 'sum(odd) < 3', 'avg(n) > 19',
                  'sum(vast) > 2.9e20', 'sum(vast) < -3.95e19', 'sum(one) > 38', 'count(*) > 38 OR sum(n) < 2',
                  'count(*) > (SELECT 35)', '(SELECT sum(price) / 100 FROM tallies) < sum(price)', 'sum(n) < (SELECT NULL::int)',
                  'count(*) > (SELECT 35) AND min(n) = 1']) condition,
     format('SELECT g FROM tallies GROUP BY g HAVING %s', condition) query, verify(query || ' ORDER BY g');
SELECT rows, stages, word FROM pg_temp.staged_each('SELECT @',
    '1 FROM tallies HAVING count(*) < 5',
    'g FROM tallies GROUP BY g, one HAVING count(*) > 35', 'g FROM tallies WHERE one = 1 GROUP BY g, one HAVING count(*) > 35',
    'g FROM tallies GROUP BY g HAVING 100 / (sum(n) - 3) > 0 AND count(*) > 0',
    'g FROM tallies WHERE n < 0 GROUP BY g HAVING count(*) > (SELECT 1 / (min(n) - 1) FROM tallies)',
    'g FROM tallies GROUP BY g HAVING count(*) > (SELECT 1 / (min(n) - 1) FROM tallies)',
    'k, (SELECT count(*) FROM (SELECT FROM tallies GROUP BY g HAVING count(*) > k) s) FROM unnest(''{38,5,20}''::int[]) k',
    'k, ARRAY(SELECT g FROM tallies GROUP BY g HAVING sum(n) > (SELECT k * 20) ORDER BY g) FROM unnest(''{40,36}''::int[]) k');
DROP TABLE tallies;

-- These are left to PostgreSQL.
SELECT * FROM pg_temp.staged(
    'SELECT g, count(DISTINCT day), count(*) FROM measures GROUP BY g',
    'SELECT g, count(*) FROM measures GROUP BY ROLLUP (g)');

-- Keys. Equal values with different bytes are one group.
SELECT * FROM pg_temp.staged_each('SELECT @, count(*), sum(id) FROM measures GROUP BY @',
    'i2', 'huge', 'fixed', 'odd', 'f4', 'odd8', 'flag', 'day', 'stamp', 'object', 'label', 'code', 'token',
    'nothing', 'g, label, flag, code', 'id % 10, day - g');
SELECT * FROM pg_temp.staged_each('SELECT count(*) FROM measures GROUP BY @', 'mixed', 'f8 * 0');

-- More groups than memory.
SET penstock.query_memory = '256kB';
SELECT * FROM pg_temp.staged(
    'SELECT id, note, sum(amount), count(*) FROM orders WHERE id % 3 = 0 GROUP BY 1, 2',
    'SELECT id % 5000, avg(amount), max(placed) FROM orders GROUP BY 1',
    'SELECT count(DISTINCT note) FROM orders');
RESET penstock.query_memory;

-- Partitions on two levels, with an empty one and one whose columns are in another order.
CREATE TABLE sliced (id int, g int, odd numeric) PARTITION BY RANGE (id);
CREATE TABLE sliced_a PARTITION OF sliced FOR VALUES FROM (0) TO (1000);
CREATE TABLE sliced_b (odd numeric, gone int, g int, id int) PARTITION BY LIST (g);
ALTER TABLE sliced_b DROP gone;
CREATE TABLE sliced_b1 PARTITION OF sliced_b FOR VALUES IN (1, 2);
CREATE TABLE sliced_b2 PARTITION OF sliced_b DEFAULT;
ALTER TABLE sliced ATTACH PARTITION sliced_b FOR VALUES FROM (1000) TO (5000);
CREATE TABLE sliced_c PARTITION OF sliced DEFAULT;
INSERT INTO sliced SELECT id, g, odd FROM measures;
VACUUM (FREEZE, ANALYZE) sliced;
CHECKPOINT;
SELECT * FROM pg_temp.staged_each('SELECT g, count(*), sum(odd) FROM sliced WHERE @ GROUP BY g',
    'true', 'id < 500', 'id > 6000', 'g IN (1, 2)', 'id > (SELECT 2200)', $$id < length(current_setting('block_size'))$$);

-- Rescans. The rows that PostgreSQL rechecks differ from one to the next.
SELECT * FROM pg_temp.staged(
    'SELECT k, (SELECT sum(odd) FROM measures WHERE g = k) FROM generate_series(0, 7) k',
    'SELECT k, (SELECT sum(odd * k) FROM measures WHERE id > 2102) FROM generate_series(0, 3) k',
    'SELECT k, s.* FROM generate_series(0, 7) k, LATERAL (SELECT flag, sum(odd) FROM measures WHERE g = k GROUP BY 1) s',
    'SELECT k, s.* FROM generate_series(0, 3) k, LATERAL (SELECT g, max(odd + k) FROM measures GROUP BY 1) s',
    'SELECT k, s.* FROM generate_series(1, 3) k, LATERAL (SELECT g % k, sum(odd) FROM measures GROUP BY 1) s',
    'SELECT k, s.* FROM generate_series(0, 3) k, LATERAL (SELECT DISTINCT odd * k FROM measures WHERE g = k) s',
    'SELECT k, (SELECT sum(odd) FROM measures WHERE g = (SELECT k + 1)) FROM generate_series(0, 4) k',
    'SELECT k, (SELECT sum(odd) FROM sliced WHERE id BETWEEN k AND k + 900) FROM generate_series(0, 4000, 500) k',
    'SELECT k, (SELECT sum(id + 100 / k) FROM measures WHERE g = k - 1) FROM generate_series(0, 2) k');

-- Pages that are dirty, or not all-visible, join the same result.
UPDATE measures SET fixed = -fixed, label = 'changed' WHERE id BETWEEN 100 AND 300;
DELETE FROM measures WHERE id BETWEEN 3000 AND 3050;
BEGIN;
DELETE FROM measures WHERE id BETWEEN 2000 AND 2200;
ROLLBACK;
SELECT * FROM pg_temp.staged('SELECT label, count(*), sum(fixed), avg(odd) FROM measures GROUP BY label');
VACUUM measures;
SELECT * FROM pg_temp.staged('SELECT label, count(*), sum(fixed), avg(odd) FROM measures GROUP BY label');

SET penstock.mode = force;
\set query 'SELECT customer, sum(amount) FROM orders WHERE customer < 3 GROUP BY customer'
SELECT plan_text(:'query');
SELECT line FROM plan_text(:'query', 'ANALYZE') line WHERE line ~ 'Penstock|Device';
SELECT format, bool_or(line ~ 'PenstockAgg' AND line ~ 'Device.Table\W+orders' AND line ~ 'Rows.Rechecked')
FROM unnest('{json,xml,yaml}'::text[]) format, plan_text(:'query', 'ANALYZE, VERBOSE, FORMAT ' || format) line
GROUP BY format ORDER BY format;

DROP TABLE measures, sliced;
