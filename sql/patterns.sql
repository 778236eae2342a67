\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/computed.sql
\set ECHO all

CREATE TABLE words AS
SELECT t, t::char(8) AS c, convert_to(t, 'UTF8') AS b, part, n
FROM unnest(ARRAY['', ' a b ', 'abcabc', 'né', '日本語abc', '😀a😀', NULL]) t,
     unnest(ARRAY['', 'a', 'bc', '語', '😀a', NULL]) part,
     unnest('{-2147483647,-2,0,1,2,5,2147483647}'::int[]) n;
SELECT * FROM pg_temp.computed_for('words', 'length char_length octet_length', '#(t)', '#(c)');
SELECT * FROM pg_temp.computed_for('words', 't b', 'substring(# FROM n)', 'substr(#, n, 3)',
    'substring(# FROM 2 FOR n)', 'substr(#, n, n)', 'position(''bc'' IN #)', '# LIKE ''n_''', '# < ''b''', 'length(#)');
SELECT * FROM pg_temp.computed_for('words', 'left right', '#(t, n)');
SELECT * FROM pg_temp.computed_for('words', 'ltrim rtrim btrim', '#(t)');
SELECT * FROM pg_temp.computed('words', 'strpos(t, part)', 'starts_with(t, part)', 't ^@ ''日''',
    'least(t, part COLLATE "C")', 'greatest(c, ''b'' COLLATE "C")', 'substr(t, 2, 1) IN (''é'', ''b'')');
DROP TABLE words;

-- All strings of up to four of these characters.
CREATE TABLE texts AS
SELECT DISTINCT concat(a, b, c, d) AS t
FROM unnest('{"",a,B,1,é,%}'::text[]) a, unnest('{"",a,b,.,É}'::text[]) b,
     unnest(ARRAY['', 'a', 'b', E'\n', '\']) c, unnest('{"",A,b,1,],_}'::text[]) d;
SELECT * FROM pg_temp.computed_for('texts', '~~* !~~*', 't # ''%AB%''', 't # ''_é%''', 't # ''b\_''', '''aBab'' # t');

-- These are LIKE patterns in other words, and nothing is rechecked.
SELECT * FROM pg_temp.computed_for('texts', 'ab ^a b$ ^ab$ ^$ a.b ^a.*1$ a\. % _ \\ ^a|1$ (?:ab)1 ] ^..$',
    't ~ ''#''', 't !~ ''#''', 't ~* ''#''');
-- These rule out most rows.
SELECT * FROM pg_temp.computed_for('texts',
    $$ab?1 ab*1 ^a+b a{0}b1 a{1,2}?b é?ab ^é+a (ab)+1 (a|B)b1 (a|b|B)?a1 ^a[]b]1 a[^]b]1 a[\]]
      a[[:digit:]] a\d \mab a$b (^a)b a(b$|1) a\Wb (a(b)?)+1$$, 't ~ ''#''', 't !~* ''#''');
-- These stay in PostgreSQL.
SELECT * FROM pg_temp.computed_for('texts', '(?i)ab ***=a. a(?!b) (a)\1 \x61 [ab]+ a|b* a{ [[:<:]]a a[[.].]]',
    't ~ ''#''');
SELECT * FROM filters('texts', 't SIMILAR TO ''a(a|b)_1''', 't ~ t',
    't ~ (SELECT ''^ab'')', 't ~ (SELECT ''zz{3,2}y'')', 't ~ ANY (''{^ab,1$}'')');
DROP TABLE texts;

-- A word at each distance from both ends of a string, and words longer than a search takes at once.
CREATE TABLE padded AS
SELECT repeat('.', before) || word || repeat('n', after) AS t
FROM generate_series(0, 110) before, unnest('{0,1,5,60}'::int[]) after,
     unnest(ARRAY['', 'needle', 'n....e', 'needl', 'needle in a stack of hay', 'needle in a stack of ink', NULL]) word;
SELECT * FROM pg_temp.computed_for('padded', '~~ !~~', 't # ''%needle%''', 't # ''%needle''', 't # ''.%le_in%hay%''',
    't # ''%needle in a stack of hay%''', 't # ''%ne%dl%in%st%ha%''', 't # ''%.needlen\n%''');
DROP TABLE padded;
