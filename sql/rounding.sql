\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/computed.sql
\set ECHO all

CREATE TABLE amounts AS
SELECT a, b, p, a::float8 AS f
FROM unnest('{0,0.00,0.5,-0.5,1.5,2.5,-2.5,0.049,-0.051,99.995,1234.5678,10000,32767.5,-2147483648.4,
              0.000000000000000005,123456789012345.678,1e30,NaN,NULL}'::numeric[]) a,
     unnest('{0,3,-7.00,0.0003,9999,10000,1234.5678}'::numeric[]) b, unnest('{-2,0,2,17}'::int[]) p;

SELECT * FROM pg_temp.computed_for('amounts', 'round trunc floor ceil ceiling', '#(a)', '#(f)', '#(a / b)');
SELECT * FROM pg_temp.computed_for('amounts', 'round trunc', '#(a, p)', '#(a / b, p)');
SELECT * FROM pg_temp.computed_for('amounts', '= < >=', 'a / b # 0.5', '0.166666666666666667 # a / b',
    'a / b # 0.8333333333333333', 'a / b # 0.83333333333333333');
SELECT * FROM pg_temp.computed_for('amounts', 'int2 int4 int8 float4 float8 numeric(4,2) numeric(3,-1)', 'a::#');
SELECT * FROM pg_temp.computed('amounts', '(a / b)::numeric(9,3)', 'a / b', 'greatest(a, b, p)',
    'least(f, p, NULL)', 'greatest(p, 1)', 'p::bool');
DROP TABLE amounts;

-- A column that always fits a decimal is compared as one, so that its NaN is rechecked.
CREATE TABLE prices AS SELECT unnest('{-1.5,0,1.5,NaN,NULL}'::numeric[])::numeric(12,2) AS price;
SELECT * FROM filters('prices', 'price > 1.499', 'price < 1e30', 'price = ''NaN''', 'price >= price');
DROP TABLE prices;

CREATE TABLE spellings AS
SELECT unnest('{0,-0,007,-12,3.50,0.1,5.,.5,1.2.3,1e3," 1",+1,-,"",32768,99999999999999999999,x,NULL}'::text[]) AS t;
SELECT * FROM pg_temp.computed_for('spellings', 'int2 int8 float4 float8 numeric', 't::#');
DROP TABLE spellings;
