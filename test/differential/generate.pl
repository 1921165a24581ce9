#!/usr/bin/env perl
# Prints the psql script of the differential test for some seeds: generate.pl FIRST [LAST]
#
# A seed gives one schema, $CASES models on it, and a history of changes with a run after each.
# The script needs harness.sql.  It prints a line for each failure, and one of counts for each seed.
use strict;
use warnings;

use FindBin qw($RealBin);
use lib $RealBin;

use Differential::Models qw(model_statements);
use Differential::World;

my $CASES = 10;
my $ROUNDS = 4;

sub run_statement
{
	my ($world, $round) = @_;

	return "SELECT public.run_cases($round, ${\$world->some_moment});";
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
		run_statement($world, 0),
		'COMMIT;',
		(map { ($world->changes, 'BEGIN;', run_statement($world, $_), 'COMMIT;') } 1 .. $ROUNDS),
		'SELECT public.end_cases();',
		"DROP SCHEMA seed_$seed CASCADE;");
}

my ($first, $last) = @ARGV;
die "usage: generate.pl FIRST_SEED [LAST_SEED]\n" if !defined $first;
print "SET client_min_messages = error;\n";
print map { "$_\n" } seed_statements($_) for $first .. $last // $first;
