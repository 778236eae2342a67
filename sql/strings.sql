CREATE TABLE strings AS
SELECT t COLLATE "C" AS t, t::varchar(300) AS v, t::char(9) COLLATE "C" AS c, p
FROM unnest(ARRAY['', ' ', 'lem', 'lemon', 'lemon  ', 'lemons', 'Lemon', 'lemonade stand', 'aab', 'aaab',
                  'ab_ab', '100%', 'a\b', 'né', '日本語', 'é日x', repeat('long ', 40), NULL]) t,
     unnest(ARRAY['', '%', '_', 'lem%', '%on', '%mo%', '%aab', '%a%b', '___', '%_b', '_%_%_', '%\%',
                  '%\_%', 'a\\b', 'n_', '%本_', '%%x', NULL]) p;
VACUUM strings;
CHECKPOINT;

SELECT * FROM each_operator('strings', '= <> < <= > >=',
    't @ ''lemon''', 'v COLLATE "C" @ ''lemonade stand''', 'c @ ''lemon ''', 't @ ''né''', 't @ c::text',
    't @ ''''');
SELECT * FROM each_operator('strings', '~<~ ~<=~ ~>~ ~>=~', 'v @ ''lemon''', 'c @ ''lemon''');
SELECT * FROM each_operator('strings', '~~ !~~',
    't @ p', 'c @ p', 'v @ ''%o%ad%d''', 't @ ''%long long_''', 't @ ''lem\''', 't @ ''zz\''',
    't @ ANY (''{%on,a%}'')');
SELECT * FROM filters('strings',
    't IN (''lemon'', '''', ''日本語'', ''lem'')', 'c IN (''lemon '', ''né'', '' '')',
    'v NOT IN (''lemon'', ''aab'')', 't LIKE ''100!%'' ESCAPE ''!''', 'upper(t) = ''LEMON'' AND p = ''%''');
DROP TABLE strings;

-- Compressed and out-of-line values are rechecked, and can be returned.
CREATE TABLE toasted AS
SELECT n, CASE n % 10 WHEN 0 THEN repeat('squeeze ', 2000)
                      WHEN 1 THEN (SELECT string_agg(md5((n * 1000 + k)::text), '') FROM generate_series(1, 300) k)
                      ELSE 'short ' || n % 7 END AS body, n % 3 AS tail
FROM generate_series(1, 200) n;
VACUUM toasted;
CHECKPOINT;
SELECT * FROM filters('toasted',
    'body LIKE ''sq%''', 'body <> ''short 3''', 'body IS NOT NULL', 'tail = 1',
    'tail = 1 AND body LIKE ''%a%''');
SELECT * FROM verify('SELECT n FROM toasted WHERE body LIKE ''%ze%'' AND n::text LIKE ''1%''');
DROP TABLE toasted;
