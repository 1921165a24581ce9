# Models, their batch state and their run log come through pg_dump and a restore.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error oracle_ok);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('restore');
my $NOW = q{as_of => '2025-06-10'};

user_sql($node, <<"END");
CREATE SCHEMA "Shop";
SET search_path = "Shop";
CREATE TABLE ev AS
SELECT n AS id, timestamptz '2025-05-25' + n * interval '1 day' AS ts, sign(abs(n - 3)) AS v
FROM generate_series(1, 10) n;
CREATE INDEX ON ev (ts);
SELECT incr.create_model('facts', 'SELECT id, ts, v FROM ev', event_time => 'ts', unique_key => 'id',
    config => '{"timezone": "Europe/Paris", "indexes": [{"columns": ["v"]}]}');
SELECT incr.create_model('failing', 'SELECT ts, 1 / v AS r FROM ev', event_time => 'ts',
    config => '{"track_changes": false}');
SELECT incr.create_model('recent', 'SELECT * FROM facts WHERE id > 1', 'view');
SELECT incr.create_model('total', 'SELECT sum(v) FROM recent');
CREATE TABLE log AS SELECT n FROM generate_series(2, 10, 2) n;
SELECT incr.create_model(name, 'TABLE log', watermark => 'n') FROM unnest('{whole,purged}'::text[]) name;
SELECT incr.create_model('dropped', 'TABLE ev');
SELECT incr.run(on_error => 'return', $NOW);
DROP TABLE dropped;
SELECT incr.create_model('unbuilt', 'TABLE ev', event_time => 'ts');
UPDATE ev SET v = 1 WHERE id = 3;
INSERT INTO log VALUES (5), (6);
DELETE FROM purged WHERE n = 2;
END

my $state = <<'END';
SELECT * FROM incr.models ORDER BY model;
SELECT * FROM incr.batches ORDER BY model, batch_start;
SELECT * FROM incr.runs ORDER BY run_id;
SELECT * FROM "Shop".facts ORDER BY id;
SELECT tablename, indexname FROM pg_indexes WHERE schemaname = 'Shop' ORDER BY 1, 2;
END
my $before = user_sql($node, $state);
my $directory = PostgreSQL::Test::Utils::tempdir;

my %restore = (
	plain => [ 'psql', '-X', '-v', 'ON_ERROR_STOP=1', '-f' ],
	custom => [ 'pg_restore', '--exit-on-error', '--jobs=2' ]);

for my $format (sort keys %restore)
{
	my @in = (database => $format);
	my ($program, @arguments) = @{ $restore{$format} };

	$node->safe_psql('postgres', "CREATE DATABASE $format");
	$node->command_ok([ 'pg_dump', "--format=$format", "--file=$directory/$format", 'postgres' ],
		"$format: dump");
	$node->command_ok([ $program, "--dbname=$format", @arguments, "$directory/$format" ],
		"$format: restore");
	is(user_sql($node, $state, @in), $before, "$format: definitions, batch state and run log are back");

	is(user_sql($node, q{SELECT model, batches FROM incr.retry('"Shop".failing')}, @in),
		'"Shop".failing|1', "$format: a retry knows which batch failed");

	user_sql($node, 'UPDATE "Shop".ev SET v = 5 WHERE id = 1', @in);
	is( user_sql(
			$node, qq{SELECT inserted, updated, deleted FROM incr.run_model('"Shop".facts', $NOW)}, @in),
		'0|2|0',
		"$format: the changes from before and after arrive, and no other row is written");

	user_sql($node, 'INSERT INTO "Shop".log VALUES (5), (7)', @in);
	is( user_sql($node, <<'END', @in), "4|f\n0|t", "$format: so too below a high-water mark, unless rows were purged by hand");
SELECT inserted, message IS NOT NULL FROM incr.run_model('"Shop".whole');
SELECT inserted, message LIKE '%held back%' FROM incr.run_model('"Shop".purged');
END

	user_sql($node, qq{SELECT incr.create_model('later', 'TABLE "Shop".ev'); SELECT incr.run($NOW)}, @in);
	oracle_ok($node, $_, "$format: $_ is right", @in)
	  for qw("Shop".facts "Shop".recent "Shop".total "Shop".unbuilt "Shop".whole later);

	user_sql($node, 'UPDATE "Shop".ev SET v = 6 WHERE id = 1', @in);
	is(user_sql($node, qq{SELECT batches FROM incr.run_model('"Shop".facts', $NOW)}, @in),
		1, "$format: changes are tracked again");
	is( user_sql(
			$node, q{SELECT count(*) FROM pg_index WHERE indrelid = '"Shop".facts'::regclass}, @in),
		user_sql($node, q{SELECT count(*) FROM pg_index WHERE indrelid = '"Shop".facts'::regclass}),
		"$format: no index was made twice");
	like(user_error($node, 'DELETE FROM "Shop".facts', @in),
		qr/by hand/, "$format: the table is still guarded");

	user_sql($node, qq{SELECT incr.drop_model('$_', cascade => true)}, @in)
	  for qw("Shop".facts "Shop".failing "Shop".unbuilt "Shop".whole "Shop".purged later);
	is($node->safe_psql($format, q{SELECT count(*) FROM pg_trigger WHERE tgname <> 'protect'}),
		0, "$format: dropping the models leaves no trigger");
}

done_testing();
