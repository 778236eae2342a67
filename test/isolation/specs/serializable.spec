# Write skew is refused when the reads are offloaded, whichever of read and write comes first.

setup
{
    CREATE TABLE doctors (id int, on_call bool) WITH (autovacuum_enabled = off);
    INSERT INTO doctors SELECT n, n IN (1, 2000) FROM generate_series(1, 2000) n;
}
setup { VACUUM doctors; }
setup { CHECKPOINT; }

teardown { DROP TABLE doctors; }

# The writes only insert, so that they take no predicate locks of their own.
session one
setup
{
    SET penstock.mode = force;
    BEGIN ISOLATION LEVEL SERIALIZABLE;
}
step read1 { SELECT count(*) FROM doctors WHERE on_call; }
step write1 { INSERT INTO doctors VALUES (3001, true); }
step commit1 { COMMIT; }

session two
setup
{
    SET penstock.mode = force;
    BEGIN ISOLATION LEVEL SERIALIZABLE;
}
step read2 { SELECT count(*) FROM doctors WHERE on_call; }
step write2 { INSERT INTO doctors VALUES (3002, true); }
step commit2 { COMMIT; }

permutation read1 read2 write1 write2 commit1 commit2
permutation write1 write2 read1 read2 commit1 commit2
