# Writers, readers and other runs that race the run of a history.

setup
{
	SET ROLE regress_incr_user;
	CREATE TABLE ev (id int, v int);
	INSERT INTO ev VALUES (1, 1), (3, 1);
	DO $$
	BEGIN
		PERFORM incr.create_model('tracked', 'TABLE ev', watermark => 'id');
		PERFORM incr.create_model('blind', 'TABLE ev', watermark => 'id',
								  config => jsonb_build_object('track_changes', false));
		PERFORM incr.create_model('versions', 'TABLE ev', 'snapshot', 'id');
		PERFORM incr.run('tracked blind versions');
	END $$;
}

teardown
{
	DROP TABLE tracked, blind, versions, ev;
}

session a
setup			{ SET ROLE regress_incr_user; }
step a_begin	{ BEGIN; }
step a_insert	{ INSERT INTO ev VALUES (4, 1); }
step a_change	{ UPDATE ev SET v = 2 WHERE id = 3; }
step a_snapshot	{ SELECT inserted, updated FROM incr.run_model('versions'); }
step a_refresh	{ SELECT inserted, deleted FROM incr.run_model('tracked', full_refresh => true); }
step a_commit	{ COMMIT; }

session b
setup			{ SET ROLE regress_incr_user; SET client_min_messages = warning; }
step b_begin	{ BEGIN; }
step b_insert	{ INSERT INTO ev VALUES (5, 1); }
step b_run		{ SELECT model, inserted FROM incr.run('tracked blind') ORDER BY 1; }
step b_snapshot	{ SELECT inserted, updated FROM incr.run_model('versions'); }
step b_open		{ SELECT id, v FROM versions WHERE valid_to IS NULL ORDER BY 1; }
step b_read		{ SELECT * FROM tracked ORDER BY 1; }
step b_commit	{ COMMIT; }

# A row commits after a later one has moved the high-water mark.  Only tracking finds it.
permutation a_begin a_insert b_insert b_run a_commit b_run

# Two runs at once make one new version.
permutation a_change a_begin a_snapshot b_begin b_snapshot a_commit b_commit b_open

# A reader has the old rows, without waiting, until a full refresh commits.
permutation a_change a_begin a_refresh b_read a_commit b_read
