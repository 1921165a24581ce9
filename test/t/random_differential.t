# Random models over random histories of changes must equal their queries after each run, and must
# not recompute everything where lineage can be proved.
#
# INCR_DIFFERENTIAL_CASES sets how many models are tried, and INCR_DIFFERENTIAL_SEED the first seed.
# To look into a failure, feed "test/differential/generate.pl SEED" to psql, after harness.sql.
use strict;
use warnings;

use FindBin qw($RealBin);
use IncrTest qw(start_node user_sql);
use List::Util qw(min);
use POSIX qw(ceil);
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use Test::More;

my $CASES_A_SEED = 10;
my $SEEDS_A_SESSION = 10;

my $directory = "$RealBin/../differential";
my $seeds = ceil(($ENV{INCR_DIFFERENTIAL_CASES} // 300) / $CASES_A_SEED);
my $first = $ENV{INCR_DIFFERENTIAL_SEED} // 1;
my $end = $first + $seeds;
my ($passed, $provable, $changed, $by_keys) = (0, 0, 0, 0);

my $node = start_node('differential', 'jit = off', 'log_statement = none');
user_sql($node, slurp_file("$directory/harness.sql"));

for (my $seed = $first; $seed < $end; $seed += $SEEDS_A_SESSION)
{
	my $last = min($seed + $SEEDS_A_SESSION, $end) - 1;
	my ($script) = run_command([ $^X, "$directory/generate.pl", $seed, $last ]);
	my @lines = split /\n/, user_sql($node, $script);

	is(join("\n", grep { !/^passed / } @lines), q{}, "seeds $seed to $last");
	for (@lines)
	{
		next if !/^passed (\d+) (\d+) (\d+) (\d+)$/;
		$passed += $1;
		$provable += $2;
		$changed += $3;
		$by_keys += $4;
	}
}

note "$passed cases passed; $provable were provable, $changed had rows change,"
  . " and $by_keys recomputed keys inside a batch";
is($passed, $seeds * $CASES_A_SEED, 'every case ran');
cmp_ok($provable, '>', $passed / 4, 'many were provable');
cmp_ok($changed, '>', $passed / 4, 'many had rows change');
cmp_ok($by_keys, '>', $passed / 50, 'some recomputed keys inside a batch');

done_testing();
