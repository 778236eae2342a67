# The cache is shared by all sessions, but each sees the rows of its own snapshot.

setup
{
    CREATE TABLE prices (id int, price int) WITH (autovacuum_enabled = off, fillfactor = 80);
    INSERT INTO prices SELECT n, 1 FROM generate_series(1, 5000) n;
    CREATE FUNCTION total(OUT sum bigint, OUT cached bool) LANGUAGE plpgsql STABLE
    SET penstock.mode = force SET penstock.cache = on SET penstock.chunk_size = '16kB' AS $$
    BEGIN
        SELECT sum(price) INTO sum FROM prices WHERE price > 0;
        cached := uses_cache('SELECT sum(price) FROM prices WHERE price > 0');
    END $$;
    CREATE FUNCTION uses_cache(query text) RETURNS bool LANGUAGE plpgsql AS $$
    DECLARE
        plan jsonb;
    BEGIN
        EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
        RETURN plan @? '$.**."Blocks Cached" ? (@ > 10)';
    END $$;
}
setup { VACUUM prices; }
setup { CHECKPOINT; }

teardown
{
    DROP TABLE prices;
    DROP FUNCTION total, uses_cache;
}

session reader
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serial { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step old_total { SELECT * FROM total(); }
step finish { COMMIT; }

session writer
step begin_write { BEGIN; }
step change
{
    UPDATE prices SET price = 101 WHERE id = 10;
    DELETE FROM prices WHERE id = 2500;
    INSERT INTO prices SELECT n, 1 FROM generate_series(5001, 6000) n;
}
step commit_write { COMMIT; }
step abort_write { ROLLBACK; }
step clean { VACUUM prices; }
step flush { CHECKPOINT; }
step new_total { SELECT * FROM total(); }

# An old snapshot, with the cache filled before the change and after it.
permutation repeatable old_total change clean flush new_total old_total finish clean flush old_total

# A change that is not committed yet, or never is.
permutation old_total begin_write change new_total old_total commit_write old_total
permutation old_total begin_write change new_total abort_write clean flush old_total

# Cached blocks would take no predicate locks.
permutation new_total serial old_total finish
