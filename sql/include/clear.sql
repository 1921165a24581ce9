\set ECHO none
-- Empties the file's schema and starts again, for cases that need other tables than those above.

RESET ROLE;
SET client_min_messages = warning;
DROP SCHEMA :schema CASCADE;
\pset format aligned
\pset tuples_only off
\i sql/include/begin.sql
