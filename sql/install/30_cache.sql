
CREATE FUNCTION cache_entries(
    OUT database oid, OUT tablespace oid, OUT filenode oid, OUT attnum integer, OUT device text,
    OUT blocks bigint, OUT summarized_blocks bigint, OUT bytes bigint)
RETURNS SETOF record LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_cache_entries';

CREATE VIEW cache AS
SELECT d.datname AS database, r.relation, a.attname AS "column", e.device, e.blocks,
       e.summarized_blocks, e.bytes, e.filenode, e.attnum
FROM (SELECT database, tablespace, filenode, attnum, device, sum(blocks)::bigint AS blocks,
             sum(summarized_blocks)::bigint AS summarized_blocks, sum(bytes)::bigint AS bytes
      FROM cache_entries()
      GROUP BY database, tablespace, filenode, attnum, device
      HAVING sum(blocks) + sum(summarized_blocks) > 0) e
LEFT JOIN pg_database d ON d.oid = e.database
CROSS JOIN LATERAL (SELECT CASE WHEN d.datname = current_database()
                                THEN pg_filenode_relation(e.tablespace, e.filenode) END) r (relation)
LEFT JOIN pg_attribute a ON a.attrelid = r.relation AND a.attnum = e.attnum;

REVOKE EXECUTE ON FUNCTION cache_entries FROM PUBLIC;
GRANT EXECUTE ON FUNCTION cache_entries TO pg_monitor;
GRANT SELECT ON cache TO pg_monitor;

CREATE FUNCTION prewarm(relation regclass, columns name[] DEFAULT NULL) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_prewarm';

CREATE FUNCTION evict(relation regclass) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'penstock_evict';
