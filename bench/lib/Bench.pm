# Timing contenders in turn, checking their results, and printing the ratios.
package Bench;

use strict;
use warnings;

use Bench::Session;
use Exporter qw(import);
use IO::Handle;
use List::Util qw(reduce);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

our @EXPORT_OK = qw(sql scale rounds median equals_query contest);

my $session     = Bench::Session->new;
my $wrong_count = 0;

STDOUT->autoflush;

sub sql
{
	my ($sql) = @_;

	return $session->sql($sql);
}

sub scale
{
	return $ENV{BENCH_SCALE};
}

sub rounds
{
	return $ENV{BENCH_ROUNDS};
}

sub median
{
	my @values = @_;
	my @sorted = sort { $a <=> $b } @values;

	return ($sorted[ $#sorted / 2 ] + $sorted[ @sorted / 2 ]) / 2;
}

# Whether a table holds exactly the rows of a query.  If not, the workload will exit as failed.
sub equals_query
{
	my ($table, $query, $connection) = @_;
	my $differing = ($connection // $session)->sql(<<"END");
		WITH wanted AS MATERIALIZED (SELECT ROW(q.*)::text FROM ($query) q),
		     stored AS MATERIALIZED (SELECT ROW(t.*)::text FROM $table t)
		SELECT count(*) FROM ((TABLE wanted EXCEPT ALL TABLE stored)
		                      UNION ALL (TABLE stored EXCEPT ALL TABLE wanted)) d
END

	$wrong_count++ if $differing != 0;
	return $differing == 0;
}

END
{
	$? ||= 1 if $wrong_count > 0;
}

# A step is SQL, or a function that makes SQL from the number of the round.
sub step_sql
{
	my ($step, $round) = @_;

	return ref $step ? $step->($round) : $step // q{};
}

sub take_turn
{
	my ($contender, $round) = @_;
	my $connection = $contender->{session} // $session;
	my $run        = step_sql($contender->{run}, $round);

	$connection->sql(step_sql($contender->{before}, $round));
	my $lsn     = $connection->sql('CHECKPOINT; SELECT pg_current_wal_insert_lsn()');
	my $started = clock_gettime(CLOCK_MONOTONIC);
	$connection->sql($run);
	push @{ $contender->{times} }, 1000 * (clock_gettime(CLOCK_MONOTONIC) - $started);
	push @{ $contender->{wal} }, $connection->sql("SELECT pg_current_wal_insert_lsn() - '$lsn'");
	return;
}

sub print_contender
{
	my ($contender, $verdict) = @_;
	my @times = sort { $a <=> $b } @{ $contender->{times} };

	printf "  %-32s %10.1f %19s %9.2f  %s\n", $contender->{name}, median(@times),
	  sprintf('%.1f-%.1f', @times[ 0, -1 ]), median(@{ $contender->{wal} }) / 1e6, $verdict;
	return;
}

sub print_ratios
{
	my ($contender, $baseline, $as_speedup) = @_;
	my $time = median(@{ $contender->{times} }) / median(@{ $baseline->{times} });
	my $wal  = median(@{ $contender->{wal} }) / (median(@{ $baseline->{wal} }) || 1);

	printf "  %s: %s %s, with %.2f times its WAL\n", $contender->{name},
	  $as_speedup ? sprintf('%.1f times as fast as', 1 / $time)
	  : sprintf('%.2f times the time of', $time), $baseline->{name}, $wal;
	return;
}

# contest(KEY => VALUE...) measures and prints one comparison.
#   title       its heading
#   query       what every table must equal after the last round
#   change      an untimed step that begins each round
#   baselines   contenders, of which the fastest is the one to beat
#   ours        contenders, each compared with that one
#   as_speedup  print how many times as fast they are, not their share of its time
# A contender has a name, a table and a timed step "run"; it may have an untimed step "before", and
# a session of its own.
sub contest
{
	my (%contest) = @_;
	my @baselines = map { +{%$_} } @{ $contest{baselines} };
	my @ours      = map { +{%$_} } @{ $contest{ours} };
	my @all       = (@baselines, @ours);

	# Whoever goes first after a change finds colder caches, so that place goes round.
	for my $round (1 .. rounds())
	{
		sql(step_sql($contest{change}, $round));
		take_turn($all[ ($round + $_) % @all ], $round) for 0 .. $#all;
	}

	printf "\n%s\n  %-32s %10s %19s %9s\n", $contest{title}, q{}, 'ms', 'range', 'WAL MB';
	for my $contender (@all)
	{
		my $equal = equals_query($contender->{table}, $contest{query}, $contender->{session});

		print_contender($contender, $equal ? 'right' : 'WRONG');
	}

	my $fastest = reduce { median(@{ $a->{times} }) <= median(@{ $b->{times} }) ? $a : $b } @baselines;
	print_ratios($_, $fastest, $contest{as_speedup}) for @ours;
	return;
}

1;
