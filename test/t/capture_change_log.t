# Change records of values are found through the markers of their pages.  None may be left without one.
use strict;
use warnings;

use IncrTest qw(start_node user_sql oracle_ok $USER);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', 'max_prepared_transactions = 2', 'autovacuum = off');

sub run_model
{
	my ($model) = @_;

	return user_sql($node, "SELECT status FROM incr.run_model('$model')");
}

sub log_rows
{
	return $node->safe_psql('postgres',
		q{SELECT count(*) FILTER (WHERE kind = 'v'), count(*) FILTER (WHERE kind = 'm') FROM incr.queue});
}

sub is_pending
{
	return user_sql($node, q{SELECT pending_changes FROM incr.status WHERE model = 'fact'});
}

sub catches_up
{
	my ($name) = @_;

	is(is_pending(), 't', "$name: the status shows it");
	run_model('fact');
	oracle_ok($node, 'fact', "$name: the run finds it");
	is(log_rows(), '0|0', "$name: nothing is left");
	$node->safe_psql('postgres', 'TRUNCATE incr.queue');
	return;
}

sub change
{
	my ($id) = @_;

	return "UPDATE ev SET v = v + 1 WHERE id = $id;";
}

sub many_changes
{
	return "DO \$\$ BEGIN FOR i IN 1..500 LOOP ${\change('i')} COMMIT; END LOOP; END \$\$;";
}

user_sql($node, <<'END');
	CREATE TABLE ev (id int PRIMARY KEY, v int);
	INSERT INTO ev SELECT i, 0 FROM generate_series(1, 500) i;
	SELECT incr.create_model('fact', 'TABLE ev', unique_key => 'id');
	SELECT incr.run_model('fact');
END

user_sql($node, change(1) . change(2) . change(3));
is(log_rows(), '3|1', 'records on one page share a marker');
catches_up('a shared marker');

user_sql($node, change(1) . "BEGIN; ${\change(2)} PREPARE TRANSACTION 'late'");
run_model('fact');
is(log_rows(), '0|1', 'a run marks a page again for a writer that has yet to commit');
is(is_pending(), 'f',   'a marker alone is no change');
user_sql($node, q{COMMIT PREPARED 'late'});
catches_up('a late writer');

user_sql($node, "BEGIN; ${\change(1)} PREPARE TRANSACTION 'never';" . change(2));
user_sql($node, q{ROLLBACK PREPARED 'never'});
catches_up('a marker that was rolled back');

my $writer = $node->background_psql('postgres');
my $runner = $node->background_psql('postgres');
$_->query_safe("SET ROLE $USER") for $writer, $runner;

$writer->query_safe(change(1));
$runner->query_safe(q{BEGIN; SELECT incr.run_model('fact')});
$writer->query_safe(change(2));
$runner->query_safe('COMMIT');
catches_up('a marker that a run is deleting');

$writer->query_safe(change(1));
$runner->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$writer->query_safe(change(2));
$runner->query_safe(q{SELECT incr.run_model('fact'); COMMIT});
catches_up('a record too new for the snapshot of a run');
$_->quit for $writer, $runner;

# The rewrite moves the last record to the first page.
user_sql($node, many_changes() . q{SELECT incr.run_model('fact');} . change(1));
$node->safe_psql('postgres', 'VACUUM FULL incr.queue');
catches_up('a rewritten change log');

user_sql($node, many_changes());
$node->safe_psql('postgres', 'REINDEX TABLE CONCURRENTLY incr.queue');
catches_up('a rebuilt index');

# Each key changes once, so no later record can make up for a lost one.
user_sql($node, <<'END');
	CREATE SEQUENCE ids START 1000;
	SELECT incr.create_model('second', 'TABLE ev', unique_key => 'id');
	SELECT incr.run_model('second');
END
my %scripts = (
	'write@200' => q{INSERT INTO ev VALUES (nextval('ids'), 0)},
	'fact@2'    => q{SELECT incr.run_model('fact')},
	'second@1'  => q{SELECT incr.run_model('second')},
	'vacuum@1'  => 'VACUUM incr.queue');
my $directory = PostgreSQL::Test::Utils::tempdir();
my @files;
for my $name (sort keys %scripts)
{
	append_to_file("$directory/" . ($name =~ s/@.*//r), $scripts{$name});
	push @files, "--file=$directory/$name";
}
$node->command_ok(
	[ qw(pgbench --no-vacuum --client=4 --transactions=1500 --random-seed=1), @files, 'postgres' ],
	'writers, runs and vacuums side by side');
for my $model ('fact', 'second')
{
	run_model($model);
	oracle_ok($node, $model, "$model has every change");
}
is(log_rows(), '0|0', 'and the change log is empty');

done_testing();
