-- Narrows what sqlsmith finds in a database that serves only for it to look at.  Left to the whole
-- catalog, it writes few queries that return rows, and hardly any that return the same ones twice.

-- Materialized views are not among the tables that it would query.
CREATE SCHEMA menu;
CREATE MATERIALIZED VIEW plain_types AS
SELECT unnest('{boolean, integer, bigint, text, date, timestamptz}'::regtype[])::oid AS type;

-- First on its search path, this stands in for the catalog of functions.
CREATE MATERIALIZED VIEW menu.pg_proc AS
SELECT oid, proname, pronamespace, prorettype, proargtypes, proretset, prokind FROM pg_catalog.pg_proc
WHERE proname IN ('abs', 'count', 'date', 'date_larger', 'date_mii', 'date_pli', 'int4', 'int4larger',
                  'int4mi', 'int4pl', 'int8', 'isfinite', 'length', 'max', 'min', 'sum', 'textcat',
                  'timestamptz', 'timestamptz_smaller', 'upper', 'bool_and', 'bool_or')
  AND proargtypes::oid[] || prorettype <@ ARRAY(TABLE plain_types);
GRANT USAGE ON SCHEMA menu TO PUBLIC;
GRANT SELECT ON menu.pg_proc TO PUBLIC;

-- It names the catalog of operators in full, but passes over those that have no result.  Its own
-- look-ups need the second list of types.
UPDATE pg_operator SET oprresult = 0
WHERE NOT ARRAY[oprleft, oprright] <@ ARRAY(TABLE plain_types)
  AND NOT (ARRAY[oprleft, oprright] <@ '{oid, name, text, "\"char\""}'::regtype[]::oid[]
           AND oprname IN ('=', '<>', '!~'))
   OR oprname IN ('@@', '~', '~*', '!~*');
