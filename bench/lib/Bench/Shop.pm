# The queries over bench/data.sql, the changes made to its data, and the contenders they share.
package Bench::Shop;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(
  fact_query rollup_query customers_query create_fact_model create_customers_model
  day add_day update_old_rows update_spread_rows
  copy_fact dbt_merge dbt_delete_insert model_run refresh);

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
		    config => '{"indexes": [{"columns": ["order_id", "ordered_at"], "unique": true}]}');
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
		ORDER BY order_id;
		VACUUM ANALYZE raw.orders;
END
}

# Changes 50 orders of the day that starts at day(-30), other ones for each seed.
sub update_old_rows
{
	my ($seed) = @_;

	return update_some(50, $seed, "ordered_at >= ${\day(-30)} AND ordered_at < ${\day(-29)}");
}

sub update_spread_rows
{
	my ($count, $seed) = @_;

	return update_some($count, $seed + $count, 'true');
}

sub update_some
{
	my ($count, $seed, $condition) = @_;

	return <<"END";
		UPDATE raw.orders SET amount = amount + 1
		WHERE order_id IN (SELECT order_id FROM raw.orders WHERE $condition
		                   ORDER BY hashint8extended(order_id, $seed) LIMIT $count);
		VACUUM raw.orders;
END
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

# What dbt-postgres sends to bring the fact's days from day($from) to day($to) up to date.
sub dbt_transaction
{
	my ($from, $to, $statements) = @_;

	return <<"END";
		BEGIN;
		CREATE TEMPORARY TABLE staged ON COMMIT DROP AS
		${\fact_query()} WHERE ordered_at >= ${\day($from)} AND ordered_at < ${\day($to)};
		$statements;
		COMMIT;
END
}

sub dbt_merge
{
	my ($table, $from, $to) = @_;

	return dbt_transaction($from, $to, <<"END");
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

	return dbt_transaction($from, $to, <<"END");
		DELETE FROM $table
		WHERE (order_id, ordered_at) IN (SELECT DISTINCT order_id, ordered_at FROM staged);
		INSERT INTO $table SELECT * FROM staged
END
}

# A run five minutes after day($days).
sub model_run
{
	my ($name, $days, $threads) = @_;
	my $as_of = day($days) . " + interval '5 minutes'";

	return "SELECT * FROM incr.run_model('$name', as_of => $as_of, threads => ${\($threads // 1)});";
}

sub refresh
{
	my ($view) = @_;

	return { name => 'REFRESH', table => $view, run => "REFRESH MATERIALIZED VIEW $view" };
}

1;
