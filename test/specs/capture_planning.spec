# What commits after a run has found what is stale, and before it has stored that, is not lost.
# A lock on the change log lets the run read it, and stops the run when it comes to consume.

setup
{
	SET ROLE regress_incr_user;
	SET TimeZone = 'UTC';
	CREATE TABLE ev (id int PRIMARY KEY, ts timestamptz, v int);
	INSERT INTO ev SELECT i, timestamptz '2025-01-01' + i / 100 * interval '1 day', 0
	FROM generate_series(0, 199) i;
	DO $$
	BEGIN
		PERFORM incr.create_model('copy', 'TABLE ev', event_time => 'ts', unique_key => 'id');
		PERFORM incr.run_model('copy');
	END $$;
}

teardown
{
	DROP TABLE copy, ev;
}

session other
step change		{ UPDATE ev SET v = 1 WHERE id = 1; }
step hold		{ BEGIN; LOCK incr.queue IN SHARE MODE; }
step late		{ UPDATE ev SET v = 2 WHERE id = 101; }
step invalidate	{ DO $$ BEGIN PERFORM incr.invalidate('copy', '2025-01-01', '2025-01-02'); END $$; }
step release	{ COMMIT; }

session runner
setup			{ SET ROLE regress_incr_user; }
step run		{ BEGIN; SELECT batches, updated, message FROM incr.run_model('copy'); COMMIT; }
step check		{ SELECT count(*) AS wrong FROM (TABLE ev EXCEPT TABLE copy) d; }

# The later change record is left for the next run.
permutation change hold run late release check run check

# The batch is recomputed whole, where one key would have done, and that settles the invalidation.
permutation change hold run invalidate release check run
