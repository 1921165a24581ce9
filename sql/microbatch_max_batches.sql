-- The options max_batches and newest_first.
\set schema microbatch_max_batches
\i sql/include/begin.sql

-- max_batches caps a run, from either end, and the next goes on; with an index and without.
CREATE TABLE days AS SELECT generate_series(timestamptz '2025-05-01', '2025-05-05', '1 day') AS ts;
CREATE FUNCTION capped(config jsonb) RETURNS TABLE (batches bigint, state text, stored text)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM incr.create_model('c', 'TABLE days', event_time => 'ts', config => config);
    FOR run IN 1 .. 4 LOOP
        batches := (incr.run_model('c', as_of => '2025-05-06')).batches;
        state := (SELECT s.state FROM incr.status s WHERE model = 'c');
        stored := (SELECT string_agg(to_char(ts, 'DD'), ' ' ORDER BY ts) FROM c);
        RETURN NEXT;
    END LOOP;
    PERFORM incr.drop_model('c');
END $$;
SELECT * FROM capped('{"max_batches": 2}');
SELECT * FROM capped('{"max_batches": 2, "newest_first": true}');
CREATE INDEX ON days (ts);
SELECT * FROM capped('{"max_batches": 2}');
SELECT * FROM capped('{"max_batches": 2, "newest_first": true}');
-- The batches that lookback reopens must not use up the cap for ever.
SELECT * FROM capped('{"max_batches": 2, "newest_first": true, "track_changes": false}');

DROP SCHEMA microbatch_max_batches CASCADE;
