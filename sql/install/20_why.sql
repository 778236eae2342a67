
CREATE FUNCTION why(query text,
    OUT relation text, OUT clause text, OUT offloaded boolean, OUT reason text, OUT remedy text)
RETURNS SETOF record ROWS 10 STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_why';

CREATE FUNCTION function_list(
    OUT function regprocedure, OUT collations text, OUT only_as_argument boolean)
RETURNS SETOF record ROWS 600 STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_function_list';

CREATE VIEW functions AS SELECT * FROM function_list();
GRANT SELECT ON functions TO PUBLIC;
