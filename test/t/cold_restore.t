# Frozen rows outlast a dump and restore, after which a run otherwise compares everything.
use strict;
use warnings;

use IncrTest qw(start_node user_sql);
use Test::More;

my $node = start_node('main');
my $dump = $node->basedir . '/dump.sql';

user_sql($node, <<'END');
	CREATE TABLE src AS SELECT i AS id, date '2025-12-31' + i AS day FROM generate_series(1, 10) i;
	SELECT incr.create_model('m', 'TABLE src', event_time => 'day',
	                         config => '{"cold_storage": "5 days"}');
	SELECT incr.run_model('m', as_of => '2026-01-11');
	DELETE FROM src WHERE id <= 6;
END
$node->safe_psql('postgres', 'CREATE DATABASE copy');
$node->command_ok([ 'pg_dump', '--file', $dump, 'postgres' ], 'dump');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 --file), $dump, 'copy' ], 'restore');

is(user_sql($node, <<'END', database => 'copy'), "1\n{1,2,3,4,5,7,8,9,10}", 'only the warm row goes');
	SELECT deleted FROM incr.run_model('m', as_of => '2026-01-11');
	SELECT array_agg(id ORDER BY id) FROM m;
END

done_testing();
