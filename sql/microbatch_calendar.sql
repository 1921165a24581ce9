-- Properties of the batch calendar, on seeded random times around awkward changes of the clock.
\set schema calendar
\i sql/include/begin.sql

CREATE TABLE zones (zone text, change timestamptz);
INSERT INTO zones VALUES
    ('UTC', '2024-02-29 12:00'),
    ('America/New_York', '2025-03-09 07:00'),
    ('Europe/Berlin', '2025-10-26 01:00'),
    ('Asia/Kathmandu', '2024-12-31 18:15'),
    ('America/Sao_Paulo', '2018-11-04 03:00'),      -- skips midnight
    ('America/Sao_Paulo', '2018-02-18 02:00'),      -- repeats the hour before midnight
    ('America/Havana', '2024-11-03 05:00'),         -- repeats midnight
    ('Australia/Lord_Howe', '2025-04-05 15:00'),    -- goes back half an hour
    ('Australia/Lord_Howe', '2025-10-04 15:30'),
    ('Pacific/Apia', '2011-12-30 10:00'),           -- skips a whole day
    ('Europe/London', '1968-02-18 02:00');          -- before the epochs of Unix and PostgreSQL

CREATE TABLE sizes (size text, length interval);
INSERT INTO sizes VALUES
    ('15 minutes', '15 minutes'), ('hour', '1 hour'), ('90 minutes', '90 minutes'),
    ('6 hours', '6 hours'), ('day', '1 day'), ('3 days', '3 days'), ('week', '7 days'),
    ('month', '1 month'), ('quarter', '3 months'), ('year', '1 year');

CREATE TABLE ev (ts timestamptz);
CREATE INDEX ON ev (ts);
CREATE TABLE checks (zone text, size text, rows bigint, compared bigint, fault text);

-- Where the server says that the batch of a time starts, or NULL where it has no say.
CREATE FUNCTION server_edge(ts timestamptz, s sizes, zone text) RETURNS timestamptz
LANGUAGE sql AS $$
    SELECT CASE
        -- Of two midnights date_trunc gives the second, even for a time before it.
        WHEN zone = 'America/Havana' AND s.size IN ('day', '3 days') THEN NULL
        WHEN zone = 'Australia/Lord_Howe' AND s.size = 'hour' THEN NULL
        WHEN s.size ~ '^[a-z]' THEN date_trunc(s.size, ts, zone)
        WHEN s.size = '15 minutes' OR zone = 'UTC' THEN date_bin(s.length, ts, '1901-01-07')
            + CASE s.size WHEN '3 days' THEN (date '2001-01-01' - '1901-01-07') % 3 ELSE 0 END
              * interval '24 hours'
    END
$$;

CREATE FUNCTION fault(s sizes, zone text) RETURNS text LANGUAGE sql AS $$
    WITH b AS MATERIALIZED (
        SELECT *, lag(batch_end) OVER (ORDER BY batch_start) AS previous_end
        FROM incr.batches WHERE model = 'm')
    SELECT CASE
        WHEN EXISTS (SELECT FROM b WHERE batch_start >= batch_end) THEN 'a batch is empty'
        WHEN EXISTS (SELECT FROM b WHERE batch_start <> previous_end) THEN 'batches do not tile'
        WHEN EXISTS (SELECT FROM b WHERE row_count > 0 AND batches <> 1) THEN 'batches are joined'
        WHEN EXISTS (SELECT FROM ev WHERE 1 <> (SELECT count(*) FROM b
                                                WHERE ts >= batch_start AND ts < batch_end))
            THEN 'a row is not in one batch'
        WHEN EXISTS (SELECT FROM b WHERE row_count <> (SELECT count(*) FROM ev
                                                       WHERE ts >= batch_start AND ts < batch_end))
            THEN 'a count is wrong'
        WHEN oracle(to_regclass('m')) <> 0 THEN 'the rows are wrong'
        ELSE (SELECT format('%s is in the batch from %s', ts, batch_start)
              FROM ev JOIN b ON ts >= batch_start AND ts < batch_end
              WHERE batch_start <> server_edge(ts, s, zone) LIMIT 1)
    END
$$;

CREATE PROCEDURE try_all() LANGUAGE plpgsql AS $$
DECLARE
    z zones;
    s sizes;
BEGIN
    FOR z IN TABLE zones LOOP
        FOR s IN TABLE sizes LOOP
            INSERT INTO ev SELECT z.change + (random() - 0.5) * 8 * s.length FROM generate_series(1, 20);
            INSERT INTO ev SELECT z.change + n * interval '30 minutes' FROM generate_series(-2, 2) n;
            PERFORM incr.create_model('m', 'SELECT ts FROM ev', event_time => 'ts',
                batch_size => s.size,
                config => jsonb_build_object('timezone', z.zone, 'track_changes', false));
            PERFORM incr.run_model('m', as_of => z.change + 5 * s.length + '1 hour');

            -- Rows on each edge, and just before it, must stay on their sides.
            INSERT INTO ev SELECT unnest(ARRAY[batch_start, batch_end - interval '1 us'])
            FROM incr.batches WHERE model = 'm';
            PERFORM incr.invalidate('m');
            PERFORM incr.run_model('m', as_of => z.change + 5 * s.length + '1 hour');

            INSERT INTO checks
            SELECT z.zone, s.size, count(*), count(server_edge(ts, s, z.zone)), fault(s, z.zone) FROM ev;
            PERFORM incr.drop_model('m');
            TRUNCATE ev;
            COMMIT;
        END LOOP;
    END LOOP;
END $$;

SELECT setseed(0.2013);
CALL try_all();
SELECT zone, size, fault FROM checks WHERE fault IS NOT NULL;
SELECT count(*) AS checks, min(rows) > 25 AS had_rows, count(*) FILTER (WHERE compared > 0) AS compared
FROM checks;

DROP SCHEMA calendar CASCADE;
