#!/usr/bin/env perl
# Prints the psql script of the differential test for some seeds: generate.pl FIRST [LAST]
#
# A seed gives one schema, $CASES models on it, and a history of changes with a run after each.
# The script needs harness.sql.  It prints a line for each failure, and one of counts for each seed.
use strict;
use warnings;

use FindBin qw($RealBin);
use lib $RealBin;

use Differential::Random qw(pick chance);
use Differential::Shapes;
use Differential::World;
use JSON::PP;

my $CASES = 10;
my $ROUNDS = 4;

sub time_slicing
{
	my ($query) = @_;
	my @sizes = ('day', 'day', 'week', 'month', $query->{time} eq 'date' ? () : ('hour', '6 hours'));

	return { event_time => 'ts', batch_size => pick(@sizes), chance(0.95) ? (partition_size => 'none') : () };
}

sub model_statements
{
	my ($world, $name) = @_;
	my $shapes = Differential::Shapes->new($world, $name);
	my $query = $shapes->query(pick(1, 2, 2, 3, 3, 4));
	my @bounded = grep { $query->{bounded}{$_} } qw(k j ts);
	my @columns = @bounded && chance(0.7) ? pick(@bounded) : pick(qw(k j ts));
	my $by_time = $columns[0] eq 'ts' && chance(0.9);

	push @columns, pick(grep { $_ ne $columns[0] } qw(k j ts v)) if !$by_time && chance(0.3);
	my $config = $by_time ? time_slicing($query) : { slice_by => [ sort @columns ] };
	if ($query->{unique} && chance(0.5))
	{
		$config = { ($by_time ? %{$config} : ()), unique_key => $query->{unique} };
		@columns = @{ $query->{unique} } if !$by_time;
	}
	my $json = JSON::PP->new->canonical->encode({ %{$config}, timezone => $world->{zone} });
	my $provable = grep({ $query->{bounded}{$_} } @columns) ? 'true' : 'false';

	return @{ $shapes->{views} },
	  "CALL public.add_case('$name', \$q\$$query->{sql}\$q\$, '$json', $provable);";
}

sub seed_statements
{
	my ($seed) = @_;

	srand $seed;
	my $world = Differential::World->new;

	return (
		"CREATE SCHEMA seed_$seed;",
		"SET search_path = seed_$seed;",
		"SET timezone = '$world->{zone}';",
		'BEGIN;',
		$world->statements,
		(map { model_statements($world, "m$_") } 1 .. $CASES),
		'SELECT public.run_cases(0);',
		'COMMIT;',
		(map { ($world->changes, "BEGIN; SELECT public.run_cases($_); COMMIT;") } 1 .. $ROUNDS),
		'SELECT public.end_cases();',
		"DROP SCHEMA seed_$seed CASCADE;");
}

my ($first, $last) = @ARGV;
die "usage: generate.pl FIRST_SEED [LAST_SEED]\n" if !defined $first;
print "SET client_min_messages = error;\n";
print map { "$_\n" } seed_statements($_) for $first .. $last // $first;
