-- Checks each expression's value on every row of a table. A table of stock PostgreSQL's values is
-- made, and the device must find its own equal. It must leave undecided every row that is an error.
CREATE FUNCTION pg_temp.computed(source text, VARIADIC expressions text[])
RETURNS TABLE (rows bigint, errors bigint, rechecked bigint, filter text, expression text)
LANGUAGE plpgsql SET penstock.mode = off SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    copy_rows text := 'INSERT INTO answers SELECT *, %s FROM %s WHERE ctid = $1 OR $1 IS NULL';
    place tid;
    result record;
BEGIN
    FOREACH expression IN ARRAY expressions LOOP
        EXECUTE format('CREATE TEMP TABLE answers AS SELECT *, %s AS answer FROM %s LIMIT 0', expression, source);
        EXECUTE format('CREATE TEMP TABLE failures (LIKE %s)', source);
        BEGIN
            EXECUTE format(copy_rows, expression, source) USING NULL::tid;
        EXCEPTION WHEN data_exception OR feature_not_supported THEN
            FOR place IN EXECUTE format('SELECT ctid FROM %s', source) LOOP
                BEGIN
                    EXECUTE format(copy_rows, expression, source) USING place;
                EXCEPTION WHEN data_exception OR feature_not_supported THEN
                    EXECUTE format('INSERT INTO failures SELECT * FROM %s WHERE ctid = $1', source) USING place;
                END;
            END LOOP;
        END;
        result := verify(format('SELECT ctid FROM answers WHERE (%s) IS DISTINCT FROM answer', expression));
        SELECT count(*), result.rechecked, result.filter INTO rows, rechecked, filter FROM answers;
        SELECT count(*) INTO errors FROM failures;
        -- PostgreSQL's recheck stops at the first clause, before the error.
        IF filter = 'device' AND errors > 0 AND errors <> (scan_node(format(
            'SELECT FROM failures WHERE tableoid < 1 AND (%s) IS NULL', expression)) -> 'Rows Rechecked')::int
        THEN
            RAISE 'the device hid an error of %', expression;
        END IF;
        DROP TABLE answers, failures;
        RETURN NEXT;
    END LOOP;
END $$;

-- The totals for each template, with each of the words in place of its #.
CREATE FUNCTION pg_temp.computed_for(source text, words text, VARIADIC templates text[])
RETURNS TABLE (rows numeric, errors numeric, rechecked numeric, filter text, template text)
LANGUAGE sql AS $$
    SELECT sum(c.rows), sum(c.errors), sum(c.rechecked), string_agg(DISTINCT c.filter, ' '), template
    FROM unnest(templates) WITH ORDINALITY t(template, n), regexp_split_to_table(words, '\s+') word,
         pg_temp.computed(source, replace(template, '#', word)) c
    GROUP BY n, template ORDER BY n
$$;
