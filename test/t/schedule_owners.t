# A model's schedules follow it to a new owner, with pg_cron in this database and in another.
use strict;
use warnings;

use IncrTest qw(start_node set_up_database user_sql pg_cron_is_installed);
use Test::More;

plan skip_all => 'pg_cron is not installed' if !pg_cron_is_installed();

my $NEVER = q{'0 0 31 2 *'};
my $node = start_node('owners', q{shared_preload_libraries = 'pg_cron'}, q{cron.database_name = 'postgres'});
my $database;

$node->safe_psql('postgres', <<"END");
CREATE EXTENSION pg_cron;
CREATE DATABASE other;
CREATE ROLE cron_users;
CREATE ROLE junior LOGIN IN ROLE cron_users;
CREATE ROLE loader LOGIN IN ROLE cron_users;
CREATE ROLE outsider LOGIN;
CREATE ROLE team;
GRANT USAGE ON SCHEMA cron TO cron_users;
GRANT EXECUTE ON FUNCTION cron.schedule_in_database TO cron_users;
END
set_up_database($node, 'other');

# The messages of statements that must succeed.
sub as_superuser
{
	my ($sql) = @_;
	my (undef, undef, $messages) = $node->psql($database, $sql, on_error_die => 1);

	return $messages;
}

sub as_role
{
	my ($role, $sql) = @_;
	return user_sql($node, $sql, user => $role, database => $database);
}

sub schedules_are
{
	my ($expected, $test_name) = @_;
	my $list = q{SELECT string_agg(role || ' ' || name, ', ' ORDER BY name, role) FROM};

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($node->safe_psql($database, "$list (SELECT role::text, name FROM incr.schedules) s"),
		$expected, $test_name);
	return is($node->safe_psql('postgres', <<"END"), $expected, 'and so it is with the jobs');
$list (SELECT username AS role, split_part(jobname, ':', 3) AS name FROM cron.job WHERE database = '$database') s
END
}

sub start_over
{
	as_superuser(<<'END');
DROP TABLE IF EXISTS m;
GRANT CREATE ON SCHEMA public TO PUBLIC;
SELECT 'CREATE ROLE founder LOGIN IN ROLE cron_users' WHERE to_regrole('founder') IS NULL \gexec
END
	as_role('founder', <<"END");
SELECT incr.create_model('m', 'SELECT 1 AS one', config => '{"run_by": "loader"}');
SELECT incr.schedule('m', $NEVER, '{"threads": 2}');
END
	return;
}

sub check_alter_owner
{
	start_over();
	as_role('founder', "SELECT incr.schedule('*', $NEVER, name => 'all')");
	as_role('loader', "SELECT incr.schedule('m', $NEVER, name => 'load')");
	as_superuser('BEGIN; ALTER TABLE m OWNER TO junior; ROLLBACK');
	schedules_are('founder all, loader load, founder m', 'a change that is rolled back moves nothing');

	like(as_superuser('ALTER TABLE m OWNER TO junior'), qr/schedule "m" follows model "m" to role "junior"/,
		'ALTER TABLE says what follows');
	schedules_are('founder all, loader load, junior m', q{only the old owner's schedule of the model does});
	is(as_role('junior', 'SELECT cron, options FROM incr.schedules'), '0 0 31 2 *|{"threads": 2}', 'as it was');
	is(as_role('junior', q{SELECT incr.run_schedule('m'); TABLE m}), "\n1", 'and it works');
	as_role('founder', q{SELECT incr.unschedule('all')});
	return;
}

sub check_obstacles
{
	start_over();
	like(as_superuser('ALTER TABLE m OWNER TO outsider'), qr/WARNING: .*could not follow.*may not use pg_cron/s,
		'a new owner who may not use pg_cron gets the model, and a warning');
	schedules_are('founder m', 'the schedule waits');
	as_superuser('GRANT cron_users TO outsider');
	as_role('outsider', 'SELECT incr.run()');
	schedules_are('outsider m', 'and follows at a later run');

	as_role('junior', "SELECT incr.schedule('*', $NEVER, name => 'm')");
	like(as_superuser('ALTER TABLE m OWNER TO junior'), qr/another schedule of this name/, 'a namesake is named');
	schedules_are('junior m, outsider m', 'and is not replaced');
	as_role('junior', q{SELECT incr.unschedule('m')});

	start_over();
	as_superuser('REVOKE cron_users FROM outsider');
	is(as_superuser('GRANT team TO founder; ALTER TABLE m OWNER TO team'), q{}, 'a group cannot log in');
	schedules_are('founder m', 'so its member keeps the schedule');
	as_superuser('REVOKE team FROM founder');
	return;
}

sub check_reassign
{
	start_over();
	as_superuser('REASSIGN OWNED BY founder TO junior');
	as_role('founder', q{SELECT incr.run_schedule('m')});
	schedules_are('junior m', 'after REASSIGN OWNED, the old job hands itself over');

	start_over();
	as_superuser('REASSIGN OWNED BY founder TO junior; DROP OWNED BY founder; DROP ROLE founder');
	schedules_are('junior m', 'a role that is retired leaves no job');

	start_over();
	as_superuser('REASSIGN OWNED BY founder TO junior; DROP ROLE founder');
	like(as_superuser('SELECT incr.run()'), qr/could not remove the old pg_cron job.*role was dropped/,
		'one that is dropped at once leaves its job, with a warning');
	$node->safe_psql('postgres', q{DELETE FROM cron.job WHERE username = 'founder'});
	schedules_are('junior m', 'and the schedule still follows');
	return;
}

sub check_retirement
{
	my $retire = 'REASSIGN OWNED BY founder TO junior; DROP OWNED BY founder; DROP ROLE founder';
	my $schedule_all = "SELECT incr.schedule('*', $NEVER, '{\"threads\": 3}', 'all')";

	for my $sql ($retire, "BEGIN; $retire; COMMIT")
	{
		start_over();
		as_role('founder', $schedule_all);
		as_superuser('BEGIN; DROP OWNED BY founder; ROLLBACK');
		schedules_are('founder all, founder m', 'a DROP OWNED that is rolled back ends nothing');

		my ($call) = as_superuser($sql) =~ /WARNING:  schedule "all" ends with the role.*?(SELECT incr[^;]*;)/s;
		schedules_are('junior m', 'a schedule of a selection ends with its role');
		is(as_role('junior', "$call SELECT selector, cron, options FROM incr.schedules WHERE name = 'all'"),
			qq{all\n*|0 0 31 2 *|{"threads": 3}}, 'and the warning has the call that makes it again');
		as_role('junior', q{SELECT incr.unschedule('all')});
	}

	start_over();
	is(as_superuser('DROP OWNED BY founder'), q{}, 'one whose model is dropped too goes in silence');
	schedules_are(q{}, 'with its job');

	start_over();
	as_role('founder', $schedule_all);
	as_superuser('REASSIGN OWNED BY founder TO junior; DROP ROLE founder');
	like(as_superuser('SELECT incr.run()'), qr/schedule "all" ends with the role.*job of schedule "all"/s,
		q{with no DROP OWNED, a superuser's next run tells of it, and of its job});
	$node->safe_psql('postgres', q{DELETE FROM cron.job WHERE username = 'founder'});
	schedules_are('junior m', 'and removes it');
	return;
}

for my $name (qw(postgres other))
{
	subtest "models in database $name" => sub {
		$database = $name;
		check_alter_owner();
		check_obstacles();
		check_reassign();
		check_retirement();
	};
}

done_testing();
