# Rebuilds and refreshes while others read and write.
use strict;
use warnings;

use IncrSessions qw(errors_of until_finished);
use IncrTest qw(start_node user_sql user_error oracle_ok $USER);
use Test::More;

my $node = start_node('rebuild');
my $keeper = $node->background_psql('postgres');

user_sql($node, <<'END');
CREATE TABLE finished ();
CREATE TABLE ev AS
SELECT n AS id, date '2025-01-20' + n % 20 AS day, 0 AS v FROM generate_series(1, 200) n;
CREATE INDEX ON ev (day);

-- Waits while the test holds the advisory lock n.
CREATE FUNCTION gate(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_lock_shared(n), pg_advisory_unlock_shared(n);
    RETURN n;
END $$;
END

# Starts a statement as the ordinary role, and returns its session once it waits for a lock.
sub start_until_waiting
{
	my ($sql, $lock) = @_;
	my $session = $node->background_psql('postgres', on_error_stop => 0);

	$session->query_until(qr/started/, "SET ROLE $USER;\n\\echo started\n$sql;\n");
	$node->poll_query_until('postgres',
		"SELECT count(*) > 0 FROM pg_locks WHERE NOT granted AND locktype = '$lock'")
	  or BAIL_OUT("never waited: $sql");
	return $session;
}

# What a reader gets who will not wait for longer than a strong lock is ever asked for.
sub read_promptly
{
	my ($sql) = @_;
	return user_sql($node, "SET lock_timeout = '20s'; $sql");
}

subtest 'readers during 50 rebuilds under writes' => sub {
	my @configs = (
		'{"event_time": "day"}', '{"event_time": "day"}',
		'{"unique_key": "id"}', '{"strategy": "materialized_view", "unique_key": "id"}',
		'{"event_time": "day", "partition_size": "week", "unique_key": "id"}', '{"strategy": "view"}',
		'{}', '{"keep_previous": "1 day"}');
	my $deploy = sub {
		my ($n) = @_;
		my $more = $n % 3 ? '' : ', 1 AS more';

		return "SELECT incr.create_model('m', 'SELECT id, day, v, $n AS version$more FROM ev', "
		  . "config => '$configs[ $n % @configs ]');\nSELECT incr.run_model('m');\n";
	};
	my $whole = sub {
		my ($relation) = @_;

		return "ASSERT (SELECT count(*) = 200 AND count(DISTINCT version) = 1 FROM $relation), 'partial';";
	};

	user_sql($node, $deploy->(0) . 'CREATE VIEW above AS SELECT id, version FROM m');
	my @errors = errors_of(
		$node,
		join('', map { $deploy->($_) } 1 .. 50) . 'INSERT INTO finished DEFAULT VALUES',
		until_finished('UPDATE ev SET v = v + 1 WHERE id % 17 = (random() * 16)::int;'),
		until_finished($whole->('m')),
		until_finished($whole->('above')),
		"SET default_transaction_isolation = 'repeatable read';\n"
		  . until_finished('PERFORM pg_sleep(0.05); ' . $whole->('m')));

	is_deeply(\@errors, [ [], [], [], [], [] ], 'nobody sees an error or a partial result');
	is(user_sql($node, q{SELECT count(*) FROM incr.runs WHERE status = 'success'}),
		51, 'each deploy was built');
	user_sql($node, q{SELECT incr.run_model('m')});
	oracle_ok($node, 'm', 'the last version is right');
};

subtest 'an older snapshot keeps the rows of its time' => sub {
	user_sql($node, <<'END');
CREATE TABLE sold AS SELECT n AS id, date '2025-01-01' + n % 3 AS day, 1 AS v FROM generate_series(1, 30) n;
END
	for my $config ('{}', '{"unique_key": "id"}', '{"event_time": "day", "partition_size": "day"}')
	{
		for my $change (
			q{SELECT incr.run_model('seen', full_refresh => true)},
			q{BEGIN; SELECT incr.run_model('seen', full_refresh => true); COMMIT},
			"SELECT incr.create_model('seen', 'SELECT id, day, v + 0 AS v FROM sold', config => '$config');"
			. q{SELECT incr.run_model('seen')})
		{
			my $totals = q{SELECT count(*), sum(v), max(day) FROM};

			user_sql($node, "SELECT incr.create_model('seen', 'TABLE sold', config => '$config');"
				  . q{SELECT incr.create_model('below_seen', 'TABLE seen'); SELECT incr.run('seen+')});
			my $before = $keeper->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; $totals sold");

			user_sql($node, "UPDATE sold SET v = v + 1, day = day + 1; $change");
			is($keeper->query_safe("$totals seen"), $before, "$config: the reader sees the old rows");
			$keeper->query_safe('COMMIT');
			oracle_ok($node, 'seen', "$config: others see the new");
			is(user_sql($node, q{SELECT status FROM incr.run_model('seen')}), 'noop', "$config: nothing is left");
			user_sql($node, q{UPDATE sold SET v = 0 WHERE id = 1; SELECT incr.run('seen+')});
			is(user_sql($node, q{SELECT oracle('below_seen', 'TABLE sold')}), 0, "$config: changes are followed");
			user_sql($node, q{SELECT incr.drop_model('seen', cascade => true)});
		}
	}
};

subtest 'a refresh does not block readers' => sub {
	user_sql($node, <<'END');
SELECT incr.create_model('mv', 'SELECT gate(id) AS id, v FROM ev', 'materialized_view', 'id');
SELECT incr.run_model('mv');
DELETE FROM ev WHERE id = 200;
END
	$keeper->query_safe('SELECT pg_advisory_lock(100)');
	my $run = start_until_waiting(q{SELECT incr.run_model('mv')}, 'advisory');

	is(read_promptly('SELECT count(*) FROM mv'), 200, 'a reader gets the old rows');
	$keeper->query_safe('SELECT pg_advisory_unlock_all()');
	$run->quit;
	oracle_ok($node, 'mv', 'the refresh went through');
};

subtest 'views answer while indexes are built' => sub {
	user_sql($node, <<'END');
SELECT incr.create_model('slow', 'SELECT id, day, v FROM ev', event_time => 'day',
                         config => '{"indexes": ["gate(id)"]}');
SELECT incr.create_model('slow_view', 'SELECT id FROM slow', 'view');
SELECT incr.run('slow+');
CREATE VIEW slow_top AS SELECT count(*) FROM slow_view;
DELETE FROM ev WHERE id = 199;
END
	$keeper->query_safe('SELECT pg_advisory_lock(115)');
	my $run = start_until_waiting(q{SELECT incr.run_model('slow', full_refresh => true)}, 'advisory');

	is(read_promptly('TABLE slow_top'), 199, 'the views give the old rows');

	$node->command_ok([ 'pg_dump', '-Fc', '-f', $node->basedir . '/half.dump', '-T', 'mv', 'postgres' ],
		'a dump, which leaves one model out, is taken in the middle');
	$keeper->query_safe('SELECT pg_advisory_unlock_all()');
	$run->quit;
	is(user_sql($node, 'TABLE slow_top'), 198, 'and then the new ones');
};

subtest 'a restored rebuild is finished' => sub {
	my @in = (database => 'restored');

	$node->safe_psql('postgres', 'CREATE DATABASE restored');
	$node->command_ok([ 'pg_restore', '-e', '-d', 'restored', $node->basedir . '/half.dump' ],
		'the dump is restored');
	is(user_sql($node, 'SELECT model, rebuilding FROM incr.status ORDER BY 1', @in),
		"m|f\nslow|t\nslow_view|f", 'all models but the one left out are there');
	user_sql($node, 'SELECT incr.run()', @in);
	oracle_ok($node, $_, "$_ is right", @in) for qw(m slow);
	is(user_sql($node, 'SELECT count(*) FROM incr.status WHERE rebuilding', @in), 0, 'it is over');
};

subtest 'a long reader delays only the switch' => sub {
	user_sql($node, q{SELECT incr.create_model('slow', 'SELECT id, day FROM ev', event_time => 'day')});
	$keeper->query_safe('BEGIN; LOCK slow IN ACCESS SHARE MODE');
	my $run = start_until_waiting(q{SELECT incr.run_model('slow')}, 'relation');

	is(read_promptly('SELECT count(v) FROM slow'), 198, 'others read the old version meanwhile')
	  for 1 .. 3;
	$node->poll_query_until('postgres', 'SELECT batches_done > 0 AND batches_done = batches_total FROM incr.progress')
	  or BAIL_OUT('the rebuild never got to its switch');

	# Which is how one would give a rebuild up.
	user_sql($node, q{SELECT format('DROP SCHEMA %I CASCADE', nspname) FROM pg_namespace
	                  WHERE nspname LIKE 'incr_next%' \gexec});
	$keeper->query_safe('COMMIT');
	$run->quit;
	is(user_sql($node, 'SELECT count(v) FROM slow'), 198, 'with the next version gone, the old serves');
	user_sql($node, q{SELECT incr.run_model('slow')});
	oracle_ok($node, 'slow', 'the next run starts again');
};

subtest 'workers that send many notices do not stall each other' => sub {
	user_sql($node, <<'END');
SELECT incr.create_model('chatty', 'TABLE ev', event_time => 'day', unique_key => 'id');
SELECT incr.run_model('chatty');
CREATE FUNCTION chat() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE NOTICE '%', repeat('x', 10000); RETURN NULL; END $$;
CREATE TRIGGER chat AFTER UPDATE ON chatty FOR EACH ROW EXECUTE FUNCTION chat();
UPDATE ev SET v = v + 1;
END
	is(user_error($node, q{SELECT incr.run_model('chatty', threads => 2)}), '', 'the run ends');
	oracle_ok($node, 'chatty', 'the table is right');
};

$keeper->quit;
done_testing();
