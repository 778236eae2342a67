\set ECHO none
\getenv inputs PG_ABS_SRCDIR
\i :inputs/sql/include/computed.sql
\set ECHO all

CREATE TABLE documents AS
WITH samples(j) AS (
    SELECT unnest(ARRAY['1', '1.0', '"a"', 'null', 'true', '[]', '{}', '[1]', '["a", 1, [2, 3], {"a": 1}, null]',
        '[[2]]', '[[3, 2], [4]]', '[{}]', '[{"a": 2}, {"a": 1, "b": false}]', '{"a": 1}', '{"a": 1.00}', '{"a": [1]}',
        '{"a": "12"}', '{"a": null}', '{"a": "a", "bb": -2.5, "é": true}', '{"a": {"a": {"b": [1, "x"]}}, "b": false}',
        '{"a": {"a": {}}}', '{"a": 1e30}', '[[[[[[[[1]]]]]]]]', NULL])::jsonb
    UNION ALL SELECT jsonb_object_agg('k' || n, CASE WHEN n % 2 = 0 THEN to_jsonb(n) ELSE to_jsonb('v' || n) END)
              FROM generate_series(1, 40) n)
SELECT true AS pad, x.j, y.j AS other FROM samples x, samples y;

SELECT * FROM pg_temp.computed_for('documents', '@> <@ = <>', 'j # other', 'j -> ''a'' # other', 'j -> 2 # other');
DELETE FROM documents WHERE other IS NOT NULL;
SELECT * FROM pg_temp.computed_for('documents', $$'a' 'b' 'bb' 'é' '' 'k39' 'k40' 'k9' 0 1 -1 -5 -6$$,
    'j ->> #', 'j -> # IS NULL', 'j -> ''a'' ->> #', 'j -> # -> ''a'' ->> ''a''', '(j ->> #)::int',
    '(j ->> #)::numeric', '(j ->> #)::float8', '(j -> #) ? ''a''');
SELECT * FROM pg_temp.computed_for('documents', 'a b é k17 1', 'j ? ''#''', 'j ?| ''{#,bb,NULL}''', 'j ?& ''{#,a,NULL}''');
DELETE FROM documents WHERE j -> 'a' = 'null' OR j = 'null'; -- which version 18 casts to NULL
SELECT * FROM pg_temp.computed_for('documents', 'int2 numeric float8', 'j::#', '(j -> ''a'')::#', '(j -> ''bb'')::#');
SELECT * FROM pg_temp.computed('documents', 'j ?& ''{}''', 'j < other', 'coalesce(j -> ''a'', j)');
DROP TABLE documents;
