-- partition_by: each method, with NULLs, extreme values and rows that move.
SET ROLE regress_incr_user;
CREATE SCHEMA parts;
SET search_path = parts, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CREATE FUNCTION leaves(model regclass) RETURNS TABLE (name name, bounds text, rows bigint)
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT relname, pg_get_expr(relpartbound, c.oid), (SELECT count(*) FROM %s WHERE tableoid = c.oid)
         FROM pg_class c JOIN pg_inherits ON inhrelid = c.oid WHERE inhparent = $1 ORDER BY 1', model)
    USING model;
END $$;
CREATE FUNCTION run(model text) RETURNS TABLE (status text, inserted bigint, updated bigint,
                                               deleted bigint, wrong bigint)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT r.status, r.inserted, r.updated, r.deleted INTO status, inserted, updated, deleted
    FROM incr.run_model(model) r;
    wrong := oracle(model);
    RETURN NEXT;
END $$;

CREATE TABLE src (id int PRIMARY KEY, at timestamptz, day date, n bigint, small smallint, tag text);
INSERT INTO src VALUES
    (1, '2026-01-31 23:30+00', '2026-01-31', 0, 0, 'de'),
    (2, '2026-01-15 12:00+00', '2026-02-01', 99, 99, 'DE'),
    (3, '2026-03-01 00:00+00', '2026-02-01', -1, -1, 'o''brien \ "x"; --'),
    (4, NULL, NULL, NULL, NULL, NULL),
    (5, 'infinity', 'infinity', 9223372036854775807, 32767, ''),
    (6, '-infinity', '-infinity', -9223372036854775808, -32768, 'null'),
    (7, '12026-01-01 00:00+00', '0044-03-15 BC', 9223372036854775805, 32766, 'Köln');

-- A time is cut in the model's zone.  An update moves a row, and makes the partition it needs.
SELECT incr.create_model('by_month', 'SELECT id, at FROM src', unique_key => 'id', config =>
    '{"partition_by": {"field": "at", "granularity": "month"}, "timezone": "Europe/Berlin"}');
SELECT * FROM run('by_month');
SELECT * FROM leaves('by_month');
SELECT incr.create_model('by_day', 'SELECT id, day FROM src', config => '{"partition_by": "day"}');
SELECT * FROM run('by_day');
SELECT * FROM leaves('by_day');

-- Integers, to the ends of their types.
SELECT incr.create_model('by_n', 'SELECT id, n FROM src', unique_key => 'id',
    config => '{"partition_by": {"field": "n", "interval": 100}}');
SELECT * FROM run('by_n');
SELECT * FROM leaves('by_n');
SELECT incr.create_model('by_small', 'SELECT small, id AS c1, id AS tid FROM src',
    config => '{"partition_by": {"field": "small", "interval": 1000000000000000000}}');
SELECT * FROM run('by_small');
SELECT * FROM leaves('by_small');

-- dbt's form.  What lies outside the range shares a partition with NULL.
SELECT incr.create_model('by_range', 'SELECT id, n FROM src', config => '{"partition_by":
    {"field": "n", "data_type": "int64", "range": {"start": -5, "end": 100, "interval": 50}}}');
SELECT * FROM run('by_range');
SELECT * FROM leaves('by_range');
SELECT incr.create_model('by_range', 'SELECT id, n FROM src', config => '{"partition_by":
    {"Field": "N", "interval": "50", "start": -5, "end": 100}}');
SELECT incr.create_model('by_date', 'SELECT id, at FROM src',
    config => '{"partition_by": {"field": "at", "data_type": "DATE"}}');
SELECT incr.create_model('by_date', 'SELECT id, at FROM src',
    config => '{"partition_by": {"field": "at", "granularity": "daily"}}');

-- A list.  Values stay values, and names do not collide, with each other or with a type.
CREATE TYPE by_tag_p_de AS ENUM ();
SELECT incr.create_model('by_tag', 'SELECT id, tag FROM src', unique_key => 'id',
    config => '{"partition_by": "tag"}');
SELECT * FROM run('by_tag');
SELECT * FROM leaves('by_tag');

-- Rows move to new partitions, to old ones, and in and out of the one for NULL.
UPDATE src SET at = '2027-06-01', day = '2027-06-01', n = 250, small = 250, tag = 'fr' WHERE id IN (1, 4);
UPDATE src SET at = NULL, day = NULL, n = NULL, small = NULL, tag = NULL WHERE id = 2;
UPDATE src SET at = '2026-01-02', day = '2026-01-31', n = 5, small = 5, tag = 'de' WHERE id = 5;
DELETE FROM src WHERE id = 3;
INSERT INTO src VALUES (8, '1999-12-31', '1999-12-31', -250, -250, 'it');
SELECT model, r.*
FROM unnest('{by_month, by_day, by_n, by_small, by_range, by_tag}'::text[]) model, run(model) r;

-- Histories: a merged row moves, and the others only add.
CREATE TABLE feed (id int, n int, loaded int);
INSERT INTO feed VALUES (1, 1, 1), (2, NULL, 2);
CREATE VIEW histories AS SELECT unnest('{merge, append, delete+insert, snapshot}'::text[]) AS kind;
SELECT incr.create_model(quote_ident(kind), 'TABLE feed', kind,
    unique_key => CASE WHEN kind <> 'append' THEN 'id' END,
    watermark => CASE WHEN kind <> 'snapshot' THEN 'loaded' END,
    config => '{"partition_by": {"field": "n", "interval": 10}}') FROM histories;
SELECT kind, inserted FROM histories, incr.run_model(quote_ident(kind));
UPDATE feed SET n = nullif(id, 1) * 25, loaded = loaded + 2;
SELECT kind, status FROM histories, incr.run_model(quote_ident(kind));
SELECT tableoid::regclass::text, id, n FROM merge
UNION ALL SELECT tableoid::regclass::text, id, n FROM append
UNION ALL SELECT tableoid::regclass::text, id, n FROM "delete+insert"
UNION ALL SELECT tableoid::regclass::text, id, n FROM snapshot ORDER BY 1, 2;

-- Queries are pruned, and new partitions are guarded.
EXPLAIN (COSTS OFF) SELECT count(*) FROM by_range WHERE n BETWEEN 0 AND 10;
EXPLAIN (COSTS OFF) SELECT count(*) FROM by_day WHERE day = '2027-06-01';
DELETE FROM by_tag_p_fr;

-- Values that are equal share a partition, though they are written differently.
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TABLE odd (amount numeric, ratio float8, code char(3), mood mood, pair int[]);
INSERT INTO odd VALUES (1.0, 0.1::float8 + 0.2, 'ab', 'fine', '{1,2}'), (1.00, 0.3, 'a', 'sad', '{}'),
    ('NaN', 'NaN', 'abc', NULL, '{NULL}'), (2, '-0', 'ab ', 'sad', NULL), (2, 0, NULL, 'sad', '{1,2}');
SELECT field, incr.create_model('odd_' || field, 'TABLE odd', config => jsonb_build_object('partition_by', field))
FROM unnest('{amount, ratio, code, mood, pair}'::text[]) field;
SELECT field, r.wrong, (SELECT count(*) FROM leaves(('odd_' || field || left(r.status, 0))::regclass)) AS partitions
FROM unnest('{amount, ratio, code, mood, pair}'::text[]) field, run('odd_' || field) r;
DELETE FROM odd WHERE ratio <> 0;
SELECT field, r.* FROM unnest('{amount, ratio, code, mood, pair}'::text[]) field, run('odd_' || field) r;

-- Long names that differ only at the end.
SELECT incr.create_model(repeat('m', 62) || i, 'SELECT id, n FROM src', unique_key => 'id',
    config => '{"partition_by": {"field": "n", "interval": 1}}') FROM generate_series(1, 2) i;
SELECT r.* FROM generate_series(1, 2) i, run(repeat('m', 62) || i) r;

-- Another grain, range or method rebuilds the table.
SET client_min_messages = warning;
SELECT FROM incr.alter_model('by_month', '{"partition_by": {"field": "at", "granularity": "year"}}');
SELECT wrong FROM run('by_month');
SELECT bounds, rows FROM leaves('by_month') ORDER BY 1;
SELECT FROM incr.alter_model('by_range', '{"partition_by": {"field": "n", "interval": 50, "start": -5}}');
SELECT wrong FROM run('by_range');
SELECT bounds, rows FROM leaves('by_range') ORDER BY 1;
SELECT FROM incr.alter_model('by_n', '{"partition_by": "n"}');
SELECT wrong FROM run('by_n');
SELECT bounds, rows FROM leaves('by_n') ORDER BY 1;
SELECT incr.create_model('batches', 'SELECT id, day FROM src WHERE day BETWEEN ''2026-01-01'' AND ''2026-12-01''',
    event_time => 'day', config => '{"partition_size": "month"}');
SELECT wrong FROM run('batches');
SELECT bounds, rows FROM leaves('batches') ORDER BY 1;
SELECT FROM incr.alter_model('batches', '{"partition_size": "day"}');
SELECT wrong FROM run('batches');
SELECT bounds, rows FROM leaves('batches') ORDER BY 1;
RESET client_min_messages;

-- Bad input.
CREATE FUNCTION refusal(partition_by jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    RETURN incr.create_model('bad', 'SELECT id, day, tag, to_json(id) AS doc, small FROM src',
                             config => jsonb_build_object('partition_by', partition_by));
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN format(E'%s %s\n  %s', SQLSTATE, SQLERRM, detail);
END $$;
\pset format unaligned
SELECT refusal(value) FROM jsonb_array_elements('[
    "dya", "id, day", 7, "doc", {"granularity": "day"}, {"field": "day", "grain": "day"},
    {"field": "day", "granularity": "fortnightly"}, {"field": "day", "granularity": "hour"},
    {"field": "tag", "granularity": "day"}, {"field": "day", "interval": 7},
    {"field": "day", "interval": "1 month"}, {"field": "id", "interval": 0},
    {"field": "id", "interval": 10, "granularity": "day"}, {"field": "id", "start": 1},
    {"field": "id", "data_type": "int64"}, {"field": "id", "data_type": "date", "interval": 5},
    {"field": "id", "data_type": "geography"}, {"field": "id", "interval": 5, "range": {"interval": 6}},
    {"field": "id", "interval": 5, "start": 9, "end": 9}, {"field": "small", "interval": 5, "start": 40000}]');
\pset format aligned
SELECT incr.create_model('bad', 'TABLE src', event_time => 'day', config => '{"partition_by": "tag"}');

-- A runaway is refused before any partition is made.
CREATE TABLE many AS SELECT generate_series(1, 1001) AS id;
SELECT incr.create_model('runaway', 'TABLE many', config => '{"partition_by": "id"}');
SELECT status, message FROM incr.run_model('runaway', on_error => 'return');
SELECT count(*) FROM leaves('runaway');
SELECT incr.create_model('keyed_runaway', 'TABLE many', unique_key => 'id', config => '{"partition_by": "id"}');
SELECT status, message FROM incr.run_model('keyed_runaway', on_error => 'return');
SELECT count(*) FROM leaves('keyed_runaway');

SET client_min_messages = warning;
DROP SCHEMA parts CASCADE;
