# Each option of a schedule reaches the call that its job makes.  No job here is ever due.
use strict;
use warnings;

use IncrTest qw(start_node user_sql oracle_ok pg_cron_is_installed $USER);
use Test::More;

plan skip_all => 'pg_cron is not installed' if !pg_cron_is_installed();

my $node =
  start_node('options', q{shared_preload_libraries = 'pg_cron'}, q{cron.database_name = 'postgres'});

$node->safe_psql('postgres', "CREATE EXTENSION pg_cron; GRANT USAGE ON SCHEMA cron TO $USER");
user_sql($node, <<'END');
CREATE TABLE ev AS SELECT date '2025-01-01' + n AS day, 1 AS v FROM generate_series(0, 3) n;
SELECT incr.create_model('daily', $$SELECT day, v * incr.var('factor', 1) AS v FROM ev$$, event_time => 'day');
SELECT incr.create_model('total', 'SELECT sum(v) FROM daily');
SELECT incr.create_model('paused', 'TABLE ev', config => '{"enabled": false}');
END

# Schedules a selection and does what its job would.  Gives some columns of the runs that did work.
sub tick
{
	my ($selector, $options, $columns) = @_;

	return user_sql($node, <<"END");
SELECT coalesce(max(run_id), 0) AS before FROM incr.runs \\gset
SELECT incr.schedule('$selector', '0 0 31 2 *', '$options', 'tried') \\gset
SELECT incr.run_schedule('tried') \\gset
SELECT model, $columns FROM incr.runs WHERE run_id > :before AND status = 'success' ORDER BY run_id;
END
}

is(tick(q{*}, '{"exclude": "total", "vars": {"factor": 3}, "as_of": "2025-01-05"}', 'as_of, batches'),
	'daily|2025-01-05 00:00:00+00|4', 'exclude and as_of; a model that is not enabled is left out');
is(user_sql($node, 'SELECT sum(v) FROM daily'), 12, 'vars');
like(
	($node->psql('postgres', qq{SET ROLE $USER; SELECT incr.schedule('*', '0 0 31 2 *', '{"vars": {"factr": 3}}')}))[2],
	qr/no selected model reads var "factr"/,
	'a mistyped var is refused when the schedule is made');

user_sql($node, 'SELECT incr.run()');
is(tick('daily+', '{"Full_Refresh": "true", "threads": "2"}', 'reason'),
	"daily|full refresh\ntotal|full refresh", 'full_refresh, as people type it');

my $range = '"event_time_start": "2025-01-02", "event_time_end": "2025-01-04"';
user_sql($node, 'UPDATE ev SET v = 2');
is(tick('daily', qq[{"command": "backfill", $range, "cascade": true}], 'command, batches'),
	"daily|backfill|2\ntotal|run|1", 'a backfill with a range and cascade');
is(user_sql($node, 'TABLE total'), 6, 'whose child has just those days');

is(tick('daily+', qq[{"command": "verify", $range, "exclude": "total"}], 'status'),
	q{}, 'verify passes within its range');
is(tick('daily', '{"command": "verify", "event_time_end": "2025-01-02", "repair": true}', 'inserted'),
	'daily|1', 'and repairs nothing beyond it');
oracle_ok($node, 'daily', 'so the last day is still to do',
	query => q{SELECT day, CASE WHEN day < '2025-01-04' THEN 2 ELSE 1 END FROM ev});

done_testing();
