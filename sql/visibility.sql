CREATE TABLE ledger (id int, balance int, pad char(100) DEFAULT '') WITH (autovacuum_enabled = off);
INSERT INTO ledger SELECT n, 100 FROM generate_series(1, 40000) n;
SELECT * FROM filters('ledger', 'id % 10 = 0');
VACUUM ledger;
SELECT * FROM filters('ledger', 'id % 10 = 0');
CHECKPOINT;
SELECT * FROM filters('ledger', 'id % 10 = 0');

-- With no checkpoint the file still has the old rows, on pages that are all-visible again. The
-- first blocks are checked by lookups, and the later ones by a sweep of the buffers.
UPDATE ledger SET balance = 7 WHERE id IN (5, 20000, 39999);
DELETE FROM ledger WHERE id IN (6, 30000);
SELECT * FROM filters('ledger', 'balance = 7', 'id IN (5, 6, 30000)');
VACUUM ledger;
SELECT relallvisible = relpages AS all_visible FROM pg_class WHERE relname = 'ledger';
SELECT * FROM filters('ledger', 'balance = 7', 'id IN (5, 6, 30000)');
SET penstock.mode = force;
SELECT id, balance FROM ledger WHERE id IN (5, 6, 20000, 30000, 39999) ORDER BY id;
RESET penstock.mode;
CHECKPOINT;
SELECT * FROM filters('ledger', 'balance = 7');

-- The transaction's own writes, and a cursor that must not see them.
BEGIN;
SET LOCAL penstock.mode = force;
DECLARE before CURSOR FOR SELECT id, balance FROM ledger WHERE id IN (1, 35000);
FETCH before;
UPDATE ledger SET balance = 0 WHERE id = 35000;
FETCH before;
SELECT id, balance FROM ledger WHERE balance = 0;
ROLLBACK;
VACUUM ledger;
CHECKPOINT;

-- What the gate keeps away from the files.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM filters('ledger', 'balance = 7');
COMMIT;

CREATE TEMPORARY TABLE scratch AS SELECT * FROM ledger WHERE id < 2000;
CREATE UNLOGGED TABLE unlogged AS SELECT * FROM scratch;
VACUUM scratch, unlogged;
CHECKPOINT;
SELECT * FROM filters('scratch', 'id > 1000');
SELECT * FROM filters('unlogged', 'id > 1000');
SELECT * FROM filters('pg_class', 'relpages < -1');

BEGIN;
TRUNCATE ledger;
COPY ledger (id, balance) FROM STDIN (FREEZE);
1	1
\.
CHECKPOINT;
SELECT * FROM filters('ledger', 'balance = 1');
COMMIT;
CHECKPOINT;
SELECT * FROM filters('ledger', 'balance = 1');
DROP TABLE ledger, scratch, unlogged;
