-- Verifies queries, in any order of rows, and says what the engine did for each. Of the pipelines
-- in a plan, `stages` names the joins and the sinks.
CREATE FUNCTION pg_temp.staged(VARIADIC queries text[])
RETURNS TABLE (rows text, stages text, blocks text, rechecked bool, query text)
LANGUAGE plpgsql SET max_parallel_workers_per_gather = 0 SET jit = off AS $$
DECLARE
    plan jsonb;
    piped jsonpath := 'strict $.** ? (exists(@."Device Table"))';
BEGIN
    FOREACH query IN ARRAY queries LOOP
        SELECT v.rows INTO rows FROM verify(format(
            'WITH q AS MATERIALIZED (%s) SELECT q::text COLLATE "C" FROM q ORDER BY 1', query)) v;
        SET LOCAL penstock.mode = force;
        EXECUTE format('EXPLAIN (ANALYZE %s, FORMAT JSON) %s', (rows !~ 'error')::text, query) INTO plan;
        SELECT string_agg(concat_ws(' ',
                   (SELECT string_agg(lower(split_part(j, ' ', 1)), ' ')
                    FROM jsonb_array_elements_text(n -> 'Device Joins') j),
                   CASE WHEN n ->> 'Custom Plan Provider' = 'PenstockAgg' THEN 'agg' END,
                   CASE WHEN n ? 'Device Top-N' THEN 'top' END), ', '),
               concat_ws('+',
                   CASE WHEN sum((n -> 'Blocks Direct')::int + (n -> 'Blocks Page Cache')::int) > 0 THEN 'file' END,
                   CASE WHEN sum((n -> 'Blocks Shared Buffers')::int) > 0 THEN 'buffers' END,
                   CASE WHEN sum((n -> 'Blocks Skipped')::int) > 0 THEN 'skipped' END),
               sum((n -> 'Rows Rechecked')::int) > 0
        INTO stages, blocks, rechecked FROM jsonb_path_query(plan, piped) n;
        query := regexp_replace(query, '\s+', ' ', 'g');
        RETURN NEXT;
    END LOOP;
END $$;

-- Verifies a template with each of the words in place of its @.
CREATE FUNCTION pg_temp.staged_each(template text, VARIADIC words text[])
RETURNS TABLE (rows text, stages text, blocks text, rechecked bool, word text) LANGUAGE sql AS $$
    SELECT rows, stages, blocks, rechecked, word
    FROM unnest(words) word, pg_temp.staged(replace(template, '@', word))
$$;

-- The share of a query's blocks that were cached and that were skipped, once it has run before.
CREATE FUNCTION pg_temp.warm(query text, OUT cached numeric, OUT skipped numeric)
LANGUAGE plpgsql SET penstock.cache = on SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    node jsonb;
    total numeric;
BEGIN
    PERFORM verify(query);
    node := scan_node(query);
    SELECT sum(value::int) INTO total FROM jsonb_each(node) WHERE key LIKE 'Blocks %';
    cached := round((node -> 'Blocks Cached')::int / total, 1);
    skipped := round((node -> 'Blocks Skipped')::int / total, 1);
END $$;

\pset format unaligned
\pset fieldsep ' | '
\pset footer off
