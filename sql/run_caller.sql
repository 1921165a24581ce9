-- A model's rows depend neither on who runs it, nor on the settings of that session.
\set schema run_caller
\i sql/include/begin.sql
SET client_min_messages = error;
\set VERBOSITY terse

CREATE TABLE s AS SELECT 1 AS id, text 'running dogs' AS body;
CREATE FUNCTION region() RETURNS text STABLE LANGUAGE plpgsql
    AS $$BEGIN RETURN coalesce(nullif(current_setting('app.region', true), ''), 'eu'); END$$;
CREATE TABLE seen (region text, who name);
SELECT incr.create_model('words', 'SELECT id, to_tsvector(body) AS words FROM s', unique_key => 'id');
SELECT incr.create_model('session', $$
    SELECT coalesce(current_setting('app.region', true), 'none') AS direct, region(),
           session_user AS who, current_user AS acting, current_setting('application_name') AS application,
           inet_client_port() AS port, current_setting('timezone_abbreviations') AS abbreviations $$,
    config => $${"post_hook": "INSERT INTO seen VALUES (region(), session_user)",
                 "tests": [{"name": "same", "sql": "SELECT FROM slice WHERE region <> region() OR who <> session_user"}]}$$);
SELECT model, status FROM incr.run('words session') ORDER BY 1;
TABLE session;

-- Inline, in a small run and in a worker.  Verifying and testing see the same.
SET default_text_search_config = simple;
SET app.region = 'us';
SET timezone_abbreviations = 'India';
INSERT INTO s VALUES (2, 'running dogs');
BEGIN;
SELECT model, status, inserted, deleted FROM incr.run('words session') ORDER BY 1;
SELECT current_setting('app.region') AS callers_own, current_setting('default_text_search_config');
COMMIT;
INSERT INTO s VALUES (3, 'running dogs');
SELECT status FROM incr.run_model('words');
SELECT inserted, deleted FROM incr.run_model('session');
SELECT words, count(*) FROM words GROUP BY 1;
SELECT * FROM seen GROUP BY 1, 2;
SELECT model, ok FROM unnest('{words,session}'::text[]) model, incr.verify(model);
SELECT status FROM incr.test('session');

-- A row policy that reads a variable.
RESET ROLE;
CREATE TABLE sales AS SELECT * FROM (VALUES (1, 'eu'), (2, 'us')) v (id, region);
ALTER TABLE sales ENABLE ROW LEVEL SECURITY;
CREATE POLICY by_region ON sales USING (region = coalesce(current_setting('app.region', true), 'eu'));
GRANT SELECT, TRIGGER ON sales TO regress_incr_user;
SET ROLE regress_incr_user;
SELECT incr.create_model('own_sales', 'TABLE sales', unique_key => 'id');
BEGIN;
SELECT status FROM incr.run_model('own_sales');
COMMIT;
TABLE own_sales;

-- Where the caller cannot be hidden, the run is refused.  A worker does not have the variable.
CREATE FUNCTION raw_region() RETURNS text STABLE LANGUAGE sql
    AS $$SELECT coalesce(current_setting('app.region', true), 'eu')$$;
CREATE FUNCTION login() RETURNS name STABLE LANGUAGE sql AS 'SELECT session_user';
SELECT incr.create_model('raw', 'SELECT raw_region()');
SELECT incr.create_model('login', 'SELECT login()');
BEGIN;
SELECT incr.run_model('raw');
ROLLBACK;
SELECT status FROM incr.run_model('raw');
TABLE raw;
SELECT incr.run_model('login');

-- What ALTER ROLE gives the caller does not count, and what it gives the owner does.
RESET ROLE;
CREATE ROLE regress_incr_caller LOGIN IN ROLE regress_incr_user;
ALTER ROLE regress_incr_caller SET app.region = 'us';
ALTER ROLE regress_incr_caller SET default_text_search_config = simple;
ALTER ROLE regress_incr_caller SET timezone_abbreviations = 'India';
INSERT INTO s VALUES (4, 'running dogs');
\set superuser :USER
\c - regress_incr_caller
SET search_path = run_caller, public;
SET incr.small_run_time = 0;
SELECT model, status, inserted, deleted FROM incr.run('words session own_sales') ORDER BY 1;
SELECT words, count(*) FROM words GROUP BY 1;
\c - :superuser
SET search_path = run_caller, public;
ALTER ROLE regress_incr_user IN DATABASE :"DBNAME" SET app.region = 'us';
ALTER ROLE regress_incr_user IN DATABASE :"DBNAME" SET default_text_search_config = simple;
SELECT model, message FROM incr.run('words own_sales') ORDER BY 1;
SELECT words, count(*) FROM words GROUP BY 1;
TABLE own_sales;

ALTER ROLE regress_incr_user IN DATABASE :"DBNAME" RESET ALL;
SET client_min_messages = error;
DROP SCHEMA run_caller CASCADE;
DROP ROLE regress_incr_caller;
