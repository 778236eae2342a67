# Offloaded scans see what their snapshot sees, on pages that were all-visible and in the file.

setup
{
    CREATE TABLE stock (id int, quantity int) WITH (autovacuum_enabled = off);
    INSERT INTO stock SELECT n, 10 FROM generate_series(1, 2000) n;
    CREATE FUNCTION is_offloaded() RETURNS bool LANGUAGE plpgsql AS $$
    DECLARE plan json;
    BEGIN
        EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) SELECT * FROM stock WHERE id > 0' INTO plan;
        RETURN (plan -> 0 -> 'Plan' ->> 'Blocks Page Cache')::int +
               (plan -> 0 -> 'Plan' ->> 'Blocks Cached')::int > 0;
    END $$;
}
setup { VACUUM stock; }
setup { CHECKPOINT; }

teardown
{
    DROP TABLE stock;
    DROP FUNCTION is_offloaded;
}

session reader
setup { SET penstock.mode = force; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step total { SELECT count(*), sum(quantity), is_offloaded() FROM stock WHERE quantity > 0; }
step done { COMMIT; }

session writer
step begin { BEGIN; }
step change
{
    UPDATE stock SET quantity = 15 WHERE id = 1;
    DELETE FROM stock WHERE id = 1000;
}
step lock_rows { SELECT id FROM stock WHERE id = 500 FOR UPDATE; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session janitor
step vacuum { VACUUM stock; }
step checkpoint { CHECKPOINT; }

# Uncommitted and rolled-back changes, even once they are in the file.
permutation begin change lock_rows checkpoint total rollback vacuum total

# An old snapshot keeps its rows, and a new one sees the change before it reaches the file.
permutation repeatable total change vacuum total done vacuum total checkpoint total
permutation repeatable total begin change commit checkpoint total done
