# A post_hook that a crash interrupted is run by the next run.
use strict;
use warnings;

use IPC::Run;
use IncrTest qw(start_node user_sql oracle_ok $USER);
use Test::More;

my $node = start_node('main');

user_sql($node, <<'END');
CREATE TABLE events AS SELECT i AS id FROM generate_series(1, 5) i;
CREATE TABLE pause AS SELECT 600 AS seconds;
CREATE TABLE log (n bigint);
SELECT incr.create_model('copied', 'SELECT * FROM events', config => '{"post_hook": [
    {"sql": "INSERT INTO log SELECT count(*) FROM copied", "min_rows": 5},
    "SELECT pg_sleep(seconds) FROM pause"]}');
END
my $output = q{};
my $caller = IPC::Run::start(
	[
		'psql', '-X', '-d', $node->connstr('postgres'), '-U', $USER, '-c',
		q{SELECT incr.run_model('copied')}
	],
	'>&', \$output);

$node->poll_query_until('postgres',
	q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'})
  or BAIL_OUT('the hook never started');
$node->safe_psql('postgres', 'CHECKPOINT');
$node->stop('immediate');
$caller->finish;
$node->start;

oracle_ok($node, 'copied', 'the rows outlived a crash in the post_hook');
is(user_sql($node, 'TABLE log'), q{}, 'the hook did not');
user_sql($node, q{UPDATE pause SET seconds = 0});
user_sql($node, q{SELECT incr.run_model('copied')}) for 1 .. 2;
is(user_sql($node, 'TABLE log'), '5', 'the next run makes up for it, once');

done_testing();
