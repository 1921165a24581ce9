# Models of sqlsmith's queries, under every strategy, never crash the server or raise an internal
# error.  Those of a query that depends only on its tables are right after each change.
#
# INCR_SQLSMITH_QUERIES sets how many such queries are written, and INCR_SQLSMITH_SEED the seed.  A
# sixth as many use the whole catalog.
# A failure prints a call, which repeats it after sources.sql and queries.sql of test/fuzz.
use strict;
use warnings;

use FindBin qw($RealBin);
use IncrTest qw(start_node user_sql $USER);
use IPC::Cmd qw(can_run);
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use Test::More;

plan skip_all => 'sqlsmith is not installed' if !can_run('sqlsmith');

my $LONGEST_QUERY = 6000;
my %VALUE_OF = (int4 => 2, int8 => 3, text => 's2', date => '2026-01-31', timestamptz => '2026-01-31 12:00+00');

my $directory = "$RealBin/../fuzz";
my $count = $ENV{INCR_SQLSMITH_QUERIES} // 600;
my $seed = $ENV{INCR_SQLSMITH_SEED} // 1;

my $node = start_node('sqlsmith', 'jit = off', 'log_statement = none', 'autovacuum = off');
$node->safe_psql('postgres', "CREATE DATABASE narrow OWNER $USER");
user_sql($node, slurp_file("$directory/sources.sql"), database => $_) for qw(postgres narrow);
user_sql($node, slurp_file("$directory/queries.sql"));
$node->safe_psql('narrow', slurp_file("$directory/menu.sql"));

# sqlsmith only reads the catalog here, and runs none of what it writes.
sub written_queries
{
	my ($database, $how_many, @options) = @_;
	my $target = $node->connstr($database) . " user=$USER options=-csearch_path=menu,pg_catalog";
	my ($script, $messages) = run_command(
		[ 'sqlsmith', "--target=$target", "--seed=$seed", "--max-queries=$how_many", '--dry-run', @options ]);

	$script ne q{} or BAIL_OUT("sqlsmith wrote nothing: $messages");
	return grep { length() < $LONGEST_QUERY } map { s/\s+/ /gr } split /;$/m, $script;
}

# Takes out what depends on chance or on the order of rows, and some of what no row can pass.
sub steadied
{
	my ($query) = @_;

	$query =~ s/ tablesample \w+ \([\d.]+\)//g;
	$query =~ s/ limit 1 offset (\d+)/ order by 1 offset $1 % 4 fetch first row only/g;
	$query =~ s/ limit \d+//g;
	$query =~ s/(\w+[.]\w+) (?:<|>|<>|!~~[*]?|~[<>]~) \1\b/$1 = $1/g;
	$query =~ s/cast\(null as (\w+)\)/exists $VALUE_OF{$1} ? "cast('$VALUE_OF{$1}' as $1)" : $&/ge;
	return $query;
}

# Returns the lines of the queries that passed.
sub try_queries
{
	my ($kind, $steady, @queries) = @_;
	my $number = $seed;
	my $script = join "\n", 'SET search_path = smith; SET client_min_messages = error;',
	  map { sprintf 'SELECT try_query(%d, $smith$%s$smith$, %s);', $number++, $_, $steady } @queries;
	my @lines = split /\n/, user_sql($node, $script);
	my @passed = grep { /^passed / } @lines;

	is(join("\n", grep { !/^(passed |refused$|skipped$)/ } @lines), q{}, "$kind queries, seed $seed");
	note sprintf '%s queries: %d tried, %d refused, %d ran, %d with rows changed', $kind,
	  scalar @queries, scalar(grep { /^refused/ } @lines), scalar @passed, scalar grep { !/^passed 0/ } @passed;
	cmp_ok(scalar @passed, '>', @queries / 10, 'many gave a model that ran');
	return @passed;
}

my @passed = try_queries('steady', 'true',
	map { steadied($_) } grep { !/\b(insert into|update|delete from|merge into)\b/i }
	  written_queries('narrow', $count, '--exclude-catalog'));
cmp_ok(scalar(grep { !/^passed 0/ } @passed), '>', @passed / 4, 'many had rows change');

try_queries('wild', 'false', written_queries('postgres', int $count / 6));

done_testing();
