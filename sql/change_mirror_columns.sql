-- on_schema_change for mirrors.
\pset format unaligned
\pset tuples_only on
SET ROLE regress_incr_user;
CREATE SCHEMA mirror_columns;
SET search_path = mirror_columns, public;
SET client_min_messages = error;

CREATE TABLE src (id int, day date, note varchar(5), gone int);
INSERT INTO src SELECT i, '2025-05-01'::date + i, 'n' || i, i FROM generate_series(0, 29) i;

CREATE FUNCTION columns_of(model regclass) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = model AND attnum > 0 AND NOT attisdropped $$;
CREATE FUNCTION run_all() RETURNS TABLE (model text, status text, columns text) LANGUAGE plpgsql AS $$
BEGIN
    FOR model, status IN SELECT r.model, r.status FROM incr.run(on_error => 'return') r ORDER BY 1 LOOP
        columns := columns_of(model::regclass);
        RETURN NEXT;
    END LOOP;
END $$;

SELECT incr.create_model('m_' || policy, 'SELECT * FROM src', event_time => 'day', unique_key => 'id',
                         config => jsonb_build_object('on_schema_change', policy))
FROM unnest('{full_refresh, ignore, fail, append_new_columns, sync_all_columns}'::text[]) policy;
SELECT DISTINCT status, columns FROM run_all();

-- A new column is filled in every row, not only in new ones.
ALTER TABLE src ADD tax int DEFAULT 0;
INSERT INTO src VALUES (30, '2025-06-01', 'n30', 30, 7);
SELECT * FROM run_all();
SELECT oracle('m_full_refresh'), oracle('m_append_new_columns'), oracle('m_sync_all_columns'),
       oracle('m_ignore', 'SELECT id, day, note, gone FROM src'), (SELECT count(*) FROM m_fail);

-- A column leaves the query.
ALTER TABLE src DROP gone;
SELECT * FROM run_all();
SELECT oracle('m_full_refresh'), oracle('m_sync_all_columns'), count(gone) FROM m_append_new_columns;

-- A full refresh overrides "fail".
SELECT status FROM incr.run_model('m_fail', full_refresh => true);
SELECT oracle('m_fail');

-- Types widen under a view, and narrow only where the table has just the query's.
CREATE VIEW notes AS SELECT id, note FROM m_sync_all_columns;
ALTER TABLE src ALTER id TYPE bigint, ALTER note TYPE varchar(3);
INSERT INTO src VALUES (5000000000, '2025-06-02', 'big', 1);
SELECT * FROM run_all();
SELECT oracle('m_full_refresh'), oracle('m_sync_all_columns'), max(id), columns_of('notes') FROM notes;
UPDATE src SET note = 'new' WHERE id = 3;
SELECT batches, updated FROM incr.run_model('m_sync_all_columns');

-- A type that holds neither rebuilds the mirror.
ALTER TABLE src ALTER tax TYPE text;
SELECT status, message FROM incr.run_model('m_sync_all_columns');
SELECT oracle('m_sync_all_columns'), count(*) FROM notes;

DROP SCHEMA mirror_columns CASCADE;
