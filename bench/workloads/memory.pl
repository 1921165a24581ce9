# a worker's peak memory for 60 and for 6,000 batches of the same size
use strict;
use warnings;

use Bench qw(equals_query sql);
use Bench::Session;
use Carp       qw(croak);
use List::Util qw(max);

my $FEW            = 60;
my $MANY           = 6_000;
my $ROWS_A_BATCH   = 60;
my $SAMPLE_SECONDS = 0.002;

my $runner = Bench::Session->new;

# A process's own memory in kB, which leaves out the shared buffers; 0 once it has ended.
sub private_memory
{
	my ($pid) = @_;

	open my $status, '<', "/proc/$pid/status" or return 0;
	my @kilobytes = map { /^RssAnon:\s*(\d+)/x } <$status>;
	close $status;
	return $kilobytes[0] // 0;
}

# The most memory, in MB, that a worker was seen to hold during a statement.
sub peak_worker_memory
{
	my ($statement) = @_;
	my $peak = 0;

	$runner->start($statement);
	while ($runner->is_busy($SAMPLE_SECONDS))
	{
		my $pids = sql(q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'incrmodel worker'});

		$peak = max($peak, map { private_memory($_) } split /\n/x, $pids);
	}
	$runner->finish;
	croak "saw no worker during: $statement" if $peak == 0;
	return $peak * 1024 / 1e6;
}

sub measure
{
	my ($batches) = @_;
	my ($source, $model) = ("readings_$batches", "hourly_$batches");
	my $query = "SELECT * FROM $source";
	my $start = q{timestamptz '2025-01-01 00:00+00'};
	my $end   = "$start + $batches * interval '1 hour'";

	sql(<<"END");
		CREATE TABLE $source AS
		SELECT n, $start + n * interval '1 hour' / $ROWS_A_BATCH AS taken_at, n % 97 AS value
		FROM generate_series(0, $batches * $ROWS_A_BATCH - 1) AS n;
		CREATE INDEX ON $source (taken_at);
		ANALYZE $source;
		SELECT incr.create_model('$model', '$query', event_time => 'taken_at', batch_size => 'hour');
END
	my $build = peak_worker_memory("SELECT * FROM incr.run_model('$model', as_of => $end)");
	sql("UPDATE $source SET value = value + 1 WHERE n % $ROWS_A_BATCH = 0");
	my $backfill = peak_worker_memory("SELECT * FROM incr.backfill('$model', $start, $end)");

	printf "  %-32s %12.1f %12.1f  %s\n", "$batches batches", $build, $backfill,
	  equals_query($model, $query) ? 'right' : 'WRONG';
	return ($build, $backfill);
}

printf "\nPeak memory of the worker, in MB\n  %-32s %12s %12s\n", q{}, 'first build', 'backfill';
my @few  = measure($FEW);
my @many = measure($MANY);
printf "  %-32s %12.2f %12.2f\n", 'ratio', map { $many[$_] / $few[$_] } 0, 1;
