-- Compares queries with stock PostgreSQL. Unlike verify(), it reports nothing that depends on which
-- stages run in the engine: only that the engine ran, and that no table was left to a stock scan.
CREATE FUNCTION pg_temp.agrees(VARIADIC queries text[])
RETURNS TABLE (offloaded bool, rows text, first_row text) LANGUAGE plpgsql
SET penstock.mode = force AS $$
DECLARE
    query text;
    stock record;
    ours record;
    plan jsonb;
    scans_before bigint;
BEGIN
    FOREACH query IN ARRAY queries LOOP
        scans_before := (SELECT scans FROM penstock.stats);
        ours := answer(query, 'force');
        stock := answer(query, 'off');
        IF ours IS DISTINCT FROM stock THEN
            RAISE 'stock gave %, but penstock gave %, for: %', stock, ours, query;
        END IF;
        EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
        offloaded := (SELECT scans FROM penstock.stats) > scans_before AND
                     NOT plan @? '$.**."Node Type" ? (@ like_regex "^(Seq|Index|Bitmap)")';
        rows := ours.rows;
        EXECUTE format('SELECT q::text FROM (%s) q LIMIT 1', query) INTO first_row;
        RETURN NEXT;
    END LOOP;
END $$;
