\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/computed.sql
\set ECHO all

CREATE TABLE lists AS
WITH samples(s) AS (SELECT unnest(ARRAY['{}', '{1}', '{1,-2,3}', '{3,1,1}', '{NULL}', '{1,NULL,3}', '[0:2]={1,-2,3}',
                                        '{1,2,3,4,5,6,7,8,NULL,1000}', '{{1,2},{3,4}}', NULL]))
SELECT n, n::text AS t, x.s::int2[] AS small, x.s::int[] AS a, y.s::int[] AS b, x.s::int8[] AS big,
       x.s::text[] AS p, y.s::text[] AS q, y.s::varchar[] AS v, x.s::numeric[] AS numerics
FROM samples x, samples y, unnest('{-2,0,1,10,NULL}'::int[]) n;

SELECT * FROM pg_temp.computed_for('lists', '= <> < >=', 'n # ANY (a)', 'n # ALL (small)', '1000 # ANY (big)',
    't COLLATE "C" # ALL (p)', '''3'' COLLATE "C" # ANY (v)');
SELECT * FROM pg_temp.computed_for('lists', '@> <@ && = <>', 'a # b', 'p # q', 'big # ''{1,3}''', 'v # ''{1}''');
SELECT * FROM pg_temp.computed_for('lists', 'small a big p', '#[n]', 'cardinality(#)', 'array_length(#, n)');
SELECT * FROM pg_temp.computed('lists', 'coalesce(a, b)', 'a < b', 'a[1:2]', 'a[1][1]', 'n = ANY (numerics)',
    'numerics @> ''{1.0}''', 'numerics[1]', 't LIKE ANY (p)');
DROP TABLE lists;
