-- A length of time, a date or a strategy that could mean two things is refused.
\set schema define_ambiguous
\i sql/include/begin.sql
\pset format unaligned

CREATE TABLE s AS SELECT i AS id, 1 AS v, now() - i * interval '1 day' AS ts FROM generate_series(0, 99) i;

-- Runs a statement that gives one text, and undoes it.  Gives that text, or the error.
CREATE FUNCTION try(statement text, OUT result text) LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE statement INTO result;
    RAISE no_data_found;
EXCEPTION
    WHEN no_data_found THEN
    WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
        result := concat_ws(' / ', SQLERRM, nullif(detail, ''));
END $$;
CREATE FUNCTION stored(option text, value jsonb) RETURNS text LANGUAGE sql AS $$
    SELECT try(format($q$SELECT incr.alter_model('m', %L); SELECT config ->> %L FROM incr.models WHERE model = 'm'$q$,
                      jsonb_build_object(option, value), option))
$$;
SELECT incr.create_model('m', 'TABLE s', event_time => 'ts', config => '{"partition_size": "day"}');

-- Six months are not six minutes, after which all partitions but one would be dropped.
SELECT incr.alter_model('m', '{"cold_storage": {"after": "6M", "action": "drop"}}');
SELECT incr.alter_model('m', '{"cold_storage": {"after": "6 months", "action": "drop"}}');
SELECT status FROM incr.run_model('m');
SELECT count(*) FROM m;
SELECT incr.alter_model('m', '{"cold_storage": null}');

SELECT typed, stored('keep_previous', to_jsonb(typed))
FROM unnest(ARRAY['6M', '6m', '18 m', '1y6m', '6m 2d', '1h30', '1,5 hours', '2 days 3', '1-2 days', '1:30 min',
                  '90', '6 mon', '6 MIN', '1h30m', '1H 30M', '5m30s', 'P6M', 'PT6M', '1 02:00', '1:30 hours',
                  '1.5 hours', '0']) typed;
SELECT stored(option, value)
FROM (VALUES ('batch_size', '"1M"'::jsonb), ('batch_size', '"3m"'), ('batch_size', '"30M"'), ('batch_size', '"30m"'),
             ('partition_size', '"1M"'), ('grace', '"2M"'), ('expires_after', '"24m"'),
             ('max_staleness', '"1M"'), ('max_staleness', '"5m"'), ('refresh_interval', '"1M"'),
             ('refresh_interval', '"5m"'), ('tests', '{"freshness": "1M"}'),
             ('filter_sources', '{"s": {"event_time": "ts", "before": "1M"}}'),
             ('partition_by', '{"field": "ts", "granularity": "3M"}'),
             ('cold_storage', '{"after": "1 day", "After": "1 year"}')) t (option, value);
RESET ROLE;
SET incr.history_retention = '120M';
SET incr.history_retention = '1y6m';
SET ROLE regress_incr_user;

-- A year has four digits.
SELECT typed, stored('begin', to_jsonb(typed))
FROM unnest(ARRAY['26-01-31', '31/01/26', '1/1/26', 'Jan 31 26', '260131', '1/31/26 1400', '226-01-31', '11/01/2026',
                  '31/01/2026', 'Jan 31, 2026', '20260131', '2025-12-31 24:00', '2026-01-01 01:00+09', '0026-01-31']) typed;
SELECT try(format('SELECT count(*) FROM incr.%s', call))
FROM unnest(ARRAY[$$run_model('m', as_of => '26-01-31')$$, $$backfill('m', '26-01-30', '2026-01-31')$$,
                  $$invalidate('m', '2026-01-30', '31/1/26')$$, $$timeline('m', '26-01-31')$$,
                  $$verify('m', '26-01-31')$$, $$plan('m', as_of => '26-01-31')$$,
                  $$run_model('m', as_of => 'Today 10:00')$$]) call;

-- The strategies of dbt's snapshots need their columns.
SELECT try(format($$SELECT incr.create_model('v', 'TABLE s', %L, 'id', config => %L)$$, strategy, config))
FROM (VALUES ('check', '{"updated_at": "ts"}'), ('Check', '{}'), ('timestamp', '{}'),
             ('snapshot', '{"materialized": "timestamp", "check_cols": "v"}'),
             ('timestamp', '{"updated_at": "ts", "check_cols": "v"}'),
             ('timestamp', '{"updated_at": "ts", "valid_to_current": "date ''2026-01-01'' + 36500"}'),
             ('check', '{"check_cols": "v", "snapshot_meta_column_names": {"valid_to": "a", "dbt_valid_to": "b"}}'),
             ('timestamp', '{"updated_at": "ts"}'), ('check', '{"check_exclude": "ts"}')) t (strategy, config);
SELECT incr.create_model('v', 'TABLE s', 'timestamp', 'id', config => '{"updated_at": "ts"}');
SELECT incr.alter_model('v', '{"strategy": "check"}');
SELECT incr.alter_model('v', '{"strategy": "check", "check_cols": "all"}');
SELECT status FROM incr.run_model('v');
UPDATE s SET v = 2 WHERE id = 1;
SELECT status FROM incr.run_model('v');
SELECT v.v FROM v WHERE id = 1 AND valid_to IS NULL;

DROP SCHEMA define_ambiguous CASCADE;
