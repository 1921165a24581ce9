# one new day of the daily fact
use strict;
use warnings;

use Bench qw(contest enter);
use Bench::Shop qw(add_day copy_fact create_fact_model dbt_delete_insert dbt_merge during fact_query
  incrmodel refresh time_pipeline);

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

	return {
		name  => $name,
		kind  => 'dbt',
		table => $table,
		setup => copy_fact($table),
		run   => sub { my ($round) = @_; $statements->($table, $round - $DAYS_READ, $round) },
	};
}

my $today   = sub { shift };
my $by_hand = {
	name  => 'by hand, INSERT of the new rows',
	kind  => 'hand',
	table => 'by_hand',
	setup => copy_fact('by_hand'),
	run   => sub { my ($round) = @_; 'INSERT INTO by_hand ' . during(fact_query(), $round - 1, $round) },
};

contest(
	title      => 'B2: fact, one new day',
	query      => fact_query(),
	change     => \&add_day,
	tidy       => 'VACUUM ANALYZE raw.orders',
	against    => 'dbt',
	as_speedup => 1,
	target     => 6,
	goal       => 12,
	contenders => [
		enter(
			incrmodel('fact', create_fact_model('fact'), $today),
			$by_hand,
			dbt('dbt MERGE',         'merged',   \&dbt_merge),
			dbt('dbt delete+insert', 'replaced', \&dbt_delete_insert),
			dbt('dbt microbatch',    'batched',  \&dbt_microbatch),
			refresh(fact_query(), 'order_id, ordered_at'),
			time_pipeline(fact_query(), copy_fact('piped'), $today))
	]);
