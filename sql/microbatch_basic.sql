-- What a microbatch model stores: odd times, macros and vars, partitions and indexes.
\set schema microbatch
\i sql/include/begin.sql

-- Rows with a NULL, infinite, ancient or future time are stored, for each type, tracked or not.
CREATE TABLE odd (id integer, ts timestamptz);
INSERT INTO odd VALUES (1, '2025-05-01 10:00'), (2, NULL), (3, 'infinity'), (4, '-infinity'),
                       (5, '2025-08-01'), (6, '9999-12-31 23:30'), (7, '20000-01-01'),
                       (8, '0044-03-15 BC'), (9, '0001-01-01');
SELECT count(incr.create_model(format('odd_%s_%s', type, tracked),
    format('SELECT id, ts::%s FROM odd', type), event_time => 'ts',
    config => jsonb_build_object('track_changes', tracked, 'timezone', 'Asia/Tokyo')))
FROM unnest('{date,timestamp,timestamptz}'::text[]) type, unnest('{t,f}'::boolean[]) tracked;
CREATE VIEW wrong AS SELECT model FROM incr.models WHERE oracle(model::regclass) <> 0;
SELECT model, status, inserted FROM incr.run(as_of => '2025-05-02');
TABLE wrong;
UPDATE odd SET ts = CASE id WHEN 1 THEN NULL WHEN 2 THEN '2025-09-09' WHEN 3 THEN '2025-05-01'
                            ELSE timestamptz 'infinity' END WHERE id IN (1, 2, 3, 6);
CREATE INDEX ON odd (ts);
SELECT model, status, inserted, deleted FROM incr.run(as_of => '2025-05-02');
TABLE wrong;
-- The future arrives.
DELETE FROM odd WHERE id IN (1, 5);
SELECT model, status, inserted, deleted FROM incr.run(as_of => '2025-10-01');
TABLE wrong;
SELECT bool_and(ok) FROM incr.models, incr.verify(model);
SELECT count(incr.drop_model(model)) FROM incr.models;

-- With begin, earlier rows are left out, and those with no finite time are not.
SELECT incr.create_model('begun', 'TABLE odd', event_time => 'ts', begin => '2025-05-01');
DELETE FROM odd WHERE id = 8;
INSERT INTO odd VALUES (10, NULL), (11, '2025-04-30 23:59');
SELECT status FROM incr.run_model('begun', as_of => '2025-10-01');
SELECT * FROM begun ORDER BY id;
SELECT ok FROM incr.verify('begun');

CREATE TABLE ev (id integer, ts timestamptz, country text);
INSERT INTO ev VALUES (1, '2025-05-01 10:00', 'DE'), (2, '2025-05-02 10:00', 'FR'),
                      (3, '2025-06-02 10:00', 'DE');

-- The window is that of the row's batch, whether the source is read at once or batch by batch.
SELECT incr.create_model('windowed', $$
    SELECT id, ts, incr.window_start() AS since, incr.window_end() AS until,
           incr.run_started_at() AS run FROM ev $$,
    event_time => 'ts', config => '{"timezone": "Europe/Paris"}');
SELECT status FROM incr.run_model('windowed', as_of => '2025-06-03');
SELECT * FROM windowed ORDER BY id;

-- A query may filter by its window itself, and give rows where the source has none.
CREATE INDEX ON ev (ts);
SELECT incr.create_model('counted', $$
    SELECT incr.window_start() AS day, count(*) FROM ev
    WHERE ts >= incr.window_start() AND ts < incr.window_end() $$,
    event_time => 'day', begin => '2025-04-30');
SELECT :counts FROM incr.run_model('counted', as_of => '2025-05-04');
SELECT * FROM counted ORDER BY day;
INSERT INTO ev VALUES (4, '2025-05-01 11:00', 'FR');
SELECT status FROM incr.run_model('counted', as_of => '2025-05-04');
SELECT * FROM counted ORDER BY day;

-- Such a query has no earliest event, so it needs begin.
SELECT incr.create_model('unbegun', query, event_time => 'day') FROM incr.models WHERE model = 'counted';
SELECT status FROM incr.run_model('unbegun', as_of => '2025-05-04');

-- A var comes from the run, else the model, else the fallback; a new value makes all rows stale.
SELECT incr.create_model('chosen', $$
    SELECT id, ts, incr.var('factor', 1) * id AS n FROM ev WHERE country = incr.var('country') $$,
    event_time => 'ts', config => '{"vars": {"country": "DE"}}');
SELECT status FROM incr.run_model('chosen', as_of => '2025-06-03');
SELECT id, n FROM chosen ORDER BY id;
SELECT status FROM incr.run_model('chosen', as_of => '2025-06-03', vars => '{"factor": 1}');
SELECT status FROM incr.run_model('chosen', as_of => '2025-06-03', vars => '{"country": "FR", "factor": 10}');
SELECT id, n FROM chosen ORDER BY id;
SELECT status FROM incr.run_model('chosen', as_of => '2025-06-03', vars => '{"factor": "ten"}');
SELECT id, n FROM chosen ORDER BY id;
SELECT status FROM incr.run_model('chosen', as_of => '2025-06-03', vars => '{"country": "x'' OR true --"}');
SELECT count(*) FROM chosen;
SELECT status FROM incr.run_model('chosen', as_of => '2025-06-03');
SELECT id, n FROM chosen ORDER BY id;

-- A retry takes the vars of the run that failed.
CREATE TABLE parts AS SELECT ts, sign(id - 1)::integer AS v FROM ev;
SELECT incr.create_model('scaled', $$ SELECT ts, incr.var('factor', 1) / v AS n FROM parts $$,
                         event_time => 'ts');
SELECT failed FROM incr.run_model('scaled', vars => '{"factor": 5}', on_error => 'return');
UPDATE parts SET v = 1 WHERE v = 0;
SELECT batches FROM incr.retry('scaled');
SELECT n, count(*) FROM scaled GROUP BY n;

-- Partitions are months unless partition_size says otherwise, and only where there are rows.
CREATE FUNCTION partitioned_by(size text, batch text DEFAULT 'day')
RETURNS TABLE (name name, bounds text) LANGUAGE sql AS $$
    SELECT incr.drop_model(model) FROM incr.models WHERE model = 'p';
    SELECT incr.create_model('p', 'TABLE ev', event_time => 'ts', batch_size => batch,
                             config => jsonb_build_object('partition_size', size));
    SELECT incr.run_model('p', as_of => '2025-09-01');
    SELECT * FROM partitions(to_regclass('p')) WHERE oracle(to_regclass('p')) = 0
$$;
SELECT * FROM partitioned_by(NULL, 'hour');
SELECT * FROM partitioned_by(NULL, 'week');
SELECT * FROM partitioned_by('day');
SELECT * FROM partitioned_by('7 days');
SELECT * FROM partitioned_by('year', 'quarter');
SELECT * FROM partitioned_by('none');
SELECT count(*) FROM p;

-- Declared indexes are on each partition, old and new, and follow the config without a row's rewrite.
SELECT incr.create_model('indexed', 'TABLE ev', event_time => 'ts', config => '{"indexes": [
    {"columns": ["id", "lower(country)"]},
    {"columns": ["id", "ts"], "unique": true, "include": ["country"]},
    {"columns": ["country"], "type": "hash", "where": "id > 1"}]}');
CREATE VIEW indexes AS
SELECT regexp_replace(pg_get_indexdef(indexrelid), 'INDEX .* USING ', '') AS index, indisvalid,
       (SELECT count(*) FROM pg_inherits WHERE inhparent = indexrelid) AS partitions
FROM pg_index WHERE indrelid = to_regclass('indexed') ORDER BY 1;
SELECT status FROM incr.run_model('indexed', as_of => '2025-09-01');
INSERT INTO ev VALUES (5, '2025-08-01', 'IT');
SELECT status FROM incr.run_model('indexed', as_of => '2025-09-01');
TABLE indexes;
CREATE INDEX by_hand ON indexed (country, id);
SELECT incr.alter_model('indexed', '{"indexes": [{"columns": ["id", "lower(country)"]}, {"columns": "ts, id"}]}');
SELECT inserted, updated, deleted FROM incr.run_model('indexed', as_of => '2025-09-01');
TABLE indexes;

-- A full refresh keeps indexes, grants and views.
GRANT SELECT ON indexed TO PUBLIC;
CREATE VIEW mine AS SELECT count(*) FROM indexed;
SELECT status FROM incr.run_model('indexed', full_refresh => true, as_of => '2025-09-01');
TABLE indexes;
SELECT *, has_table_privilege('public', 'indexed', 'SELECT') AS granted FROM mine;

-- Values that are stored out of line, and NULLs, pass through a first build and a diff.
CREATE TABLE wide (ts timestamptz, body text);
INSERT INTO wide SELECT '2025-05-01', string_agg(md5(n::text), '') FROM generate_series(1, 2000) n;
INSERT INTO wide VALUES ('2025-05-01', NULL), ('2025-05-01', NULL);
SELECT incr.create_model('toasted', 'TABLE wide', event_time => 'ts');
SELECT :counts FROM incr.run_model('toasted', as_of => '2025-05-02');
INSERT INTO wide SELECT ts, body || '!' FROM wide;
SELECT :counts FROM incr.run_model('toasted', as_of => '2025-05-02');
TRUNCATE wide;
SELECT length(body) FROM toasted ORDER BY 1;

DROP SCHEMA microbatch CASCADE;
