-- A pre_hook can load the model's source, and the same run takes the rows.
\set schema hooks_load_source
\i sql/include/begin.sql

CREATE TABLE landing (id int, day date);
CREATE TABLE strategies (name text, config jsonb);
INSERT INTO strategies VALUES
    ('whole', '{}'), ('keyed', '{"unique_key": "id"}'), ('batched', '{"event_time": "day"}'),
    ('refreshed', '{"strategy": "materialized_view"}'),
    ('merged', '{"strategy": "merge", "unique_key": "id"}'),
    ('appended', '{"strategy": "append", "unique_key": "id", "watermark": "day"}');
DO $$
DECLARE s strategies;
BEGIN
    FOR s IN TABLE strategies LOOP
        EXECUTE format('CREATE TABLE %s_source (id int PRIMARY KEY, day date)', s.name);
        PERFORM incr.create_model(s.name, format('TABLE %s_source', s.name), config => s.config ||
            jsonb_build_object('pre_hook', format('INSERT INTO %s_source TABLE landing ON CONFLICT DO NOTHING', s.name)));
    END LOOP;
END $$;
\set run 'SELECT model, status, inserted, oracle(model, ''TABLE landing'') FROM incr.run(''hooks_load_source.*'') ORDER BY 1'

INSERT INTO landing VALUES (1, '2026-01-10');
:run;

-- One day there is nothing to load.  Rows that land later still arrive, late ones too.
:run;
INSERT INTO landing VALUES (2, '2026-01-11'), (3, '2026-01-01');
:run;
INSERT INTO landing VALUES (4, '2026-01-02');
BEGIN;
:run;
COMMIT;
SELECT model, reason FROM incr.status WHERE state <> 'ok' ORDER BY 1;

-- The hook may also empty the source first.
SELECT incr.alter_model('keyed', '{"pre_hook": ["TRUNCATE keyed_source", "INSERT INTO keyed_source TABLE landing"]}');
DELETE FROM landing WHERE id = 1;
SELECT deleted, oracle('keyed', 'TABLE landing') FROM incr.run_model('keyed');

DROP SCHEMA hooks_load_source CASCADE;
