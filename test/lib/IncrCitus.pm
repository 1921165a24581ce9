# A Citus coordinator with two data nodes, and a small shop on them.
package IncrCitus;

use strict;
use warnings;

use Exporter qw(import);
use IncrTest qw(start_node user_sql);
use PostgreSQL::Test::Cluster;
use Test::More;

our @EXPORT_OK = qw(start_cluster copied_oracle_ok);

sub start_member
{
	my ($name, @settings) = @_;
	my $node = start_node(
		$name,
		'shared_preload_libraries = citus',
		'citus.enable_statistics_collection = off',
		"citus.local_hostname = '$ENV{PGHOST}'",
		q{citus.node_conninfo = 'sslmode=disable'},
		'citus.shard_count = 4',
		'max_prepared_transactions = 50', @settings);

	$node->safe_psql('postgres', 'CREATE EXTENSION citus');
	return $node;
}

# The coordinator and the data nodes, whose time zone is neither its own nor any model's.
sub start_cluster
{
	my @nodes       = map { start_member($_, q{timezone = 'America/Lima'}) } qw(first second);
	my $coordinator = start_member('coordinator');
	my $host        = $coordinator->host;

	$coordinator->safe_psql('postgres', "SELECT citus_set_coordinator_host('$host', ${\$coordinator->port})");
	$coordinator->safe_psql('postgres', "SELECT citus_add_node('$host', ${\$_->port})") for @nodes;
	user_sql($coordinator, <<'END');
		CREATE TABLE orders (tenant integer, id integer, at timestamptz, amount numeric, version integer, op text);
		CREATE TABLE items (tenant integer, id integer, quantity integer);
		CREATE TABLE tenants (tenant integer, name text);
		SELECT create_distributed_table('orders', 'tenant'), create_distributed_table('items', 'tenant'),
		       create_reference_table('tenants');
		INSERT INTO orders
		SELECT i % 7, i, timestamptz '2026-01-01' + i * interval '1 hour', i, i, 'U' FROM generate_series(1, 68) i;
		INSERT INTO items SELECT i % 7, i, j FROM generate_series(1, 60) i, generate_series(1, 2) j;
		INSERT INTO tenants SELECT i, 'tenant ' || i FROM generate_series(0, 5) i;
END
	return ($coordinator, @nodes);
}

# As oracle_ok, on plain copies of all the tables, so that the data nodes have no part in it.
sub copied_oracle_ok
{
	my ($node, $model, $test_name, $query) = @_;
	my $copies = join q{}, map { "CREATE TEMPORARY TABLE $_ AS TABLE public.$_;" } qw(orders items tenants);
	my $wanted = defined $query ? "\$oracle\$$query\$oracle\$" : 'query';

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(user_sql($node, <<"END"), '0', $test_name);
		SELECT $wanted AS wanted, timezone FROM incr.models WHERE model = '$model' \\gset
		$copies
		CREATE TEMPORARY TABLE stored AS TABLE $model;
		SET timezone = :'timezone';
		SELECT oracle('stored', :'wanted');
END
}

1;
