CREATE TABLE events (id int PRIMARY KEY, kind text, at timestamptz, doc jsonb) WITH (autovacuum_enabled = off);
INSERT INTO events SELECT n, 'kind ' || n % 7, '2024-01-01', '{"a": 1}' FROM generate_series(1, 30000) n;
ANALYZE events;
CREATE TABLE parts (n int) PARTITION BY LIST (n);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE part_2 PARTITION OF parts FOR VALUES IN (2);
SET max_parallel_workers_per_gather = 0;

SELECT * FROM penstock.why($$SELECT * FROM events WHERE kind = 'kind 1' AND md5(kind) <> ''$$);
VACUUM events;
SELECT * FROM penstock.why($$explain select * from events e where e.kind = $1;$$);
SELECT * FROM penstock.why('SELECT * FROM events WHERE id = 5');
SELECT * FROM penstock.why('SELECT * FROM events');
SELECT * FROM penstock.why('SELECT * FROM parts WHERE n > 1');
SELECT * FROM penstock.why('SELECT 1');

SET penstock.mode = force;
SELECT * FROM penstock.why($$SELECT * FROM events WHERE random() < 2 AND id + 1 + id > 0 AND id > 0$$);
SELECT * FROM penstock.why($$SELECT (SELECT kind FROM events WHERE id = o.id) FROM orders o
                             WHERE customer > (SELECT 5) AND id NOT IN (SELECT n FROM part_1)$$);
SELECT * FROM penstock.why('SELECT * FROM events WHERE id > 0 FOR UPDATE');
SELECT * FROM penstock.why($$SELECT FROM events e WHERE e::text = '' AND ctid <> '(0,1)' AND id = ((SELECT o FROM orders o)).id$$);
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM penstock.why('COPY (SELECT * FROM events) TO STDOUT');
SET LOCAL penstock.mode = off;
SELECT * FROM penstock.why('SELECT * FROM events');
ROLLBACK;

-- Nothing is executed.
CREATE SEQUENCE calls;
SELECT count(*) FROM penstock.why($$DELETE FROM events WHERE nextval('calls') > 0$$);
SELECT count(*), (SELECT is_called FROM calls) FROM events;

SELECT * FROM penstock.why('');
SELECT * FROM penstock.why('SELECT 1; DROP TABLE events');
SELECT * FROM penstock.why('DROP TABLE events');
SELECT * FROM penstock.why('SELECT nothing FROM events');

CREATE ROLE regress_asker;
SET ROLE regress_asker;
SELECT * FROM penstock.why('SELECT id FROM events');
RESET ROLE;
GRANT SELECT (id, kind) ON events TO regress_asker;
ALTER TABLE events ENABLE ROW LEVEL SECURITY;
CREATE POLICY mine ON events USING (md5(kind) = 'x');
SET ROLE regress_asker;
SELECT * FROM penstock.why('SELECT doc FROM events');
SELECT * FROM penstock.why('SELECT id FROM events WHERE id > 5 AND 1 / id = 0');
RESET ROLE;

DROP TABLE events, parts;
DROP SEQUENCE calls;
DROP ROLE regress_asker;
