# Schedules whose command is test or verify.  No job here is ever due.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error oracle_ok pg_cron_is_installed $USER);
use Test::More;

plan skip_all => 'pg_cron is not installed' if !pg_cron_is_installed();

my $NEVER = q{'0 0 31 2 *'};
my $node = start_node('main', "shared_preload_libraries = 'pg_cron'");

$node->safe_psql('postgres', "CREATE EXTENSION pg_cron; GRANT USAGE ON SCHEMA cron TO $USER");
user_sql($node, <<"END");
CREATE TABLE events AS SELECT i AS id FROM generate_series(1, 5) i;
SELECT incr.create_model('copied', 'SELECT * FROM events');
SELECT incr.run_model('copied');
CREATE TABLE ids AS SELECT 1 AS id;
CREATE TABLE facts AS SELECT 1 AS id, date '2025-01-01' AS day;
SELECT incr.create_model('dated', 'SELECT * FROM facts', event_time => 'day',
    config => '{"tests": {"relationships": "id", "to": "ids"}}');
SELECT incr.run_model('dated');
SELECT incr.schedule('dated copied', $NEVER, '{"command": "test"}', 'test');
SELECT incr.schedule('dated copied', $NEVER, '{"command": "test", "event_time_start": "2025-02-01"}', 'late');
SELECT incr.schedule('dated copied', $NEVER, '{"command": "verify"}', 'verify');
SELECT incr.schedule('dated', $NEVER, '{"command": "Verify", "repair": true}', 'repair');
END
my $tick = sub { return user_error($node, "SELECT incr.run_schedule('$_[0]')") };

is($tick->($_), q{}, "schedule $_ finds nothing wrong") for qw(test verify);
user_sql($node, q{DELETE FROM ids});
like($tick->('test'), qr/"dated":[ ]test[ ]"relationships_id"/x, 'a failed test fails the job');
is( user_sql(
		$node,
		q{SELECT string_agg(status, ' ' ORDER BY result_id) FROM incr.test_results WHERE run_id IS NULL}
	),
	'pass fail',
	'and stays in the log');
is($tick->('late'), q{}, 'unless it is out of the range');

user_sql($node, q{INSERT INTO ids VALUES (1); INSERT INTO facts VALUES (1, '2025-01-02')});
like($tick->('verify'), qr/"dated":[ ]1[ ]rows?[ ]missing/x, 'a difference fails the job');
is($tick->('repair'), q{}, 'unless it is repaired');
oracle_ok($node, 'dated', 'which it is');

like(
	user_error($node, qq{SELECT incr.schedule('dated', $NEVER, '{"repair": true}')}),
	qr/needs[ ]"command":[ ]"verify"/x,
	'repair is for verify');

done_testing();
