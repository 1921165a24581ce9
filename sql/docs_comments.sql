-- Every function and view of the extension has a comment.
SELECT o.type, count(*) > 0 AS found,
       coalesce(array_agg(o.identity) FILTER (WHERE c.description IS NULL), '{}') AS without_comment
FROM pg_depend d
     CROSS JOIN pg_identify_object(d.classid, d.objid, 0) o
     LEFT JOIN pg_description c ON (c.classoid, c.objoid, c.objsubid) = (d.classid, d.objid, 0)
WHERE d.refclassid = 'pg_extension'::regclass AND d.deptype = 'e'
  AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'incrmodel')
  AND o.type IN ('function', 'procedure', 'aggregate', 'view', 'materialized view')
GROUP BY 1 ORDER BY 1;
