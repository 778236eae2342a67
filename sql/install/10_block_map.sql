
-- A row for each run of bytes that is consecutive on one drive. A run can begin or end within a
-- block, since a file system's blocks are smaller: it starts byte_offset bytes into first_block.
CREATE FUNCTION block_map(
    relation regclass,
    OUT first_block bigint, OUT last_block bigint, OUT byte_offset integer, OUT bytes bigint,
    OUT state text, OUT device text, OUT lba bigint, OUT lba_bytes integer)
RETURNS SETOF record STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'penstock_block_map';

-- It reveals the hardware.
REVOKE EXECUTE ON FUNCTION block_map FROM PUBLIC;
GRANT EXECUTE ON FUNCTION block_map TO pg_monitor;
