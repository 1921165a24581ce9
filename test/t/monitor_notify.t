# Notifications, and the log and the status beside prepared transactions, locks and replication.
use strict;
use warnings;

use IncrTest qw(start_node load_zoo user_sql);
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = start_node('primary', 'wal_level = logical', 'max_wal_senders = 4',
	'max_prepared_transactions = 2');
user_sql(
	$node, q{
	CREATE TABLE ev (id int PRIMARY KEY, at timestamptz, n int);
	INSERT INTO ev VALUES (1, '2025-01-01', 1), (2, '2025-01-03', 1);
	CREATE VIEW seen AS TABLE ev;
	SELECT incr.create_model('m', 'SELECT at, 1 / n AS share FROM seen', event_time => 'at');
	SELECT incr.create_model('total', 'SELECT sum(share) FROM m');
	SELECT incr.run();
});

# The payloads that a session hears while it runs some statements.
sub heard
{
	my ($sql) = @_;
	my $output = user_sql($node, "LISTEN incr_runs; $sql; SELECT; SELECT");

	return join q{ }, $output =~ /"incr_runs" with payload "(.*)" received/g;
}

sub last_run
{
	return user_sql(
		$node, q{SELECT format('{"run_id": %s, "status": "%s"}', run_id, status)
		         FROM incr.runs ORDER BY run_id DESC LIMIT 1});
}

my $run   = q{SELECT status FROM incr.run_model('m', on_error => 'return')};
my %heard = (
	'a worker'      => "SET incr.small_run_time = 0; $run",
	'a small run'   => "UPDATE ev SET n = 2 WHERE id = 1; $run",
	'an inline run' => "BEGIN; $run; COMMIT",
	'a failed run'  => "UPDATE ev SET n = 0 WHERE id = 1; $run; UPDATE ev SET n = 1",
	'the one run that was not rolled back' =>
	  "BEGIN; $run; SAVEPOINT s; $run; ROLLBACK TO s; COMMIT",
);
for my $what (sort keys %heard)
{
	my $payloads = heard($heard{$what});

	is($payloads, last_run(), "$what is announced once");
}
is(heard("BEGIN; $run; ROLLBACK"), q{}, 'a rollback announces nothing');

my $before = last_run();
is(heard("BEGIN; $run; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'"),
	q{}, 'a run can be prepared, and is not announced');
isnt(last_run(), $before, 'it is in the log');

my $status = 'SELECT model, state, reason FROM incr.status ORDER BY 1';
user_sql($node, 'SELECT incr.run()');
user_sql($node, q{BEGIN; LOCK ev, seen, m, total; PREPARE TRANSACTION 'locks'});
is(user_sql($node, "SET lock_timeout = '10s'; $status"),
	"m|ok|\ntotal|ok|", 'the status waits for no lock on a source or a model');
user_sql($node, q{ROLLBACK PREPARED 'locks'});

# The run log and the batch state reach a subscriber as they do when SQL writes them.
my $subscriber = start_node('subscriber');
my $connection = $node->connstr('postgres') =~ s/'/''/gr;
$node->safe_psql('postgres', 'CREATE PUBLICATION log FOR TABLE incr.run_log, incr.batch_state');
$subscriber->safe_psql('postgres', "CREATE SUBSCRIPTION log CONNECTION '$connection' PUBLICATION log");
$subscriber->wait_for_subscription_sync($node, 'log');
$node->safe_psql(
	'postgres', q{
	UPDATE incr.run_log SET started_at = started_at - interval '2 days';
	ALTER DATABASE postgres SET incr.history_retention = '1 day'});
user_sql($node, q{INSERT INTO ev VALUES (3, '2025-02-01', 1), (4, '2025-01-03', 1); SELECT incr.run()});
is(user_sql($node, 'SELECT count(*) FROM incr.runs'), 2, 'a worker prunes by the database\'s setting');
$node->wait_for_catchup('log');
for my $table ('run_log', 'batch_state')
{
	my $rows = "SELECT t::text FROM incr.$table t ORDER BY 1";

	is( $subscriber->safe_psql('postgres', $rows),
		$node->safe_psql('postgres', $rows),
		"$table is replicated");
}
$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION log');
$subscriber->stop;

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
is(user_sql($standby, $status), "m|ok|\ntotal|ok|", 'a standby finds the source state right');

user_sql($node, 'TRUNCATE ev');
$node->wait_for_catchup($standby);
like(
	user_sql($standby, $status),
	qr/^m\|stale\|public.ev was truncated.*\ntotal\|ok\|it depends on model m,/,
	'and sees a TRUNCATE');
for my $query (q{SELECT * FROM incr.timeline('m')}, 'TABLE incr.lateness', 'TABLE incr.batches')
{
	is(user_sql($standby, $query), user_sql($node, $query), "a standby answers $query");
}

$node->safe_psql('postgres', q{UPDATE incr.run_log SET status = 'running', complete = false, finished_at = NULL});
$node->wait_for_catchup($standby);
is( user_sql($standby, 'SELECT DISTINCT state FROM incr.status'),
	'running', 'a standby does not take a run on the primary for an interrupted one');
is(user_sql($node, 'SELECT DISTINCT state FROM incr.status'), 'failed', 'the primary knows better');
$standby->stop;

# Nothing that a run does itself, such as a rebuild or a new partition, looks like a change.
my $troubled = q{SELECT model, reason FROM incr.status WHERE model LIKE 'zoo.%' AND state <> 'ok'};
load_zoo($node);
for my $round (0 .. 3)
{
	user_sql(
		$node, qq{
		SET search_path = zoo;
		SELECT define(name, $round) FROM species ORDER BY rank;
		INSERT INTO ev VALUES (100 + $round, timestamptz '2025-03-01' + $round * interval '1 month', 1, 1, 1);
		SELECT incr.run('zoo.*')});
	is(user_sql($node, $troubled), q{}, "all strategies are ok after definition $round");
}

done_testing();
