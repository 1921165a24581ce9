# a run over many rollups of which none has changed
use strict;
use warnings;

use Bench       qw(contest enter sql);
use Bench::Shop qw(day dbt_rollup rollup_query time_pipeline timescaledb);

my $most  = $ENV{BENCH_MODELS} // 1000;
my $few   = int($most / 10) || 1;
my $as_of = day(0) . " + interval '5 minutes'";

# A run that finds nothing changed reads no source, so the rollups are built from a sample of the
# orders that still has all their days.
my $sample_rollup = rollup_query() =~ s/raw[.]orders/raw.sample/rx;

sub count_runs
{
	my ($selector, $status) = @_;

	return "SELECT count(*) FROM incr.run('$selector', as_of => $as_of) WHERE status = '$status'";
}

sub models
{
	my ($kind, $selector, $count) = @_;

	return {
		name   => "incrmodel, $count models",
		kind   => $kind,
		table  => 'few_1',
		query  => $sample_rollup,
		run    => count_runs($selector, 'noop'),
		reply  => $count,
		pieces => $count,
	};
}

sql(<<'END');
	CREATE TABLE raw.sample AS
	SELECT DISTINCT ON (ordered_at::date, status) * FROM raw.orders ORDER BY ordered_at::date, status;
	CREATE INDEX ON raw.sample (ordered_at);
END
for my $i (1 .. $most)
{
	my $name = ($i <= $few ? 'few' : 'more') . "_$i";

	sql("SELECT incr.create_model('$name', \$\$ $sample_rollup \$\$, event_time => 'day')");
}
sql(count_runs(q{*}, 'success') . '; VACUUM ANALYZE');

my $dbt = {
	name  => 'dbt MERGE, lookback 3',
	kind  => 'dbt',
	table => 'merged',
	setup => 'CREATE TABLE merged AS ' . rollup_query(),
	run   => dbt_rollup('merged', -4, 0),
};

contest(
	title      => 'B8: rollup, nothing changed',
	query      => rollup_query(),
	against    => 'dbt',
	as_speedup => 1,
	target     => 100,
	goal       => 400,
	contenders => [
		enter(
			models('incrmodel', q{*},    $most),
			models('control',   'few_*', $few),
			$dbt,
			timescaledb(rollup_query(), sub { 0 }),
			time_pipeline(rollup_query(), undef, sub { 0 }))
	]);
