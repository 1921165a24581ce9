-- Cold rows go from version to version, and a change that would lose them is refused.
\set schema cold_rebuild
\i sql/include/begin.sql

CREATE TABLE events AS
SELECT i AS id, date '2025-12-31' + i AS day, i AS amount, 'n' || i AS note
FROM generate_series(1, 4) i;
CREATE FUNCTION define(columns text, config jsonb DEFAULT '{}') RETURNS text LANGUAGE sql AS $$
    SELECT incr.create_model('fact', format('SELECT %s FROM events', columns),
        config => '{"event_time": "day", "unique_key": "id", "cold_storage": "2 days"}' || config)
$$;
\set now 'as_of => ''2026-01-05'''
\set run 'SELECT status, message FROM incr.run_model(''fact'', :now)'
\set rows 'SELECT string_agg(f::text, '' '' ORDER BY id) AS rows FROM fact f'

-- The option may come after the purge, as long as no run came between.
SELECT define('id, day, amount, note', '{"cold_storage": null}');
SELECT status FROM incr.run_model('fact', :now);
DELETE FROM events WHERE id <= 2;
SELECT define('id, day, amount, note');
SELECT status, message FROM incr.run_model('fact', :now, full_refresh => true);
:rows;

-- New logic, a new column, a wider type and another order, built in two runs.
SELECT define('day, id, amount::bigint * 10 AS amount, note, -id AS extra', '{"max_batches": 1}');
:run;
:run;
:rows;

-- Other partitions, inline.
SELECT define('day, id, amount::bigint * 10 AS amount, note, -id AS extra', '{"partition_size": "none"}');
BEGIN;
:run;
COMMIT;
:rows;
SELECT cold_batches, cold_changes FROM incr.status WHERE model = 'fact';

-- A column that would be lost, a value that would, and other batches.
SELECT define('day, id, amount::bigint * 10 AS amount, -id AS extra');
:run;
SELECT define('day, id, amount::bigint * 10 AS amount, 0 AS note, -id AS extra');
:run;
SELECT define('day, id, amount::bigint * 10 AS amount, note, -id AS extra', '{"batch_size": "week"}');
SELECT reason, method FROM incr.plan('fact', :now);
SELECT status FROM incr.run_model('fact', :now, full_refresh => true);
SELECT incr.create_model('fact', 'SELECT day, id FROM events', 'table', config => '{"cold_storage": null}');
:run;
:rows;

-- The ways out that the hint names.
SELECT define('day, id, amount::bigint * 10 AS amount, note AS remark, -id AS extra');
ALTER TABLE fact RENAME note TO remark;
SELECT status FROM incr.run_model('fact', :now);
:rows;
SELECT define('day, id, amount::bigint * 10 AS amount', '{"on_schema_change": "sync_all_columns"}');
SELECT status FROM incr.run_model('fact', :now);
:rows;

-- A backfill also holds for a version that is half built.
INSERT INTO events VALUES (2, '2026-01-02', 7);
SELECT define('day, id, amount::bigint * 10 AS amount', '{"max_batches": 1}');
SELECT status FROM incr.run_model('fact', :now, full_refresh => true);
SELECT incr.alter_model('fact', jsonb_build_object(
    'cold_storage', current_date - date '2026-01-03' || ' days'));
SELECT updated FROM incr.backfill('fact', '2026-01-02', '2026-01-03');
DELETE FROM events WHERE id = 2;
SELECT define('day, id, amount::bigint * 10 AS amount');
:run;
:rows;

-- A rollback takes along what was frozen since the switch.
SELECT define('day, id, amount::bigint * 100 AS amount', '{"keep_previous": "1 day"}');
SELECT status FROM incr.run_model('fact', :now);
INSERT INTO events VALUES (5, '2026-01-05', 5), (9, '2026-01-09', 9);
\set now 'as_of => ''2026-01-10'''
SELECT status FROM incr.run_model('fact', :now);
DELETE FROM events WHERE id < 9;
SELECT incr.rollback('fact');
SELECT status FROM incr.run_model('fact', :now);
:rows;

-- With all rows back in the source, the batches can get other edges.
SELECT define('day, id, amount::bigint * 10 AS amount', '{"cold_storage": null}');
SELECT deleted FROM incr.backfill('fact', '-infinity', max_delete => 1);
SELECT define('day, id, amount::bigint * 10 AS amount', '{"batch_size": "month", "keep_previous": "1 day"}');
SELECT status FROM incr.run_model('fact', as_of => '2026-03-01');
SELECT oracle('fact');
SELECT incr.rollback('fact');

SELECT incr.drop_model('fact');
RESET ROLE;
SELECT count(*) FROM incr.cold;
DROP SCHEMA cold_rebuild CASCADE;
