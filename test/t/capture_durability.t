# Pending changes across a prepared transaction, a crash, a dump, and the end of the extension.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error oracle_ok);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', 'max_prepared_transactions = 2');

sub run_model
{
	my ($model, @options) = @_;

	return user_sql($node, "SELECT status, batches FROM incr.run_model('$model')", @options);
}

sub crash
{
	$node->stop('immediate');
	$node->start;
	return;
}

user_sql($node, <<'END');
	CREATE TABLE ev (gone int, id int, ts timestamptz, v int) PARTITION BY RANGE (ts);
	ALTER TABLE ev DROP gone;
	CREATE TABLE ev_all PARTITION OF ev DEFAULT;
	INSERT INTO ev SELECT i, timestamptz '2025-01-01' + i * interval '1 day', i
	FROM generate_series(1, 9) i;
	SELECT incr.create_model('fact', 'SELECT * FROM ev', event_time => 'ts');
	SELECT incr.create_model('total', 'SELECT sum(v) FROM ev');
	SELECT incr.run_model('fact');
	SELECT incr.run_model('total');
END

user_sql($node, q{BEGIN; UPDATE ev SET v = 0 WHERE id = 1; PREPARE TRANSACTION 'late'});
user_sql($node, q{BEGIN; UPDATE ev SET v = 0 WHERE id = 2; PREPARE TRANSACTION 'never'});
is(run_model('fact'), 'noop|0', 'a prepared change is not there yet');
crash();
user_sql($node, q{COMMIT PREPARED 'late'; ROLLBACK PREPARED 'never'});
is(run_model('fact'), 'success|1', 'once committed it is, also after a crash');
oracle_ok($node, 'fact', 'equal after COMMIT PREPARED');

# For "total" the first change has left an overflow record, so this one leaves none.
user_sql($node, q{BEGIN; UPDATE ev SET v = 0 WHERE id = 3; PREPARE TRANSACTION 'silent'});
crash();
run_model('total') for 1 .. 2;
user_sql($node, q{COMMIT PREPARED 'silent'});
run_model('total');
oracle_ok($node, 'total', 'a prepared writer that left no change record is waited out');
is(run_model('total'), 'noop|0', 'and then forgotten');
run_model('fact');

user_sql($node, 'UPDATE ev SET v = 0 WHERE id = 4');
crash();
is(run_model('fact'), 'success|1', 'a crash keeps the change log and the source state');
$node->safe_psql('postgres', 'VACUUM (FREEZE, ANALYZE)');
is(run_model('fact'), 'noop|0', 'freezing the catalogs makes nothing stale');

my $dump     = PostgreSQL::Test::Utils::tempdir() . '/dump';
my @restored = (database => 'restored');
user_sql($node, 'UPDATE ev SET v = 0 WHERE id = 5');
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'dump');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=restored', $dump ], 'restore');

user_sql($node, 'UPDATE ev SET v = 0 WHERE id = 6', @restored);
like(user_error($node, 'DELETE FROM fact', @restored), qr/by hand/, 'the guard is restored');
my $versions = 'SELECT array_agg(xmin::text ORDER BY id) FROM fact WHERE id NOT IN (5, 6)';
my $before   = user_sql($node, $versions, @restored);
run_model('fact', @restored);
oracle_ok($node, 'fact', 'changes from before and after the restore arrive', @restored);
is(user_sql($node, $versions, @restored), $before, 'no other row is rewritten');

user_sql($node, 'UPDATE ev SET v = 0 WHERE id = 7', @restored);
is(run_model('fact', @restored), 'success|1', 'tracking goes on');
run_model('total', @restored);
is(user_sql($node, q{SELECT count(*) FROM pg_trigger WHERE tgrelid = 'ev'::regclass}, @restored),
	'2', 'with one trigger for each model');

# DROP EXTENSION waits for a writer, who still has to reach the change log to commit.
$node->safe_psql($_, 'DROP FUNCTION oracle') for 'postgres', 'restored';
my $writer  = $node->background_psql('postgres');
my $dropper = $node->background_psql('postgres');
$writer->query_safe('BEGIN; UPDATE ev SET v = 1 WHERE id = 8');
$dropper->query_until(qr/started/, "\\echo started\nDROP EXTENSION incrmodel;\n");
$node->poll_query_until('postgres',
	q{SELECT count(*) = 1 FROM pg_stat_activity WHERE query LIKE 'DROP EXT%' AND wait_event IS NOT NULL}
) or BAIL_OUT('DROP EXTENSION did not wait');
$writer->query_safe('COMMIT');
is($dropper->query_safe(q{SELECT count(*) FROM pg_extension WHERE extname = 'incrmodel'}),
	'0', 'DROP EXTENSION and a writer both succeed');
is($writer->query_safe('UPDATE ev SET v = 2 WHERE id = 8 RETURNING v'),
	'2', 'the old connection can still write');
$_->quit for $writer, $dropper;

# The transaction that drops it has change records in memory.
$node->safe_psql('restored', 'BEGIN; UPDATE ev SET v = 1; DROP EXTENSION incrmodel CASCADE; COMMIT');

for my $database ('postgres', 'restored')
{
	is(user_sql($node, 'SELECT count(*) FROM pg_trigger', database => $database),
		'0', "DROP EXTENSION leaves no trigger in $database");
	is(user_sql($node, 'DELETE FROM fact WHERE id = 1 RETURNING id', database => $database),
		'1', 'and an ordinary table');
}

done_testing();
