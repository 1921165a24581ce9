# incr.read waits for a drop of its model, and then says what happened.  The first read has
# the session learn the row type; for one that it does not know yet, the server's parser waits.

setup
{
    SET ROLE regress_incr_user;
    CREATE SCHEMA read_drop;
    SELECT incr.create_model('read_drop.m', 'SELECT 1 AS one');
}

teardown
{
    SET client_min_messages = warning;
    DROP SCHEMA read_drop CASCADE;
}

session a
setup { SET ROLE regress_incr_user; BEGIN; }
step a_drop { SELECT incr.drop_model('read_drop.m'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { SET ROLE regress_incr_user; }
step b_read { SELECT * FROM incr.read(NULL::read_drop.m); }

permutation b_read a_drop b_read a_commit
permutation b_read a_drop b_read a_rollback
