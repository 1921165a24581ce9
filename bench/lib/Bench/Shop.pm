# The queries over bench/data.sql, the changes made to its data, and the contenders they share.
package Bench::Shop;

use strict;
use warnings;

use Bench::Peers qw(continuous_aggregate refresh_aggregate);
use Exporter     qw(import);

our @EXPORT_OK = qw(
  fact_query rollup_query customers_query create_fact_model create_customers_model
  day during add_day old_orders spread_orders update_orders model_run
  copy_fact dbt_merge dbt_delete_insert dbt_rollup
  incrmodel refresh timescaledb time_pipeline replace_day);

sub fact_query
{
	return 'SELECT order_id, customer_id, ordered_at, amount FROM raw.orders';
}

sub rollup_query
{
	return <<'END';
		SELECT date_trunc('day', ordered_at) AS day, status, count(*) AS orders,
		       sum(amount) AS revenue, count(DISTINCT customer_id) AS customers
		FROM raw.orders GROUP BY 1, 2
END
}

sub customers_query
{
	return <<'END';
		SELECT c.customer_id, c.name, c.country, o.statuses, o.first_order, o.last_order, o.spend
		FROM raw.customers c
		LEFT JOIN (SELECT customer_id, count(DISTINCT status) AS statuses,
		                  min(ordered_at) AS first_order, max(ordered_at) AS last_order,
		                  sum(amount) AS spend
		           FROM raw.orders GROUP BY 1) o USING (customer_id)
END
}

sub create_fact_model
{
	my ($name) = @_;
	my $query = fact_query();

	return <<"END";
		SELECT incr.create_model('$name', \$\$ $query \$\$, event_time => 'ordered_at',
		    unique_key => 'order_id, ordered_at');
END
}

sub create_customers_model
{
	my ($name) = @_;
	my $query = customers_query();

	return "SELECT incr.create_model('$name', \$\$ $query \$\$, unique_key => 'customer_id');";
}

# The midnight so many days after the end of the loaded data.
sub day
{
	my ($days) = @_;

	return "(timestamptz '2026-03-01 00:00+00' + $days * interval '1 day')";
}

# A query of the orders, held to those from day($from) to day($to).
sub during
{
	my ($query, $from, $to) = @_;

	return $query =~ s/raw[.]orders\K/ WHERE ordered_at >= ${\day($from)} AND ordered_at < ${\day($to)}/rx;
}

# Adds the orders of the day that ends at day($days): a copy of the last loaded day's.
sub add_day
{
	my ($days) = @_;

	return <<"END";
		INSERT INTO raw.orders
		SELECT (SELECT max(order_id) FROM raw.orders) + row_number() OVER (ORDER BY order_id),
		       customer_id, ordered_at + $days * interval '1 day', status, amount,
		       ordered_at + $days * interval '1 day'
		FROM raw.orders WHERE ordered_at >= ${\day(-1)} AND ordered_at < ${\day(0)}
		ORDER BY order_id
END
}

# The ids of 50 orders of the day that starts at day(-30), other ones for each seed.
sub old_orders
{
	my ($seed) = @_;

	return during('SELECT order_id FROM raw.orders', -30, -29)
	  . " ORDER BY hashint8extended(order_id, $seed) LIMIT 50";
}

sub spread_orders
{
	my ($count, $seed) = @_;

	return "SELECT order_id FROM raw.orders ORDER BY hashint8extended(order_id, $seed + $count)"
	  . " LIMIT $count";
}

sub update_orders
{
	my ($ids) = @_;

	return "UPDATE raw.orders SET amount = amount + 1 WHERE order_id IN ($ids)";
}

sub copy_fact
{
	my ($table) = @_;

	return <<"END";
		CREATE TABLE $table AS ${\fact_query()};
		CREATE UNIQUE INDEX ON $table (order_id, ordered_at);
		ANALYZE $table;
END
}

# What dbt-postgres sends to bring the days from day($from) to day($to) up to date.
sub dbt_transaction
{
	my ($query, $from, $to, $statements) = @_;

	return <<"END";
		BEGIN;
		CREATE TEMPORARY TABLE staged ON COMMIT DROP AS ${\during($query, $from, $to)};
		$statements;
		COMMIT;
END
}

sub dbt_merge
{
	my ($table, $from, $to) = @_;

	return dbt_transaction(fact_query(), $from, $to, <<"END");
		MERGE INTO $table d USING staged s
		ON s.order_id = d.order_id AND s.ordered_at = d.ordered_at
		WHEN MATCHED THEN UPDATE SET order_id = s.order_id, customer_id = s.customer_id,
		                             ordered_at = s.ordered_at, amount = s.amount
		WHEN NOT MATCHED THEN INSERT VALUES (s.order_id, s.customer_id, s.ordered_at, s.amount)
END
}

sub dbt_delete_insert
{
	my ($table, $from, $to) = @_;

	return dbt_transaction(fact_query(), $from, $to, <<"END");
		DELETE FROM $table
		WHERE (order_id, ordered_at) IN (SELECT DISTINCT order_id, ordered_at FROM staged);
		INSERT INTO $table SELECT * FROM staged
END
}

sub dbt_rollup
{
	my ($table, $from, $to) = @_;

	return dbt_transaction(rollup_query(), $from, $to, <<"END");
		MERGE INTO $table d USING staged s ON s.day = d.day AND s.status = d.status
		WHEN MATCHED THEN UPDATE SET orders = s.orders, revenue = s.revenue, customers = s.customers
		WHEN NOT MATCHED THEN INSERT VALUES (s.*)
END
}

# A run five minutes after day($days).
sub model_run
{
	my ($name, $days, $threads) = @_;
	my $as_of = day($days) . " + interval '5 minutes'";

	return "SELECT * FROM incr.run_model('$name', as_of => $as_of, threads => ${\($threads // 1)});";
}

# The contenders.  $today tells from a round's number how many days have been added by then.
sub incrmodel
{
	my ($model, $create, $today) = @_;

	return {
		name  => 'incrmodel',
		kind  => 'incrmodel',
		table => $model,
		setup => $create . model_run($model, 0),
		run   => sub { model_run($model, $today ? $today->(shift) : 0) },
	};
}

sub refresh
{
	my ($query, $key) = @_;

	return {
		name  => 'REFRESH',
		kind  => 'refresh',
		table => 'refreshed',
		setup => "CREATE MATERIALIZED VIEW refreshed AS $query WITH NO DATA;"
		  . ($key ? "CREATE UNIQUE INDEX ON refreshed ($key)" : q{}),
		run  => 'REFRESH MATERIALIZED VIEW refreshed',
		slow => 1,
	};
}

sub timescaledb
{
	my ($query, $today) = @_;

	return {
		name  => 'TimescaleDB',
		kind  => 'timescaledb',
		table => 'aggregate',
		setup => continuous_aggregate('aggregate', $query, day(0)),
		run   => sub { refresh_aggregate('aggregate', day($today->(shift))) },
	};
}

# A pipeline follows the clock, which is past the data, so its mark is set back ahead of a new day.
sub time_pipeline
{
	my ($query, $create, $today) = @_;
	my $step = $query =~ s/raw[.]orders\K/ WHERE ordered_at >= \$1 AND ordered_at < \$2/rx;
	my $done = 0;

	return {
		name  => 'pg_incremental',
		kind  => 'pg_incremental',
		table => 'piped',
		setup => <<"END",
			${\($create // "CREATE TABLE piped AS $query")};
			SELECT incremental.create_time_interval_pipeline('piped', '1 day',
			    \$\$ INSERT INTO piped $step \$\$, schedule => NULL, execute_immediately => false);
			UPDATE incremental.time_interval_pipelines SET last_processed_time = current_date;
END
		before => sub {
			my ($round) = @_;

			return q{} if $today->($round) == $done;
			return 'UPDATE incremental.time_interval_pipelines SET last_processed_time = ' . day($done++);
		},
		run => q{CALL incremental.execute_pipeline('piped')},
	};
}

# For a rollup by day, by someone who knows that it is day($stale->($round)) that has changed.
sub replace_day
{
	my ($query, $stale) = @_;

	return {
		name  => 'by hand, the one stale day',
		kind  => 'hand',
		table => 'by_hand',
		setup => "CREATE TABLE by_hand AS $query",
		run   => sub {
			my $day = $stale->(shift);

			return "WITH gone AS (DELETE FROM by_hand WHERE day = ${\day($day)}) INSERT INTO by_hand "
			  . during($query, $day, $day + 1);
		},
	};
}

1;
