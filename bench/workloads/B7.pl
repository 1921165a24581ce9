# what tracking costs the writers of a source
use strict;
use warnings;

use Bench      qw(contest equals_query median rounds scale sql);
use List::Util qw(shuffle);

my $START_ROWS = int(100_000 * scale());
my $LOAD_ROWS  = int(200_000 * scale());

# A transaction is so short that only many brief turns, side by side, show through the noise.
my $TRANSACTIONS_A_TURN = 500;
my $TURNS_A_ROUND       = 20;

# Copies of raw.orders with its four indexes.  Two have a model.
my @sources = (
	{ table => 'untracked', name => 'no model' },
	{
		table  => 'by_time',
		name   => 'noting times',
		query  => q{SELECT date_trunc('day', ordered_at) AS day, sum(amount) FROM by_time GROUP BY 1},
		option => q{event_time => 'day'}
	},
	{
		table  => 'by_key',
		name   => 'noting keys',
		query  => 'SELECT customer_id, sum(amount) FROM by_key GROUP BY 1',
		option => q{unique_key => 'customer_id'}
	});
my ($untracked, @tracked) = @sources;

sub create_source
{
	my ($source) = @_;
	my $table = $source->{table};

	sql(<<"END");
		CREATE TABLE $table (LIKE raw.orders INCLUDING INDEXES);
		CREATE PROCEDURE trickle_$table(first bigint, final bigint, OUT seconds numeric, OUT wal numeric)
		LANGUAGE plpgsql AS \$\$
		DECLARE
		    orders raw.orders[] := ARRAY(SELECT r FROM raw.orders r
		                                 WHERE order_id BETWEEN first AND final);
		    o raw.orders;
		    lsn pg_lsn := pg_current_wal_insert_lsn();
		    started timestamptz := clock_timestamp();
		BEGIN
		    FOREACH o IN ARRAY orders LOOP
		        INSERT INTO $table VALUES (o.*);
		        COMMIT;
		    END LOOP;
		    seconds := extract(epoch FROM clock_timestamp() - started);
		    wal := pg_current_wal_insert_lsn() - lsn;
		END \$\$;
END
	sql(<<"END") if $source->{query};
		SELECT incr.create_model('${table}_model', \$\$ $source->{query} \$\$, $source->{option},
		                         config => '{"max_delete": 1}');
END
	return;
}

sub orders_between
{
	my ($first, $final) = @_;

	return "FROM raw.orders WHERE order_id BETWEEN $first AND $final";
}

# Back to the first so many orders, and to an empty queue, as it is after a run.
sub refill
{
	my ($source, $rows) = @_;
	my $table = $source->{table};
	my $run   = $source->{query} ? "SELECT incr.run_model('${table}_model');" : q{};

	return "TRUNCATE $table; INSERT INTO $table SELECT * ${\orders_between(1, $rows)};"
	  . " $run VACUUM $table, incr.queue;";
}

# Whether the notes that were left are enough to bring the model up to date.
sub verdict
{
	my ($source) = @_;
	my $model = "$source->{table}_model";

	return q{} if !$source->{query};
	sql("SELECT incr.run_model('$model')");
	return equals_query($model, $source->{query}) ? 'right' : 'WRONG';
}

# The procedure times itself, so that reading the orders is left out.
sub trickle_turn
{
	my ($source, $turn) = @_;
	my $first = $START_ROWS + $turn * $TRANSACTIONS_A_TURN + 1;
	my $final = $first + $TRANSACTIONS_A_TURN - 1;
	my ($seconds, $wal) = split /[|]/, sql("CALL trickle_$source->{table}($first, $final, NULL, NULL)");

	push @{ $source->{times} }, 1e6 * $seconds / $TRANSACTIONS_A_TURN;
	push @{ $source->{wal} }, $wal / $TRANSACTIONS_A_TURN;
	return;
}

sub single_rows
{
	sql('SET synchronous_commit = off');
	for (1 .. rounds())
	{
		sql(refill($_, $START_ROWS)) for @sources;
		for my $turn (0 .. $TURNS_A_ROUND - 1)
		{
			trickle_turn($_, $turn) for shuffle @sources;
		}
	}
	sql('RESET synchronous_commit');

	printf "\nB7: transactions of one row\n  %-32s %10s %10s %10s\n", q{}, 'us', 'added', 'WAL bytes';
	for my $source (@sources)
	{
		my @times = @{ $source->{times} };
		my $ratio = median(map { $times[$_] / $untracked->{times}[$_] } 0 .. $#times);

		printf "  %-32s %10.1f %9.0f%% %10.0f  %s\n", $source->{name}, median(@times),
		  100 * ($ratio - 1), median(@{ $source->{wal} }), verdict($source);
	}
	return;
}

sub bulk_load
{
	my $start  = int($START_ROWS / 5);
	my $orders = orders_between($start + 1, $start + $LOAD_ROWS);
	my ($baseline, @ours) = map {
		+{
			%$_{qw(name table)},
			before => refill($_, $start),
			run    => "INSERT INTO $_->{table} SELECT * $orders"
		}
	} @sources;

	contest(
		title     => "B7: one statement that loads $LOAD_ROWS rows",
		query     => 'SELECT * ' . orders_between(1, $start + $LOAD_ROWS),
		baselines => [$baseline],
		ours      => \@ours);
	print "  $_->{name}: the model is ", verdict($_), "\n" for @tracked;
	return;
}

create_source($_) for @sources;
single_rows();
bulk_load();
