# A run that waits: it can be cancelled, and it tries again after a deadlock or a lock timeout.
#
# gate(n) waits while the test holds the advisory lock n.
use strict;
use warnings;

use IncrSessions qw(start_script finish_script await await_lock_wait);
use IncrTest qw(start_node user_sql user_error oracle_ok $USER);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('locks', 'incr.small_run_time = 0');
my $keeper = $node->background_psql('postgres');

$keeper->set_query_timer_restart;
user_sql($node, <<'END');
CREATE FUNCTION gate(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(n); RETURN n; END $$;
CREATE TABLE ev AS SELECT n AS id, date '2025-01-01' + n AS day, 0 AS v FROM generate_series(1, 4) n;
END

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
	await_lock_wait($node);
	await($node, q{count(*) = 1 FROM incr.runs WHERE status = 'success'});
	await($node, q{count(*) = 1 FROM pg_stat_activity WHERE backend_type LIKE 'incr%' AND wait_event = 'Extension'});
	user_sql($node, q{SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'caller'});
	like(join("\n", finish_script($run)), qr/\AERROR: +57014[^\n]*\z/, 'the run is cancelled');
	is($keeper->query_safe('SELECT pg_advisory_unlock(1)'), 't', 'and the server lives');
};

# With no index on the source, one query computes all batches, and a unit reads its rows from a file.
user_sql($node, <<'END');
SELECT incr.create_model('batched', 'TABLE ev', event_time => 'day', unique_key => 'id',
                         config => '{"partition_size": "none"}');
SELECT incr.create_model('merged', 'TABLE ev', unique_key => 'id', watermark => 'v');
SELECT incr.create_model('keyed', 'TABLE ev', unique_key => 'id');
SELECT incr.run('batched merged keyed');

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
		for my $model (qw(batched merged keyed))
		{
			is(stumbling_run($model, 2, $condition), q{}, "$model: the third try succeeds");
			oracle_ok($node, $model, 'with the right rows');
		}
		is(stumbling_run('batched', 2, $condition, 'BEGIN; %s; COMMIT'), q{}, 'inline too');
		oracle_ok($node, 'batched', 'with the right rows');
		like(stumbling_run('batched', 3, $condition), qr/ERROR: .*stumbled/s, 'a third failure counts');
		is(user_sql($node, 'SELECT last_value FROM tries'), 3, 'and ends the tries');
	};
}

subtest 'another error is not tried again' => sub {
	like(stumbling_run('batched', 1, 'division_by_zero'), qr/stumbled/, 'the batch fails');
	is(last_run('batched'), 'partial|1', 'alone');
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
	await_lock_wait($node);
	$keeper->query_safe('LOCK ev; COMMIT');
	is_deeply([ finish_script($run) ], [], 'it succeeds');
	like(slurp_file("$run->{name}.err"), qr/"joined" tries again: deadlock detected/, 'after a notice');
	oracle_ok($node, 'joined', 'the table is right');
};

$keeper->quit;
done_testing();
