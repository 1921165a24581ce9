# customers joined to an aggregate of their orders, after changes of growing size
use strict;
use warnings;

use Bench qw(contest enter rounds scale slow_rounds);
use Bench::Shop
  qw(create_customers_model customers_query incrmodel refresh spread_orders update_orders);
use POSIX qw(ceil);

my $query = customers_query();
my $count;

my $touched = q{customer_id = ANY (:'ids')};
my @others  = enter(incrmodel('customers', create_customers_model('customers')), refresh($query, 'customer_id'));
my @by_hand = enter(
	{
		name   => 'by hand, replacing the known keys',
		kind   => 'hand',
		table  => 'by_hand',
		setup  => "CREATE TABLE by_hand AS $query; CREATE UNIQUE INDEX ON by_hand (customer_id); ANALYZE by_hand",
		before => sub {
			'SELECT array_agg(DISTINCT customer_id) AS ids FROM raw.orders'
			  . " WHERE order_id IN (${\spread_orders($count, shift)}) \\gset";
		},
		run => "BEGIN; DELETE FROM by_hand WHERE $touched; INSERT INTO by_hand "
		  . ($query =~ s/raw[.]orders\K/ WHERE $touched/rx)
		  . " WHERE c.$touched; COMMIT",
	});

# The counts are for scale 1; at another, the same share of the orders changes.
sub after_changing
{
	my ($count_at_scale_1, %contest) = @_;

	$count = ceil($count_at_scale_1 * scale());
	return contest(
		title   => "B5: customers, $count changed orders",
		query   => $query,
		change  => sub { update_orders(spread_orders($count, shift)) },
		rounds  => $count_at_scale_1 < 20_000 ? rounds() : slow_rounds(),
		against => 'refresh',
		%contest);
}

my %few = (as_speedup => 1, contenders => [ @others, @by_hand ]);
after_changing(100,    %few, target => 100, goal => 200);
after_changing(2_000,  %few, target => 20,  goal => 35);
after_changing(20_000, %few, target => 3,   goal => 5);

# From here on, REFRESH is the best that one can do by hand.
my %many = (target => 1.5, goal => 1.1, contenders => \@others);
after_changing(200_000, %many);

# Making the indexes anew is several times quicker than keeping them up.
after_changing(2_000_000, %many, change => <<'END');
	ALTER TABLE raw.orders DROP CONSTRAINT orders_pkey;
	DROP INDEX IF EXISTS raw.orders_customer_id_idx, raw.orders_ordered_at_idx, raw.orders_updated_at_idx;
	UPDATE raw.orders SET amount = amount + 1;
	ALTER TABLE raw.orders ADD PRIMARY KEY (order_id);
	CREATE INDEX ON raw.orders (customer_id);
END
