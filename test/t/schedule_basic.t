# Making and removing schedules, with pg_cron missing, in this database and in another.  No job
# here is ever due.
use strict;
use warnings;

use IncrTest qw(start_node set_up_database user_sql user_error pg_cron_is_installed $USER);
use Test::More;

plan skip_all => 'pg_cron is not installed' if !pg_cron_is_installed();

my $NEVER = q{'0 0 31 2 *'};

# pg_cron will be in the database "postgres"; "other" has the extension too.
my $node = start_node('main', "cron.database_name = 'postgres'", 'max_prepared_transactions = 1');
$node->safe_psql('postgres', <<'END');
	CREATE DATABASE other;
	CREATE ROLE regress_stranger LOGIN;
	CREATE ROLE regress_nologin;
END
set_up_database($node, 'other');
user_sql($node, <<'END', database => $_) for qw(postgres other);
	CREATE TABLE events (id integer, at timestamptz);
	SELECT incr.create_model('daily', 'SELECT * FROM events', event_time => 'at',
	    config => '{"timezone": "Asia/Shanghai", "run_by": ["regress_nologin"]}');
	SELECT incr.create_model('whole', 'SELECT * FROM events');
END

sub jobs
{
	my ($database) = @_;

	return $node->safe_psql('postgres',
		"SELECT schedule, command FROM cron.job WHERE database = '$database' ORDER BY command");
}

sub schedule_error
{
	my ($arguments, %options) = @_;

	return user_error($node, "SELECT incr.schedule($arguments)", %options);
}

sub check_getting_pg_cron
{
	my %other = (database => 'other');

	like(schedule_error("'daily', $NEVER"),
		qr/postgresql-\d+-cron.*shared_preload_libraries/x, 'not loaded');
	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'pg_cron'");
	$node->restart;

	like(schedule_error("'daily', $NEVER", %other),
		qr/In[ ]database[ ]"postgres".*CREATE[ ]EXTENSION[ ]pg_cron/x, 'not created');
	$node->safe_psql('postgres', 'CREATE EXTENSION pg_cron');

	# A superuser's session lends nothing to the role that it has switched to.
	$node->safe_psql('postgres', 'REVOKE CONNECT ON DATABASE postgres FROM PUBLIC');
	for my $right ('CONNECT', 'USAGE ON SCHEMA cron')
	{
		my (undef, undef, $error) =
		  $node->psql('other', "SET ROLE $USER; SELECT incr.schedule('daily', $NEVER)");
		my ($grants) = $error =~ /run:[ ](GRANT[ ]\Q$right\E.*)/x;

		ok(defined $grants, "without $right, the error has the GRANT") or diag $error;
		$node->safe_psql('postgres', $grants);
	}
	$node->safe_psql('postgres', 'GRANT CONNECT ON DATABASE postgres TO PUBLIC');
	is(jobs('other'), q{}, 'no refusal left a job');
	is(user_error($node, "BEGIN; SELECT incr.schedule('daily', $NEVER); ROLLBACK", %other),
		q{}, 'those grants are enough');
	return;
}

sub check_bad_input
{
	my $backfill = '"command": "backfill"';
	my @cases    = (
		[ "'nothing', $NEVER",                             'model "nothing" does not exist' ],
		[ "NULL, $NEVER",                                  'selector' ],
		[ "'daily', NULL",                                 'cron' ],
		[ "'daily', 'every day'",                          'minute, hour' ],
		[ "'daily', '0 0 5 * * *'",                        'minute, hour' ],
		[ "'daily', '61 * * * *'",                         'invalid schedule' ],
		[ "'daily', $NEVER, name => ''",                   'name' ],
		[ "'daily', $NEVER, name => repeat('n', 1001)",    'too long' ],
		[ "'daily', $NEVER, '[]'",                         'JSON object' ],
		[ "'daily', $NEVER, '{\"thread\": 2}'",            '"thread"' ],
		[ "'daily', $NEVER, '{\"threads\": 0}'",           'threads' ],
		[ "'daily', $NEVER, '{\"threads\": \"many\"}'",    'many' ],
		[ "'daily', $NEVER, '{\"as_of\": \"soon\"}'",      'soon' ],
		[ "'daily', $NEVER, '{\"command\": \"vacuum\"}'",  '"vacuum"' ],
		[ "'daily', $NEVER, '{\"on_error\": \"return\"}'", '"on_error"' ],
		[ "'daily', $NEVER, '{\"event_time_start\": \"2024-01-01\"}'", 'backfill' ],
		[ "'*', $NEVER, '{$backfill}'",                                'one model' ],
		[   "'whole', $NEVER, '{$backfill, \"event_time_start\": \"2024-01-01\"}'",
			'"whole"'
		],
		[   "'daily', $NEVER, '{$backfill, \"event_time_start\": \"2024-02-01\","
			  . " \"event_time_end\": \"2024-01-01\"}'",
			'range'
		]);

	like(schedule_error($_->[0]), qr/ERROR:.*\Q$_->[1]\E/sx, "refuses $_->[0]") for @cases;

	my (undef, undef, $error) =
	  $node->psql('postgres', "SET ROLE regress_nologin; SELECT incr.schedule('daily', $NEVER)");
	like($error, qr/ALTER[ ]ROLE[ ]regress_nologin[ ]LOGIN/x, 'refuses a role without LOGIN');
	like(schedule_error("'daily', $NEVER", user => 'regress_stranger'),
		qr/permission[ ]denied|must[ ]be[ ]owner/x, 'refuses a role that may not run the model');
	like(user_error($node, "SELECT incr.unschedule('daily')"),
		qr/schedule[ ]"daily"[ ]does[ ]not[ ]exist/x, 'refuses to remove what is not there');
	is(jobs('postgres'), q{}, 'no refusal left a job');
	return;
}

sub check_life_cycle
{
	my ($database) = @_;
	my $sql        = sub { return user_sql($node, shift, database => $database) };
	my $listed     = sub { return $sql->('SELECT name, selector, cron FROM incr.schedules') };
	my $daily_job  = "0 0 30 2 *|SELECT incr.run_schedule('daily')";

	my (undef, undef, $notice) =
	  $node->psql($database, "SET ROLE $USER; SELECT incr.schedule('daily', $NEVER)");
	like($notice, qr/time[ ]zone[ ]GMT.*Asia\/Shanghai/sx, 'the call names both time zones');

	$sql->("SELECT incr.schedule('daily', '0 0 30 2 *')");
	is(jobs($database), $daily_job, 'the same name replaces the job');

	$sql->(<<"END");
		BEGIN; SELECT incr.schedule('daily', $NEVER), incr.schedule('whole', $NEVER); ROLLBACK;
		BEGIN; SELECT incr.unschedule('daily'); ROLLBACK;
		BEGIN; SELECT incr.drop_model('daily'); ROLLBACK;
		BEGIN; SAVEPOINT s; SELECT incr.unschedule('daily'), incr.schedule('whole', $NEVER);
		ROLLBACK TO s; DROP TABLE daily; ROLLBACK TO s; COMMIT;
END
	is(jobs($database), $daily_job, 'what is rolled back changes no job');

	$sql->('ALTER TABLE daily RENAME TO nightly');
	is($listed->(), 'daily|nightly|0 0 30 2 *', 'the view follows a rename');

	my %stranger = (database => $database, user => 'regress_stranger');
	is(user_sql($node, 'TABLE incr.schedules', %stranger), q{}, 'another role does not see it');
	isnt(user_error($node, "SELECT incr.$_('daily')", %stranger), q{}, "nor may it $_ it")
	  for qw(run_schedule unschedule);

	$sql->("SELECT incr.schedule('*', $NEVER, name => repeat('n', 70) || n) FROM generate_series(1, 2) n");
	is(scalar(split /\n/x, jobs($database)), 3, 'long names that begin alike have a job each');
	$sql->("SELECT incr.unschedule(repeat('n', 70) || n) FROM generate_series(1, 2) n");
	is(jobs($database), $daily_job, 'unschedule removes them');

	$sql->("SELECT incr.schedule('whole', $NEVER); SELECT incr.drop_model('nightly'); DROP TABLE whole");
	is(jobs($database) . $listed->(), q{}, 'drop_model and DROP TABLE remove schedule and job');
	return;
}

sub check_trouble
{
	my %other = (database => 'other');

	user_sql($node, <<"END", %other);
		SELECT incr.create_model('kept', 'SELECT * FROM events');
		SELECT incr.schedule('kept', $NEVER, '{"threads": 2}');
END
	like(user_error($node, "BEGIN; SELECT incr.unschedule('kept'); PREPARE TRANSACTION 'p'", %other),
		qr/cannot[ ]prepare/x, 'a change to a job in another database cannot be prepared');

	$node->safe_psql('postgres', 'CREATE DATABASE restored');
	$node->command_ok([ 'pg_dump', '-f', $node->basedir . '/dump.sql', 'other' ], 'dump');
	$node->safe_psql('restored', '\include ' . $node->basedir . '/dump.sql');
	user_sql($node, 'SELECT incr.schedule(selector, cron, options, name) FROM incr.schedules',
		database => 'restored');
	is(jobs('restored'), jobs('other'), 'a restored schedule can have its job again');

	$node->safe_psql('postgres', "REVOKE USAGE ON SCHEMA cron FROM $USER");
	my ($status, undef, $warning) = $node->psql('other', "SET ROLE $USER; DROP TABLE kept");
	is($status, 0, 'trouble with pg_cron does not fail a DROP');
	like($warning, qr/WARNING:.*could[ ]not[ ]remove/x, 'but it is reported');

	$node->safe_psql('postgres', "GRANT USAGE ON SCHEMA cron TO $USER");
	user_sql($node, "SELECT incr.run_schedule('kept')", %other);
	is(jobs('other'), q{}, 'the job then removes itself');
	isnt(jobs('restored'), q{}, 'and not its namesake of another database');
	return;
}

subtest 'getting pg_cron'     => \&check_getting_pg_cron;
subtest 'bad input'           => \&check_bad_input;
subtest 'in this database'    => sub { check_life_cycle('postgres') };
subtest 'in another database' => sub { check_life_cycle('other') };
subtest 'trouble'             => \&check_trouble;

done_testing();
