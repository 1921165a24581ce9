# A first run, which installs the triggers, races writers and another first run.

setup
{
	SET ROLE regress_incr_user;
	CREATE TABLE ev (ts timestamptz, k int);
	CREATE TABLE dim (k int, name text);
	INSERT INTO ev VALUES ('2025-01-01 12:00+00', 1);
	INSERT INTO dim VALUES (1, 'one');
}

teardown
{
	SET client_min_messages = warning;
	DROP TABLE IF EXISTS one, two, ev, dim;
}

session w
setup			{ SET ROLE regress_incr_user; }
step w_begin	{ BEGIN; }
step w_ev		{ INSERT INTO ev VALUES ('2025-01-02 12:00+00', 1); }
step w_dim		{ INSERT INTO dim VALUES (1, 'uno'); }
step w_commit	{ COMMIT; }

session a
setup			{ SET ROLE regress_incr_user; }
step a_committed	{ BEGIN; }
step a_repeatable	{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_serializable	{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_create
{
	SELECT incr.create_model('one', 'SELECT ts, name FROM ev JOIN dim USING (k)', event_time => 'ts');
}
step a_run		{ SELECT status FROM incr.run_model('one'); }
step a_commit	{ COMMIT; }
step a_check	{ SELECT oracle('one'); }

session b
setup			{ SET ROLE regress_incr_user; }
step b_begin	{ BEGIN; }
step b_create
{
	SELECT incr.create_model('two', 'SELECT ts, name FROM dim JOIN ev USING (k)', event_time => 'ts');
}
step b_run		{ SELECT status FROM incr.run_model('two'); }
step b_commit	{ COMMIT; }
step b_check	{ SELECT oracle('two'); }

# A write is in flight when a model is made and run in one transaction.
permutation w_begin w_ev a_committed a_create a_run w_commit a_commit a_run a_check a_run
permutation w_begin w_ev a_repeatable a_create a_run w_commit a_commit a_run a_check a_run
permutation w_begin w_ev a_serializable a_create a_run w_commit a_commit a_run a_check a_run

# The run waits for the writer of its second source, who goes on to write its first.
permutation a_create w_begin w_dim a_committed a_run w_ev(*) w_commit a_commit a_check

# Two first runs name the same sources in opposite orders.
permutation a_create b_create w_begin w_dim a_committed b_begin a_run w_commit b_run a_commit b_commit w_ev a_run b_run a_check b_check
