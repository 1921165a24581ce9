-- The examples of histories, each checked against the rows that it should end with.
SET ROLE regress_incr_user;
CREATE SCHEMA examples;
SET search_path = examples, public;
\set ECHO none
\i examples/clickstream.sql
SELECT oracle('fct_clicks', $$TABLE all_clicks UNION ALL VALUES (9001, timestamptz '2025-06-29 08:00', 7, '/page/1')$$);
\i examples/dimensions.sql
\i examples/moving_orders.sql
SELECT oracle('fct_orders');
SET datestyle = 'ISO';
\i examples/partitioned_sales.sql
SELECT oracle('fct_sales');
SET client_min_messages = warning;
DROP SCHEMA examples CASCADE;
