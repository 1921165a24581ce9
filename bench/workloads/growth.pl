# B5's 100 changed orders, at the chosen scale and at ten times that
use strict;
use warnings;

use Bench qw(contest scale sql);
use Bench::Session;
use Bench::Shop qw(create_customers_model customers_query model_run update_spread_rows);

sub customers_at
{
	my ($scale, $session) = @_;

	$session->sql(create_customers_model('customers') . model_run('customers', 0));
	return {
		name    => "scale $scale",
		session => $session,
		table   => 'customers',
		before  => sub { update_spread_rows(100, shift) },
		run     => model_run('customers', 0),
	};
}

my $larger_scale = 10 * scale();

sql('CREATE DATABASE larger');
my $larger = Bench::Session->new('larger');
$larger->sql("\\set scale $larger_scale\n\\include bench/data.sql\nCREATE EXTENSION incrmodel");

contest(
	title     => 'B5: customers after 100 changed orders, at ten times the data',
	query     => customers_query(),
	baselines => [ customers_at(scale(),       Bench::Session->new) ],
	ours      => [ customers_at($larger_scale, $larger) ]);

sql('DROP DATABASE larger (FORCE)');
