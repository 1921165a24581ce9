-- A small project with a model of every strategy, in the schema zoo.  The histories' sources keep
-- all their rows, so each model can be compared with its query.
CREATE SCHEMA zoo;
SET search_path = zoo;
SET client_min_messages = warning;

CREATE TABLE ev (id integer, ts timestamptz, k integer, v integer, w integer) PARTITION BY RANGE (ts);
CREATE TABLE ev_early PARTITION OF ev FOR VALUES FROM ('2025-01-01') TO ('2025-02-01');
CREATE TABLE ev_late PARTITION OF ev DEFAULT;
CREATE INDEX ON ev (ts);
CREATE INDEX ON ev (k);
INSERT INTO ev
SELECT n, timestamptz '2025-01-30' + n % 4 * interval '1 day', n % 5, n, n FROM generate_series(0, 39) n;

CREATE TABLE dim AS SELECT k, 'name ' || k AS name FROM generate_series(0, 4) k;

CREATE SEQUENCE seq;
CREATE TABLE item AS
SELECT n AS id, date '2025-01-30' + n % 4 AS day, n AS v, nextval('seq') AS seq FROM generate_series(0, 19) n;
CREATE TABLE log AS SELECT day, v, nextval('seq') AS seq FROM item;

-- In a query, {n} stands for a number, and {more} for a column or for nothing.
CREATE TABLE species (rank serial, name text, query text, config jsonb, variants jsonb);
INSERT INTO species (name, query, config, variants) VALUES
('staged', 'SELECT id, ts, k, v + {n} AS v FROM ev', '{"strategy": "view"}', '[]'),
('inlined', 'SELECT k, v, w + {n} AS w FROM ev', '{"strategy": "ephemeral"}', '[]'),
('facts', 'SELECT id, ts, k, v - {n} AS v {more} FROM staged',
 '{"event_time": "ts", "unique_key": "id"}',
 '[{"partition_size": "day"}, {"indexes": ["k"], "tests": [{"unique": "id"}]}, {"keep_previous": "1 day"}]'),
('daily', 'SELECT date_trunc(''day'', ts) AS day, name, sum(v) + {n} AS v {more}
           FROM facts JOIN dim USING (k) GROUP BY 1, 2',
 '{"event_time": "day"}', '[{"batch_size": "week"}, {"partition_size": "none"}]'),
('ranked', 'SELECT ts, rank() OVER (ORDER BY v, id) + {n} AS place {more} FROM ev',
 '{"event_time": "ts"}', '[{"newest_first": true}, {"pre_hook": "ANALYZE ranked", "post_hook": "ANALYZE ranked"}]'),
('by_key', 'SELECT k, name, count(w) AS events, sum(w) + {n} AS w {more}
            FROM dim LEFT JOIN inlined USING (k) GROUP BY 1, 2',
 '{"unique_key": "k"}', '[{"strategy": "table"}, {"partition_by": "k", "tests": [{"not_null": "k"}]}, {"keep_previous": "1 day"}]'),
('total', 'SELECT sum(v) + {n} AS v {more} FROM daily', '{}', '[{"on_schema_change": "sync_all_columns"}]'),
('cached', 'SELECT k, max(v) + {n} AS v {more} FROM facts GROUP BY k',
 '{"strategy": "materialized_view"}', '[{"unique_key": "k"}, {"strategy": "keyed", "unique_key": "k"}]'),
('merged', 'TABLE item', '{"unique_key": "id", "watermark": "seq"}', '[{"partition_by": "day"}]'),
('appended', 'TABLE log', '{"watermark": "seq"}', '[{"indexes": ["day"], "post_hook": "SELECT 1"}]'),
('replaced', 'TABLE item', '{"strategy": "delete+insert", "unique_key": "id", "watermark": "seq"}',
 '[{"indexes": ["v"]}]'),
('overwritten', 'TABLE log', '{"strategy": "insert_overwrite", "watermark": "seq", "partition_by": "day"}',
 '[{"partition_by": {"field": "day", "granularity": "month"}}]'),
('versions', 'SELECT id, v FROM item', '{"strategy": "snapshot", "unique_key": "id"}',
 '[{"indexes": ["v"]}]');

-- Each number gives another definition.
CREATE FUNCTION define(model text, n integer) RETURNS text LANGUAGE sql SET search_path = zoo AS $$
    SELECT incr.create_model(name,
        replace(replace(query, '{n}', n::text), '{more}', CASE WHEN n % 3 = 2 THEN ', 1 AS more' ELSE '' END),
        config => config || (('[{}]' || variants) -> (n % (jsonb_array_length(variants) + 1))))
    FROM species WHERE name = model
$$;

CREATE FUNCTION define_missing() RETURNS void LANGUAGE plpgsql SET search_path = zoo AS $$
DECLARE
    missing text;
BEGIN
    FOR missing IN SELECT name FROM species WHERE name NOT IN (SELECT model FROM incr.models) ORDER BY rank
    LOOP
        PERFORM define(missing, 0);
    END LOOP;
END $$;

-- The models that differ from their queries.  An ephemeral one is judged by its child.
CREATE FUNCTION wrong_models() RETURNS SETOF text LANGUAGE sql SET search_path = zoo AS $$
    SELECT name FROM species
    WHERE CASE name
          WHEN 'inlined' THEN false
          WHEN 'by_key' THEN public.oracle(name::regclass, (
              SELECT format('WITH inlined AS (%s) %s', i.query, b.query) FROM incr.models i, incr.models b
              WHERE i.model = 'inlined' AND b.model = 'by_key')) > 0
          WHEN 'versions' THEN public.oracle('item', 'SELECT id, day, versions.v, seq
              FROM versions LEFT JOIN item USING (id) WHERE valid_to IS NULL') > 0
          ELSE public.oracle(name::regclass) > 0 END
$$;

SELECT define_missing();
