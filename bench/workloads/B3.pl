# 50 rows of the daily fact, updated 30 days back
use strict;
use warnings;

use Bench       qw(contest enter);
use Bench::Shop qw(copy_fact create_fact_model dbt_merge fact_query incrmodel old_orders update_orders);

my $by_hand = {
	name   => 'by hand, UPDATE of the known keys',
	kind   => 'hand',
	table  => 'by_hand',
	setup  => copy_fact('by_hand'),
	before => sub { "SELECT ARRAY(${\old_orders(shift)}) AS ids \\gset" },
	run    => q{UPDATE by_hand t SET amount = o.amount FROM raw.orders o}
	  . q{ WHERE o.order_id = ANY (:'ids') AND t.order_id = o.order_id},
};
my $dbt = {
	name  => 'dbt MERGE of that day',
	kind  => 'dbt',
	table => 'merged',
	setup => copy_fact('merged'),
	run   => dbt_merge('merged', -30, -29),
};

contest(
	title      => 'B3: fact, 50 old rows',
	query      => fact_query(),
	change     => sub { update_orders(old_orders(shift)) },
	against    => 'dbt',
	as_speedup => 1,
	target     => 15,
	goal       => 25,
	contenders => [ enter(incrmodel('fact', create_fact_model('fact')), $by_hand, $dbt) ]);
