# what tracking costs the writers of a source
use strict;
use warnings;

use Bench qw(contest equals_query scale sql);

my $TRANSACTIONS = 10_000;
my $START_ROWS   = int(100_000 * scale());
my $LOAD_ROWS    = int(200_000 * scale());

# One source has no model, one a model that notes times, and one a model that notes keys.
my %query = (
	by_time => q{SELECT date_trunc('day', ordered_at) AS day, sum(amount) FROM by_time GROUP BY 1},
	by_key  => 'SELECT customer_id, sum(amount) FROM by_key GROUP BY 1');
my %option = (by_time => q{event_time => 'day'}, by_key => q{unique_key => 'customer_id'});

for my $table ('untracked', sort keys %query)
{
	sql(<<"END");
		CREATE TABLE $table (LIKE raw.orders INCLUDING INDEXES);
		CREATE PROCEDURE trickle_$table(orders raw.orders[]) LANGUAGE plpgsql AS \$\$
		DECLARE
		    o raw.orders;
		BEGIN
		    FOREACH o IN ARRAY orders LOOP
		        INSERT INTO $table VALUES (o.*);
		        COMMIT;
		    END LOOP;
		END \$\$;
END
}
sql("SELECT incr.create_model('${_}_model', \$\$ $query{$_} \$\$, $option{$_})") for sort keys %query;

# Each turn starts from the same rows, and from an empty queue, as it is after a run.
sub refill
{
	my ($table, $rows) = @_;
	my $run = $query{$table} ? "SELECT incr.run_model('${table}_model');" : q{};

	return <<"END";
		TRUNCATE $table;
		INSERT INTO $table SELECT * FROM raw.orders WHERE order_id <= $rows;
		$run
		VACUUM $table, incr.queue;
END
}

sub compare
{
	my ($title, $start_rows, $added_rows, $write) = @_;
	my ($baseline, @ours) = map {
		{
			name   => $_->[1],
			table  => $_->[0],
			before => refill($_->[0], $start_rows),
			run    => $write->($_->[0], $start_rows + 1, $start_rows + $added_rows)
		}
	} ([ untracked => 'no model' ], [ by_time => 'noting times' ], [ by_key => 'noting keys' ]);

	contest(
		title     => $title,
		query     => "SELECT * FROM raw.orders WHERE order_id <= $start_rows + $added_rows",
		baselines => [$baseline],
		ours      => \@ours);

	for my $table (sort keys %query)
	{
		sql("SELECT incr.run_model('${table}_model')");
		print "  the model of $table is WRONG\n" if !equals_query("${table}_model", $query{$table});
	}
	return;
}

sql(<<'END');
	CREATE FUNCTION orders_between(first bigint, last bigint) RETURNS raw.orders[] LANGUAGE sql
	RETURN ARRAY(SELECT o FROM raw.orders o WHERE order_id BETWEEN first AND last ORDER BY order_id);
	SET synchronous_commit = off;
END
compare(
	"B7: $TRANSACTIONS transactions of one row", $START_ROWS, $TRANSACTIONS,
	sub { my ($table, $first, $final) = @_; "CALL trickle_$table(orders_between($first, $final))" });

sql('RESET synchronous_commit');
compare(
	"B7: one statement that loads $LOAD_ROWS rows",
	int($START_ROWS / 5),
	$LOAD_ROWS,
	sub {
		my ($table, $first, $final) = @_;
		"INSERT INTO $table SELECT * FROM raw.orders WHERE order_id BETWEEN $first AND $final";
	});
