# B5's 100 changed orders, at the chosen scale and at ten times that
use strict;
use warnings;

use Bench       qw(contest enter scale sql);
use Bench::Shop qw(create_customers_model customers_query incrmodel update_orders);

my $larger_scale = 10 * scale();
my $model        = incrmodel('customers', create_customers_model('customers'));
my $load = "\\set scale $larger_scale\n\\set by_key_only true\n\\include bench/data.sql\nCREATE EXTENSION incrmodel;";

# Worked out from the greatest id, since sorting all the orders would take longer than all the rest.
sub hundred_orders
{
	my ($seed) = @_;

	return "SELECT 1 + abs(hashint8extended(i, $seed) % (SELECT max(order_id) FROM raw.orders))"
	  . ' FROM generate_series(1, 100) i';
}

sql('CREATE DATABASE bench_larger');
contest(
	title      => 'growth: customers, 100 changed orders',
	query      => customers_query(),
	change     => sub { update_orders(hundred_orders(shift)) },
	against    => 'control',
	target     => 1.5,
	goal       => 1.1,
	contenders => [
		enter(
			{
				%{$model},
				name     => "incrmodel, scale $larger_scale",
				database => 'bench_larger',
				setup    => $load . $model->{setup}
			},
			{ %{$model}, name => 'incrmodel, scale ' . scale(), kind => 'control' })
	]);
