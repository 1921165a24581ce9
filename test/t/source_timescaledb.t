# Hypertables and continuous aggregates as sources.  Their rows change behind any trigger.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error oracle_ok extension_is_installed);
use Test::More;

plan skip_all => 'TimescaleDB is not installed' if !extension_is_installed('timescaledb');

my $node = start_node(
	'main',
	'shared_preload_libraries = timescaledb',
	'timescaledb.telemetry_level = off',
	'timescaledb.max_background_workers = 0');
my $AS_OF = q{as_of => '2026-01-10 20:00'};

sub run_ok
{
	my ($model, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	user_sql($node, "SELECT incr.run_model('$model', $AS_OF)");
	return oracle_ok($node, $model, "$model: $test_name");
}

sub untracked
{
	my ($model) = @_;

	return user_sql($node, "SELECT unnest(untracked) FROM incr.status WHERE model = '$model'");
}

$node->safe_psql('postgres', 'CREATE EXTENSION timescaledb');
user_sql($node, <<'END');
	CREATE TABLE plain AS
	SELECT i AS id, i % 3 AS device, timestamptz '2026-01-01' + i * interval '1 hour' AS at, i AS value
	FROM generate_series(0, 200) i;
	CREATE TABLE readings AS TABLE plain;
	SELECT create_hypertable('readings', 'at', chunk_time_interval => interval '1 day', migrate_data => true);
	ALTER TABLE readings SET (timescaledb.compress, timescaledb.compress_segmentby = 'device');
	CREATE MATERIALIZED VIEW hourly WITH (timescaledb.continuous) AS
	SELECT time_bucket('1 hour', at) AS hour, sum(value) FROM readings GROUP BY 1;
	CREATE MATERIALIZED VIEW live WITH (timescaledb.continuous, timescaledb.materialized_only = false) AS
	SELECT time_bucket('1 hour', at) AS hour, sum(value) FROM readings GROUP BY 1;

	SELECT incr.create_model('copied', 'TABLE readings', event_time => 'at', lookback => 1);
	SELECT incr.create_model('daily', $$ SELECT time_bucket('1 day', at) AS day, sum(value)
	                                     FROM readings GROUP BY 1 $$, event_time => 'day', lookback => 1);
	SELECT incr.create_model('devices', 'SELECT device, sum(value) FROM readings GROUP BY 1',
	                         unique_key => 'device');
	SELECT incr.create_model('merged', 'TABLE readings', unique_key => 'id', watermark => 'at');
	SELECT incr.create_model('from_hourly', 'TABLE hourly', event_time => 'hour', lookback => 1);
	SELECT incr.create_model('from_live', 'TABLE live', event_time => 'hour', lookback => 1);
END
my @models = qw(copied daily devices merged);

run_ok($_, 'built') for @models, qw(from_hourly from_live);
is(untracked($_), 'public.readings: it is a TimescaleDB hypertable', "$_: reported as untracked")
  for @models;
is(untracked('from_hourly') =~ s/^.*:\ //rx, 'it holds the continuous aggregate public.hourly',
	'a continuous aggregate is reported by its name');
like(
	user_error($node, q{SELECT incr.alter_model('copied', '{"track_changes": true}')}),
	qr/cannot\ track\ all\ changes.*TimescaleDB\ hypertable/sx,
	'track_changes true is refused');
is(user_sql($node, q{SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'incr_capture%'}),
	'0', 'no chunk gets a trigger');

user_sql($node, q{INSERT INTO readings VALUES (201, 1, '2026-01-10 01:00', 5)});
run_ok($_, 'a new chunk') for @models, 'from_live';

user_sql($node, <<'END');
	SELECT compress_chunk(c) FROM show_chunks('readings') c;
	UPDATE readings SET value = -1 WHERE id = 201;
END
run_ok($_, 'a change in a compressed chunk') for @models;

user_sql($node, <<"END");
	SET timescaledb.enable_direct_compress_copy = on;
	COPY readings FROM STDIN (FORMAT csv);
202,2,2026-01-10 02:00,6
203,2,2026-01-10 03:00,7
\\.
	CALL refresh_continuous_aggregate('hourly', NULL, NULL);
END
run_ok($_, 'rows that were compressed as they came') for @models, 'from_hourly';

# The rows that a statement reads from all chunks, in which a compressed row is a device's day.
sub rows_read
{
	my ($sql) = @_;

	return user_sql($node, <<"END") =~ s/.*\n//rsx;
		BEGIN;
		$sql;
		SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables
		WHERE schemaname = '_timescaledb_internal';
		COMMIT;
END
}

my $old_chunk = user_sql($node, q{SELECT c FROM show_chunks('readings') c ORDER BY 1 OFFSET 3 LIMIT 1});
my %before    = map { $_ => rows_read("SELECT incr.run_model('$_', $AS_OF)") } qw(copied daily);
user_sql($node, <<'END');
	INSERT INTO readings SELECT -i, i, '2026-01-04 12:00', 0 FROM generate_series(10, 2000) i;
	INSERT INTO readings SELECT -i, i, '2026-01-05 12:00', 0 FROM generate_series(10, 2000) i;
	SELECT compress_chunk(c) FROM show_chunks('readings', older_than => timestamptz '2026-01-05') c;
	ANALYZE readings;
END
for my $model (qw(copied daily))
{
	cmp_ok(rows_read("SELECT incr.run_model('$model', $AS_OF)"), '<', $before{$model} + 1000,
		"$model: a run does not read the rows of old chunks");
	user_sql($node, "SELECT incr.backfill('$model', '2026-01-04', '2026-01-06')");
	oracle_ok($node, $model, "$model: a backfill does");
}

# Each width and type of bucket is turned into a range of the bare column.
for my $bucket (q{'7 hours', at}, q{'1 week', at}, q{'3 months', at}, q{'36 hours', at_utc})
{
	user_sql($node, <<"END");
		CREATE TABLE years AS SELECT at, at::timestamp AS at_utc
		FROM generate_series(timestamptz '1999-11-01', '2000-05-01', '11 hours') at;
		SELECT incr.create_model('buckets', \$\$ SELECT time_bucket($bucket) AS bucket, count(*) FROM years GROUP BY 1 \$\$,
		    event_time => 'bucket', batch_size => 'month', lookback => 1, config => '{"timezone": "Asia/Tokyo"}');
		SELECT incr.run_model('buckets');
		DELETE FROM years WHERE at::date IN ('1999-12-31', '2000-02-01', '2000-04-01');
		SELECT incr.run_model('buckets');
END
	oracle_ok($node, 'buckets', "time_bucket($bucket)");
	like(user_sql($node, q{SELECT * FROM incr.explain('buckets')}), qr/range\ on\ at/x, 'is filtered by range');
	user_sql($node, 'DROP TABLE buckets, years');
}

user_sql($node, q{SELECT drop_chunks('readings', timestamptz '2026-01-03')});
run_ok('devices', 'dropped chunks');
user_sql($node, "SELECT incr.run_model('copied', $AS_OF)");
is(user_sql($node, q{SELECT extra FROM incr.verify('copied')}), '48', 'copied: verify shows the dropped rows');
user_sql($node, q{SELECT incr.backfill('copied', '2026-01-01', '2026-01-03')});
oracle_ok($node, 'copied', 'copied: a backfill removes them');

user_sql($node, "SELECT incr.create_model('from_chunk', 'TABLE $old_chunk')");
run_ok('from_chunk', 'built');
like(untracked('from_chunk'), qr/it\ is\ a\ chunk\ of\ a\ TimescaleDB\ hypertable/x, 'a chunk is untracked too');

# A source that becomes a hypertable.
user_sql($node, <<"END");
	SELECT incr.create_model('from_plain', 'TABLE plain', event_time => 'at', lookback => 1);
	SELECT incr.run_model('from_plain', $AS_OF);
	UPDATE plain SET value = -1 WHERE id = 5;
	SELECT create_hypertable('plain', 'at', chunk_time_interval => interval '1 day', migrate_data => true);
	SELECT drop_chunks('plain', newer_than => timestamptz '2026-01-08');
END
is( user_sql($node, "SELECT message FROM incr.run_model('from_plain', $AS_OF)"),
	'recomputed everything: public.plain can no longer be tracked',
	'a run says that its source became a hypertable');
oracle_ok($node, 'from_plain', 'and has the changes from before and after');
is(untracked('from_plain'), 'public.plain: it is a TimescaleDB hypertable', 'from then on it is untracked');
user_sql($node, q{INSERT INTO plain VALUES (300, 1, '2026-01-10 01:00', 5)});
run_ok('from_plain', 'a new chunk');
is(user_sql($node, q{SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'incr_capture%'}),
	'0', 'and its triggers are gone');

# A history's own table that becomes one.
user_sql($node, <<'END');
	SELECT incr.create_model('log', 'TABLE plain', unique_key => 'id, at', watermark => 'at');
	SELECT incr.run_model('log');
	SELECT create_hypertable('log', 'at', migrate_data => true);
	UPDATE plain SET value = 6 WHERE id = 300;
	INSERT INTO plain VALUES (301, 1, '2026-01-10 02:00', 5), (302, 1, '2026-02-10 02:00', 5);
END
is(user_sql($node, q{SELECT inserted, updated, deleted FROM incr.run_model('log')}),
	'2|1|0', 'a merge into a hypertable counts its rows');
oracle_ok($node, 'log', 'and is right');

done_testing();
