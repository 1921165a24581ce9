# Races and faults that once went wrong, each steered so that it happens every time.
#
# gate(n) waits while the test holds the advisory lock n.
use strict;
use warnings;

use IncrSessions qw(start_script script_is_running finish_script);
use IncrTest qw(start_node user_sql user_error oracle_ok $USER);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $node = start_node('races', 'incr.small_run_time = 0');
my $keeper = $node->background_psql('postgres');

$keeper->set_query_timer_restart;
user_sql($node, <<'END');
CREATE FUNCTION gate(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(n); RETURN n; END $$;
CREATE TABLE ev AS SELECT n AS id, date '2025-01-01' + n AS day, 0 AS v FROM generate_series(1, 4) n;
END

sub await
{
	my ($condition) = @_;

	$node->poll_query_until('postgres', "SELECT $condition") or BAIL_OUT("never true: $condition");
	return;
}

sub await_waiter
{
	return await('count(*) > 0 FROM pg_locks WHERE NOT granted');
}

sub last_run
{
	my ($model) = @_;
	return user_sql($node,
		"SELECT status, failed FROM incr.runs WHERE model = '$model' ORDER BY run_id DESC LIMIT 1");
}

subtest 'a cancel finds a worker that waits for its next job' => sub {
	user_sql($node, <<'END');
SELECT incr.create_model('quick', 'SELECT id FROM ev');
SELECT incr.create_model('stuck', 'SELECT gate(id) FROM ev');
END
	$keeper->query_safe('SELECT pg_advisory_lock(1)');
	my $run = start_script($node, q{SELECT incr.run('quick stuck', threads => 2)}, 'caller');
	await_waiter();
	await(q{count(*) = 1 FROM incr.runs WHERE status = 'success'});
	await(q{count(*) = 1 FROM pg_stat_activity WHERE backend_type LIKE 'incr%' AND wait_event = 'Extension'});
	user_sql($node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'caller'});
	like(join("\n", finish_script($run)), qr/\AERROR: +57014[^\n]*\z/, 'the run is cancelled');
	is($keeper->query_safe('SELECT pg_advisory_unlock(1)'), 't', 'and the server lives');
};

# With no index on the source, one query computes all batches, and a unit reads its rows from a file.
user_sql($node, <<'END');
SELECT incr.create_model('spooled', 'TABLE ev', event_time => 'day', unique_key => 'id',
                         config => '{"partition_size": "none"}');
SELECT incr.create_model('merged', 'TABLE ev', unique_key => 'id', watermark => 'v');
SELECT incr.create_model('keyed', 'TABLE ev', unique_key => 'id');
SELECT incr.run('spooled merged keyed');

CREATE SEQUENCE tries;
CREATE FUNCTION stumble() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('tries') <= TG_ARGV[0]::integer THEN
        RAISE 'stumbled' USING ERRCODE = TG_ARGV[1];
    END IF;
    RETURN NEW;
END $$;
END

sub stumbling_run
{
	my ($model, $times, $condition, $around) = @_;

	user_sql($node, <<"END");
CREATE TRIGGER stumble BEFORE UPDATE ON $model FOR EACH ROW WHEN (NEW.id = 2)
EXECUTE FUNCTION stumble($times, $condition);
ALTER SEQUENCE tries RESTART;
UPDATE ev SET v = v + 1;
END
	my $error = user_error($node, sprintf $around // '%s', "SELECT incr.run_model('$model')");
	user_sql($node, "DROP TRIGGER stumble ON $model");
	return $error;
}

for my $condition (qw(deadlock_detected lock_not_available))
{
	subtest "a unit is tried three times after $condition" => sub {
		for my $model (qw(spooled merged keyed))
		{
			is(stumbling_run($model, 2, $condition), q{}, "$model: the third try succeeds");
			oracle_ok($node, $model, 'with the right rows');
		}
		is(stumbling_run('spooled', 2, $condition, 'BEGIN; %s; COMMIT'), q{}, 'inline too');
		oracle_ok($node, 'spooled', 'with the right rows');
		like(stumbling_run('spooled', 3, $condition), qr/ERROR: .*stumbled/s, 'a third failure counts');
		is(user_sql($node, 'SELECT last_value FROM tries'), 3, 'and ends the tries');
	};
}

subtest 'another error is not tried again' => sub {
	like(stumbling_run('spooled', 1, 'division_by_zero'), qr/stumbled/, 'the batch fails');
	is(last_run('spooled'), 'partial|1', 'alone');
};

subtest 'a run loses a real deadlock while it plans, and goes on' => sub {
	user_sql($node, <<'END');
CREATE TABLE other AS SELECT id FROM ev;
SELECT incr.create_model('joined', 'SELECT * FROM ev JOIN other USING (id)');
END

	# The run takes ev, and then waits for other.  Whoever checks first is the loser.
	$keeper->query_safe(q{BEGIN; SET LOCAL deadlock_timeout = '1h'; LOCK other});
	$node->safe_psql('postgres', "ALTER ROLE $USER SET deadlock_timeout = '3s'");
	my $run = start_script($node, q{SELECT incr.run_model('joined')});
	await_waiter();
	$keeper->query_safe('LOCK ev; COMMIT');
	is_deeply([ finish_script($run) ], [], 'it succeeds');
	like(slurp_file("$run->{name}.err"), qr/"joined" tries again: deadlock detected/, 'after a notice');
	oracle_ok($node, 'joined', 'the table is right');
};

# Nothing but invalidate() tells these models that factor() has changed.
sub invalidate_across
{
	my ($name, $config, $is_late) = @_;
	my $invalidate = q{UPDATE factor SET n = 2; SELECT incr.invalidate('scaled')};

	# A function in C is taken at its word, so only invalidate() tells of a change in what it reads.
	$node->safe_psql('postgres', <<'END');
CREATE OR REPLACE FUNCTION read_xml(text, boolean, boolean, text) RETURNS xml IMMUTABLE LANGUAGE internal
AS 'query_to_xml';
END
	user_sql($node, <<"END");
CREATE TABLE factor AS SELECT 1 AS n;
CREATE OR REPLACE FUNCTION factor() RETURNS integer IMMUTABLE LANGUAGE sql
RETURN substring(read_xml('TABLE factor', true, true, '')::text, '>([0-9]+)<')::integer;
SELECT incr.create_model('scaled', 'SELECT day, id * factor() AS v FROM ev', event_time => 'day',
                         config => '$config');
SELECT incr.run_model('scaled');
END
	$keeper->query_safe($is_late ? 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1' : 'BEGIN');
	$keeper->query_safe($invalidate) if !$is_late;
	user_sql($node, q{SELECT incr.run_model('scaled', full_refresh => true)});
	$keeper->query_safe($invalidate) if $is_late;
	$keeper->query_safe('COMMIT');

	is(user_sql($node, q{SELECT state FROM incr.status WHERE model = 'scaled'}), 'stale', "$name: it is stale");
	user_sql($node, q{SELECT incr.run_model('scaled')}) for 1 .. 3;
	oracle_ok($node, 'scaled', "$name: and then right");
	user_sql($node, 'DROP TABLE scaled, factor');
	is($node->safe_psql('postgres', 'SELECT count(*) FROM incr.invalidation'), 0, "$name: no row is left");
	return;
}

subtest 'an invalidate() is not lost in a rebuild' => sub {
	invalidate_across('open throughout', '{}');
	invalidate_across('the old version is kept', '{"keep_previous": "1 day"}');
	invalidate_across('the rebuild is half done', '{"max_batches": 2}');
	invalidate_across('made afterwards, with an older snapshot', '{}', 'late');
};

subtest 'a lock that is asked for in short tries still finds a deadlock' => sub {
	user_sql($node, q{SELECT incr.create_model('tangled', 'TABLE ev'); SELECT incr.run_model('tangled')});

	# The drop takes the model's table, and then needs the source for its trigger.
	$keeper->query_safe(q{BEGIN; SET LOCAL deadlock_timeout = '1h'; LOCK ev IN ACCESS SHARE MODE});
	my $drop = start_script($node, 'DROP TABLE tangled');
	await_waiter();
	$keeper->query_safe('LOCK tangled IN ACCESS SHARE MODE; COMMIT');
	like(join("\n", finish_script($drop)), qr/\AERROR: +40P01/, 'and does not wait until it gives up');
	user_sql($node, 'DROP TABLE tangled');
};

subtest 'verify waits for a rebuild without standing in the way of its switch' => sub {
	user_sql($node, <<'END');
SELECT incr.create_model('checked', 'SELECT day, gate(id) FROM ev', event_time => 'day');
SELECT incr.run_model('checked');
SELECT incr.create_model('checked', 'SELECT day, gate(id), v FROM ev', event_time => 'day');
END
	$keeper->query_safe('SELECT pg_advisory_lock(2)');
	my $run = start_script($node, q{SELECT incr.run_model('checked')});
	await_waiter();
	my $verify = start_script($node, q{SELECT ok FROM incr.verify('checked')});
	await('count(*) = 2 FROM pg_locks WHERE NOT granted');
	$keeper->query_safe('SELECT pg_advisory_unlock(2)');
	is_deeply([ map { finish_script($_) } $run, $verify ], [], 'both succeed');
	is(slurp_file("$verify->{name}.out"), "t\n", 'and it is the new version that is verified');
};

subtest 'a call waits for a drop of its model, and says so' => sub {
	my @calls = (
		q{plan('doomed')}, q{explain('doomed')}, q{verify('doomed')}, q{verify('doomed', repair => true)},
		q{test('doomed')}, q{timeline('doomed')}, q{run_model('doomed')}, q{backfill('doomed')},
		q{invalidate('doomed', '2025-01-01', '2025-01-02')}, q{ls('doomed,state:modified')},
		q{graph('doomed')}, q{definition('doomed')}, q{rollback('doomed')},
		q{alter_model('doomed', '{"indexes": ["v"]}')}, q{drop_model('doomed')},
		q{drop_model('doomed', keep_table => true)}, q{create_model('doomed', 'SELECT id FROM ev')});

	for my $call (@calls)
	{
		user_sql($node, <<'END');
SELECT incr.create_model('doomed', 'TABLE ev', event_time => 'day',
                         config => '{"tests": [{"not_null": "id"}], "keep_previous": "1 day"}');
SELECT incr.run_model('doomed');
SELECT incr.run_model('doomed', full_refresh => true);
END
		$keeper->query_safe('BEGIN; LOCK doomed');
		my $caller = start_script($node, "SELECT incr.$call");
		usleep(10_000)
		  while script_is_running($caller) && $keeper->query_safe('SELECT bool_and(granted) FROM pg_locks') eq 't';
		$keeper->query_safe('DROP TABLE doomed; COMMIT');
		unlike(join("\n", finish_script($caller)), qr/XX000|connection/, "$call has no internal error");
		is($keeper->query_safe(q{SELECT to_regclass('doomed')}), q{}, 'and the model is gone')
		  if $call !~ /create/;
		user_sql($node, 'DROP TABLE IF EXISTS doomed');
	}
};

$keeper->quit;
done_testing();
