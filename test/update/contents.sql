-- All that the extension declares, as lines of text.  Programs may rely on those that are public.
CREATE VIEW extension_contents (is_public, line) AS
SELECT obj_description(p.oid) NOT LIKE 'internal%',
       format('%s(%s) returns %s', proname, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid))
FROM pg_proc p WHERE pronamespace = 'incr'::regnamespace
UNION ALL
SELECT relkind IN ('v', 'c') AND coalesce(obj_description(c.oid), obj_description(reltype)) NOT LIKE 'internal%',
       format('%s column %s: %s %s', relname, attnum, attname, format_type(atttypid, atttypmod))
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
WHERE relnamespace = 'incr'::regnamespace AND attnum > 0
UNION ALL
SELECT false, concat_ws(' ', pg_get_functiondef(oid), proacl, obj_description(oid))
FROM pg_proc WHERE pronamespace = 'incr'::regnamespace
UNION ALL
SELECT false, concat_ws(' ', attrelid::regclass, attname, attnotnull, attstorage, attcollation::regcollation,
                        pg_get_expr(adbin, adrelid))
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (c.oid, attnum)
WHERE relnamespace = 'incr'::regnamespace AND attnum > 0
UNION ALL
SELECT false, concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE connamespace = 'incr'::regnamespace AND contype <> 'n'
UNION ALL
SELECT false, concat_ws(' ', pg_get_triggerdef(t.oid), tgenabled)
FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid WHERE relnamespace = 'incr'::regnamespace
UNION ALL
SELECT false, concat_ws(' ', typname, typtype, obj_description(oid))
FROM pg_type WHERE typnamespace = 'incr'::regnamespace
UNION ALL
SELECT false, 'member ' || pg_describe_object(classid, objid, 0)
FROM pg_depend JOIN pg_extension e ON e.oid = refobjid WHERE extname = 'incrmodel' AND deptype = 'e'
UNION ALL
SELECT false, concat_ws(' ', relname, 'belongs to', pg_describe_object(refclassid, refobjid, refobjsubid))
FROM pg_class c JOIN pg_depend ON (classid, objid) = (c.tableoid, c.oid)
WHERE relnamespace = 'incr'::regnamespace AND relkind = 'S'
UNION ALL
SELECT false, concat_ws(' ', relname, relacl, reloptions, relreplident, relrowsecurity, reltoastrelid <> 0,
                        pg_get_viewdef(oid), pg_get_indexdef(oid), obj_description(oid))
FROM pg_class WHERE relnamespace = 'incr'::regnamespace
UNION ALL
SELECT false, concat_ws(' ', evtname, evtevent, evtfoid::regproc, evtenabled, evttags) FROM pg_event_trigger
UNION ALL
SELECT false, concat_ws(' ', 'dumped', relation::regclass, condition)
FROM pg_extension, unnest(extconfig, extcondition) d (relation, condition) WHERE extname = 'incrmodel';
