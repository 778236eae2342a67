
CREATE FUNCTION route(regclass,
    OUT relation regclass, OUT drives text, OUT path text, OUT device text, OUT gpu text,
    OUT read_path text, OUT reason text)
RETURNS SETOF record ROWS 1 LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'penstock_route';

REVOKE EXECUTE ON FUNCTION route FROM PUBLIC;
GRANT EXECUTE ON FUNCTION route TO pg_monitor;
