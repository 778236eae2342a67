-- What people ask of an event log. "via" names the interface, if it is not a plain query.

-- name: one-row
SELECT * FROM log WHERE id = 4321;

-- name: one-day
SELECT kind, count(*) FROM log WHERE at >= '2024-06-01' AND at < '2024-06-02' GROUP BY kind;

-- name: last-column
SELECT sum(bytes) FROM log WHERE mobile;

-- name: sparse
SELECT count(*), sum(extra83) FROM log WHERE extra80 > 5000;

-- name: grep
SELECT count(*) FROM log WHERE message ILIKE '%reset%deadline%';

-- name: by-plan
SELECT details ->> 'plan', count(*), sum(amount) FROM log GROUP BY 1;

-- name: contains
SELECT count(*) FROM log WHERE details @> '{"plan": "team", "retries": 3}';

-- name: hourly
SELECT date_trunc('hour', at), count(*), max(latency) FROM log GROUP BY 1;

-- name: sessions
SELECT country, count(DISTINCT session) FROM log GROUP BY country;

-- name: by-url
SELECT url, count(*) AS hits FROM log GROUP BY url ORDER BY hits DESC, url LIMIT 20;

-- name: slowest
SELECT id, url, latency FROM log WHERE status = 500 ORDER BY latency DESC, id LIMIT 50;

-- name: by-tier
SELECT tier, kind, sum(amount) FROM log JOIN accounts USING (account) GROUP BY tier, kind;

-- name: over-mean
SELECT kind, count(*) FROM log WHERE bytes > (SELECT avg(bytes) FROM log) GROUP BY kind;

-- name: tenth
SELECT id, at, url FROM log WHERE kind = 'click';

-- name: all-rows
SELECT id, account FROM log WHERE status < 600;

-- name: wide-rows
SELECT * FROM log WHERE kind = 'crash' AND mobile;

-- name: first-rows
SELECT count(*) FROM (SELECT id FROM log WHERE status = 404 LIMIT 10) AS found;

-- name: prepared via prepare
SELECT count(*), max(bytes) FROM log WHERE account = 17 AND status <> 200;

-- name: cursor via cursor
SELECT id, message FROM log WHERE country = 'IS';

-- name: copy via copy
SELECT id, at, kind, url, details FROM log WHERE country = 'IS';

-- name: small
SELECT kind, count(*), sum(bytes) FROM small_log WHERE status = 200 GROUP BY kind;

-- name: small-row
SELECT * FROM small_log WHERE id = 4321;

-- name: unvacuumed
SELECT kind, count(*), sum(bytes) FROM fresh_log WHERE status = 200 GROUP BY kind;

-- name: unvacuumed-row
SELECT * FROM fresh_log WHERE id = 4321;

-- name: half-changed
SELECT kind, count(*), sum(bytes) FROM changed_log WHERE status = 200 GROUP BY kind;

-- name: partitions
SELECT kind, count(*), sum(bytes) FROM split_log WHERE status = 200 GROUP BY kind;

-- name: partitions-row
SELECT * FROM split_log WHERE id = 4321;

-- name: partitions-week
SELECT kind, count(*) FROM split_log WHERE at >= '2024-06-01' AND at < '2024-06-08' GROUP BY kind;
