-- Partitions, versions, sandbox copies and a view that is made again show no more than the model.
CREATE ROLE regress_copies_reader;
CREATE ROLE regress_copies_all IN ROLE pg_read_all_data;
CREATE ROLE regress_copies_developer;
\set schema rights_copies
\i sql/include/begin.sql
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA rights_archive;
CREATE SCHEMA rights_dev;
GRANT ALL ON SCHEMA rights_copies, rights_archive, rights_dev TO PUBLIC;
GRANT USAGE ON SCHEMA rights_copies TO regress_copies_reader;

-- The relations of that name or its partitions in which a role finds another tenant's rows.
CREATE FUNCTION open_to(role name, model text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    relations text[] := ARRAY(SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class
        WHERE relname ~ ('^' || model || '(_|$)') AND relkind IN ('r', 'p', 'v', 'm')
          AND relnamespace::regnamespace::text ~ '^(rights_|incr_)' ORDER BY 1);
    caller name := current_user;
    relation text;
    shown text[] := '{}';
    leaks boolean;
BEGIN
    PERFORM set_config('role', role, true);
    FOREACH relation IN ARRAY relations LOOP
        BEGIN
            EXECUTE format('SELECT bool_or(tenant = ''another'') FROM %s', relation) INTO leaks;
            shown := shown || CASE WHEN leaks THEN ARRAY[regexp_replace(relation, '^rights_copies.|_\d+(?=\.)', '')] END;
        EXCEPTION WHEN insufficient_privilege THEN
        END;
    END LOOP;
    PERFORM set_config('role', caller, true);
    RETURN format('%s of %s', shown, cardinality(relations));
END $$;
\set reader 'SELECT open_to(''regress_copies_reader'', '
\set all 'SELECT open_to(''regress_copies_all'', '

CREATE TABLE s (day date, tenant text, v text DEFAULT '1');
INSERT INTO s SELECT day::date, tenant
FROM unnest('{2026-01-01, 2026-02-01, NULL}'::text[]) day, unnest('{regress_copies_reader, another}'::text[]) tenant;

-- Partitions, the default one and a detached one too.  No run comes between a change and the look.
SELECT incr.create_model('m', 'TABLE s', event_time => 'day', config => '{"partition_size": "month",
    "cold_storage": {"after": "30 days", "action": "detach", "schema": "rights_archive"}}');
SELECT status FROM incr.run_model('m', as_of => '2026-03-15');
GRANT SELECT ON ALL TABLES IN SCHEMA rights_archive TO regress_copies_reader;
:reader 'm');
GRANT SELECT ON ALL TABLES IN SCHEMA rights_copies, rights_archive TO regress_copies_reader;
:reader 'm');
REVOKE SELECT ON m FROM regress_copies_reader;
:reader 'm');
GRANT SELECT ON ALL TABLES IN SCHEMA rights_copies, rights_archive TO regress_copies_reader;
ALTER TABLE m ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON m USING (tenant = current_user);
:reader 'm');
:all 'm');
GRANT SELECT ON ALL TABLES IN SCHEMA rights_copies, rights_archive TO regress_copies_reader;
GRANT SELECT ON m_undated TO regress_copies_reader;
:reader 'm');

-- A new partition is closed from the start, and the model's own rows are still there to be read.
INSERT INTO s VALUES ('2026-03-01', 'another');
SELECT status FROM incr.run_model('m', as_of => '2026-03-15');
:all 'm');
SELECT count(*) FROM m_p20260301;
SET ROLE regress_copies_reader;
SELECT tenant, count(*) FROM m GROUP BY 1;
SET ROLE regress_incr_user;
ALTER TABLE m DISABLE ROW LEVEL SECURITY;
:all 'm');

-- A grant that names a detached partition stays, until the model is taken from that role.
GRANT SELECT ON rights_archive.m_p20260101 TO regress_copies_developer;
REVOKE ALL ON m FROM regress_copies_reader;
SELECT open_to('regress_copies_developer', 'm');
REVOKE ALL ON m FROM regress_copies_developer;
SELECT open_to('regress_copies_developer', 'm');

-- Grants that were passed on go too, and the partitions of a new owner are not the old one's.
GRANT SELECT ON m, m_undated TO regress_copies_developer WITH GRANT OPTION;
SET ROLE regress_copies_developer;
GRANT SELECT ON m, m_undated TO regress_copies_reader;
:reader 'm');
REVOKE SELECT ON m FROM regress_copies_reader;
:reader 'm');
RESET ROLE;
ALTER TABLE m OWNER TO regress_copies_developer;
SELECT open_to('regress_incr_user', 'm');
DROP TABLE m, rights_archive.m_p20260101;
SELECT count(*) FROM incr.detached_partition WHERE relation::oid NOT IN (SELECT oid FROM pg_class);
SET ROLE regress_incr_user;

-- Default privileges do not open a next version, whose rebuild stops half way, or a previous one.
ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO regress_copies_reader;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO regress_copies_reader;
UPDATE s SET v = 'x' WHERE day = '2026-02-01';
SELECT incr.create_model('halted', 'SELECT day, tenant FROM s', event_time => 'day');
SELECT status FROM incr.run_model('halted');
SELECT incr.create_model('halted', 'SELECT day, tenant, v::int FROM s', event_time => 'day');
SELECT status FROM incr.run_model('halted', on_error => 'return');
SELECT open_to('regress_copies_reader', 'halted') ~ 'incr_next', open_to('regress_copies_all', 'halted') ~ 'incr_next';
ALTER TABLE halted ENABLE ROW LEVEL SECURITY;
SELECT open_to('regress_copies_reader', 'halted') ^@ '{}', open_to('regress_copies_all', 'halted') ^@ '{}';

-- The previous version does not keep a policy that the model has lost, and a rollback has today's.
SELECT incr.create_model('kept', 'SELECT tenant, v FROM s', config => '{"keep_previous": "1 day"}');
ALTER TABLE kept ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON kept USING (true);
SELECT status FROM incr.run_model('kept');
SELECT incr.create_model('kept', 'SELECT tenant FROM s', config => '{"keep_previous": "1 day"}');
SELECT status FROM incr.run_model('kept');
:reader 'kept');
ALTER POLICY own ON kept USING (tenant = current_user);
:all 'kept');
SELECT incr.rollback('kept');
:all 'kept');
SET ROLE regress_copies_reader;
SELECT tenant, count(v) FROM kept GROUP BY 1;
SET ROLE regress_incr_user;

-- A view that is made again has its options, and no grant that was revoked.
CREATE PROCEDURE load() LANGUAGE plpgsql SET client_min_messages = warning AS $$ BEGIN
    DROP TABLE IF EXISTS loaded CASCADE;
    CREATE TABLE loaded AS TABLE s;
    ALTER TABLE loaded ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON loaded USING (tenant = current_user);
END $$;
CALL load();
SELECT incr.create_model('remade_invoker', 'TABLE loaded', 'view'),
       incr.create_model('remade_revoked', 'TABLE loaded', 'view'),
       incr.create_model('remade_stored', 'TABLE loaded', 'materialized_view'),
       incr.create_model('remade_open', 'TABLE loaded', 'view');
ALTER VIEW remade_invoker SET (security_invoker, security_barrier);
REVOKE ALL ON remade_revoked, remade_stored FROM regress_copies_reader;
CALL load();
CALL load();
SELECT DISTINCT status FROM incr.run('remade*');
:reader 'remade');
SELECT reloptions FROM pg_class WHERE oid = 'remade_invoker'::regclass;
ALTER DEFAULT PRIVILEGES REVOKE USAGE ON SCHEMAS FROM regress_copies_reader;
ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM regress_copies_reader;

-- A copy in a sandbox follows production, though it has another owner, before and after it is made.
\set granted '{"grants": {"select": ["regress_copies_reader"]}, "partition_size": "year"}'
GRANT SELECT ON s TO regress_copies_developer;
SELECT incr.create_model(name, 'TABLE s', event_time => 'day', config => :'granted')
FROM unnest('{early, late}'::text[]) name;
SELECT DISTINCT status FROM incr.run('early late');
ALTER TABLE early ENABLE ROW LEVEL SECURITY;
SET ROLE regress_copies_developer;
SET incr.sandbox = 'rights_dev';
SELECT incr.create_model(name, 'TABLE s', event_time => 'day', config => :'granted')
FROM unnest('{early, late}'::text[]) name;
SELECT DISTINCT status FROM incr.run('early late');
:reader 'early');
:all 'early');
:reader 'late');
SET ROLE regress_incr_user;
REVOKE SELECT ON late FROM regress_copies_reader;
:reader 'late');
SET ROLE regress_copies_developer;
SELECT DISTINCT status FROM incr.run('early late');
:reader 'late');
SET ROLE regress_incr_user;
ALTER TABLE late ENABLE ROW LEVEL SECURITY;
:all 'late');

-- So does a copy that was a placeholder at first, and the copy of a view.
SET ROLE regress_copies_developer;
SELECT incr.drop_model('early');
SELECT incr.create_model('early', 'TABLE awaited', config => '{"grants": {"select": ["public"]}}');
CREATE TABLE awaited AS TABLE s;
SELECT status FROM incr.run_model('early');
:all 'early');
:reader 'early');
SET ROLE regress_incr_user;
SELECT incr.create_model('remade_invoker', 'TABLE loaded', 'view');
:all 'remade_invoker');
RESET incr.sandbox;

-- A model that is closed by its schema is not opened by a partition or a copy in another schema.
CREATE SCHEMA rights_closed;
SELECT incr.create_model('rights_closed.shut', 'TABLE s', event_time => 'day', config => :'granted'::jsonb ||
    '{"partition_size": "month", "cold_storage": {"after": "30 days", "action": "detach", "schema": "rights_archive"}}');
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO regress_copies_reader;
SELECT status FROM incr.run_model('rights_closed.shut', as_of => '2026-03-15');
SET incr.sandbox = 'rights_dev';
SELECT incr.create_model('rights_closed.shut', 'TABLE s', config => '{"grants": {"select": ["regress_copies_reader"]}}');
SELECT status FROM incr.run_model('shut');
RESET incr.sandbox;
ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM regress_copies_reader;
:reader 'shut');
GRANT USAGE ON SCHEMA rights_closed TO regress_copies_reader;
GRANT SELECT ON rights_archive.shut_p20260101, rights_dev.shut TO regress_copies_reader;
REVOKE CREATE ON SCHEMA rights_closed FROM regress_copies_reader;
:reader 'shut');
REVOKE USAGE ON SCHEMA rights_closed FROM regress_copies_reader;
:reader 'shut');

RESET ROLE;
DROP SCHEMA rights_closed, rights_dev, rights_archive, rights_copies CASCADE;
DROP ROLE regress_copies_reader, regress_copies_all, regress_copies_developer;
