-- incr.status says what is stale or broken, and why, before any run has looked.
\set schema monitor_status
\i sql/include/begin.sql

CREATE VIEW trouble AS SELECT model, state, reason FROM incr.status WHERE reason IS NOT NULL ORDER BY 1;

-- Runs all models, and then counts the rows that are wrong and the models that are not ok.
CREATE FUNCTION run_all(OUT wrong numeric, OUT not_ok bigint) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.run();
    SELECT sum(oracle(model)), count(*) FILTER (WHERE state <> 'ok' OR stale_upstream)
    INTO wrong, not_ok FROM incr.status;
END $$;

CREATE TABLE events (id integer, at timestamptz, n integer) PARTITION BY RANGE (at);
CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM ('2025-01-01') TO ('2025-01-02');
CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM ('2025-01-02') TO ('2025-01-03');
INSERT INTO events VALUES (1, '2025-01-01', 1), (2, '2025-01-02', 1);
CREATE VIEW clean AS SELECT * FROM events WHERE n < 5;
SELECT incr.create_model('facts', 'SELECT id, at, 10 / n AS share FROM clean', event_time => 'at');
SELECT incr.create_model('shown', 'SELECT * FROM facts', 'view');
SELECT incr.create_model('total', 'SELECT sum(share) FROM shown');
TABLE trouble;
SELECT * FROM run_all();

-- A changed row, and the models below.
INSERT INTO events VALUES (3, '2025-01-02', 2);
TABLE trouble;
SELECT model FROM incr.status WHERE stale_upstream ORDER BY 1;
SELECT status FROM incr.run_model('facts');
TABLE trouble;
SELECT * FROM run_all();
CREATE OR REPLACE VIEW trouble AS
SELECT model, state, reason FROM incr.status WHERE reason IS NOT NULL AND model = 'facts';

-- What fires no trigger.
TRUNCATE events_1;
TABLE trouble;
SELECT * FROM run_all();
SELECT tgname AS capture FROM pg_trigger WHERE tgrelid = 'events'::regclass \gset
ALTER TABLE events_2 DISABLE TRIGGER :capture;
TABLE trouble;
ALTER TABLE events_2 ENABLE ALWAYS TRIGGER :capture;
TABLE trouble;
SELECT * FROM run_all();
DROP TRIGGER :capture ON events;
TABLE trouble;
SELECT * FROM run_all();

-- A new partition is no change while it is empty.
CREATE TABLE events_3 PARTITION OF events FOR VALUES FROM ('2025-01-03') TO ('2025-01-04');
TABLE trouble;
CREATE TABLE events_4 AS SELECT 4 AS id, timestamptz '2025-01-04' AS at, 1 AS n;
ALTER TABLE events ATTACH PARTITION events_4 FOR VALUES FROM ('2025-01-04') TO ('2025-01-05');
TABLE trouble;
SELECT * FROM run_all();
ALTER TABLE events DETACH PARTITION events_4;
TABLE trouble;
SELECT * FROM run_all();

-- A view that is defined again in the same words has not changed.
CREATE OR REPLACE VIEW clean AS SELECT * FROM events WHERE n < 2;
TABLE trouble;
SELECT * FROM run_all();
CREATE OR REPLACE VIEW clean AS SELECT * FROM events WHERE n < 2;
TABLE trouble;
DROP VIEW clean;
CREATE VIEW clean AS SELECT * FROM events;
TABLE trouble;
SELECT * FROM run_all();

-- The model's own table, its definition, and a request.
ALTER TABLE facts DISABLE TRIGGER incr_guard;
TABLE trouble;
SELECT * FROM run_all();
SELECT incr.alter_model('facts', '{"lookback": 2}');
TABLE trouble;
SELECT * FROM run_all();
SELECT incr.invalidate('facts');
TABLE trouble;
SELECT * FROM run_all();

-- Failures, and what they mean for those below.
CREATE OR REPLACE VIEW trouble AS
SELECT model, state, reason FROM incr.status WHERE reason IS NOT NULL ORDER BY 1;
INSERT INTO events VALUES (5, '2025-01-01', 0), (6, '2025-01-02', 1);
SELECT count(*) FROM incr.run(on_error => 'return');
TABLE trouble;
DELETE FROM events WHERE id = 5;
SELECT * FROM run_all();
ALTER VIEW clean RENAME TO gone;
SELECT status FROM incr.run_model('facts', on_error => 'return');
TABLE trouble;
ALTER VIEW gone RENAME TO clean;
SELECT * FROM run_all();

-- Another role learns that a model above is stale, but not which or why.
RESET ROLE;
CREATE ROLE regress_monitor_reader;
GRANT USAGE ON SCHEMA monitor_status TO regress_monitor_reader;
GRANT SELECT ON total, trouble TO regress_monitor_reader;
TRUNCATE events;
SELECT version_id FROM incr.model WHERE relation = 'facts'::regclass::oid \gset
SET ROLE regress_monitor_reader;
TABLE trouble;
SELECT incr.why_stale(:version_id) = '' AS hidden, incr.why_stale(-1) IS NULL AS missing;
SELECT * FROM incr.models_below('{NULL}');
SELECT * FROM incr.timeline('facts');
RESET ROLE;
DROP OWNED BY regress_monitor_reader;
DROP ROLE regress_monitor_reader;
SET ROLE regress_incr_user;
SELECT incr.drop_model('facts', cascade => true);

-- A history with a high-water mark does not follow a TRUNCATE of its source.  ONLY leaves children out.
CREATE TABLE base (id integer);
INSERT INTO base VALUES (1);
SELECT incr.create_model('log', 'SELECT * FROM base', watermark => 'id');
SELECT incr.create_model('alone', 'SELECT * FROM ONLY base');
SELECT incr.create_model('family', 'SELECT * FROM base');
SELECT incr.create_model('chancy', 'SELECT random() < 2 AS sure');
SELECT * FROM run_all();
CREATE TABLE child () INHERITS (base);
INSERT INTO child VALUES (2);
TABLE trouble;
SELECT * FROM run_all();
SELECT incr.drop_model('chancy');
TRUNCATE base;
TABLE trouble;
SELECT count(*) FROM incr.run();
TRUNCATE log;
TABLE trouble;

-- A column that is read changes, and one that is not.
SELECT count(*) FROM incr.run();
ALTER TABLE base ADD other integer;
ALTER TABLE base DROP other;
TABLE trouble;
ALTER TABLE base RENAME id TO number;
TABLE trouble;
ALTER TABLE base RENAME number TO id;

-- A dump leaves the source state out.
RESET ROLE;
DELETE FROM incr.source_state WHERE version_id IN (SELECT version_id FROM incr.model WHERE relation = 'log'::regclass::oid);
SET ROLE regress_incr_user;
TABLE trouble;

-- Two tables trade names.
SELECT count(*) FROM incr.run();
ALTER TABLE base RENAME TO old_base;
CREATE TABLE base (id integer);
TABLE trouble;

SELECT count(incr.drop_model(m)) FROM incr.ls() m;

-- A model that reads the date is tracked, and is stale once its midnight has passed.
SELECT incr.create_model('dated', 'SELECT id, current_date AS day FROM old_base');
SELECT status FROM incr.run_model('dated');
SELECT source, tracking LIKE 'tracked%' AS tracked FROM incr.explain('dated');
RESET ROLE;
UPDATE incr.source_state SET link = 0 WHERE kind = 'k';
SET ROLE regress_incr_user;
TABLE trouble;

DROP SCHEMA monitor_status CASCADE;
