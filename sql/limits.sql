-- The limits that docs/faults.md states. Just past each, the same answer comes from PostgreSQL.
CREATE TABLE small AS SELECT n AS a, n % 7 AS b FROM generate_series(1, 100) n;
VACUUM ANALYZE small;
CHECKPOINT;

CREATE FUNCTION pg_temp.each(template text, separator text, count int) RETURNS text
LANGUAGE sql AS $$
    SELECT string_agg(replace(template, '#', n::text), separator) FROM generate_series(1, count) n
$$;

-- Depth: each level keeps one value waiting.
SELECT depth, v.* FROM unnest('{31,32,1000}'::int[]) depth,
     verify(format('SELECT * FROM small WHERE %s a %s > 50', repeat('b + (', depth), repeat(')', depth))) v;

-- Length: of one clause, then of many.
SELECT terms, v.* FROM unnest('{1000,3000}'::int[]) terms,
     verify('SELECT * FROM small WHERE ' || pg_temp.each('a + # = 90', ' OR ', terms)) v;
SELECT terms, answer(query, 'force') = answer(query, 'off') AS agrees,
       scan_node(query) ->> 'Device' <> 'none' AS offloaded
FROM unnest('{1000,2000}'::int[]) terms,
     concat('SELECT * FROM small WHERE ', pg_temp.each('a + b <> # * 3', ' AND ', terms)) query;

-- The longest chain that PostgreSQL's stack can take is no error for us either.
CREATE FUNCTION pg_temp.longest_chain_agrees(start text, link text, finish text) RETURNS bool
LANGUAGE plpgsql SET max_stack_depth = '400kB' AS $$
DECLARE
    query text := 'SELECT * FROM small WHERE ' || start || '%s' || finish;
    links int := 0;
BEGIN
    FOR power IN REVERSE 13..0 LOOP
        IF (answer(format(query, repeat(link, links + (1 << power))), 'off')).rows !~ 'error' THEN
            links := links + (1 << power);
        END IF;
    END LOOP;
    query := format(query, repeat(link, links * 95 / 100));
    RETURN links > 100 AND answer(query, 'force') = answer(query, 'off');
END $$;
SELECT link, pg_temp.longest_chain_agrees(start, link, finish)
FROM (VALUES ('a', ' + b', ' > 50'), ('a::numeric', ' + b', ' > 50'), ('a', '::int8::int', ' > 50'),
             ('(a > b)', ' IS TRUE', '')) v(start, link, finish);

-- Lists.
SELECT members, v.* FROM unnest('{130000,132000}'::int[]) members,
     verify(format('SELECT * FROM small WHERE a = ANY (%L)', '{' || pg_temp.each('#', ',', members) || '}')) v;

-- Columns: a scan has no limit of its own.
DO $$ BEGIN EXECUTE format('CREATE TABLE broad AS SELECT %s FROM small', pg_temp.each('a + # AS c#', ',', 1600)); END $$;
VACUUM broad;
CHECKPOINT;
SELECT * FROM verify('SELECT * FROM broad WHERE c1600 > 1650');
SELECT keys, v.rows, scan_node(query) ->> 'Custom Plan Provider' AS node
FROM unnest('{31,32}'::int[]) keys,
     format('SELECT count(*) FROM broad GROUP BY %s', pg_temp.each('c#', ',', keys)) query, verify(query) v;

-- Joins.
SET penstock.mode = force;
SET join_collapse_limit = 1;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT joins, v.rows, (SELECT count(*) FROM plan_text(query) line WHERE line ~ 'Device Join') AS offloaded
FROM unnest('{8,9,20}'::int[]) joins,
     format('SELECT count(*) FROM small s %s', pg_temp.each('LEFT JOIN small t# ON t#.a = s.a + #', ' ', joins)) query,
     verify(query) v;

DROP TABLE small, broad;
