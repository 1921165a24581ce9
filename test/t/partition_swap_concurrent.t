# Swaps among readers, old snapshots, dumps and other workers.
use strict;
use warnings;

use IPC::Run qw(start);
use IncrTest qw(start_node user_sql oracle_ok $USER);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('swap', 'autovacuum = off', 'max_worker_processes = 16');
my $folder = PostgreSQL::Test::Utils::tempdir;
my @psql = ('psql', '-XAtq', '-v', 'ON_ERROR_STOP=1', '-U', $USER, '-d', $node->connstr('postgres'));

user_sql($node, <<'SQL');
CREATE TABLE src AS
SELECT id, date '2026-01-01' + id % 4 AS day, 0 AS amount FROM generate_series(1, 8000) id;
CREATE INDEX ON src (day);
INSERT INTO src VALUES (0, NULL, 0);
SELECT incr.create_model('fact', 'TABLE src', event_time => 'day', config => '{"partition_size": "day"}');
SELECT incr.run_model('fact');
SELECT incr.create_model('kept', 'TABLE src', 'insert_overwrite', config => '{"partition_by": "day"}');
SELECT incr.run_model('kept');
CREATE TABLE stop ();
SQL

sub first_partition
{
	my ($model) = @_;

	return user_sql($node, "SELECT '${model}_p20260101'::regclass::oid");
}

# Changes the first day's rows, runs a model, and returns 1 if it swapped, 0 if not.
sub change_and_run
{
	my ($model, $also) = @_;
	my $old = first_partition($model);

	user_sql($node, "UPDATE src SET amount = amount + 1 WHERE day = '2026-01-01'; " . ($also // q{}));
	user_sql($node, "SET statement_timeout = '60s'; SELECT incr.run_model('$model')");
	return first_partition($model) == $old ? 0 : 1;
}

# A session that stays open.  It is a function that runs SQL in it, and with no SQL ends it.
sub open_session
{
	my ($input, $output) = (q{}, q{});
	my $process = start(\@psql, '<', \$input, '>', \$output, IPC::Run::timeout(180));

	return sub {
		my ($sql) = @_;

		return $process->finish if !defined $sql;
		$output = q{};
		$input .= "$sql;\n\\echo done\n";
		$process->pump while $output !~ /done\n/;
		return $output =~ s/\n?done\n//r;
	};
}

for my $model (qw(fact kept))
{
	my $session = open_session();

	$session->('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	my $stored = user_sql($node, "SELECT count(*), sum(amount) FROM $model");

	is(change_and_run($model), 0, "$model: the swap gives way to an older snapshot");
	is($session->("SELECT count(*), sum(amount) FROM $model"), $stored, "$model: which sees the rows of its time");
	$session->("COMMIT; BEGIN; SELECT count(*) FROM src");
	is(change_and_run($model), 1, "$model: but not to a transaction that has none");
	$session->("SELECT count(*) FROM $model");

	# The session now holds ACCESS SHARE, as a dump would.  A run that queued would time out.
	is(change_and_run($model), 0, "$model: the swap gives way to a lock on the table");
	oracle_ok($node, $model, "$model: and the diff is written");
	$session->("COMMIT; BEGIN; LOCK ${model}_p20260101 IN ACCESS SHARE MODE");
	is(change_and_run($model), 0, "$model: or on the partition");

	# This one is noticed only at the exchange.
	$session->("COMMIT; BEGIN; LOCK ${model}_undated IN ACCESS SHARE MODE");
	is(change_and_run($model), 0, "$model: or on the default partition");
	oracle_ok($node, $model, "$model: and the diff is written after all");

	$session->("COMMIT; SET application_name = 'pg_dump'");
	is(change_and_run($model), 0, "$model: or to a dump that has no locks yet");
	$session->('RESET application_name');
	is(change_and_run($model), 1, "$model: and is back afterwards");
	$session->();
}

# Readers in a loop, while partitions are attached and swapped.
{
	my $reader = <<'SQL';
DO $$
BEGIN
    WHILE NOT EXISTS (TABLE stop) LOOP
        ASSERT (SELECT (count(*) FILTER (WHERE day = '2026-01-01'),
                        count(DISTINCT amount) FILTER (WHERE day = '2026-01-01')) FROM fact)
               = (2000::bigint, 1::bigint);
        COMMIT;
        PERFORM pg_sleep(0.05);
        COMMIT;
    END LOOP;
END $$
SQL
	my @errors = (q{}, q{});
	my @readers = map { start([ @psql, '-c', $reader ], '2>', \$errors[$_]) } 0 .. 1;
	my ($rounds, $swaps) = (0, 0);

	while ($swaps < 5 && ++$rounds <= 200)
	{
		$swaps += change_and_run('fact', "INSERT INTO src VALUES (0, date '2026-02-01' + $rounds, 0)");
	}
	user_sql($node, 'INSERT INTO stop DEFAULT VALUES');
	$_->finish for @readers;
	is($swaps, 5, 'partitions are swapped between the queries of readers');
	is_deeply(\@errors, [ q{}, q{} ], 'who always see the whole day, and get no error');
	oracle_ok($node, 'fact', 'the table is right');
}

# Parallel dumps, while runs would swap.
for my $round (1 .. 3)
{
	my $errors = q{};
	my $dump = start(
		[ 'pg_dump', '-Fd', '-j', 4, '-f', "$folder/$round", '-d', $node->connstr('postgres') ],
		'2>', \$errors);

	$dump->pump_nb;
	change_and_run('fact') for 1 .. 2;
	ok($dump->finish, "parallel dump $round succeeds") or diag $errors;
}
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', $node->connstr('restored'), "$folder/3" ],
	'the dump can be restored');
is(user_sql($node, "SELECT count(*) FROM fact WHERE day = '2026-01-01'", database => 'restored'),
	2000, 'with the rows of the partition');

# Workers of one run, each of which would swap, and some of which attach.
for my $round (1 .. 3)
{
	user_sql($node, <<"SQL");
UPDATE src SET amount = amount + 1;
INSERT INTO src SELECT 0, date '2025-01-01' + 10 * $round + i, 0 FROM generate_series(1, 4) i;
SQL
	is(user_sql($node, "SELECT status FROM incr.run_model('fact', threads => 3)"),
		'success', "three workers, round $round");
	oracle_ok($node, 'fact', 'leave the table right');
}

# Two sets of keys, since NULL has its own, that both need new partitions beside a default one.  The
# trigger keeps the first worker in its write until the second has come as far as it can.
user_sql($node, <<'SQL');
CREATE TABLE items (id int, n int);
INSERT INTO items VALUES (1, 1), (NULL, 2), (3, NULL);
SELECT incr.create_model('keyed', 'TABLE items', unique_key => 'id',
    config => '{"partition_by": {"field": "n", "interval": 10}}');
SELECT incr.run_model('keyed');
UPDATE items SET n = 100 * n WHERE n IS NOT NULL;
SQL
$node->safe_psql('postgres', <<'SQL');
CREATE FUNCTION linger() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); END';
CREATE EVENT TRIGGER linger ON ddl_command_start WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION linger();
SQL
is(user_sql($node, "SET lock_timeout = '10s'; SELECT status, batches FROM incr.run_model('keyed', threads => 2)"),
	'success|2', 'workers that add partitions for their keys do not wait for each other');
oracle_ok($node, 'keyed', 'and move the rows');

is( user_sql(
		$node, "SELECT count(*) FROM pg_class WHERE relname ~ '^(fact|kept)_' AND relkind = 'r' AND NOT relispartition"),
	0,
	'no table that was built apart is left behind');

done_testing();
