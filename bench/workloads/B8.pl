# A run over many rollups of which none has changed
use strict;
use warnings;

use Bench       qw(equals_query median rounds sql);
use Bench::Shop qw(day rollup_query);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

my $most  = $ENV{BENCH_MODELS} // 1000;
my $few   = int($most / 10) || 1;
my $as_of = day(0) . " + interval '5 minutes'";

# A run that finds nothing changed reads no source, so the rollups are built from a sample of the
# orders that still has all their days.
my $sample_rollup = rollup_query() =~ s/raw[.]orders/raw.sample/r;

sub milliseconds
{
	my ($sql, $wanted) = @_;
	my $started = clock_gettime(CLOCK_MONOTONIC);
	my $result  = sql($sql);

	die "expected '$wanted' but got '$result' from: $sql\n" if $result ne $wanted;
	return 1000 * (clock_gettime(CLOCK_MONOTONIC) - $started);
}

sub count_runs
{
	my ($selector, $status) = @_;

	return "SELECT count(*) FROM incr.run('$selector', as_of => $as_of) WHERE status = '$status'";
}

sql(<<"END");
	CREATE TABLE raw.sample AS
	SELECT DISTINCT ON (ordered_at::date, status) * FROM raw.orders ORDER BY ordered_at::date, status;
	CREATE INDEX ON raw.sample (ordered_at);
	CREATE TABLE merged AS ${\rollup_query()};
END
for my $i (1 .. $most)
{
	my $name = ($i <= $few ? 'few' : 'more') . "_$i";

	sql("SELECT incr.create_model('$name', \$\$ $sample_rollup \$\$, event_time => 'day')");
}
milliseconds(count_runs(q{*}, 'success'), $most);
sql('VACUUM ANALYZE');

my $dbt = <<"END";
	BEGIN;
	CREATE TEMPORARY TABLE staged ON COMMIT DROP AS
	${\(rollup_query() =~ s/GROUP BY/WHERE ordered_at >= ${\day(-4)} GROUP BY/r)};
	MERGE INTO merged d USING staged s ON s.day = d.day AND s.status = d.status
	WHEN MATCHED THEN UPDATE SET orders = s.orders, revenue = s.revenue, customers = s.customers
	WHEN NOT MATCHED THEN INSERT VALUES (s.day, s.status, s.orders, s.revenue, s.customers);
	COMMIT
END
my (@dbt, @few, @most);
for (1 .. rounds())
{
	push @dbt,  milliseconds($dbt,                        q{});
	push @few,  milliseconds(count_runs('few_*', 'noop'), $few) / $few;
	push @most, milliseconds(count_runs(q{*},    'noop'), $most) / $most;
}

my $equal = equals_query('merged', rollup_query()) && equals_query('few_1', $sample_rollup);
printf "\nB8: a run over unchanged rollups, in ms for each (%s)\n", $equal ? 'right' : 'WRONG';
printf "  %-32s %10.2f\n", 'dbt MERGE, lookback 3',   median(@dbt);
printf "  %-32s %10.2f\n", "incrmodel, $few models",  median(@few);
printf "  %-32s %10.2f\n", "incrmodel, $most models", median(@most);
printf "  incrmodel: %.1f times faster than dbt, and %.2f times its time for each of %d\n",
  median(@dbt) / median(@most), median(@most) / median(@few), $few;
