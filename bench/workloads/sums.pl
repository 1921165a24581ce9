# B4 without the distinct count, which pg_ivm refuses
use strict;
use warnings;

use Bench        qw(contest enter);
use Bench::Peers qw(immediate_view);
use Bench::Shop
  qw(add_day incrmodel old_orders refresh replace_day rollup_query time_pipeline timescaledb update_orders);

my $query = rollup_query() =~ s/,\ count[(]DISTINCT\ customer_id[)]\ AS\ customers//rx;
my $today = 0;
my $stale;

my $pg_ivm = {
	name     => 'pg_ivm',
	kind     => 'pg_ivm',
	table    => 'immediate',
	setup    => immediate_view('immediate', $query, 'day, status, orders, revenue'),
	in_write => 1,
};
my $create = "SELECT incr.create_model('daily', \$\$ $query \$\$, event_time => 'day');";
my %sums   = (
	query      => $query,
	against    => 'refresh',
	contenders => [
		enter(
			incrmodel('daily', $create, sub { $today }),
			replace_day($query, sub { $stale }),
			refresh($query),
			timescaledb($query, sub { $today }),
			time_pipeline($query, undef, sub { $today }), $pg_ivm)
	]);

contest(
	%sums,
	title  => 'sums: plain rollup, one new day',
	change => sub { $stale = $today++; add_day($today) },
	tidy   => 'VACUUM ANALYZE raw.orders');

$stale = -30;
contest(
	%sums,
	title  => 'sums: plain rollup, 50 old rows',
	change => sub { update_orders(old_orders(shift)) });
