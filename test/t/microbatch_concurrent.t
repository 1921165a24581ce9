# Sessions that loop over one microbatch model.  Any order of events must give the same outcome.
use strict;
use warnings;

use IncrSessions qw(errors_of until_finished);
use IncrTest qw(start_node user_sql oracle_ok $USER);
use Test::More;

my $node = start_node('contention', 'deadlock_timeout = 100ms');

user_sql($node, <<'END');
CREATE TABLE finished ();
CREATE TABLE ev AS
SELECT n AS id, timestamptz '2025-01-01' + n * interval '1 day' AS ts, 0 AS v FROM generate_series(0, 3) n;
CREATE INDEX ON ev (ts);
END

subtest 'two sessions create, run and drop one model' => sub {
	my $leftovers = <<'END';
SELECT (SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace),
       (SELECT count(*) FROM pg_trigger), (SELECT count(*) FROM incr.model),
       (SELECT count(*) FROM incr.built_definition), (SELECT count(*) FROM incr.batch_state),
       (SELECT count(*) FROM incr.run_log), (SELECT count(*) FROM incr.source_state)
END
	my $before = $node->safe_psql('postgres', $leftovers);
	my $loop = <<'END' x 25;
SELECT incr.create_model('churned', 'TABLE ev', event_time => 'ts');
SELECT incr.run_model('churned', threads => 2);
SELECT incr.drop_model('churned');
END

	# The model is gone, or is there already, or the two met over a lock.
	my @errors = map { @{$_} } errors_of($node, $loop, $loop);
	is_deeply([ grep { !/ERROR: +(?:42704|42809|42P07|23505|40P01|55P03):/ } @errors ],
		[], 'there are only ordinary errors')
	  or diag join "\n", @errors;
	is($node->safe_psql('postgres', $leftovers), $before, 'nothing is left over');
};

subtest 'readers get no error while runs add partitions and rebuild' => sub {
	user_sql($node, <<'END');
INSERT INTO ev VALUES (-1, NULL, 0);
SELECT incr.create_model('growing', 'TABLE ev', event_time => 'ts',
                         config => '{"partition_size": "day", "indexes": [{"columns": ["id"]}]}');
SELECT incr.run_model('growing');
END
	my $writer = join q{}, map { <<"END" } 4 .. 23;
INSERT INTO ev VALUES ($_, timestamptz '2025-01-01' + $_ * interval '1 day', 0);
UPDATE ev SET v = v + 1;
SELECT incr.run_model('growing', full_refresh => $_ % 5 = 0, threads => 2);
END
	my $reader = until_finished(<<'END');
ASSERT (SELECT count(*) FROM growing WHERE ts IS NULL) = 1;
ASSERT (SELECT count(*) FROM growing WHERE id < 4) = 5;
END
	my ($of_writer, @of_readers) =
	  errors_of($node, $writer . 'INSERT INTO finished DEFAULT VALUES;', $reader, $reader);
	is_deeply([ map { @{$_} } @of_readers ], [], 'readers always see each old row once');
	is_deeply($of_writer, [], 'each run succeeds');
	oracle_ok($node, 'growing', 'the table is right');
};

subtest 'a key is there once while its row moves during threaded runs' => sub {
	user_sql($node, <<'END');
TRUNCATE finished;
CREATE TABLE moving AS
SELECT n AS id, timestamptz '2025-01-25' + n % 12 * interval '1 day' AS ts FROM generate_series(1, 60) n;
CREATE INDEX ON moving (ts);
SELECT incr.create_model('moved', 'TABLE moving', event_time => 'ts', unique_key => 'id');
SELECT incr.run_model('moved');
END
	my $runner = "SELECT incr.run_model('moved', threads => 3);\n" x 25;
	my $writer = until_finished(<<'END');
UPDATE moving SET ts = timestamptz '2025-01-25' + floor(random() * 12) * interval '1 day'
WHERE random() < 0.3;
END
	my $reader = until_finished('ASSERT (SELECT count(*) = count(DISTINCT id) FROM moved);');
	my ($of_runner, $of_writer, $of_reader) =
	  errors_of($node, $runner . 'INSERT INTO finished DEFAULT VALUES;', $writer, $reader);

	is_deeply($of_reader, [], 'the reader never sees a key twice');
	is_deeply($of_writer, [], 'no write fails');
	is_deeply($of_runner, [], 'no run fails');
	user_sql($node, q{SELECT incr.run_model('moved', threads => 3)});
	oracle_ok($node, 'moved', 'the table is right');
};

done_testing();
