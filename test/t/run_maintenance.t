# ANALYZE and CLUSTER follow large changes, and are in nobody's way.
use strict;
use warnings;

use IncrSessions qw(start_script finish_script);
use IncrTest qw(start_node user_sql oracle_ok);
use Test::More;

my $node = start_node('main', 'autovacuum = off');

# Each partition's, and last the parent's.
sub counts
{
	my ($column) = @_;

	return user_sql($node, <<"END");
	SELECT string_agg(${column}::text, ' ' ORDER BY relname = 'fact', relname)
	FROM pg_stat_user_tables WHERE relname ~ '^fact'
END
}

sub disorder
{
	my ($table) = @_;

	return user_sql($node,
		"SELECT count(*) FROM (SELECT k < lag(k) OVER (ORDER BY ctid) AS falls FROM $table) t WHERE falls"
	);
}

sub file_of
{
	my ($table) = @_;
	return user_sql($node, "SELECT pg_relation_filenode('$table')");
}

# The child keeps the partitions from being swapped, and does not read the column that changes.
user_sql($node, <<'END');
	CREATE TABLE src AS SELECT i AS id, date '2026-01-01' + i % 3 AS day, hashint4(i) AS k
	FROM generate_series(1, 36000) i;
	SELECT incr.create_model('fact', 'TABLE src', unique_key => 'id, day', event_time => 'day',
	                         config => '{"partition_size": "day", "cluster_by": "k"}');
	SELECT incr.create_model('child', 'SELECT day, count(*) FROM fact GROUP BY 1', event_time => 'day');
	SELECT incr.run();
END
is(counts('analyze_count'), '1 1 1 1', 'a first build analyzes each partition and the parent once');
is(user_sql($node, "SELECT count(*) FROM pg_stats WHERE tablename = 'fact' AND inherited"),
	3, 'the parent has statistics');
is(disorder('fact_p20260101'), 0, 'a new partition is written in order');

my $file = file_of('fact_p20260101');
user_sql($node, 'UPDATE src SET k = -k WHERE id <= 1500; SELECT incr.run()');
is(counts('analyze_count'), '1 1 1 1', 'a small change of each partition is left alone');
is(file_of('fact_p20260101'), $file, 'and is not clustered');

my $large_change = 'UPDATE src SET k = -k WHERE id % 3 = 0;';
is( user_sql($node, "$large_change SELECT model, status FROM incr.run()"),
	"fact|success\nchild|noop",
	'clustering is no change to a child');
is(counts('analyze_count'), '3 1 1 2', 'a large change analyzes its partition and the parent');
is(disorder('fact_p20260101'), 0, 'that partition is clustered');
isnt(disorder('fact_p20260102'), 0, 'and no other');
is(user_sql($node, 'SELECT DISTINCT status FROM incr.run()'), 'noop', 'nor is it one to the model');

# A reader that is there first.
my $reader = start_script($node, 'BEGIN; SELECT count(*) FROM fact; SELECT pg_sleep(600);', 'reader');
my $sleeper = q{FROM pg_stat_activity WHERE wait_event = 'PgSleep'};
$node->poll_query_until('postgres', "SELECT count(*) = 1 $sleeper") or BAIL_OUT('no reader');
$file = file_of('fact_p20260101');
is(user_sql($node, "$large_change SELECT status FROM incr.run_model('fact')"),
	'success', 'a run does not wait for a reader');
is(file_of('fact_p20260101'), $file, 'it does without CLUSTER');

is( user_sql($node, <<'END'), "changed\n3 cold partitions are yet to be dropped", 'or cold_storage');
	SELECT incr.alter_model('fact', '{"cold_storage": {"after": "1 day", "action": "drop"}}');
	SELECT message FROM incr.run_model('fact');
END
$node->safe_psql('postgres', "SELECT pg_cancel_backend(pid) $sleeper");
finish_script($reader);
oracle_ok($node, 'fact', 'the rows are right');

# An index function that stalls, or fails, once the table is being rewritten.
user_sql($node, <<'END');
	CREATE TABLE mode AS SELECT 'none' AS mode;
	CREATE FUNCTION stall(k integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
	    IF k = 7 AND EXISTS (SELECT FROM pg_stat_progress_cluster WHERE pid = pg_backend_pid()) THEN
	        IF (TABLE public.mode) = 'fail' THEN RAISE 'no way'; END IF;
	        IF (TABLE public.mode) = 'stall' THEN PERFORM pg_sleep(600); END IF;
	    END IF;
	    RETURN k;
	END $$;
	CREATE TABLE few AS SELECT i AS id, hashint4(i) AS k FROM generate_series(1, 2000) i;
	SELECT incr.create_model('plain', 'TABLE few', unique_key => 'id',
	                         config => '{"cluster_by": "k", "indexes": "stall(id)"}');
	SELECT incr.run_model('plain');
END
my $statistics = q{SELECT analyze_count FROM pg_stat_user_tables WHERE relname = 'plain'};
is(user_sql($node, $statistics) . disorder('plain'), '10', 'a table starts analyzed and in order');

user_sql($node, "UPDATE mode SET mode = 'stall'; UPDATE few SET k = -k");
$file = file_of('plain');
my $run = start_script($node, "SELECT incr.run_model('plain')");
$node->poll_query_until('postgres', "SELECT count(*) = 1 $sleeper") or BAIL_OUT('no CLUSTER');
is(user_sql($node, 'SELECT count(*) FROM plain'), 2000, 'a reader gets past a CLUSTER under way');
is_deeply([ finish_script($run) ], [], 'which gives way without an error');
is(file_of('plain'), $file, 'and is undone');

is( user_sql($node, <<'END'), 'success', 'a CLUSTER that fails does not fail the run');
	UPDATE mode SET mode = 'fail'; UPDATE few SET k = hashint4(k);
	SELECT status FROM incr.run_model('plain');
END
oracle_ok($node, 'plain', 'the rows are right after both');

my $before = user_sql($node, $statistics);
user_sql($node, <<'END');
	UPDATE mode SET mode = 'none';
	BEGIN; UPDATE few SET k = -k; SELECT incr.run_model('plain'); COMMIT;
END
is(user_sql($node, $statistics), $before + 1, 'an inline run analyzes');
is(file_of('plain'), $file, 'but takes no lock that would last until its caller commits');

user_sql($node, <<'END');
	CREATE TABLE drip (day date);
	SELECT incr.create_model('grows', 'TABLE drip', event_time => 'day',
	                         config => '{"partition_size": "day"}');
END
my @known_rows = map { user_sql($node, <<"END") } 1 .. 3;
	INSERT INTO drip SELECT '2026-01-0$_' FROM generate_series(1, 600);
	SELECT FROM incr.run_model('grows') \\gset
	SELECT reltuples FROM pg_class WHERE relname = 'grows';
END
is("@known_rows", '-1 1200 1200', 'small runs add up to an ANALYZE of the parent');

# Nothing that a run does keeps autovacuum from the rows that it replaced.
user_sql($node, <<'END');
	CREATE TABLE churn AS SELECT i AS id, 0 AS v FROM generate_series(1, 20000) i;
	SELECT incr.create_model('churned', 'TABLE churn', unique_key => 'id');
	SELECT incr.run_model('churned');
	UPDATE churn SET v = 1 WHERE id % 2 = 0;
	SELECT incr.run_model('churned');
END
$node->append_conf('postgresql.conf', "autovacuum = on\nautovacuum_naptime = 1s");
$node->reload;
ok( $node->poll_query_until('postgres', <<'END'), 'autovacuum removes the old rows');
	SELECT n_tup_upd = 10000 AND autovacuum_count > 0 AND n_dead_tup = 0
	FROM pg_stat_user_tables WHERE relname = 'churned'
END
is(user_sql($node, 'SELECT sum(vacuum_count) FROM pg_stat_user_tables'), 0, 'no run vacuums');

done_testing();
