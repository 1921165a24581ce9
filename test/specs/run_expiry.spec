# A model does not expire under a reader or a running child, and an older snapshot does not take
# an expired one for empty.

setup
{
    SET ROLE regress_incr_user;
    SET client_min_messages = warning;
    CREATE SCHEMA expiry;
    SET search_path = expiry;
    CREATE TABLE src AS SELECT generate_series(1, 3) AS id;
    SELECT incr.create_model('parent', 'TABLE src',
                             config => jsonb_build_object('expires_after', '1 microsecond'));
    SELECT incr.create_model('child', 'SELECT count(*) AS n FROM parent');
    SELECT incr.create_model('other', 'SELECT 1 AS one');
}
setup { SELECT count(*) FROM incr.run('+child other'); }
teardown { DROP SCHEMA expiry CASCADE; }

session user
setup { SET ROLE regress_incr_user; SET search_path = expiry; }
step begin { BEGIN; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM child; }
step select { SELECT count(*) FROM parent; }
step read { SELECT count(*) FROM incr.read(NULL::parent); }
step run_child { SELECT status, message FROM incr.run_model('child', on_error => 'return'); }
step commit { COMMIT; }

session sweeper
setup { SET ROLE regress_incr_user; SET search_path = expiry; }
step sweep { SELECT status FROM incr.run('other'); }
step look { SELECT (SELECT count(*) FROM parent) AS parent, n AS child FROM child; }

permutation begin select sweep commit look sweep look
permutation begin run_child sweep commit look
permutation snapshot sweep read run_child commit look
