# what tracking costs the writers of a source
use strict;
use warnings;

use Bench        qw(conclude contest enter median rounds scale);
use Bench::Peers qw(continuous_aggregate immediate_view make_hypertable refresh_aggregate);
use Bench::Shop  qw(day);
use List::Util   qw(shuffle);

my $START_ROWS = int(100_000 * scale());
my $LOAD_ROWS  = int(200_000 * scale());

# A transaction is so short that only many brief turns, side by side, show through the noise.
my $TRANSACTIONS_A_TURN = 500;
my $TURNS_A_ROUND       = 20;

sub by_day
{
	my ($table) = @_;

	return "SELECT date_trunc('day', ordered_at) AS day, sum(amount) FROM $table GROUP BY 1";
}

sub by_customer
{
	my ($table) = @_;

	return "SELECT customer_id, sum(amount) FROM $table GROUP BY 1";
}

# The procedure times itself, so that reading the orders is left out.
sub create_source
{
	my ($table) = @_;

	return <<"END";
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
}

sub model
{
	my ($name, $source, $query, $option) = @_;

	return {
		name   => $name,
		kind   => 'incrmodel',
		source => $source,
		table  => "${source}_model",
		query  => $query,
		setup  => create_source($source) . <<"END",
			SELECT incr.create_model('${source}_model', \$\$ $query \$\$, $option, config => '{"max_delete": 1}');
END
		after => "SELECT incr.run_model('${source}_model'); VACUUM incr.queue;",
	};
}

# Each writes to a copy of raw.orders with its four indexes.  Its step "after" brings it up to date.
my @contenders = enter(
	{
		name   => 'no model',
		kind   => 'control',
		source => 'untracked',
		table  => 'untracked',
		setup  => create_source('untracked'),
		after  => q{},
	},
	model('incrmodel, recording times', 'by_time', by_day('by_time'),     q{event_time => 'day'}),
	model('incrmodel, recording keys',  'by_key',  by_customer('by_key'), q{unique_key => 'customer_id'}),
	{
		name   => 'TimescaleDB',
		kind   => 'timescaledb',
		source => 'hyper',
		table  => 'aggregate',
		query  => by_day('hyper'),
		setup  => create_source('hyper')
		  . make_hypertable('hyper')
		  . continuous_aggregate('aggregate', by_day('hyper'), day(0)),
		after => refresh_aggregate('aggregate', day(0)),
	},
	{
		name   => 'pg_ivm',
		kind   => 'pg_ivm',
		source => 'watched',
		table  => 'immediate',
		query  => by_customer('watched'),
		setup  => create_source('watched') . immediate_view('immediate', by_customer('watched'), 'customer_id, sum'),
		pause  => q{SELECT pgivm.refresh_immv('immediate_stored', false);},
		resume => q{SELECT pgivm.refresh_immv('immediate_stored', true); ANALYZE immediate_stored;},
		after  => q{},
		most_turns => 1,
	});
my ($untracked) = @contenders;

sub orders_between
{
	my ($first, $final) = @_;

	return "SELECT * FROM raw.orders WHERE order_id BETWEEN $first AND $final";
}

# Back to the first so many orders, with nothing left to catch up on.
sub refill
{
	my ($contender, $rows) = @_;
	my $source = $contender->{source};

	return join q{}, $contender->{pause} // q{}, "TRUNCATE $source;",
	  "INSERT INTO $source ${\orders_between(1, $rows)};", $contender->{resume} // q{},
	  $contender->{after}, "VACUUM $source;";
}

sub trickle_turn
{
	my ($contender, $turn) = @_;
	my $first = $START_ROWS + $turn * $TRANSACTIONS_A_TURN + 1;
	my $final = $first + $TRANSACTIONS_A_TURN - 1;
	my ($seconds, $wal) = split /[|]/x,
	  $contender->{session}->sql("CALL trickle_$contender->{source}($first, $final, NULL, NULL)");

	push @{ $contender->{turns} },
	  { ms => 1000 * $seconds / $TRANSACTIONS_A_TURN, wal => $wal / $TRANSACTIONS_A_TURN };
	return $contender->{turns}[-1];
}

# Each turn is scaled by the untracked one beside it, which takes out the machine's drift.
sub single_rows
{
	$_->{session}->sql('SET synchronous_commit = off') for @contenders;
	for (1 .. rounds())
	{
		$_->{session}->sql(refill($_, $START_ROWS)) for @contenders;
		for my $turn (0 .. $TURNS_A_ROUND - 1)
		{
			my @turns = map { trickle_turn($_, $turn) }
			  shuffle grep { $turn < ($_->{most_turns} // $TURNS_A_ROUND) } @contenders;

			$_->{beside} = $untracked->{turns}[-1]{ms} for @turns;
		}
	}
	$_->{session}->sql('RESET synchronous_commit') for @contenders;

	my $usual = median(map { $_->{ms} } @{ $untracked->{turns} });
	$_->{ms} *= $usual / $_->{beside} for map { @{ $_->{turns} } } @contenders;
	return conclude(
		title      => 'B7: writer, a transaction of one row',
		query      => orders_between(1, $START_ROWS + $TURNS_A_ROUND * $TRANSACTIONS_A_TURN),
		against    => 'control',
		target     => 1.25,
		goal       => 1.12,
		contenders => \@contenders);
}

sub bulk_load
{
	my $start = int($START_ROWS / 5);

	for my $contender (@contenders)
	{
		$contender->{before} = refill($contender, $start);
		$contender->{run} =
		  "INSERT INTO $contender->{source} " . orders_between($start + 1, $start + $LOAD_ROWS);
	}
	return contest(
		title      => "B7: writer, a load of $LOAD_ROWS rows",
		query      => orders_between(1, $start + $LOAD_ROWS),
		against    => 'control',
		target     => 1.2,
		goal       => 1.05,
		contenders => \@contenders);
}

single_rows();
bulk_load();
