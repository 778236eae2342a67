-- The table of docs/offloaded.md. Argument types that have the same operations share a row.
WITH operations AS (
    SELECT array_to_string(ARRAY(
               SELECT typname FROM unnest(p.proargtypes::oid[]) WITH ORDINALITY a(oid, n)
               JOIN pg_type USING (oid) ORDER BY n), ', ') AS arguments,
           CASE WHEN o.oid IS NOT NULL THEN 1 WHEN c.oid IS NULL THEN 2 ELSE 3 END AS rank,
           '`' || replace(coalesce(o.oprname, CASE WHEN c.oid IS NULL THEN '' ELSE '::' END || p.proname), '|', '\|')
               || '`' || CASE f.collations WHEN 'deterministic' THEN '¹' WHEN 'bytewise' THEN '²' ELSE '' END
               || CASE WHEN f.only_as_argument THEN '³' ELSE '' END AS name
    FROM penstock.functions f
    JOIN pg_proc p ON p.oid = f.function
    LEFT JOIN pg_operator o ON o.oprcode = p.oid
    LEFT JOIN pg_cast c ON c.castfunc = p.oid
), lists AS (
    SELECT arguments, string_agg(name, ' ' ORDER BY rank, name COLLATE "C") AS names
    FROM (SELECT DISTINCT * FROM operations) o GROUP BY arguments
)
SELECT '| ' || string_agg(arguments, '; ' ORDER BY arguments COLLATE "C") || ' | ' || names || ' |'
FROM lists GROUP BY names ORDER BY min(arguments COLLATE "C");
