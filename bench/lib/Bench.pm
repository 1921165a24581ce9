# Timing contenders in turn, checking their results, and recording the figures.
#
# A contender is a hash:
#   name, kind  the kind is incrmodel, hand, dbt, refresh, a peer, or control: the same work without
#               what is measured, such as on less data or with no model
#   table       where its result is
#   setup       an untimed step that makes that, once
#   run         the timed step; or in_write, if it does its work within the change itself
#   before      an untimed step ahead of each turn
#   after       an untimed step ahead of the check
#   query       what its table must equal, if not the contest's query
#   reply       what the timed step must print
#   pieces      the number of things that the timed step does; the figures are for each
#   slow        it takes seconds and needs no earlier turn, so it joins the last rounds only
#   database    if not the workload's or its peer's
# A step is SQL, or a function that makes SQL from the number of the round.
package Bench;

use strict;
use warnings;

use Bench::Peers   qw(is_peer peer_database trigger_time);
use Bench::Results qw(add_result compared figure ours to_beat);
use Bench::Session;
use Carp     qw(croak);
use Exporter qw(import);
use IO::Handle;
use List::Util qw(max min uniq);

our @EXPORT_OK = qw(sql scale rounds slow_rounds median enter contest conclude);

my $PEER_PATIENCE_SECONDS = 15;

my %left_out = map { $_ => 1 } split q{ }, $ENV{BENCH_WITHOUT};
my (%peer_databases, %keepers);
my $failed = 0;

STDOUT->autoflush;

END
{
	$? ||= 1 if $failed;
}

# The session that changes a database's sources and checks its results.
sub keeper
{
	my ($database) = @_;

	return $keepers{$database} //= Bench::Session->new($database);
}

sub sql
{
	my ($sql) = @_;

	return keeper('bench')->sql($sql);
}

sub scale
{
	return $ENV{BENCH_SCALE};
}

sub rounds
{
	return $ENV{BENCH_ROUNDS};
}

sub slow_rounds
{
	return min($ENV{BENCH_SLOW_ROUNDS}, rounds());
}

sub median
{
	my @values = @_;
	my @sorted = sort { $a <=> $b } @values;

	return ($sorted[ $#sorted / 2 ] + $sorted[ @sorted / 2 ]) / 2;
}

sub step_sql
{
	my ($step, $round) = @_;

	return ref $step ? $step->($round) : $step // q{};
}

# Sets up the contenders that are not left out, and returns them, each with a session of its own.
# The set-up runs in another, whose memory is not counted.
sub enter
{
	my @given      = @_;
	my @contenders = grep { !$left_out{ $_->{kind} } } @given;

	for my $contender (@contenders)
	{
		my $kind = $contender->{kind};

		$contender->{database} //=
		  is_peer($kind) ? ($peer_databases{$kind} //= peer_database($kind)) : 'bench';
		keeper($contender->{database})->sql(step_sql($contender->{setup}));
		$contender->{session} = Bench::Session->new($contender->{database});
	}
	return @contenders;
}

sub measure
{
	my ($contender, $sql) = @_;
	my $turn = $contender->{session}
	  ->measure($sql, is_peer($contender->{kind}) ? $PEER_PATIENCE_SECONDS * max(1, scale()) : undef);

	$contender->{gave_up} = !defined $turn;
	return $turn;
}

sub take_turn
{
	my ($contender, $round) = @_;

	$contender->{session}->sql(step_sql($contender->{before}, $round));

	my $turn = measure($contender, step_sql($contender->{run}, $round)) // return;
	croak "$contender->{name} replied '$turn->{reply}', not '$contender->{reply}'"
	  if defined $contender->{reply} && $turn->{reply} ne $contender->{reply};
	$turn->{$_} /= $contender->{pieces} // 1 for qw(ms wal);
	push @{ $contender->{turns} }, $turn;
	return;
}

# A contender that works within the write is charged its triggers' time, and the WAL that it adds.
sub change_sources
{
	my ($change, $tidy, @contenders) = @_;
	my %writers = map { $_->{database} => $_ } grep { $_->{in_write} } @contenders;
	my @others  = grep { !$writers{$_} && $_ ne 'bench' } uniq map { $_->{database} } @contenders;
	my $plain   = %writers ? keeper('bench')->measure($change) : sql($change);

	keeper($_)->sql($change) for @others;
	for my $writer (values %writers)
	{
		my $turn = measure($writer, "EXPLAIN (ANALYZE, FORMAT JSON) $change") // next;

		$turn->{ms}  = trigger_time($turn->{reply});
		$turn->{wal} = max(0, $turn->{wal} - $plain->{wal});
		push @{ $writer->{turns} }, $turn;
	}
	keeper($_)->sql($tidy) for 'bench', @others, keys %writers;
	return;
}

# Whether a contender's table holds exactly the rows of a query.  %$stored is the query whose rows
# each database has at hand, since most contenders share one.
sub is_right
{
	my ($contender, $query, $stored) = @_;
	my $keeper = keeper($contender->{database});
	my $rows   = "SELECT ROW(t.*)::text FROM $contender->{table} t";

	$keeper->sql(step_sql($contender->{after}));
	$keeper->sql(<<"END") if ($stored->{ $contender->{database} } // q{}) ne $query;
		DROP TABLE IF EXISTS wanted;
		CREATE UNLOGGED TABLE wanted AS SELECT ROW(q.*)::text COLLATE "C" FROM ($query) q;
		ANALYZE wanted;
END
	$stored->{ $contender->{database} } = $query;
	return $keeper->sql(<<"END") == 0;
		BEGIN;
		SET LOCAL work_mem = '1GB';
		WITH stored AS MATERIALIZED ($rows)
		SELECT count(*) FROM ((TABLE wanted EXCEPT ALL TABLE stored)
		                      UNION ALL (TABLE stored EXCEPT ALL TABLE wanted)) d;
		COMMIT;
END
}

sub summarize
{
	my ($contender, $query, $stored) = @_;
	my %summary = %{$contender}{qw(name kind)};
	my @turns   = @{ delete $contender->{turns} // [] };
	my @times   = map { $_->{ms} } @turns;

	return { %summary, verdict => 'gave up' } if $contender->{gave_up};
	return {
		%summary,
		verdict => is_right($contender, $contender->{query} // $query, $stored) ? 'right' : 'WRONG',
		turns   => scalar @turns,
		ms      => median(@times),
		range   => [ min(@times), max(@times) ],
		wal     => median(map { $_->{wal} } @turns),
		memory  => max(map { $_->{memory} // () } @turns),
	};
}

sub print_result
{
	my ($result) = @_;
	my $format   = "  %-34s %9s %17s %9s %10s  %s\n";
	my $to_beat  = to_beat($result);

	printf "\n%s\n$format", $result->{title}, q{}, 'ms', 'range', 'WAL MB', 'memory MB', q{};
	for my $row (@{ $result->{contenders} })
	{
		printf $format, $row->{name}, figure($row->{ms}),
		  join(q{-}, map { figure($_) } @{ $row->{range} // [] }),
		  (map { defined ? figure($_ / 1e6) : q{} } @{$row}{qw(wal memory)}), $row->{verdict};
	}
	printf "  %s against %s: %s\n", $_->{name}, $to_beat->{name}, compared($_, $to_beat)
	  for $to_beat ? ours($result) : ();
	return;
}

# Checks, prints and records a contest whose contenders have had their turns, and returns its
# result.  The workload fails if a contender is wrong that has no excuse.
sub conclude
{
	my (%contest) = @_;
	my %stored;
	my @rows   = map { summarize($_, $contest{query}, \%stored) } @{ $contest{contenders} };
	my $result = {
		%contest{qw(title against target goal as_speedup)},
		scale      => scale(),
		contenders => \@rows
	};

	$failed ||= grep { $_->{verdict} ne 'right' && $_->{kind} ne 'dbt' && !is_peer($_->{kind}) } @rows;
	print_result($result);
	add_result($ENV{BENCH_RESULTS}, $result);
	return $result;
}

# contest(KEY => VALUE...) measures one comparison.  Beside the keys of Bench::Results:
#   contenders  from enter()
#   query       what every table must equal after the last round
#   change      an untimed step that begins each round, in each contender's database
#   tidy        what follows that; by default, a vacuum of the orders
#   rounds      if not the usual number
sub contest
{
	my (%contest) = @_;
	my $rounds = $contest{rounds} // rounds();

	for my $round (1 .. $rounds)
	{
		my @able = grep { !$_->{gave_up} } @{ $contest{contenders} };
		my @due  = grep { $_->{run} && (!$_->{slow} || $round > $rounds - slow_rounds()) } @able;

		change_sources(step_sql($contest{change}, $round), $contest{tidy} // 'VACUUM raw.orders', @able)
		  if $contest{change};

		# Whoever goes first after a change finds colder caches, so that place goes round.
		take_turn($due[ ($round + $_) % @due ], $round) for 0 .. $#due;
	}
	return conclude(%contest);
}

1;
