# a merge of 20,000 rows into 2,000,000, of which a tenth differ
use strict;
use warnings;

use Bench qw(contest scale sql);

my $orders = sql('SELECT count(*) FROM raw.orders');
my $staged = int(20_000 * scale()) || 1;
my $set    = 'SET customer_id = s.customer_id, ordered_at = s.ordered_at, status = s.status,'
  . ' amount = s.amount, updated_at = s.updated_at';

sub merge_into
{
	my ($table, $guard) = @_;

	return "MERGE INTO $table t USING staged s ON t.order_id = s.order_id WHEN MATCHED $guard"
	  . " THEN UPDATE $set WHEN NOT MATCHED THEN INSERT VALUES (s.*);";
}

# The shop changes every tenth of some orders, and a loader stages them all.
sub stage
{
	my ($keys, $offset) = @_;

	return sub {
		my ($round) = @_;

		return <<"END";
			UPDATE raw.orders SET amount = amount + 1
			WHERE order_id IN (SELECT $keys FROM generate_series(1 + ($round + $offset) % 10, $staged, 10) i);
			TRUNCATE staged;
			INSERT INTO staged
			SELECT * FROM raw.orders WHERE order_id IN (SELECT $keys FROM generate_series(1, $staged) i);
			VACUUM (ANALYZE) staged, by_hand, by_dbt, merged;
END
	};
}

# The grace covers the whole staging table, so that each contender merges the same rows.
sql(<<'END');
	CREATE TABLE staged AS TABLE raw.orders;
	CREATE TABLE by_hand AS TABLE raw.orders;
	CREATE TABLE by_dbt AS TABLE raw.orders;
	ALTER TABLE by_hand ADD PRIMARY KEY (order_id);
	ALTER TABLE by_dbt ADD PRIMARY KEY (order_id);
	SELECT incr.create_model('merged', 'TABLE staged', unique_key => 'order_id',
	                         watermark => 'updated_at', grace => '90 days');
	SELECT incr.run_model('merged');
END

my @cases = (
	[ 'spread over the table', 'i * ' . int($orders / $staged), 0 ],
	[ 'in one recent range',   "$orders + 1 - i",               5 ]);

for my $case (@cases)
{
	my ($where, $keys, $offset) = @{$case};

	contest(
		title     => "B6: merge $staged rows into $orders, with keys $where",
		query     => 'TABLE raw.orders',
		change    => stage($keys, $offset),
		baselines => [
			{
				name  => 'MERGE with a changed-only guard',
				table => 'by_hand',
				run   => merge_into('by_hand', 'AND (t.*) IS DISTINCT FROM (s.*)')
			},
			{ name => 'dbt MERGE', table => 'by_dbt', run => merge_into('by_dbt', q{}) }
		],
		ours => [ { name => 'incrmodel', table => 'merged', run => "SELECT incr.run_model('merged');" } ]);
}
