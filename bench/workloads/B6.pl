# a merge of 20,000 rows into 2,000,000, of which a tenth differ
use strict;
use warnings;

use Bench qw(contest enter scale sql);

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
END
	};
}

sub merger
{
	my ($name, $kind, $statements) = @_;

	return {
		name  => $name,
		kind  => $kind,
		table => "by_$kind",
		setup => "CREATE TABLE by_$kind AS TABLE raw.orders; ALTER TABLE by_$kind ADD PRIMARY KEY (order_id)",
		run   => $statements,
	};
}

# The grace covers the whole staging table, so that each contender merges the same rows.
my $incrmodel = {
	name  => 'incrmodel',
	kind  => 'incrmodel',
	table => 'merged',
	setup => <<'END',
		CREATE TABLE staged AS TABLE raw.orders;
		SELECT incr.create_model('merged', 'TABLE staged', unique_key => 'order_id',
		                         watermark => 'updated_at', grace => '90 days');
		SELECT incr.run_model('merged');
END
	run => q{SELECT incr.run_model('merged')},
};
my @contenders = enter(
	$incrmodel,
	merger('MERGE with a changed-only guard', 'hand', merge_into('by_hand', 'AND (t.*) IS DISTINCT FROM (s.*)')),
	merger('dbt MERGE',                       'dbt',  merge_into('by_dbt',  q{})));

my @cases = ([ 'spread', 'i * ' . int($orders / $staged), 0 ], [ 'in one range', "$orders + 1 - i", 5 ]);

for my $case (@cases)
{
	my ($where, $keys, $offset) = @{$case};

	contest(
		title      => "B6: merge, $staged keys $where",
		query      => 'TABLE raw.orders',
		change     => stage($keys, $offset),
		tidy       => 'VACUUM (ANALYZE) ' . join(', ', 'staged', map { $_->{table} } @contenders),
		against    => 'hand',
		target     => 1.4,
		goal       => 1.1,
		contenders => \@contenders);
}
