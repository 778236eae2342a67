CREATE EXTENSION pg_penstock;

-- Tests say where blocks came from, which must not depend on what ran before.
DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET penstock.cache = off', current_database()); END $$;
\c

-- A query's rows, in order, or its error.
CREATE FUNCTION answer(query text, mode text, cache bool DEFAULT false, OUT rows text, OUT digest text)
LANGUAGE plpgsql SET penstock.mode = off SET penstock.cache = off SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    r record;
    found_rows text[] := '{}';
BEGIN
    PERFORM set_config('penstock.mode', mode, true);
    PERFORM set_config('penstock.cache', cache::text, true);
    FOR r IN EXECUTE query LOOP
        found_rows := found_rows || r::text;
    END LOOP;
    rows := cardinality(found_rows);
    digest := md5(found_rows::text);
EXCEPTION WHEN OTHERS THEN
    rows := 'error ' || SQLSTATE;
    digest := SQLERRM;
END $$;

-- The first Penstock node of a query's plan.
CREATE FUNCTION scan_node(query text, options text DEFAULT 'ANALYZE') RETURNS jsonb
LANGUAGE plpgsql SET penstock.mode = force AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (%s, FORMAT JSON) %s', options, query) INTO plan;
    RETURN jsonb_path_query_first(plan, '$.** ? (@."Custom Plan Provider" starts with "Penstock")');
END $$;

-- Compares a query with stock PostgreSQL, and says who evaluated it and where its blocks came from.
CREATE FUNCTION verify(query text, OUT rows text, OUT filter text, OUT blocks text,
                       OUT rechecked bigint)
LANGUAGE plpgsql SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    stock record := answer(query, 'off');
    ours record := answer(query, 'force');
    node jsonb := scan_node(query, CASE WHEN stock.rows LIKE 'error%' THEN 'COSTS' ELSE 'ANALYZE' END);
    device text := current_setting('penstock.device');
BEGIN
    IF ours IS DISTINCT FROM stock THEN
        RAISE 'stock gave %, but penstock gave %, for: %', stock, ours, query;
    END IF;
    FOR pass IN 1..2 LOOP
        IF answer(query, 'force', cache => true) IS DISTINCT FROM stock THEN
            RAISE 'the answer differs in pass % with the cache, for: %', pass, query;
        END IF;
    END LOOP;
    IF node ->> 'Device' NOT IN ('cpu', 'gpu') OR device NOT IN ('auto', node ->> 'Device') THEN
        RAISE 'ran on device %: %', node ->> 'Device', query;
    END IF;
    rows := ours.rows;
    filter := CASE WHEN node IS NULL THEN 'stock scan'
                   ELSE concat_ws('+', CASE WHEN node ? 'Device Filter' THEN 'device' END,
                                  CASE WHEN node ? 'Filter' THEN 'local' END) END;
    blocks := concat_ws('+',
        CASE WHEN (node -> 'Blocks Direct')::int + (node -> 'Blocks Page Cache')::int > 0 THEN 'file' END,
        CASE WHEN (node -> 'Blocks Shared Buffers')::int > 0 THEN 'buffers' END);
    rechecked := node -> 'Rows Rechecked';
END $$;

CREATE FUNCTION filters(source text, VARIADIC clauses text[])
RETURNS TABLE (rows text, filter text, blocks text, rechecked bigint, clause text) LANGUAGE sql AS $$
    SELECT v.*, clause
    FROM unnest(clauses) clause, verify(format('SELECT ctid, * FROM %s WHERE %s', source, clause)) v
$$;

-- Verifies each template with each operator in place of its @.
CREATE FUNCTION each_operator(source text, operators text, VARIADIC templates text[])
RETURNS TABLE (rows text, filter text, blocks text, rechecked numeric, template text) LANGUAGE sql AS $$
    SELECT string_agg(v.rows, ' ' ORDER BY o.n), string_agg(DISTINCT v.filter, ' '),
           string_agg(DISTINCT v.blocks, ' '), sum(v.rechecked), template
    FROM unnest(templates) WITH ORDINALITY t(template, n),
         unnest(string_to_array(operators, ' ')) WITH ORDINALITY o(operator, n),
         filters(source, replace(template, '@', operator)) v
    GROUP BY t.n, template ORDER BY t.n
$$;

-- A text plan that is the same on every device and version.
CREATE FUNCTION plan_text(query text, options text DEFAULT 'ANALYZE false') RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE
        format('EXPLAIN (COSTS OFF, SUMMARY OFF, BUFFERS OFF, TIMING OFF, %s) %s', options, query)
    LOOP
        CONTINUE WHEN line ~ '^ *Device Route'; -- it describes the machine
        RETURN NEXT regexp_replace(regexp_replace(line, 'Device: [cg]pu', 'Device: any'),
                                   '(rows=\d+)\.00', '\1');
    END LOOP;
END $$;

-- Pages are read from their files only when they are all-visible and clean.
CREATE TABLE orders (id int, customer bigint, amount numeric(12,2), placed date, note text)
WITH (autovacuum_enabled = off);
INSERT INTO orders
SELECT n, n * 7919::bigint % 1000, n % 5000 / 100.0, date '2020-01-01' + n % 1461,
       'order ' || n || repeat('.', n % 40)
FROM generate_series(1, 30000) n;
VACUUM (FREEZE, ANALYZE) orders;
CHECKPOINT;
SELECT * FROM filters('orders', 'customer = 7');
