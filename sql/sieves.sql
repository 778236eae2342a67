-- What a device decides of cached rows before its interpreter sees them. It is small enough for a
-- GPU's race checker, and between them its queries use all of the kernels' shared memory.
\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/staged.sql
\set ECHO all

-- Columns that are stored in 0, 1, 2, 4 and 8 bytes, with NULLs and with mixed scales.
CREATE TABLE facts WITH (autovacuum_enabled = off) AS
SELECT n AS id, 7 AS fixed, nullif(n % 50, 9) AS narrow, n * 31 % 1000 - 500 AS signed,
       n % 4 * 1048576 + n % 7 AS aliased, (n % 15 - 8)::int8 << 59 AS vast,
       round(n % 9, 1 + n / 2900) AS price
FROM generate_series(1, 3003) n;
-- The keys of `near` lie in its bitmap's window, and `aliased` has others that share their bits.
CREATE TABLE near WITH (autovacuum_enabled = off) AS SELECT k FROM generate_series(-301, 40, 2) k;
CREATE TABLE twice WITH (autovacuum_enabled = off) AS SELECT k / 2 AS k FROM generate_series(0, 40) k;
CREATE TABLE far WITH (autovacuum_enabled = off) AS
SELECT k FROM unnest(ARRAY[NULL, 3, 1048576 + 5, -1::int8 << 62, 0]) k;
VACUUM (FREEZE, ANALYZE) facts, near, twice, far;
CHECKPOINT;

-- The rows after the filter and after each join, which the cache must count as a plain scan does.
CREATE FUNCTION pg_temp.counted(query text, OUT stages text, OUT cached bool)
LANGUAGE plpgsql SET max_parallel_workers_per_gather = 0 SET join_collapse_limit = 1
SET penstock.cache = off AS $$
DECLARE
    plain jsonb := scan_node(query);
    warm jsonb;
BEGIN
    PERFORM verify(query);
    SET LOCAL penstock.cache = on;
    warm := scan_node(query);
    IF (warm -> 'Device Joins', warm -> 'Rows Removed by Device Filter') IS DISTINCT FROM
       (plain -> 'Device Joins', plain -> 'Rows Removed by Device Filter') THEN
        RAISE 'from the cache % but otherwise %', warm, plain;
    END IF;
    stages := concat_ws(' ', warm ->> 'Device Table', '-' || (warm ->> 'Rows Removed by Device Filter'),
                        (SELECT string_agg(substring(j FROM ' rows=(\d+)\)$'), ' ')
                         FROM jsonb_array_elements_text(warm -> 'Device Joins') j));
    cached := (warm -> 'Blocks Cached')::int > 0;
END $$;

SELECT c.*, rest FROM unnest(ARRAY[
    'WHERE fixed = 7 AND narrow > 5 AND signed < 0 AND aliased > 9 AND vast <= 0 AND price >= 3',
    'JOIN near a ON a.k = narrow JOIN near b ON b.k = signed JOIN twice ON twice.k = fixed WHERE id > 10',
    'JOIN near a ON a.k = aliased JOIN near b ON b.k = signed WHERE price < 7',
    'JOIN twice ON twice.k = narrow JOIN near ON near.k = signed',
    'JOIN far ON far.k = aliased JOIN near ON near.k = signed',
    'JOIN far ON far.k = vast JOIN near ON near.k = narrow',
    'JOIN near a ON a.k = narrow AND a.k < signed JOIN near b ON b.k = signed',
    'LEFT JOIN near a ON a.k = narrow JOIN twice ON twice.k = signed']) rest,
    pg_temp.counted('SELECT count(*), sum(id), max(price) FROM facts ' || rest) c;
SELECT c.* FROM pg_temp.counted('SELECT narrow, count(*), sum(id::float8) FROM facts GROUP BY 1 ORDER BY 1') c;
SELECT c.* FROM pg_temp.counted('SELECT * FROM facts WHERE signed BETWEEN 0 AND 3') c;

DROP TABLE facts, near, twice, far;
