CREATE TABLE ints AS
SELECT s::int2, i::int4, b::int8, t::bool
FROM unnest('{-32768,-7,-1,0,1,3,32767,NULL}'::int[]) s,
     unnest('{-2147483648,-32769,-1,0,3,46341,2147483647,NULL}'::int8[]) i,
     unnest('{-9223372036854775808,-2147483649,-1,0,3,3037000500,9223372036854775807,NULL}'::int8[]) b,
     unnest('{t,f,NULL}'::bool[]) t;
VACUUM ints;
CHECKPOINT;

SELECT * FROM each_operator('ints', '= <> < <= > >=',
    's @ 3::int2', 'i @ 3', 'b @ 3::int8', 's @ i', 'i @ s', 's @ b', 'b @ s', 'i @ b', 'b @ i',
    't @ (i > 0)');

-- Overflow and division by zero raise PostgreSQL's errors, and guards against them hold.
SELECT * FROM each_operator('ints', '+ - * / %',
    's @ s > 0', 'i @ i > 0', 'b @ b > 0', 's @ -1::int2 > 0', 'i @ -1 > 0', 'b @ -1 > 0',
    'CASE WHEN s BETWEEN -7 AND 3 AND s <> 0 AND i BETWEEN -40000 AND 50000 THEN i @ s < s @ 3 END',
    'CASE WHEN s <> 0 AND b BETWEEN -3000000000 AND 4000000000 THEN b @ s < 3 END',
    'CASE WHEN i <> 0 AND b BETWEEN -1 AND 3 THEN b @ i > i @ 3::int8 END');
SELECT * FROM filters('ints',
    '-s > 0', '-i > 0', '-b > 0', 'abs(s) > 1', 'abs(i) > 1', '@ b > 1',
    's = -32768 OR abs(s) > 1', 'b = -9223372036854775808 OR -b > 0', 'mod(i, 2) = -1',
    'i::int2 = 3', 'b::int4 = 3', 'i NOT BETWEEN -1 AND 3 OR i::int2 = 3', 's::int8 * i > 0',
    't::int = s', 'i = 0 OR 6 / i = 2', '6 / i = 2 OR i = 0');

-- Three-valued logic
SELECT * FROM filters('ints',
    't', 'NOT t', 't AND i > 0', 't OR i > 0', '(t AND i > 0) IS NULL', '(t OR i > 0) IS NULL',
    '(t AND i > 0) IS FALSE', '(t OR i > 0) IS NOT TRUE', 't IS TRUE', 't IS NOT FALSE',
    't IS UNKNOWN', 't IS NOT UNKNOWN', 's IS NULL', 'b IS NOT NULL',
    's IS DISTINCT FROM i', 's IS NOT DISTINCT FROM 3', 'coalesce(s, i, b, 3) = 3',
    'nullif(i, 3) IS NULL', 'coalesce(s, 1 / (i - i)) = 3', 's IS NULL OR coalesce(s, 1 / (i - i)) = 3',
    'CASE s WHEN 1 THEN t WHEN 3 THEN CASE i WHEN 0 THEN true WHEN 3 THEN t END ELSE b = 3 END');

-- Lists
SELECT * FROM filters('ints',
    'i IN (3, -1, 77)', 'i NOT IN (3, -1, 77)', 'i IN (3, NULL)', 'i NOT IN (3, NULL)',
    '(i IN (3, NULL)) IS NULL', 's IN (i, b)', '3 IN (s, i)', 's = ANY (ARRAY[i, 1 / i])',
    'b = ANY (''{3,9223372036854775807}''::int8[])', 's = ANY (''{{1,2},{3,70000}}''::int[])',
    'i > ALL (''{-1,0}'')', 'i < ANY (''{-1,NULL}'')', 'i <> ALL (''{}'')', '(i = ANY (''{}'')) IS FALSE',
    '(i = ANY (''{NULL,NULL}'')) IS NULL');
SELECT * FROM verify(format('SELECT * FROM orders WHERE id = ANY (%L)',
                            ARRAY(SELECT generate_series(60000, 1, -3))));
DROP TABLE ints;
