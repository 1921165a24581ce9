# A history's rows may be corrected by hand, also while it is run.

setup
{
	SET ROLE regress_incr_user;
	CREATE TABLE ev (id int, v int, note text);
	INSERT INTO ev VALUES (1, 1);
	DO $$
	BEGIN
		PERFORM incr.create_model('replaced', 'TABLE ev', 'delete+insert', 'id');
		PERFORM incr.create_model('versions', 'TABLE ev', 'snapshot', 'id',
								  config => jsonb_build_object('partition_by', 'id'));
		PERFORM incr.run('replaced versions');
	END $$;
}

teardown
{
	DROP TABLE replaced, versions, ev;
}

session hand
setup				{ SET ROLE regress_incr_user; BEGIN; }
step edit_replaced	{ UPDATE replaced SET note = 'seen'; }
step edit_versions	{ UPDATE versions SET note = 'seen'; }
step add_version	{ INSERT INTO versions_p_1 VALUES (1, 0, 'old', '2000-01-01', '2001-01-01'); }
step commit			{ COMMIT; }

session run
setup				{ SET ROLE regress_incr_user; SET client_min_messages = warning; }
step change			{ UPDATE ev SET v = 2; }
step lay_out		{ SELECT incr.alter_model('versions', jsonb_build_object('partition_by', 'v')); }
step narrow			{ SELECT incr.alter_model('replaced', jsonb_build_object('incremental_predicates', 'id > 0')); }
step try			{ DO $$ BEGIN PERFORM incr.run('replaced versions', on_error => 'return'); END $$; }
step run			{ DO $$ BEGIN PERFORM incr.run('replaced versions'); END $$; }
step read_replaced	{ SELECT id, v FROM replaced ORDER BY v; }
step read_versions	{ SELECT id, v, valid_to IS NULL AS open FROM versions ORDER BY v; }

# A row that was corrected under the run does not stay beside the one that replaces it.
permutation change edit_replaced try commit run read_replaced
permutation narrow change edit_replaced try commit run read_replaced
permutation change edit_versions try commit run read_versions

# A row that is written straight to a partition reaches the repartitioned table.
permutation lay_out add_version run commit read_versions
