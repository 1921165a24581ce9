# customers joined to an aggregate of their orders, after changes of growing size
use strict;
use warnings;

use Bench       qw(contest scale sql);
use Bench::Shop qw(create_customers_model customers_query model_run refresh update_spread_rows);
use POSIX       qw(ceil);

my $query = customers_query();

sql("CREATE MATERIALIZED VIEW refreshed AS $query; CREATE UNIQUE INDEX ON refreshed (customer_id)");
sql(create_customers_model('customers') . model_run('customers', 0));

# The counts are for scale 1; at another, the same share of the orders changes.
for my $count_at_scale_1 (100, 2_000, 20_000, 60_000, 200_000, 2_000_000)
{
	my $count = ceil($count_at_scale_1 * scale());

	contest(
		title      => "B5: customers, after $count changed orders",
		query      => $query,
		change     => sub { update_spread_rows($count, shift) },
		as_speedup => $count_at_scale_1 <= 20_000,
		baselines  => [ refresh('refreshed') ],
		ours => [ { name => 'incrmodel', table => 'customers', run => model_run('customers', 0) } ]);
}
