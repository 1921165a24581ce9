# Data tests and hooks where one session is not enough: workers, a crash, and schedules.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error oracle_ok pg_cron_is_installed $USER);
use Test::More;

my $NEVER = q{'0 0 31 2 *'};
my @cron = pg_cron_is_installed() ? ("shared_preload_libraries = 'pg_cron'") : ();
my $node = start_node('main', @cron);

sub check_workers
{
	user_sql($node, <<'END');
	CREATE TABLE twins (id integer, day date);
	CREATE INDEX ON twins (day);
	INSERT INTO twins SELECT i / 2, date '2025-01-01' + i FROM generate_series(0, 11) i;
	SELECT incr.create_model('paired', 'SELECT * FROM twins', event_time => 'day', config =>
	    '{"partition_size": "day", "tests": [{"unique": "id"}, {"sql": "SELECT WHERE pg_sleep(0.05) IS NULL"}]}');
END
	is( user_sql(
			$node,
			q{SELECT failed, inserted FROM incr.run_model('paired', threads => 3, on_error => 'return')}
		),
		'6|6',
		'of two batches with one value, which workers test at once, one is written');
	is(user_sql($node, 'SELECT count(DISTINCT id) FROM paired'), '6', 'each value once');
	is(user_sql($node, q{SELECT count(*) FROM incr.test_results WHERE status = 'fail'}),
		'6', 'every worker logs its failures');
	return;
}

# Reading the table locks its default partition, for which adding another has to wait.
sub check_own_table
{
	user_sql($node, <<'END');
	CREATE TABLE tree AS SELECT 1 AS id, NULL::date AS day, NULL::integer AS parent;
	CREATE INDEX ON tree (day);
	SELECT incr.create_model('nodes', 'TABLE tree', event_time => 'day', config => '{"partition_size": "day",
	    "tests": [{"relationships": "parent", "to": "nodes", "field": "id"},
	              {"sql": "SELECT WHERE pg_sleep(0.05) IS NULL"}]}');
	SELECT incr.run_model('nodes');
	INSERT INTO tree SELECT i, date '2025-01-01' + i, 1 FROM generate_series(2, 7) i;
END
	my $logged = -s $node->logfile;
	user_sql($node, q{SELECT incr.run_model('nodes', threads => 3)});
	unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile, $logged),
		qr/deadlock/x, 'workers whose test reads the model do not deadlock');
	oracle_ok($node, 'nodes', 'and write all batches');
	return;
}

sub check_crash
{
	user_sql($node, <<'END');
	CREATE TABLE events AS SELECT i AS id FROM generate_series(1, 5) i;
	CREATE TABLE pause AS SELECT 600 AS seconds;
	CREATE TABLE log (n bigint);
	SELECT incr.create_model('copied', 'SELECT * FROM events', config => '{"post_hook": [
	    {"sql": "INSERT INTO log SELECT count(*) FROM copied", "min_rows": 5},
	    "SELECT pg_sleep(seconds) FROM pause"]}');
END
	my $output = q{};
	my $caller = IPC::Run::start(
		[
			'psql', '-X', '-d', $node->connstr('postgres'), '-U', $USER, '-c',
			q{SELECT incr.run_model('copied')}
		],
		'>&', \$output);

	$node->poll_query_until('postgres',
		q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'})
	  or BAIL_OUT('the hook never started');
	$node->safe_psql('postgres', 'CHECKPOINT');
	$node->stop('immediate');
	$caller->finish;
	$node->start;

	oracle_ok($node, 'copied', 'the rows outlived a crash in the post_hook');
	is(user_sql($node, 'TABLE log'), q{}, 'the hook did not');
	user_sql($node, q{UPDATE pause SET seconds = 0});
	user_sql($node, q{SELECT incr.run_model('copied')}) for 1 .. 2;
	is(user_sql($node, 'TABLE log'), '5', 'the next run makes up for it, once');
	return;
}

sub check_schedules
{
	$node->safe_psql('postgres', "CREATE EXTENSION pg_cron; GRANT USAGE ON SCHEMA cron TO $USER");
	user_sql($node, <<"END");
	CREATE TABLE ids AS SELECT 1 AS id;
	CREATE TABLE facts AS SELECT 1 AS id, date '2025-01-01' AS day;
	SELECT incr.create_model('dated', 'SELECT * FROM facts', event_time => 'day',
	    config => '{"tests": {"relationships": "id", "to": "ids"}}');
	SELECT incr.run_model('dated');
	SELECT incr.schedule('dated copied', $NEVER, '{"command": "test"}', 'test');
	SELECT incr.schedule('dated copied', $NEVER, '{"command": "test", "event_time_start": "2025-02-01"}', 'late');
	SELECT incr.schedule('dated copied', $NEVER, '{"command": "verify"}', 'verify');
	SELECT incr.schedule('dated', $NEVER, '{"command": "Verify", "repair": true}', 'repair');
END
	my $tick = sub { return user_error($node, "SELECT incr.run_schedule('$_[0]')") };

	is($tick->($_), q{}, "schedule $_ finds nothing wrong") for qw(test verify);
	user_sql($node, q{DELETE FROM ids});
	like($tick->('test'), qr/"dated":[ ]test[ ]"relationships_id"/x, 'a failed test fails the job');
	is( user_sql(
			$node,
			q{SELECT string_agg(status, ' ' ORDER BY result_id) FROM incr.test_results WHERE run_id IS NULL}
		),
		'pass fail',
		'and stays in the log');
	is($tick->('late'), q{}, 'unless it is out of the range');

	user_sql($node, q{INSERT INTO ids VALUES (1); INSERT INTO facts VALUES (1, '2025-01-02')});
	like($tick->('verify'), qr/"dated":[ ]1[ ]rows?[ ]missing/x, 'a difference fails the job');
	is($tick->('repair'), q{}, 'unless it is repaired');
	oracle_ok($node, 'dated', 'which it is');

	like(
		user_error($node, qq{SELECT incr.schedule('dated', $NEVER, '{"repair": true}')}),
		qr/needs[ ]"command":[ ]"verify"/x,
		'repair is for verify');
	return;
}

check_workers();
check_own_table();
check_crash();
check_schedules() if @cron;
done_testing();
