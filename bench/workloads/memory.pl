# the memory of a run over 6,000 batches, against 60 of the same size
use strict;
use warnings;

use Bench qw(contest enter scale);
use POSIX qw(ceil);

my $FEW          = 60;
my $MANY         = $FEW + ceil(5_940 * scale());
my $ROWS_A_BATCH = 60;
my $START        = q{timestamptz '2025-01-01 00:00+00'};

sub hourly
{
	my ($kind, $batches) = @_;
	my ($source, $model) = ("readings_$batches", "hourly_$batches");
	my $end = "$START + $batches * interval '1 hour'";

	return {
		name  => "incrmodel, $batches batches",
		kind  => $kind,
		table => $model,
		query => "TABLE $source",
		setup => <<"END",
			CREATE TABLE $source AS
			SELECT n, $START + n * interval '1 hour' / $ROWS_A_BATCH AS taken_at, n % 97 AS value
			FROM generate_series(0, $batches * $ROWS_A_BATCH - 1) AS n;
			CREATE INDEX ON $source (taken_at);
			ANALYZE $source;
			SELECT incr.create_model('$model', 'TABLE $source', event_time => 'taken_at', batch_size => 'hour');
END
		run      => "SELECT * FROM incr.run_model('$model', as_of => $end)",
		backfill => {
			before => "UPDATE $source SET value = value + 1 WHERE n % $ROWS_A_BATCH = 0",
			run    => "SELECT * FROM incr.backfill('$model', $START, $end)",
		},
	};
}

my @contenders = enter(hourly('incrmodel', $MANY), hourly('control', $FEW));

contest(title => 'memory: first build', rounds => 1, contenders => \@contenders);
contest(
	title      => 'memory: backfill',
	rounds     => 1,
	contenders => [ map { +{ %{$_}, %{ $_->{backfill} } } } @contenders ]);
