# auto_refresh under a real pg_cron, with its jobs in this database and in another.  The rows are
# made older by hand, and a tick is a call of what the job calls; one job is also waited for.
use strict;
use warnings;

use IncrTest qw(start_node set_up_database user_sql user_error oracle_ok pg_cron_is_installed $USER);
use Test::More;

plan skip_all => 'pg_cron is not installed' if !pg_cron_is_installed();

my $node = start_node('main', 'max_worker_processes = 16');
my $CREATE = q{SELECT incr.create_model('m', 'TABLE src', unique_key => 'id', config => '%s')};

# Of the model "m" in the database "other".  Its job is switched off, so that only the test ticks.
my %other = (database => 'other');

sub jobs
{
	return $node->safe_psql('postgres', "SELECT schedule FROM cron.job WHERE database = 'other'");
}

sub configure
{
	my ($config) = @_;

	user_sql($node, "SELECT incr.alter_model('m', '$config')", %other);
	return;
}

sub make_old
{
	my ($age) = @_;

	$node->safe_psql('other', "UPDATE incr.freshness SET refreshed_at = now() - interval '$age'");
	return;
}

sub tick_runs
{
	my ($age) = @_;

	make_old($age);
	my $before = user_sql($node, 'SELECT count(*) FROM incr.runs', %other);
	user_sql($node, 'SELECT incr.run_schedule(name) FROM incr.schedules', %other);
	return user_sql($node, 'SELECT count(*) FROM incr.runs', %other) - $before;
}

sub run_status
{
	my ($arguments) = @_;

	return user_sql($node, "SELECT status FROM incr.run($arguments)", %other);
}

sub set_up
{
	user_sql($node, 'CREATE TABLE src AS SELECT 1 AS id');
	like(user_error($node, sprintf $CREATE, '{"auto_refresh": true}'),
		qr/need[ ]pg_cron.*option[ ]auto_refresh/xs, 'without pg_cron the definition is refused');
	is(user_sql($node, "SELECT to_regclass('m') IS NULL"), 't', 'and nothing is left of it');

	$node->append_conf('postgresql.conf', <<'END');
		shared_preload_libraries = 'pg_cron'
		cron.use_background_workers = on
		cron.max_running_jobs = 4
END
	$node->restart;
	$node->safe_psql('postgres', <<"END");
		CREATE DATABASE other;
		CREATE ROLE regress_new_owner LOGIN;
		CREATE EXTENSION pg_cron;
		GRANT USAGE ON SCHEMA cron TO $USER, regress_new_owner;
		GRANT EXECUTE ON FUNCTION cron.schedule_in_database TO $USER, regress_new_owner;
		CREATE FUNCTION hold_job() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN new.active := new.database <> ''other''; RETURN new; END';
		CREATE TRIGGER hold_job BEFORE INSERT OR UPDATE ON cron.job
		FOR EACH ROW EXECUTE FUNCTION hold_job();
END
	set_up_database($node, 'other');
	user_sql($node, 'CREATE TABLE src AS SELECT 1 AS id', %other);
	return;
}

sub check_job_follows_config
{
	user_sql($node, sprintf($CREATE, '{"enable_refresh": true}'), %other);
	is(jobs(), '*/30 * * * *', 'the default interval');
	for my $case (
		[ '7',            '* * * * *' ],
		[ '"15 min"',     '*/15 * * * *' ],
		[ '"90 minutes"', '*/30 * * * *' ],
		[ '"hourly"',     '0 * * * *' ],
		[ '"9 hours"',    '0 */3 * * *' ],
		[ '"2 days"',     '0 0 * * *' ])
	{
		configure(qq({"refresh_interval_minutes": $case->[0]}));
		is(jobs(), $case->[1], "the job for $case->[0]");
	}
	like(user_error($node, qq{SELECT incr.alter_model('m', '{"refresh_interval": $_}')}, %other),
		qr/at[ ]least[ ]one[ ]minute/x, "$_ is too short")
	  for '0', '"30 seconds"';

	user_sql($node, q{BEGIN; SELECT incr.alter_model('m', '{"auto_refresh": false}'); ROLLBACK},
		%other);
	is(jobs(), '0 0 * * *', 'a change that is rolled back leaves the job');
	like(user_error($node, 'SELECT incr.unschedule(name) FROM incr.schedules', %other),
		qr/reserved[ ]for[ ]auto_refresh/x, 'it is not unscheduled by hand');
	configure('{"auto_refresh": false}');
	is(jobs(), q{}, 'turning it off removes the job');
	return;
}

sub check_run_leaves_it
{
	configure('{"auto_refresh": true, "refresh_interval": "90 minutes"}');
	is(run_status(q{}), 'success', 'incr.run does the first build');
	user_sql($node, 'INSERT INTO src VALUES (2)', %other);
	is(run_status(q{}), 'skipped', 'and leaves a refresh to the job');
	is(user_sql($node, 'SELECT count(*) FROM m', %other), 1, 'so the rows stay');
	configure('{"description": "changed"}');
	is(run_status(q{}), 'success', 'it applies a changed definition');
	is(run_status('full_refresh => true'), 'success', 'and does a full refresh');
	is(user_sql($node, "SELECT status FROM incr.run_model('m')", %other), 'noop', 'run_model runs');
	is(jobs(), '*/30 * * * *', 'there is still one job');

	$node->safe_psql('postgres', "DELETE FROM cron.job WHERE database = 'other'");
	make_old('4 hours');
	is(run_status(q{}), 'noop', 'a model whose job is far behind is run');
	is(jobs(), '*/30 * * * *', 'and its job is made again');
	return;
}

sub check_ticks
{
	for my $case (
		[ '90 minutes', '60 minutes 2 seconds', '89 minutes 58 seconds' ],
		[ '7 minutes',  '6 minutes 2 seconds',  '6 minutes 58 seconds' ],
		[ '2 days',     '1 day 2 seconds',      '47 hours 59 minutes' ])
	{
		my ($interval, $early, $due) = @{$case};

		configure(qq({"refresh_interval": "$interval"}));
		run_status(q{});
		is(tick_runs($early), 0, "every $interval: the tick before does nothing");
		is(tick_runs($due),   1, "every $interval: the tick that is due runs");
	}
	configure('{"enabled": false}');
	is(tick_runs('1 year'), 0, 'a paused model is not run');
	configure('{"enabled": true}');
	return;
}

sub check_sandbox
{
	user_sql($node, <<"END", %other);
		CREATE SCHEMA dev;
		SET incr.sandbox = dev;
		${\sprintf $CREATE, '{"auto_refresh": true, "refresh_interval": 5}'};
		SELECT incr.run_model('m');
END
	is(jobs(), '0 0 * * *', 'a sandbox neither adds a job nor changes one');
	user_sql($node, 'DROP SCHEMA dev CASCADE', %other);
	return;
}

sub check_owner_and_drop
{
	my %new_owner = (%other, user => 'regress_new_owner');

	$node->safe_psql('other', 'ALTER TABLE m OWNER TO regress_new_owner; GRANT ALL ON src TO regress_new_owner');
	user_sql($node, 'SELECT incr.run()', %new_owner);
	user_sql($node, 'SELECT incr.run_schedule(name) FROM incr.schedules', %other);
	is($node->safe_psql('postgres', "SELECT username FROM cron.job WHERE database = 'other'"),
		'regress_new_owner', 'the job follows the model to a new owner');
	user_sql($node, "SELECT incr.drop_model('m')", %new_owner);
	is(jobs(), q{}, 'dropping the model removes the job');
	return;
}

set_up();
user_sql($node, sprintf $CREATE, '{"auto_refresh": true, "refresh_interval": "1 minute"}');
check_job_follows_config();
check_run_leaves_it();
check_ticks();
check_sandbox();
check_owner_and_drop();

ok($node->poll_query_until('postgres', 'SELECT count(*) = 1 FROM m'), 'pg_cron builds the model');
oracle_ok($node, 'm', 'and it is right');

done_testing();
