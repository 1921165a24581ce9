# incr.invalidate and incr.verify during a rebuild.
#
# gate(n) waits while the test holds the advisory lock n.
use strict;
use warnings;

use IncrSessions qw(start_script finish_script await await_lock_wait);
use IncrTest qw(start_node user_sql oracle_ok);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('rebuild', 'incr.small_run_time = 0');
my $keeper = $node->background_psql('postgres');

$keeper->set_query_timer_restart;
user_sql($node, <<'END');
CREATE FUNCTION gate(n integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(n); RETURN n; END $$;
CREATE TABLE ev AS SELECT n AS id, date '2025-01-01' + n AS day, 0 AS v FROM generate_series(1, 4) n;
END

# Nothing but invalidate() tells these models that factor() has changed.
sub invalidate_across
{
	my ($name, $config, $is_late) = @_;
	my $invalidate = q{UPDATE factor SET n = 2; SELECT incr.invalidate('scaled')};

	# A function in C that says IMMUTABLE is trusted, so only invalidate() tells of a change in what it
	# reads.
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

subtest 'verify waits for a rebuild without standing in the way of its switch' => sub {
	user_sql($node, <<'END');
SELECT incr.create_model('checked', 'SELECT day, gate(id) FROM ev', event_time => 'day');
SELECT incr.run_model('checked');
SELECT incr.create_model('checked', 'SELECT day, gate(id), v FROM ev', event_time => 'day');
END
	$keeper->query_safe('SELECT pg_advisory_lock(2)');
	my $run = start_script($node, q{SELECT incr.run_model('checked')});
	await_lock_wait($node);
	my $verify = start_script($node, q{SELECT ok FROM incr.verify('checked')});
	await($node, 'count(*) = 2 FROM pg_locks WHERE NOT granted');
	$keeper->query_safe('SELECT pg_advisory_unlock(2)');
	is_deeply([ map { finish_script($_) } $run, $verify ], [], 'both succeed');
	is(slurp_file("$verify->{name}.out"), "t\n", 'and it is the new version that is verified');
};

$keeper->quit;
done_testing();
