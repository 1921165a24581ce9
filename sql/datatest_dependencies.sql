-- What a data test reads counts among the parents of its model.
\set schema datatest_dependencies
\i sql/include/begin.sql

CREATE TABLE orders (id integer, customer integer, note text);
INSERT INTO orders VALUES (1, 1, 'a'), (2, 2, 'b');

-- A model that a test's "where" reads is built first, or the test would see no rows.
SET client_min_messages = error;
SELECT incr.create_model('checked', 'TABLE orders', config => '{"tests":
    {"accepted_values": "note", "values": ["a"], "where": "id IN (SELECT id FROM chosen)"}}');
SET client_min_messages = warning;
SELECT incr.create_model('chosen', 'TABLE orders');
SELECT model, status, inserted FROM incr.run('checked chosen', on_error => 'return');

DROP SCHEMA datatest_dependencies CASCADE;
