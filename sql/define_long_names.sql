-- The partitions and indexes of models whose names are as long as a name can be.
\set schema define_long_names
\i sql/include/begin.sql

CREATE TABLE ev (id integer, ts timestamptz, v integer DEFAULT 1);
CREATE INDEX ON ev (ts);
INSERT INTO ev VALUES (1, '2025-05-02 10:00', 1), (2, '2025-05-03 10:00', 0), (3, '2025-05-04 10:00', 1);

-- Names of 63 bytes that differ in the last, also where the cut falls inside a character.
CREATE TABLE long_names AS
SELECT stem || suffix AS name
FROM unnest(ARRAY[repeat('m', 62), repeat('é', 31)]) stem, unnest(ARRAY['a', 'b']) suffix;
SELECT incr.create_model(name, 'TABLE ev', event_time => 'ts', unique_key => 'id', config =>
    '{"partition_size": "day", "indexes": [{"columns": ["v"]}, {"columns": ["v", "id"]}]}')
FROM long_names;
SELECT octet_length(name), :counts FROM long_names, incr.run_model(name, as_of => '2025-05-05');
SELECT (SELECT count(*) FROM partitions(name::regclass)) AS partitions, oracle(name::regclass),
       (SELECT bool_and(indisvalid) FROM pg_index WHERE indrelid = name::regclass) AS indexed
FROM long_names;

DROP SCHEMA define_long_names CASCADE;
