# a daily rollup with a distinct count, after a new day and after 50 old rows
use strict;
use warnings;

use Bench qw(contest enter);
use Bench::Shop qw(add_day dbt_rollup incrmodel old_orders refresh replace_day rollup_query
  time_pipeline timescaledb update_orders);

my $query = rollup_query();
my $today = 0;
my $stale;

my $dbt = {
	name  => 'dbt MERGE, lookback 3',
	kind  => 'dbt',
	table => 'merged',
	setup => "CREATE TABLE merged AS $query",
	run   => sub { dbt_rollup('merged', $today - 4, $today) },
};
my $create = "SELECT incr.create_model('daily', \$\$ $query \$\$, event_time => 'day');";
my %rollup = (
	query      => $query,
	against    => 'refresh',
	as_speedup => 1,
	target     => 45,
	contenders => [
		enter(
			incrmodel('daily', $create, sub { $today }),
			replace_day($query, sub { $stale }),
			$dbt,
			refresh($query),
			timescaledb($query, sub { $today }),
			time_pipeline($query, undef, sub { $today }))
	]);

# In this order, since those who miss the old rows stay wrong.
contest(
	%rollup,
	title  => 'B4: rollup, one new day',
	change => sub { $stale = $today++; add_day($today) },
	tidy   => 'VACUUM ANALYZE raw.orders');

$stale = -30;
contest(%rollup, title => 'B4: rollup, 50 old rows', change => sub { update_orders(old_orders(shift)) });
