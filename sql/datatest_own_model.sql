-- Data tests that name their own model.
\set schema test_own_model
\i sql/include/begin.sql
\set boss '"tests": {"relationships": "boss", "to": "staff", "field": "id"}'
CREATE TABLE people (id int, boss int, hired date, op text DEFAULT 'I', seq serial);
INSERT INTO people VALUES (1, NULL, '2025-01-01'), (2, 1, '2025-01-01'), (3, NULL, '2025-01-02');

-- A stored row that the same batch deletes is no target.
SELECT incr.create_model('staff', 'SELECT id, boss, hired FROM people', event_time => 'hired',
                         config => ('{' || :'boss' || '}')::jsonb);
SELECT status FROM incr.run_model('staff', as_of => '2025-01-03');
DELETE FROM people WHERE id = 1;
SELECT status, message FROM incr.run_model('staff', as_of => '2025-01-03', on_error => 'return');
SELECT slice, row_count, failures, sample FROM incr.test_results WHERE model = 'staff' AND status = 'fail';
SELECT id FROM staff ORDER BY 1;

-- One in another batch is.
UPDATE people SET boss = 3 WHERE id = 2;
SELECT status, oracle('staff') FROM incr.run_model('staff', as_of => '2025-01-03');
SELECT incr.drop_model('staff');

-- So is one that leaves the batch, if its key takes it along to another.
UPDATE people SET hired = '2025-01-01';
SELECT incr.create_model('staff', 'SELECT id, boss, hired FROM people', event_time => 'hired',
                         unique_key => 'id', config => ('{' || :'boss' || '}')::jsonb);
SELECT status FROM incr.run_model('staff', as_of => '2025-01-03');
UPDATE people SET hired = '2025-01-02' WHERE id = 3;
INSERT INTO people VALUES (4, 3, '2025-01-01');
SELECT status, oracle('staff') FROM incr.run_model('staff', as_of => '2025-01-03');
SELECT incr.drop_model('staff');

-- In a keyed model, the group stays as it was.
UPDATE people SET hired = '2025-01-01';
SELECT incr.create_model('staff', 'SELECT id, boss, hired FROM people',
                         config => ('{"slice_by": "hired", ' || :'boss' || '}')::jsonb);
SELECT status FROM incr.run_model('staff');
UPDATE people SET id = 5 WHERE id = 3;
SELECT status, failed FROM incr.run_model('staff', on_error => 'return');
SELECT id FROM staff ORDER BY 1;

-- The test does not stand in the way of a new column.
SELECT incr.create_model('staff', 'SELECT id, boss, hired, op FROM people',
                         config => ('{"slice_by": "hired", ' || :'boss' || '}')::jsonb);
SELECT incr.drop_model('staff');

-- In a history, a tombstone takes the target away.
UPDATE people SET id = 3 WHERE id = 5;
SELECT incr.create_model('staff', 'SELECT id, boss, op, seq FROM people', unique_key => 'id',
    watermark => 'seq', config => ('{"delete_when": "op = ''D''", ' || :'boss' || '}')::jsonb);
SELECT status FROM incr.run_model('staff');
INSERT INTO people (id, boss, op) VALUES (4, NULL, 'D'), (6, 4, 'I');
SELECT status, message FROM incr.run_model('staff', on_error => 'return');
INSERT INTO people (id, boss) VALUES (6, 3);
SELECT status, inserted, deleted FROM incr.run_model('staff');

-- An sql test may name the model before that exists.  Any other missing name still has its warning.
SELECT incr.create_model('ids', 'SELECT DISTINCT id FROM people',
    config => '{"tests": {"sql": "SELECT id FROM ids WHERE id < 0 EXCEPT SELECT id FROM slice"}}');
SELECT status FROM incr.run_model('ids');
\set VERBOSITY terse
SELECT incr.create_model('other', 'SELECT id FROM people',
    config => '{"tests": {"sql": "SELECT * FROM other, slice, missing"}}');

DROP SCHEMA test_own_model CASCADE;
