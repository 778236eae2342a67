\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/computed.sql
\set ECHO all

CREATE TYPE size AS ENUM ('small', 'large');
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
ALTER TYPE size ADD VALUE 'tiny' BEFORE 'small';
ALTER TYPE size ADD VALUE 'none' BEFORE 'tiny';
CREATE DOMAIN positive AS int CHECK (VALUE > 0);

-- Every pair of the values, after a byte that leaves them unaligned where the type allows it.
CREATE FUNCTION pg_temp.compared(type text, members text[])
RETURNS TABLE (rows numeric, rechecked numeric, filter text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE pairs AS SELECT true AS pad, a::%1$s, b::%1$s FROM unnest($1) a, unnest($1) b', type)
    USING members || NULL::text;
    RETURN QUERY SELECT sum(c.rows), sum(c.rechecked), string_agg(DISTINCT c.filter, ' ')
    FROM pg_temp.computed('pairs', 'a = b', 'a <> b', 'a < b', 'a <= b', 'a > b', 'a >= b',
        'greatest(a, b)', 'least(a, b)', 'coalesce(a, b)', format('a > %L', members[2]),
        format('a IN (%L, %L)', members[3], members[1]),
        format('a <> ALL (%L)', array_fill(members[2], '{40}') || members[3])) c;
    DROP TABLE pairs;
END $$;
SELECT type, c.* FROM (VALUES
    ('time', '{00:00,12:00:00.000001,24:00}'::text[]),
    ('uuid', '{00000000-0000-0000-0000-000000000001,ff000000-0000-0000-0000-000000000000,
               00000000-0000-0000-8000-000000000000}'),
    ('bytea', ARRAY['', '\x00', '\xff', '\x0000']),
    ('oid', '{0,2147483648,4294967295,7}'),
    ('"char"', ARRAY['a', '\351', 'b', '']),
    ('size', '{large,medium,none,small,tiny}'),
    ('money', '{-1,0,92233720368547758.07}'),
    ('positive', '{1,2,3}'),
    ('cidr', '{10.0.0.0/8,10.0.0.0/9,::/0}'),
    ('inet', '{10.0.0.1,10.0.0.1/8,10.128.0.0/9,0.0.0.0/0,9.255.255.255,::1,::ffff:10.0.0.1,ff00::/7}')
) t(type, members), pg_temp.compared(type, members) c;
DROP DOMAIN positive;
DROP TYPE size;

CREATE TABLE hosts AS
WITH addresses(a) AS (SELECT unnest('{10.0.0.1,10.0.0.1/8,10.128.0.0/9,10.0.0.0/9,0.0.0.0/0,::1,::/0,NULL}'::inet[]))
SELECT x.a, y.a AS b FROM addresses x, addresses y;
SELECT * FROM pg_temp.computed_for('hosts', '<< <<= >> >>= &&', 'a # b');
DROP TABLE hosts;

-- Long lists are hashed.
CREATE TABLE numbered AS
SELECT n, n::bigint << 40 AS big, n::text AS t, n::text::char(6) AS c, (n / 100.0)::money AS m, n::oid AS o
FROM generate_series(-1000, 1000) n;
SELECT v.rows, v.filter, v.rechecked, template
FROM unnest(ARRAY['n = ANY (%L)', 'n <> ALL (%L)', 'n = ANY (%L::int[] || NULL::int)', 't = ANY (%L)',
                  'c = ANY (%L)', 'big / 1099511627776 = ANY (%L)']) template,
     filters('numbered', format(template, ARRAY(SELECT n * 7 % 1500 FROM generate_series(-100, 300) n))) v;
SELECT * FROM pg_temp.computed('numbered', 'm + m * 3 - m / 7', 'o::bigint');
DROP TABLE numbered;
