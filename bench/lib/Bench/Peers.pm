# The other extensions.  Each has a database of its own, so that none pays for another's hooks.
package Bench::Peers;

use strict;
use warnings;

use Bench::Session;
use Exporter   qw(import);
use JSON::PP   qw(decode_json);
use List::Util qw(sum);

our @EXPORT_OK = qw(is_peer peer_database make_hypertable continuous_aggregate refresh_aggregate
  immediate_view trigger_time);

# Turns a table like raw.orders into a hypertable with the same rows and indexes.
sub make_hypertable
{
	my ($table) = @_;

	return <<"END";
		CREATE TEMPORARY TABLE plain AS TABLE $table;
		DROP TABLE $table;
		CREATE TABLE $table (LIKE plain);
		SELECT create_hypertable('$table', by_range('ordered_at', interval '7 days'),
		                         create_default_indexes => false);
		INSERT INTO $table TABLE plain;
		DROP TABLE plain;
		ALTER TABLE $table ADD PRIMARY KEY (order_id, ordered_at);
		CREATE INDEX ON $table (ordered_at);
		CREATE INDEX ON $table (customer_id);
		CREATE INDEX ON $table (updated_at);
		VACUUM (FREEZE, ANALYZE) $table;
END
}

my %INSTALLATION = (
	pg_ivm         => 'CREATE EXTENSION pg_ivm',
	pg_incremental => 'CREATE EXTENSION pg_incremental',
	timescaledb    => 'CREATE EXTENSION timescaledb;' . make_hypertable('raw.orders'));

sub is_peer
{
	my ($kind) = @_;

	return exists $INSTALLATION{$kind};
}

# A fresh copy of the data with a peer installed.  The template serves later workloads too.
sub peer_database
{
	my ($peer) = @_;
	my $admin = Bench::Session->new;
	my ($template, $database) = ("loaded_$peer", "bench_$peer");

	if (!$admin->sql("SELECT 1 FROM pg_database WHERE datname = '$template'"))
	{
		$admin->sql("CREATE DATABASE $template TEMPLATE loaded STRATEGY file_copy");
		Bench::Session->new($template)->sql($INSTALLATION{$peer});
	}
	$admin->sql("CREATE DATABASE $database TEMPLATE $template STRATEGY file_copy");
	$admin->sql("ALTER DATABASE $database SET session_preload_libraries = pg_ivm") if $peer eq 'pg_ivm';
	return $database;
}

# One pass is quicker than the default, which commits every few buckets.
sub refresh_aggregate
{
	my ($name, $end) = @_;

	return "CALL refresh_continuous_aggregate('$name', NULL, $end,"
	  . q{ options => '{"buckets_per_batch": 0}');};
}

# A query's days become time_bucket, which TimescaleDB insists on.
sub continuous_aggregate
{
	my ($name, $query, $end) = @_;

	$query =~ s/date_trunc[(]'day',/time_bucket('1 day',/x;
	return "CREATE MATERIALIZED VIEW $name WITH (timescaledb.continuous) AS $query WITH NO DATA;"
	  . refresh_aggregate($name, $end);
}

# pg_ivm indexes the groups itself.  It refuses date_trunc, and adds columns, which a view hides.
sub immediate_view
{
	my ($name, $query, $columns) = @_;

	$query =~ s/date_trunc[(]'day',\ ordered_at[)]/date_bin('1 day', ordered_at, '2026-01-01')/x;
	return <<"END";
		SELECT pgivm.create_immv('${name}_stored', \$\$ $query \$\$);
		ANALYZE ${name}_stored;
		CREATE VIEW $name AS SELECT $columns FROM ${name}_stored;
END
}

# The milliseconds in triggers, from the output of EXPLAIN (ANALYZE, FORMAT JSON).
sub trigger_time
{
	my ($explained) = @_;

	return sum(0, map { $_->{Time} } @{ decode_json($explained)->[0]{Triggers} });
}

1;
