# Writers that race a run, or each other.  Nobody waits, and nothing is lost.

setup
{
	SET ROLE regress_incr_user;
	CREATE TABLE ev (id int, ts timestamptz, k int, v int);
	CREATE TABLE dim (k int, name text);
	INSERT INTO ev VALUES (1, '2025-01-01 12:00+00', 1, 1), (2, '2025-01-02 12:00+00', 2, 1);
	INSERT INTO dim VALUES (1, 'one'), (2, 'two');
	DO $$
	BEGIN
		FOR i IN 1..3 LOOP
			PERFORM incr.create_model('joined' || i, 'SELECT ts, name, v FROM ev JOIN dim USING (k)',
									  event_time => 'ts');
			PERFORM incr.run_model('joined' || i);
		END LOOP;
		PERFORM incr.create_model('total', 'SELECT sum(v) FROM ev');
		PERFORM incr.run_model('total');
	END $$;
}

teardown
{
	DROP TABLE joined1, joined2, joined3, total, ev, dim;
}

session a
setup			{ SET ROLE regress_incr_user; }
step a_begin	{ BEGIN; }
step a_serial	{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_ev		{ UPDATE ev SET v = v + 1 WHERE id = 1; }
step a_insert	{ INSERT INTO ev VALUES (3, '2025-01-03 12:00+00', 1, 1); }
step a_dim		{ UPDATE dim SET name = 'uno' WHERE k = 1; }
step a_commit	{ COMMIT; }

# This writes more change records than stay in memory, so those for "total" reach the change log
# early too.
step a_spill
{
	INSERT INTO ev VALUES (5, '2025-01-01 12:00+00', 1, 7);
	INSERT INTO dim SELECT i, '' FROM generate_series(10, 150000) i;
}

session b
setup			{ SET ROLE regress_incr_user; }
step b_begin	{ BEGIN; }
step b_serial	{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_dim		{ UPDATE dim SET name = 'dos' WHERE k = 2; }
step b_ev		{ UPDATE ev SET v = v + 1 WHERE id = 2; }
step b_insert	{ INSERT INTO ev VALUES (4, '2025-01-04 12:00+00', 2, 1); }
step b_commit	{ COMMIT; }

session r
setup			{ SET ROLE regress_incr_user; }
step r_begin	{ BEGIN; }
step r_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM dim; }
step r_run		{ SELECT status, batches FROM incr.run_model('joined1'); }
step r_total	{ SELECT status FROM incr.run_model('total'); }
step r_commit	{ COMMIT; }
step r_check	{ SELECT oracle('joined1'); }
step r_check_total	{ SELECT oracle('total'); }

# A transaction that commits after a later one.
permutation a_begin a_insert b_insert r_run a_commit r_run r_check r_run

# Writers of two sources, in opposite orders.
permutation a_begin b_begin a_ev b_dim a_dim b_ev a_commit b_commit r_run r_check

# Serializable writers do not conflict through the change log.
permutation a_serial b_serial a_insert b_insert r_run a_commit b_commit r_run r_check

# A writer commits while a run has consumed the change log, and has not committed.
permutation b_insert r_begin r_run r_total a_ev r_commit r_run r_total r_check r_check_total

# A run with an old snapshot leaves the records of changes that it cannot see.
permutation r_snapshot a_insert r_run r_commit r_run r_check

# A writer relies on the change record that another left, and commits after the run that consumes it.
permutation b_insert a_begin a_spill r_total a_commit r_total r_check_total r_total

# The same, where it commits before the run, but after the run's snapshot.
permutation b_insert r_snapshot a_insert r_total r_commit r_total r_check_total r_total
