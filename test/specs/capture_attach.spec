# Partitions that come and go while a run is between consuming the change log and reading the source.

setup
{
	SET ROLE regress_incr_user;
	CREATE TABLE ev (ts timestamptz, v int) PARTITION BY RANGE (ts);
	CREATE TABLE ev_am PARTITION OF ev
		FOR VALUES FROM ('2025-01-01 00:00+00') TO ('2025-01-02 12:00+00');
	INSERT INTO ev VALUES ('2025-01-01 06:00+00', 1), ('2025-01-02 06:00+00', 1);
	CREATE TABLE ev_pm (LIKE ev);
	INSERT INTO ev_pm VALUES ('2025-01-02 18:00+00', 1), ('2025-01-03 18:00+00', 1);
	DO $$
	BEGIN
		PERFORM incr.create_model('fact', 'SELECT * FROM ev', event_time => 'ts',
								  config => jsonb_build_object('partition_size', 'none', 'timezone', 'UTC'));
		PERFORM incr.run_model('fact');
	END $$;

	-- The run's first write waits here, so that its next batch reads after the other session's step.
	CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS
	$$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$;
	CREATE TRIGGER pause AFTER INSERT ON fact FOR EACH ROW EXECUTE FUNCTION pause();
}

teardown
{
	SET client_min_messages = warning;
	DROP TABLE IF EXISTS fact, ev, ev_pm;
	DROP FUNCTION pause;
}

session w
setup			{ SET ROLE regress_incr_user; }
step w_update	{ UPDATE ev SET v = 2; }
step w_hold		{ SELECT pg_advisory_lock(1); }
step w_release	{ SELECT pg_advisory_unlock(1); }
step w_attach
{
	ALTER TABLE ev ATTACH PARTITION ev_pm
		FOR VALUES FROM ('2025-01-02 12:00+00') TO ('2025-01-04 00:00+00');
}
step w_drop		{ DROP TABLE ev_pm; }
step w_truncate	{ TRUNCATE ev_pm; }

session r
setup			{ SET ROLE regress_incr_user; }
step r_begin	{ BEGIN; }
step r_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step r_run		{ SELECT status FROM incr.run_model('fact'); }
step r_commit	{ COMMIT; }
step r_count	{ SELECT count(*), oracle('fact') FROM fact; }

session x
setup			{ SET ROLE regress_incr_user; }
step x_late		{ INSERT INTO ev_pm VALUES ('2025-01-03 19:00+00', 1); }

# The run reads one day of the new partition; the next run reads the other.
permutation w_update w_hold r_begin r_run w_attach w_release r_commit r_count r_run r_count

# It is gone, or empty, before any run has checked the source.
permutation w_update w_hold r_begin r_run w_attach w_release r_commit r_count w_drop r_run r_count
permutation w_update w_hold r_begin r_run w_attach w_release r_commit r_count w_truncate r_run r_count

# It got a row, and was attached, after the run's snapshot.
permutation r_snapshot x_late w_attach r_run r_commit r_run r_count r_run
