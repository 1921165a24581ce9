# Runs in background workers: commits, cancels, crashes, races and a shortage of slots.
#
# A model's query calls gate(n), which waits while the test holds the advisory lock n.  That
# stops a run inside a chosen batch, so nothing here depends on timing.
use strict;
use warnings;

use IPC::Run;
use IncrTest qw(start_node user_sql user_error oracle_ok $USER);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $node = start_node(
	'workers',
	'max_worker_processes = 8',
	'max_logical_replication_workers = 0',
	'max_parallel_workers_per_gather = 0');

user_sql($node, <<'END');
CREATE FUNCTION gate(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_lock_shared(n);
    PERFORM pg_advisory_unlock_shared(n);
    RETURN n;
END $$;
END

my $keeper = $node->background_psql('postgres');

sub close_gate
{
	my ($gate) = @_;
	return $keeper->query_safe("SELECT pg_advisory_lock($gate)");
}

sub open_gates
{
	return $keeper->query_safe('SELECT pg_advisory_unlock_all()');
}

sub await
{
	my ($condition) = @_;

	$node->poll_query_until('postgres', "SELECT $condition") or BAIL_OUT("never true: $condition");
	return;
}

sub await_gate
{
	my ($gate, $waiters) = @_;

	$waiters //= 1;
	return await("count(*) = $waiters FROM pg_locks WHERE locktype = 'advisory' "
		  . "AND objsubid = 1 AND objid = $gate AND NOT granted");
}

sub await_no_workers
{
	return await(q{count(*) = 0 FROM pg_stat_activity WHERE backend_type LIKE 'incr%'});
}

# Starts a client that runs one statement.  It can be found by its application_name.
sub start_client
{
	my ($name, $sql) = @_;
	my $client = { out => q{}, err => q{} };

	$client->{timer} = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
	$client->{harness} = IPC::Run::start(
		[
			'psql', '-XAtq', '-c', $sql,
			'-d', $node->connstr('postgres') . " user=$USER application_name=$name"
		],
		'>', \$client->{out}, '2>', \$client->{err}, $client->{timer});
	return $client;
}

sub await_message
{
	my ($client, $pattern) = @_;
	return pump_until($client->{harness}, $client->{timer}, \$client->{err}, $pattern);
}

sub finish_client
{
	my ($client) = @_;

	$client->{harness}->finish;
	chomp $client->{out};
	return $client->{out};
}

sub signal_client
{
	my ($name, $function) = @_;

	return user_sql($node,
		"SELECT $function(pid) FROM pg_stat_activity "
		  . "WHERE application_name = '$name' AND backend_type = 'client backend'");
}

# A daily model of a table NAME_source, whose day n of January 2025 and on passes gate n.
sub gated_model
{
	my ($name, $days, %options) = @_;
	my $rows = $options{rows} // 1;
	my $config = $options{config} // '{}';

	return user_sql($node, <<"END");
CREATE TABLE ${name}_source AS
SELECT day * 1000 + n AS id, timestamptz '2024-12-31 12:00' + day * interval '1 day' AS ts, day, 0 AS v
FROM generate_series(1, $days) day, generate_series(1, $rows) n;
CREATE INDEX ON ${name}_source (ts);
ANALYZE ${name}_source;
SELECT incr.create_model('$name', 'SELECT id, ts, gate(day) AS day, v FROM ${name}_source',
                         event_time => 'ts', config => '$config');
END
}

sub state_of
{
	my ($name) = @_;
	return user_sql($node, "SELECT state FROM incr.status WHERE model = '$name'");
}

my $NOW = q{as_of => '2025-07-20'};    # the end of day 200

subtest 'a cancel keeps the finished batches and leaves no worker' => sub {
	gated_model('cancelled', 200);
	close_gate(5);
	my $client = start_client('caller', "SELECT incr.run_model('cancelled', $NOW)");
	await_gate(5);

	is(user_sql($node, 'SELECT count(*) FROM cancelled'), 4, 'batches commit one by one');
	is(user_sql($node, 'SELECT model, command, batches_done, batches_total FROM incr.progress'),
		'cancelled|run|4|200', 'incr.progress shows how far it is');
	is(state_of('cancelled'), 'running', 'the model shows as running');
	isnt(user_sql($node, q{SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'incr%'}),
		0, 'a worker does the work');

	signal_client('caller', 'pg_cancel_backend');
	finish_client($client);
	like($client->{err}, qr/ERROR: +canceling statement due to user request/, 'it is cancelled');
	await_no_workers();
	open_gates();
	is(user_sql($node, 'SELECT count(*) FROM cancelled'), 4, 'four batches are kept');
	is(user_sql($node, 'SELECT count(*) FROM incr.progress'), 0, 'no run is under way');
	is(state_of('cancelled'), 'failed', 'the model does not show as done');
	is(user_sql($node, "SELECT batches FROM incr.run_model('cancelled', $NOW)"),
		196, 'the next run does the rest');
	oracle_ok($node, 'cancelled', 'and the table is right');
};

subtest 'a long run prints progress notices, and obeys statement_timeout' => sub {
	gated_model('slow', 3);
	close_gate(2);
	my $client = start_client('caller', "SELECT status FROM incr.run_model('slow', $NOW)");
	ok(await_message($client, qr/NOTICE: .*slow.*\b1 of 200\b/), 'a notice tells how far it is');
	open_gates();
	is(finish_client($client), 'success', 'it goes on');

	close_gate(2);
	like(user_error($node, "SET statement_timeout = '200ms'; SELECT incr.backfill('slow')"),
		qr/statement timeout/, 'the timeout ends the call');
	await_no_workers();
	open_gates();
};

subtest 'a long inline run says that it commits nothing before its end' => sub {
	gated_model('inline', 3);
	close_gate(2);
	my $client = start_client('caller', "BEGIN; SELECT status FROM incr.run_model('inline', $NOW); COMMIT");
	await_gate(2);
	is(user_sql($node, 'SELECT count(*) FROM inline'), 0, 'no batch shows yet');
	await(q{now() > query_start + '6 seconds' FROM pg_stat_activity WHERE application_name = 'caller'});
	open_gates();
	is(finish_client($client), 'success', 'it finishes');
	like($client->{err}, qr/NOTICE: .*transaction/s, 'with a notice');
};

subtest 'the workers of a terminated caller stop' => sub {
	gated_model('orphan', 20);
	close_gate($_) for 4 .. 20;
	my $client = start_client('caller',
		q{SELECT incr.backfill('orphan', '2025-01-01', '2025-01-21', threads => 3)});
	await(q{count(*) = 3 FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND NOT granted});
	pass('three threads compute three batches side by side');

	signal_client('caller', 'pg_terminate_backend');
	finish_client($client);
	await_no_workers();
	open_gates();
	is(user_sql($node, 'SELECT array_agg(day ORDER BY day) FROM orphan'),
		'{1,2,3}', 'finished batches stay');
	is(user_sql($node, q{SELECT status FROM incr.runs WHERE model = 'orphan'}),
		'error', 'the run shows as failed');
};

subtest 'a terminated worker is an error for the caller' => sub {
	for my $threads (1, 2)
	{
		my $name = "bereft_$threads";
		gated_model($name, 10);
		close_gate(5);
		my $client =
		  start_client('caller', "SELECT incr.run_model('$name', $NOW, threads => $threads)");
		await_gate(5);
		$node->safe_psql('postgres',
			q{SELECT pg_terminate_backend(pid) FROM pg_locks WHERE objid = 5 AND NOT granted});
		await_gate(5, 0);
		open_gates();
		finish_client($client);
		like($client->{err}, qr/^ERROR: /m, "with $threads threads");
		unlike($client->{err}, qr/^FATAL: /m, 'and the caller lives');
		user_sql($node, "SELECT incr.run_model('$name', $NOW)");
		oracle_ok($node, $name, 'the next run finishes the job');
	}
};

subtest 'after a backlog is cancelled halfway, only the rest is done' => sub {
	user_sql($node, <<'END');
CREATE TABLE minutes AS
SELECT n, timestamptz '2025-01-01' + (n - 1) * interval '1 minute' AS ts FROM generate_series(1, 5000) n;
CREATE INDEX ON minutes (ts);
ANALYZE minutes;
SELECT incr.create_model('backlog', 'SELECT gate(n), ts FROM minutes', event_time => 'ts',
                         batch_size => '1 minute');
END
	close_gate(2501);
	my $client =
	  start_client('caller', q{SELECT incr.backfill('backlog', '2025-01-01', '2025-01-04 11:20')});
	await_gate(2501);
	signal_client('caller', 'pg_cancel_backend');
	finish_client($client);
	await_no_workers();
	open_gates();
	is( user_sql(
			$node,
			q{SELECT batches, inserted FROM incr.run_model('backlog', as_of => '2025-01-04 11:20')}),
		'2500|2500',
		'half of 5,000 batches are left');
	oracle_ok($node, 'backlog', 'the table is right');
};

subtest 'two first builds take turns' => sub {
	gated_model('raced', 5);
	close_gate(1);
	my $sql = "SELECT status, inserted FROM incr.run_model('raced', $NOW)";
	my $first = start_client('first', $sql);
	await_gate(1);
	my $other = start_client('other', $sql);
	ok(await_message($other, qr/NOTICE: .*wait.*(?:\n.*)?\d+/), 'the second says for whom it waits');
	open_gates();
	is(finish_client($first), 'success|5', 'the first builds');
	is(finish_client($other), 'noop|0', 'the second finds nothing left');
	oracle_ok($node, 'raced', 'each row is there once');
};

subtest 'a reader sees a batch whole while it is backfilled' => sub {
	gated_model('watched', 3, rows => 100);
	user_sql($node, "SELECT incr.run_model('watched', $NOW); UPDATE watched_source SET v = 1");

	# A user's trigger on the table stops the diff between its deletes and its inserts.
	user_sql($node, <<'END');
CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM gate(NEW.id);
    RETURN NEW;
END $$;
CREATE TRIGGER pause BEFORE INSERT ON watched FOR EACH ROW EXECUTE FUNCTION pause();
END
	my $day = 'SELECT count(*), sum(v) FROM watched WHERE day = 2';
	close_gate(2050);
	my $client = start_client('caller', q{SELECT incr.backfill('watched', '2025-01-01', '2025-01-04')});
	await_gate(2050);
	is(user_sql($node, $day), '100|0', 'all old rows in the middle of the write');
	open_gates();
	finish_client($client);
	is(user_sql($node, $day), '100|100', 'all new rows after it');
};

subtest 'readers keep the old rows during a full refresh' => sub {
	gated_model('refreshed', 40);
	user_sql($node, "SELECT incr.run_model('refreshed', $NOW); UPDATE refreshed_source SET v = 1");
	close_gate(35);
	my $client =
	  start_client('caller', "SELECT status FROM incr.run_model('refreshed', true, $NOW)");
	await_gate(35);
	is(user_sql($node, 'SELECT count(*), sum(v) FILTER (WHERE day >= 35) FROM refreshed'),
		'40|0', 'no row is missing, and the reader does not wait');
	is(user_sql($node, 'SELECT batches_done FROM incr.progress'), 34, 'it goes batch by batch');
	open_gates();
	is(finish_client($client), 'success', 'it finishes');
	oracle_ok($node, 'refreshed', 'with the new rows');
};

subtest 'a cancelled full refresh keeps the old rows, and the next run finishes it' => sub {
	gated_model('resumed', 40, config => '{"track_changes": false}');
	user_sql($node, "SELECT incr.run_model('resumed', $NOW); UPDATE resumed_source SET v = 1");
	close_gate(35);
	my $client = start_client('caller', "SELECT incr.run_model('resumed', true, $NOW)");
	await_gate(35);
	signal_client('caller', 'pg_cancel_backend');
	finish_client($client);
	await_no_workers();
	open_gates();
	is(user_sql($node, 'SELECT count(*), sum(v) FROM resumed'), '40|0', 'the old rows are all there');
	isnt(state_of('resumed'), 'ok', 'the model does not show as done');

	my $reader = $node->background_psql('postgres');
	$reader->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	cmp_ok(user_sql($node, "SELECT batches FROM incr.run_model('resumed', $NOW)"),
		'<', 200, 'it does not start over');
	oracle_ok($node, 'resumed', 'the new rows are in');
	like($reader->query_safe('SELECT count(*), sum(v) FROM resumed'),
		qr/\A40[|](?:0|40)\z/, 'an older snapshot sees one version, whole');
	$reader->quit;
};

subtest 'newest_first commits the newest batches first' => sub {
	gated_model('newest', 6, config => '{"newest_first": true}');
	close_gate(3);
	my $client = start_client('caller', "SELECT incr.run_model('newest', $NOW)");
	await_gate(3);
	is(user_sql($node, 'SELECT array_agg(day ORDER BY day) FROM newest'), '{4,5,6}', 'so far');
	open_gates();
	finish_client($client);
};

subtest 'a key is there once at every moment while two rows trade batches' => sub {
	gated_model('traded', 2, config => '{"unique_key": "id"}');
	user_sql($node, <<"END");
SELECT incr.run_model('traded', $NOW);
UPDATE traded_source SET day = 3 - day, ts = timestamptz '2025-01-03 12:00' - day * interval '1 day';
END
	close_gate(2);
	my $client = start_client('caller', "SELECT status FROM incr.run_model('traded', $NOW)");
	await_gate(2);
	is(user_sql($node, 'SELECT count(*) - count(DISTINCT id) FROM traded'), 0, 'between the batches');
	open_gates();
	is(finish_client($client), 'success', 'the run succeeds');
	oracle_ok($node, 'traded', 'both rows have moved');
};

subtest 'what changes during a run is in by the next' => sub {
	gated_model('busy', 5);
	close_gate(3);
	my $client = start_client('caller', "SELECT incr.run_model('busy', $NOW)");
	await_gate(3);
	user_sql($node, <<'END');
UPDATE busy_source SET v = 1;
INSERT INTO busy_source VALUES (0, '2024-06-01', 0, 0), (0, '2025-03-01', 0, 0);
SELECT incr.invalidate('busy', '2025-01-01', '2025-01-02');
END
	open_gates();
	finish_client($client);
	is(state_of('busy'), 'stale', 'the model shows as stale');
	user_sql($node, "SELECT incr.run_model('busy', $NOW)");
	oracle_ok($node, 'busy', 'the next run has it all');
};

subtest 'workers do not outlive the postmaster' => sub {
	gated_model('crashed', 20);
	close_gate($_) for 4 .. 20;
	my $client = start_client('caller',
		q{SELECT incr.backfill('crashed', '2025-01-01', '2025-01-21', threads => 3)});
	await(q{count(*) = 3 FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND NOT granted});

	# Batches reach the disk a moment after they commit.
	$node->safe_psql('postgres', 'CHECKPOINT');

	# A server refuses to start while a process of the old one holds its shared memory.
	$node->kill9;
	finish_client($client);
	$keeper->{run}->kill_kill;
	unlink $node->data_dir . '/postmaster.pid', $node->host . '/.s.PGSQL.' . $node->port . '.lock';
	my $attempts = 10 * $PostgreSQL::Test::Utils::timeout_default;
	usleep(100_000) while !$node->start(fail_ok => 1) && $attempts-- > 0;
	cmp_ok($attempts, '>', 0, 'the server starts again');
	$keeper = $node->background_psql('postgres');

	is(user_sql($node, q{SELECT count(*) FROM incr.runs WHERE status = 'running'}),
		0, 'no run shows as running');
	is(state_of('crashed'), 'failed', 'the model shows as failed');
	is(user_sql($node, "SELECT inserted FROM incr.run_model('crashed', $NOW)"),
		17, 'the next run does the rest');
	oracle_ok($node, 'crashed', 'the table is right');
};

subtest 'two runs that ask for four threads share one slot' => sub {
	$keeper->quit;
	$node->append_conf('postgresql.conf', 'max_worker_processes = 1');
	$node->restart;
	$keeper = $node->background_psql('postgres');

	gated_model($_, 8) for qw(lucky unlucky);
	close_gate(3);
	my $sql = "SELECT status FROM incr.run_model('%s', $NOW, threads => 4)";
	my $lucky = start_client('lucky', sprintf $sql, 'lucky');
	await_gate(3);
	my $unlucky = start_client('unlucky', sprintf $sql, 'unlucky');
	await_gate(3, 2);
	open_gates();
	for my $client ($lucky, $unlucky)
	{
		is(finish_client($client), 'success', 'the run finishes');
		like($client->{err}, qr/max_worker_processes/, 'and says that it lacked workers');
	}
	oracle_ok($node, $_, "$_ is right") for qw(lucky unlucky);
};

$keeper->quit;
done_testing();
