# Data tests that several workers run at once.
use strict;
use warnings;

use IncrTest qw(start_node user_sql oracle_ok);
use Test::More;

my $node = start_node('main');

user_sql($node, <<'END');
CREATE TABLE pairs (id integer, day date);
CREATE INDEX ON pairs (day);
INSERT INTO pairs SELECT i / 2, date '2025-01-01' + i FROM generate_series(0, 11) i;
SELECT incr.create_model('paired', 'SELECT * FROM pairs', event_time => 'day', config =>
    '{"partition_size": "day", "tests": [{"unique": "id"}, {"sql": "SELECT WHERE pg_sleep(0.05) IS NULL"}]}');
END
is( user_sql(
		$node,
		q{SELECT failed, inserted FROM incr.run_model('paired', threads => 3, on_error => 'return')}
	),
	'6|6',
	'of two batches with one value, which workers test at once, one is written');
is(user_sql($node, 'SELECT count(DISTINCT id) FROM paired'), '6', 'each value once');
is(user_sql($node, q{SELECT count(*) FROM incr.test_results WHERE status = 'fail'}),
	'6', 'every worker logs its failures');

# Reading the table locks its default partition, for which adding another has to wait.
user_sql($node, <<'END');
CREATE TABLE tree AS SELECT 1 AS id, NULL::date AS day, NULL::integer AS parent;
CREATE INDEX ON tree (day);
SELECT incr.create_model('nodes', 'TABLE tree', event_time => 'day', config => '{"partition_size": "day",
    "tests": [{"relationships": "parent", "to": "nodes", "field": "id"},
              {"sql": "SELECT WHERE pg_sleep(0.05) IS NULL"}]}');
SELECT incr.run_model('nodes');
INSERT INTO tree SELECT i, date '2025-01-01' + i, 1 FROM generate_series(2, 7) i;
END
my $logged = -s $node->logfile;
user_sql($node, q{SELECT incr.run_model('nodes', threads => 3)});
unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile, $logged),
	qr/deadlock/x, 'workers whose test reads the model do not deadlock');
oracle_ok($node, 'nodes', 'and write all batches');

done_testing();
