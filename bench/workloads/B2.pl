# one new day of the daily fact
use strict;
use warnings;

use Bench qw(contest sql);
use Bench::Shop
  qw(add_day copy_fact create_fact_model dbt_delete_insert dbt_merge fact_query model_run);

# A lookback of 3 reads the new day and the three before it.
my $DAYS_READ = 4;

sub dbt_microbatch
{
	my ($table, $from, $to) = @_;

	return join q{}, map { dbt_merge($table, $_, $_ + 1) } $from .. $to - 1;
}

sub dbt
{
	my ($name, $table, $statements) = @_;

	sql(copy_fact($table));
	return {
		name  => $name,
		table => $table,
		run   => sub { my ($round) = @_; $statements->($table, $round - $DAYS_READ, $round) },
	};
}

sql(create_fact_model('fact') . model_run('fact', 0));

contest(
	title      => 'B2: one new day of the daily fact',
	query      => fact_query(),
	change     => \&add_day,
	as_speedup => 1,
	baselines  => [
		dbt('dbt MERGE',         'merged',   \&dbt_merge),
		dbt('dbt delete+insert', 'replaced', \&dbt_delete_insert),
		dbt('dbt microbatch',    'batched',  \&dbt_microbatch),
	],
	ours => [ { name => 'incrmodel', table => 'fact', run => sub { model_run('fact', shift) } } ]);
