# B5 without the join and the distinct count, which pg_ivm refuses
use strict;
use warnings;

use Bench        qw(contest enter rounds scale slow_rounds);
use Bench::Peers qw(immediate_view);
use Bench::Shop  qw(incrmodel refresh spread_orders update_orders);
use POSIX        qw(ceil);

my $query = 'SELECT customer_id, min(ordered_at) AS first_order, max(ordered_at) AS last_order,'
  . ' sum(amount) AS spend FROM raw.orders GROUP BY 1';
my $create = "SELECT incr.create_model('spend', \$\$ $query \$\$, unique_key => 'customer_id');";
my $pg_ivm = {
	name     => 'pg_ivm',
	kind     => 'pg_ivm',
	table    => 'immediate',
	setup    => immediate_view('immediate', $query, 'customer_id, first_order, last_order, spend'),
	in_write => 1,
};
my @contenders = enter(incrmodel('spend', $create), refresh($query, 'customer_id'), $pg_ivm);

for my $count_at_scale_1 (100, 2_000, 20_000)
{
	my $count = ceil($count_at_scale_1 * scale());

	contest(
		title      => "spend: by customer, $count changed orders",
		query      => $query,
		change     => sub { update_orders(spread_orders($count, shift)) },
		rounds     => $count_at_scale_1 < 20_000 ? rounds() : slow_rounds(),
		against    => 'refresh',
		contenders => \@contenders);
}
