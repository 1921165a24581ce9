# Models side by side: threads, concurrency groups, one as_of, shared dependents, and a cancel.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error oracle_ok $USER);
use IPC::Run;
use Test::More;

my $node = start_node('graph_threads', 'max_worker_processes = 6');

# meet(n) returns once n sessions have called it, so it succeeds only if they run at the same time.
user_sql($node, <<'END');
	CREATE SEQUENCE arrivals;
	CREATE FUNCTION meet(n int) RETURNS boolean LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM nextval('arrivals');
		FOR i IN 1..3000 LOOP
			IF (SELECT last_value FROM arrivals) >= n THEN RETURN true; END IF;
			PERFORM pg_sleep(0.02);
		END LOOP;
		RAISE 'nobody came';
	END $$;
	CREATE FUNCTION nap() RETURNS boolean LANGUAGE sql AS 'SELECT pg_sleep(0.2) IS NOT NULL';
	SELECT incr.create_model('meet_' || i, 'SELECT meet(3)') FROM generate_series(1, 3) i;
	SELECT incr.create_model('met', 'TABLE meet_1 UNION ALL TABLE meet_2 UNION ALL TABLE meet_3');
	SELECT incr.create_model('free_' || i, 'SELECT nap()') FROM generate_series(1, 8) i;
	SELECT incr.create_model('turn_' || i, 'SELECT nap()', config => '{"concurrency_group": "g"}')
	FROM generate_series(1, 4) i;
END

sub most_at_once
{
	my ($prefix) = @_;

	return user_sql($node, <<"END");
		WITH r AS (SELECT * FROM incr.runs WHERE model LIKE '$prefix%')
		SELECT max((SELECT count(*) FROM r b
		            WHERE b.started_at <= a.started_at AND b.finished_at > a.started_at)) FROM r a
END
}

sub start_session
{
	my ($sql, $output) = @_;
	my @psql = ('psql', '-XAt', '-d', $node->connstr('postgres'), '-U', $USER, '-c', $sql);

	return IPC::Run::start(\@psql, '>&', $output);
}

is( user_sql($node, q{SELECT string_agg(status, ' ') FROM incr.run('+met', threads => 3)}),
	'success success success success',
	'independent models run side by side');
is(user_sql($node, 'SELECT count(*) FROM met'), '3', 'and their child runs after all of them');

user_sql($node, q{SELECT incr.run('free_*', threads => 2)});
cmp_ok(most_at_once('free'), '<=', 2, 'no more run at once than threads allows');

user_sql($node, q{SELECT incr.run('turn_*', threads => 4)});
is(most_at_once('turn'), '1', 'the models of a group take turns');
my $other = start_session(q{SELECT status FROM incr.run('turn_[12]')}, \my $other_output);
user_sql($node, q{BEGIN; SELECT incr.run('turn_[34]'); COMMIT});
$other->finish;
like($other_output, qr/success\nsuccess/, 'a second session runs its models too');
is(most_at_once('turn'), '1', 'and they take turns with those of the first');

my (undef, $count, $notices) = $node->psql(
	'postgres',
	q{SELECT count(*) FROM incr.run('free_*', threads => 8) WHERE status = 'success'},
	extra_params => [ '-U', $USER ]);
is($count, '8', 'all models run though worker slots are short');
like($notices, qr/with \d of the 8 workers asked for/, 'and the caller is told');

# One as_of.
user_sql($node, <<'END');
	SELECT incr.create_model('early', 'SELECT incr.run_started_at() AS at, nap()');
	SELECT incr.create_model('late', 'SELECT at = incr.run_started_at() AS same FROM early');
	SELECT incr.run('early+');
	CREATE TABLE ticks AS SELECT timestamptz '2026-01-01 09:30' AS at;
	SELECT incr.create_model('hourly', 'SELECT at, nap() FROM ticks', event_time => 'at',
	    batch_size => 'hour');
	SELECT incr.create_model('hourly_child', 'TABLE hourly', event_time => 'at',
	    batch_size => 'hour', config => '{"track_changes": false}');
	SELECT incr.run('hourly+', as_of => '2026-01-01 10:59:59.9');
END
is(user_sql($node, 'TABLE late'), 't', 'the models of a run share one now');
is( user_sql(
		$node,
		q{SELECT max(batch_end) FROM incr.batches WHERE batch_end < 'infinity' GROUP BY model}),
	"2026-01-01 11:00:00+00\n2026-01-01 11:00:00+00",
	'and so end at the same batch');

# A view that reads two models.
user_sql($node, <<'END');
	CREATE TABLE events AS SELECT date '2026-01-01' + i % 2 AS day, i FROM generate_series(1, 20) i;
	SELECT incr.create_model(name, 'TABLE events', event_time => 'day')
	FROM unnest(ARRAY['a', 'b']) name;
	CREATE VIEW joined AS SELECT * FROM a JOIN b USING (day, i);
END
is( user_error(
		$node,
		"SELECT incr.run('a b', full_refresh => true, threads => 2, as_of => '2026-01-02');\n" x 100),
	q{},
	'two models under one view are rebuilt side by side');
oracle_ok($node, 'joined', 'and the view still reads both', query => 'TABLE events');

user_sql($node, q{SELECT incr.create_model('stuck_' || i, 'SELECT meet(1000)') FROM generate_series(1, 2) i});
my $workers = q{FROM pg_stat_activity WHERE backend_type = 'incrmodel worker'};
my $stuck   = start_session(q{SELECT incr.run('stuck_*', threads => 2)}, \my $stuck_output);
$node->poll_query_until('postgres', "SELECT count(*) = 2 $workers AND wait_event = 'PgSleep'")
  or BAIL_OUT('the workers did not start');
$node->safe_psql('postgres',
	q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query LIKE 'SELECT incr.run(''stuck%'});
$stuck->finish;
is($node->safe_psql('postgres', "SELECT count(*) $workers"), '0', 'a cancel stops every worker');
is(user_sql($node, q{SELECT count(*) FROM incr.ls('result:error')}), '2', 'their runs show as failed');

# What a run reports is on disk, even if its last model wrote nothing.
user_sql($node, <<'END');
	SELECT incr.create_model('kept', 'TABLE events');
	SELECT incr.create_model('held', 'TABLE kept', config => '{"ready_when": "SELECT false"}');
	SELECT incr.run('kept+');
END
$node->stop('immediate');
$node->start;
oracle_ok($node, 'kept', 'a finished run survives a crash');

done_testing;
