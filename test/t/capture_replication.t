# Models on both ends of logical replication.
use strict;
use warnings;

use IncrTest qw(start_node user_sql oracle_ok);
use Test::More;

my $publisher  = start_node('publisher', 'wal_level = logical', 'max_wal_senders = 4');
my $subscriber = start_node('subscriber');
my $create     = <<'END';
	CREATE TABLE ev (id int PRIMARY KEY, ts timestamptz, v int);
	SELECT incr.create_model('daily',
	    $$ SELECT date_trunc('day', ts) AS day, sum(v) AS v FROM ev GROUP BY 1 $$, event_time => 'day');
	SELECT incr.run_model('daily');
END

sub run_daily
{
	my ($node) = @_;

	return user_sql($node, q{SELECT status, batches FROM incr.run_model('daily')});
}

sub publish
{
	my ($sql) = @_;

	user_sql($publisher, $sql);
	$publisher->wait_for_catchup('feed');
	return;
}

user_sql($_, $create) for $publisher, $subscriber;
user_sql($publisher,
	q{INSERT INTO ev SELECT i, timestamptz '2025-01-01' + i * interval '1 day', i
	  FROM generate_series(1, 5) i});
$publisher->safe_psql('postgres', 'CREATE PUBLICATION feed FOR TABLE ev');
my $connection = $publisher->connstr('postgres') =~ s/'/''/gr;
$subscriber->safe_psql('postgres',
	"CREATE SUBSCRIPTION feed CONNECTION '$connection' PUBLICATION feed");
$subscriber->wait_for_subscription_sync($publisher, 'feed');

is(run_daily($subscriber), 'success|5', 'the first copy is captured');
oracle_ok($subscriber, 'daily', 'equal after the first copy');

for my $change (
	q{INSERT INTO ev VALUES (6, '2025-01-03', 6)},
	'UPDATE ev SET v = 0 WHERE id = 1',
	'DELETE FROM ev WHERE id = 4')
{
	publish($change);
	is(run_daily($subscriber), 'success|1', "one batch after $change");
	oracle_ok($subscriber, 'daily', "equal after $change");
}

publish('TRUNCATE ev');
run_daily($subscriber);
is(user_sql($subscriber, 'SELECT count(*) FROM daily'), '0', 'empty after TRUNCATE');

# A subscription that writes to a model's own table fires no guard, so the run compares.
user_sql($publisher, 'CREATE TABLE copied (id int PRIMARY KEY)');
user_sql($subscriber, q{SELECT incr.create_model('copied', 'SELECT 1 AS id'); SELECT incr.run_model('copied')});
$publisher->safe_psql('postgres', 'ALTER PUBLICATION feed ADD TABLE copied');
my $refresh = 'ALTER SUBSCRIPTION feed REFRESH PUBLICATION WITH (copy_data = false)';
my $run     = q{SELECT status, deleted FROM incr.run_model('copied')};

sub apply_to_model
{
	my ($id) = @_;

	publish("INSERT INTO copied VALUES ($id)");
	$subscriber->poll_query_until('postgres', 'SELECT count(*) = 2 FROM copied') or die 'not applied';
	return;
}

sub subscribe
{
	my ($action) = @_;

	$publisher->safe_psql('postgres', "ALTER PUBLICATION feed $action TABLE copied") if $action;
	$subscriber->safe_psql('postgres', $refresh);
	return;
}

subscribe();
apply_to_model(2);
subscribe('DROP');
is(user_sql($subscriber, $run), 'success|1', 'a subscription between two runs is noticed');
subscribe('ADD');
user_sql($subscriber, $run);
apply_to_model(3);
is(user_sql($subscriber, $run), 'success|1', 'so is one that stays');
apply_to_model(4);
subscribe('DROP');
is(user_sql($subscriber, $run), 'success|1', 'and its last write');
is(user_sql($subscriber, $run), 'noop|0',    'after which the guard is trusted again');

# A publication of all tables covers the change log and the source state, and must send nothing of either.
run_daily($publisher);
$publisher->safe_psql(
	'postgres', q{
	CREATE PUBLICATION everything FOR ALL TABLES;
	SELECT pg_create_logical_replication_slot('probe', 'pgoutput')});
user_sql($publisher, q{INSERT INTO ev VALUES (7, '2025-01-07', 7)});
is(run_daily($publisher), 'success|1', 'a run consumes changes under a publication of all tables');
user_sql($publisher, 'VACUUM FULL ev');
run_daily($publisher);
oracle_ok($publisher, 'daily', 'and a new source state is stored');

# The first byte of a message is its kind; a row change goes on with the table's OID.
my $changed = $publisher->safe_psql(
	'postgres', q{
	SELECT string_agg(DISTINCT relname, ',')
	FROM pg_logical_slot_peek_binary_changes('probe', NULL, NULL,
	                                         'proto_version', '1', 'publication_names', 'everything')
	JOIN pg_class c ON substr(data, 2, 4) = oidsend(c.oid)
	WHERE chr(get_byte(data, 0)) IN ('I', 'U', 'D') AND relname IN ('ev', 'queue', 'source_state')});
is($changed, 'ev', 'the change log and the source state are not sent');

done_testing();
