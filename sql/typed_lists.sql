-- Lists in options, whose items must not disturb each other.
\set schema typed_lists
\i sql/include/begin.sql

CREATE TABLE ev (id integer, seq integer, day date);
INSERT INTO ev VALUES (1, 1, '2025-05-01'), (1, 3, '2025-05-01'), (1, 2, '2025-05-01');

-- A comment ends with its item, and dashes in a string are no comment.
SELECT incr.create_model('latest', 'TABLE ev', unique_key => 'id', config => $$
    {"dedup_order_by": ["day DESC -- it's the day", "day::text = '--'", "seq DESC -- last"]}$$);
SELECT config -> 'dedup_order_by' AS ordering FROM incr.models WHERE model = 'latest';
SELECT status FROM incr.run_model('latest');
SELECT seq FROM latest;

-- A test without a name gets the first number that is free.
SELECT incr.create_model('tested', 'TABLE ev', config => '{"tests": [
    {"not_null": "id"}, {"not_null": "id", "where": "seq = 1"}, {"not_null": "seq"},
    {"not_null": "id", "where": "seq = 2"}, {"not_null": "day", "name": "not_null_id_2"}]}');
SELECT status FROM incr.run_model('tested');
SELECT test FROM incr.test('tested');

DROP SCHEMA typed_lists CASCADE;
