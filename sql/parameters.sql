SET plan_cache_mode = force_generic_plan;
PREPARE by_customer(bigint, text) AS SELECT id FROM orders WHERE customer = $1 AND note LIKE $2;
PREPARE in_list(int[]) AS SELECT id FROM orders WHERE id = ANY ($1);
PREPARE divided(int, int) AS SELECT id FROM orders WHERE id < $1 AND customer > 900 / $2;

SET penstock.mode = force;
EXECUTE by_customer(7, 'order 1_753%');
EXECUTE by_customer(8, 'order 1_432%');
EXECUTE by_customer(NULL, '%');
EXECUTE in_list('{5,29999,NULL,5}');
EXECUTE in_list('{}');
EXECUTE in_list(NULL);
SELECT plan_text('EXECUTE by_customer(7, ''order 1%'')', 'ANALYZE');

-- A list too long for a program is left to PostgreSQL.
SELECT scan_node(format('EXECUTE in_list(%L)', ARRAY(SELECT generate_series(1, 200000)))) ->> 'Device';

-- A constant is computed only when a stock scan would compute it.
EXECUTE divided(0, 0);
EXECUTE divided(5, 0);
EXECUTE divided(5, 1);
RESET penstock.mode;

CREATE FUNCTION stable_limit(n int) RETURNS int LANGUAGE plpgsql STABLE
AS 'BEGIN RETURN 100 / n; END';
SELECT * FROM filters('orders',
    'customer < stable_limit(10)', 'customer < stable_limit((SELECT 0))', 'id < 0 AND customer < stable_limit((SELECT 0))',
    'id > 0 OR customer < stable_limit((SELECT 0))', 'customer = (SELECT 7)', 'customer = (SELECT NULL::int)',
    'customer = (SELECT generate_series(1, 2))', 'id < 0 AND customer = (SELECT generate_series(1, 2))',
    'placed < current_date - 20000', 'customer = ANY (ARRAY(SELECT generate_series(1, 3)))');

-- Each rescan sees its own parameters.
SELECT * FROM verify('SELECT c, (SELECT sum(id) FROM orders WHERE customer = c)
                      FROM unnest(''{1,NULL,7,5000}''::int[]) c');
SELECT * FROM verify('SELECT c, first.id FROM generate_series(1, 50) c,
                      LATERAL (SELECT id FROM orders WHERE customer = c * 2 LIMIT 2) first');
DROP FUNCTION stable_limit;
