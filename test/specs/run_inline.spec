# A run inside a transaction block holds its model until the block ends.

setup
{
    SET ROLE regress_incr_user;
    CREATE SCHEMA turns;
    CREATE TABLE turns.ev AS
    SELECT n AS id, timestamptz '2025-05-01 12:00+00' + n * interval '1 day' AS ts
    FROM generate_series(1, 3) n;
    SELECT incr.create_model('turns.m', 'SELECT id, ts FROM turns.ev', event_time => 'ts');
}

teardown
{
    SET client_min_messages = warning;
    DROP SCHEMA turns CASCADE;
}

session a
setup { SET ROLE regress_incr_user; SET client_min_messages = warning; }
step a_begin { BEGIN; }
step a_run { SELECT status, inserted FROM incr.run_model('turns.m', as_of => '2025-07-01'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { SET ROLE regress_incr_user; SET client_min_messages = warning; }
step b_begin { BEGIN; }
step b_run { SELECT status, inserted FROM incr.run_model('turns.m', as_of => '2025-07-01'); }
step b_rebuild { SELECT status FROM incr.run_model('turns.m', as_of => '2025-07-01'); }
step b_commit { COMMIT; }
step b_insert { INSERT INTO turns.ev VALUES (4, '2025-06-10'); }
step b_read { SELECT count(*) FROM turns.m; }
step b_invalidate { SELECT incr.invalidate('turns.m'); }
step b_redefine
{
    SELECT incr.create_model('turns.m', 'SELECT id, ts FROM turns.ev WHERE id > 1', event_time => 'ts');
}
step b_drop { SELECT incr.drop_model('turns.m'); }
step b_state { SELECT state FROM incr.status; }
step b_oracle { SELECT oracle('turns.m'); }
step b_left { SELECT relname FROM pg_class WHERE relnamespace = 'turns'::regnamespace; }

# Two first builds take turns, whether the first is kept or undone.
permutation a_begin a_run b_begin b_run a_commit b_commit b_oracle
permutation a_begin a_run b_begin b_run a_rollback b_commit b_oracle

# A reader, a writer and an invalidation do not wait for a run that adds a partition.
permutation b_run b_insert a_begin a_run b_read b_insert b_invalidate a_commit b_state b_run b_oracle

# A redefinition is not lost to the run that it meets, and a drop leaves nothing of that run.
permutation a_begin a_run b_redefine a_commit b_state b_rebuild b_oracle
permutation a_begin a_run b_drop a_commit b_left
