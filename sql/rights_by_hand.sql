-- Default privileges, and a change of owner that the extension did not make.
CREATE ROLE regress_incr_other;
\set schema rights_by_hand
\i sql/include/begin.sql
GRANT USAGE, CREATE ON SCHEMA rights_by_hand TO regress_incr_other;
\pset format unaligned
\pset tuples_only on
RESET client_min_messages;

CREATE TABLE ev (id int, ts date, v int);
CREATE INDEX ON ev (ts);
INSERT INTO ev SELECT i, '2025-05-01'::date + i, i FROM generate_series(0, 5) i;

-- Default privileges open a partition no wider than its table.
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO regress_incr_other;
SELECT incr.create_model('open', 'TABLE ev', event_time => 'ts');
SELECT incr.create_model('closed', 'TABLE ev', event_time => 'ts');
REVOKE ALL ON closed FROM regress_incr_other;
SELECT status FROM incr.run_model('open');
SELECT status FROM incr.run_model('closed');
SELECT has_table_privilege('regress_incr_other', 'open_p20250501', 'SELECT'),
       has_table_privilege('regress_incr_other', 'closed_p20250501', 'SELECT');
ALTER TABLE open ENABLE ROW LEVEL SECURITY;
SELECT status FROM incr.run_model('open', full_refresh => true);
SELECT has_table_privilege('regress_incr_other', 'open_p20250501', 'SELECT');
ALTER DEFAULT PRIVILEGES REVOKE SELECT ON TABLES FROM regress_incr_other;

-- A view that was handed over, and then dropped by a cascade, stays its new owner's.
RESET ROLE;
CREATE TABLE beneath (a int);
ALTER TABLE beneath OWNER TO regress_incr_other;
SELECT incr.create_model('handed', 'TABLE beneath', 'view');
ALTER VIEW handed OWNER TO regress_incr_other;
SET ROLE regress_incr_other;
DROP TABLE beneath CASCADE;
SELECT owner FROM incr.models WHERE model = 'handed';

RESET ROLE;
SET client_min_messages = warning;
DROP SCHEMA rights_by_hand CASCADE;
DROP ROLE regress_incr_other;
