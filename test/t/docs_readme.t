# The README's example does what its comments say.
use strict;
use warnings;

use IncrTest qw(start_node user_sql oracle_ok);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node('readme');
my ($example) = slurp_file('README.md') =~ /^```sql\n(.*?)^```/ms;

ok($example =~ s/^CREATE EXTENSION incrmodel;//, 'it starts with the extension');
user_sql($node, $example);
oracle_ok($node, $_, "$_ is right") for qw(fct_orders customer_totals);
is( user_sql(
		$node, 'SELECT model, batches, inserted, updated, message FROM incr.runs ORDER BY run_id OFFSET 2'),
	"fct_orders|1|1|0|\ncustomer_totals|1|0|1|recomputed 1 key",
	'the late row costs one day and one customer');

done_testing();
