-- Changing a model's definition: what follows, and what survives.
\set VERBOSITY default
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_rebuild_reader;
SET ROLE regress_incr_user;
CREATE SCHEMA rebuild;
GRANT USAGE ON SCHEMA rebuild TO regress_rebuild_reader;
SET search_path = rebuild, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CREATE TABLE ev (id int, ts timestamptz, k int, v int);
CREATE INDEX ON ev (ts);
INSERT INTO ev SELECT i, '2025-05-01'::timestamptz + i * interval '12 hours', i % 3, i
FROM generate_series(0, 9) i;

CREATE FUNCTION planned(model text) RETURNS TABLE (method text, reason text) LANGUAGE sql
AS $$ SELECT method, reason FROM incr.plan(model) WHERE unit = 0 $$;
CREATE FUNCTION leftovers() RETURNS bigint LANGUAGE sql
AS $$ SELECT count(*) FROM pg_namespace WHERE nspname ~ '^incr_(next|previous)' $$;

-- Every pair of kinds, with a grant, a comment, a view and a materialized view on top.
CREATE TABLE kinds (kind text, config jsonb);
INSERT INTO kinds VALUES
    ('view', '{"strategy": "view"}'),
    ('table', '{}'),
    ('materialized_view', '{"strategy": "materialized_view"}'),
    ('microbatch', '{"event_time": "ts"}'),
    ('keyed', '{"unique_key": "id"}');
CREATE FUNCTION convert(a jsonb, b jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    top oid;
    result text;
BEGIN
    PERFORM incr.create_model('m', 'SELECT id, ts, v FROM ev', config => a), incr.run_model('m');
    GRANT SELECT ON m TO regress_rebuild_reader;
    COMMENT ON COLUMN m.v IS 'the value';
    CREATE VIEW above AS SELECT id, v FROM m;
    CREATE VIEW higher AS SELECT sum(v) FROM above;
    CREATE MATERIALIZED VIEW stored AS SELECT count(*) FROM m;
    top := 'above'::regclass;

    PERFORM incr.create_model('m', 'SELECT v * 2 AS v, ts, id, k FROM ev', config => b);
    PERFORM incr.run_model('m');
    REFRESH MATERIALIZED VIEW stored;
    EXECUTE $q$ SELECT concat_ws(' ', (SELECT relkind FROM pg_class WHERE oid = 'm'::regclass),
        oracle('m'), (TABLE higher), (TABLE stored), 'above'::regclass = $1,
        has_table_privilege('regress_rebuild_reader', 'm', 'SELECT'),
        col_description('m'::regclass, 1), leftovers(),
        (SELECT state FROM incr.status WHERE model = 'm')) $q$ INTO result USING top;
    SET LOCAL client_min_messages = warning;
    PERFORM incr.drop_model('m', cascade => true);
    RETURN result;
END $$;
SELECT format('SELECT %L, %L, convert(%L, %L)', a.kind, b.kind, a.config, b.config)
FROM kinds a, kinds b ORDER BY 1 \gexec

-- Comments, white space, letter case and table aliases are no change.
SELECT incr.create_model('daily', $$SELECT ts::date AS day, sum(v) AS v FROM ev GROUP BY 1$$,
                         event_time => 'day', begin => '2025-05-01');
SELECT status FROM incr.run_model('daily');
SELECT incr.create_model('daily', $$select e.TS::date as day, SUM(e.v) as v -- net
                                    from ev e group by 1$$,
                         event_time => 'day', begin => '2025-05-01');
SELECT count(*) FROM incr.plan('daily');
SELECT status FROM incr.run_model('daily');

-- New logic with the same columns is rebuilt, and the table stays the same table.
SELECT 'daily'::regclass::oid AS daily_oid \gset
CREATE INDEX users_index ON daily (v);
SELECT incr.create_model('daily', $$SELECT ts::date AS day, sum(v + 1) AS v FROM ev GROUP BY 1$$,
                         event_time => 'day', begin => '2025-05-01');
SELECT * FROM planned('daily');
SELECT status, inserted, message FROM incr.run_model('daily');
SELECT oracle('daily'), 'daily'::regclass::oid = :daily_oid, to_regclass('users_index'), leftovers();
UPDATE ev SET v = 10 WHERE id = 0;
SELECT status, batches FROM incr.run_model('daily');
SELECT oracle('daily');

-- A failure leaves the old version serving, and the next run does only the rest.
SELECT incr.create_model('daily', $$SELECT ts::date AS day, sum(100 / (v - 4)) AS v FROM ev GROUP BY 1$$,
                         event_time => 'day', begin => '2025-05-01');
SELECT failed, message FROM incr.run_model('daily', on_error => 'return');
SELECT oracle('daily', 'SELECT ts::date, sum(v + 1) FROM ev GROUP BY 1');
SELECT state, failed, rebuilding FROM incr.status WHERE model = 'daily';
UPDATE ev SET v = 40 WHERE id = 4;
SELECT status, batches FROM incr.retry('daily');
SELECT oracle('daily'), leftovers(), state, rebuilding FROM incr.status WHERE model = 'daily';

-- A rebuild that is no longer wanted is cleared away.
SELECT incr.create_model('daily', $$SELECT ts::date AS day, sum(100 / (v - 5)) AS v FROM ev GROUP BY 1$$,
                         event_time => 'day', begin => '2025-05-01');
SELECT failed FROM incr.run_model('daily', on_error => 'return');
SELECT incr.create_model('daily', $$SELECT ts::date AS day, sum(100 / (v - 4)) AS v FROM ev GROUP BY 1$$,
                         event_time => 'day', begin => '2025-05-01');
SELECT status FROM incr.run_model('daily');
SELECT oracle('daily'), leftovers();

-- max_batches spreads a rebuild over runs, and the switch comes with the last.
SELECT incr.create_model('daily', $$SELECT ts::date AS day, sum(v) AS v FROM ev GROUP BY 1$$,
                         event_time => 'day', begin => '2025-05-01', config => '{"max_batches": 3}');
SELECT inserted FROM incr.run_model('daily');
SELECT oracle('daily');
SELECT inserted FROM incr.run_model('daily');
SELECT oracle('daily'), leftovers();

-- on_definition_change: fail and forward.
SELECT incr.create_model('daily', $$SELECT ts::date AS day, sum(v) * 2 AS v FROM ev GROUP BY 1$$,
                         event_time => 'day', begin => '2025-05-01',
                         config => '{"on_definition_change": "fail"}');
SELECT * FROM planned('daily');
SELECT status, message FROM incr.run_model('daily', on_error => 'return');
SELECT oracle('daily', 'SELECT ts::date, sum(v) FROM ev GROUP BY 1');
SELECT incr.alter_model('daily', '{"on_definition_change": "forward"}');
SELECT * FROM planned('daily');
UPDATE ev SET v = 1 WHERE id = 9;
SELECT status, batches FROM incr.run_model('daily');
SELECT * FROM daily ORDER BY 1;
SELECT old_definition FROM incr.status WHERE model = 'daily';
SELECT status FROM incr.backfill('daily', '2025-05-01', '2025-05-05');
SELECT oracle('daily'), old_definition FROM incr.status WHERE model = 'daily';

-- A changed view or function body beneath the model is a change.
CREATE FUNCTION fee(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 + 1;
CREATE VIEW paid AS SELECT id, ts, v FROM ev;
SELECT incr.create_model('fees', 'SELECT id, fee(v) FROM paid', unique_key => 'id');
SELECT status FROM incr.run_model('fees');
SELECT 'fees'::regclass::oid AS fees_oid \gset
CREATE OR REPLACE FUNCTION fee(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 + 2;
SELECT updated, message FROM incr.run_model('fees');
CREATE OR REPLACE VIEW paid AS SELECT id, ts, v FROM ev WHERE id > 0;
SELECT deleted, message FROM incr.run_model('fees');
SELECT oracle('fees'), 'fees'::regclass::oid = :fees_oid;

-- A new definition that fails for one key changes no key.
SELECT incr.create_model('fees', 'SELECT id, 100 / (v - 5) AS fee FROM paid', unique_key => 'id');
SELECT status, updated FROM incr.run_model('fees', on_error => 'return');
SELECT status, updated FROM incr.run_model('fees', on_error => 'return');
SELECT oracle('fees', 'SELECT id, fee(v) FROM paid');
SELECT incr.drop_model('fees');

-- New partitioning is rebuilt, held back, or refused, as on_configuration_change says.
SELECT incr.create_model('fact', 'SELECT id, ts, v FROM ev', event_time => 'ts');
SELECT status FROM incr.run_model('fact');
SELECT incr.alter_model('fact', '{"partition_size": "day", "on_configuration_change": "fail"}');
SELECT status, message FROM incr.run_model('fact', on_error => 'return');
SELECT incr.alter_model('fact', '{"on_configuration_change": "continue"}');
UPDATE ev SET v = 0 WHERE id = 1;
SELECT status, inserted FROM incr.run_model('fact');
SELECT oracle('fact'), count(*) FROM pg_partition_tree('fact') WHERE isleaf;
SELECT incr.alter_model('fact', '{"on_configuration_change": null}');
SELECT status, message FROM incr.run_model('fact');
SELECT oracle('fact'), count(*) FROM pg_partition_tree('fact') WHERE isleaf;

-- Policies, triggers, column grants and the user's constraints go over to a new relation.
CREATE FUNCTION hello() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE NOTICE 'fired'; RETURN NULL; END $$;
CREATE TRIGGER hello AFTER INSERT ON fact FOR EACH ROW EXECUTE FUNCTION hello();
ALTER TABLE fact ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY,
    ADD CONSTRAINT small CHECK (v < 1000);
CREATE POLICY few ON fact FOR SELECT TO regress_rebuild_reader USING (id < 3);
GRANT SELECT (id) ON fact TO regress_rebuild_reader;
SELECT incr.create_model('fact', 'SELECT k, id, ts, v FROM ev', event_time => 'ts');
SELECT status, message FROM incr.run_model('fact');
UPDATE ev SET v = 2 WHERE id = 1;
SELECT status, inserted FROM incr.run_model('fact');
SELECT conname FROM pg_constraint WHERE conrelid = 'fact'::regclass;
SELECT count(*) FROM fact;
RESET ROLE;
SET ROLE regress_rebuild_reader;
SELECT count(id) FROM fact;
SELECT count(v) FROM fact;
SET ROLE regress_incr_user;
SELECT incr.drop_model('fact');

-- What cannot be carried over is named before anything is built, and nothing is dropped.
SELECT incr.create_model('base', 'SELECT id, k, v FROM ev', unique_key => 'id');
SELECT incr.create_model('middle', 'SELECT id, k FROM base', 'view');
SELECT model, status FROM incr.run() WHERE model IN ('base', 'middle');
CREATE VIEW top AS SELECT k FROM middle;
SELECT incr.create_model('middle', 'SELECT id FROM base', 'view');
SELECT status, message ~ '^view rebuild.top would no longer work: column .*k.* does not exist$' AS says_why
FROM incr.run_model('middle', on_error => 'return');
SELECT incr.create_model('middle', 'SELECT v, k::bigint FROM base', 'view');
SELECT status FROM incr.run_model('middle');
SELECT count(*), pg_typeof(min(k)) FROM top;
-- A rule is not analyzed again as a view is, so a column that it reads keeps its type.
CREATE TABLE ruled (n int);
CREATE RULE reads_top AS ON INSERT TO ruled DO ALSO SELECT max(k) FROM top;
SELECT incr.create_model('middle', 'SELECT v, k::text FROM base', 'view');
SELECT status, message FROM incr.run_model('middle', on_error => 'return');
SELECT pg_typeof(min(k)) FROM top;
DROP TABLE ruled;
SELECT status FROM incr.run_model('middle');
SELECT pg_typeof(min(k)) FROM top;
CREATE TABLE referring (id int REFERENCES base (id));
SELECT incr.create_model('base', 'SELECT id, k, v, ts FROM ev', unique_key => 'id');
SELECT status, inserted, message FROM incr.run_model('base', on_error => 'return');
DROP TABLE referring;
CREATE FUNCTION first_row() RETURNS base LANGUAGE sql AS 'TABLE base';
SELECT status, inserted, message FROM incr.run_model('base', on_error => 'return');
DROP FUNCTION first_row;
SELECT leftovers(), oracle('base', 'SELECT id, k, v FROM ev');
SELECT status FROM incr.run_model('base');
SELECT count(*) FROM top;
DROP VIEW top;
SELECT incr.drop_model('middle');

-- One deploy adds a column to a parent and uses it in a child; the next removes it from both.
SELECT incr.create_model('child', 'SELECT id, v FROM base', unique_key => 'id');
SELECT status FROM incr.run_model('child');
SELECT incr.create_model('base', 'SELECT id, v, -v AS minus FROM ev', unique_key => 'id');
SELECT incr.create_model('child', 'SELECT id, minus FROM base', unique_key => 'id');
SELECT incr.create_model('child_view', 'SELECT id, minus FROM base', 'view');
SELECT model, status FROM incr.run() WHERE model <> 'daily';
SELECT oracle('child'), oracle('child_view');
SELECT incr.create_model('base', 'SELECT id, v FROM ev', unique_key => 'id');
SELECT incr.create_model('child', 'SELECT id, v FROM base', unique_key => 'id');
SELECT incr.create_model('child_view', 'SELECT id, v FROM base', 'view');
SELECT model, status FROM incr.run() WHERE model <> 'daily';
SELECT oracle('child'), oracle('child_view');
SELECT incr.drop_model('child'), incr.drop_model('child_view'), incr.drop_model('base');

-- keep_previous and rollback; names stay as they are through rebuilds.
SELECT incr.create_model('sales', 'SELECT id, v FROM ev', config => '{"keep_previous": "1 day",
    "indexes": ["v"], "constraints": ["CONSTRAINT sales_pk PRIMARY KEY (id)"]}');
SELECT incr.rollback('sales');
SELECT status FROM incr.run_model('sales');
CREATE VIEW total AS SELECT sum(v) FROM sales;
SELECT status FROM incr.run_model('sales', full_refresh => true);
SELECT status FROM incr.run_model('sales', full_refresh => true);
SELECT count(*), count(*) FILTER (WHERE indexname = 'sales_pk') FROM pg_indexes
WHERE schemaname = 'rebuild' AND tablename = 'sales';
TABLE total;
SELECT incr.create_model('sales', 'SELECT id, v * 0 AS v FROM ev', config => '{"keep_previous": "1 day"}');
SELECT status FROM incr.run_model('sales');
TABLE total;
UPDATE ev SET v = v + 100 WHERE id = 2;
SELECT incr.rollback('sales');
TABLE total;
SELECT query FROM incr.models WHERE model = 'sales';
SELECT status, inserted, deleted FROM incr.run_model('sales');
SELECT oracle('sales'), leftovers(), previous IS NOT NULL FROM incr.status WHERE model = 'sales';
SELECT incr.rollback('sales');
TABLE total;
SELECT incr.alter_model('sales', '{"keep_previous": "1 microsecond"}');
SELECT status FROM incr.run_model('sales');
SELECT leftovers();
SELECT incr.alter_model('sales', '{"keep_previous": "1 day"}');
SELECT status FROM incr.run_model('sales', full_refresh => true);
DROP VIEW total;
DROP TABLE sales;
SELECT leftovers();

SET client_min_messages = warning;
DROP SCHEMA rebuild CASCADE;
RESET ROLE;
DROP ROLE regress_rebuild_reader;
