# Citus tables as sources, and mirrors that are distributed.
use strict;
use warnings;

use IncrCitus qw(start_cluster copied_oracle_ok);
use IncrTest  qw(user_sql user_error extension_is_installed);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

plan skip_all => 'Citus is not installed' if !extension_is_installed('citus');

my ($node, @data_nodes) = start_cluster();
my $AS_OF       = q{as_of => '2026-01-03 22:00'};
my $DISTRIBUTED = '"distribute_by": "tenant"';

sub define
{
	my ($name, $query, @options) = @_;

	return "SELECT incr.create_model('$name', \$\$ $query \$\$, config => '{${\join ', ', @options}}');";
}

sub counts
{
	my ($model, $arguments) = @_;

	return user_sql($node,
		"SELECT inserted, updated, deleted FROM incr.run_model('$model', ${\($arguments // $AS_OF)})");
}

sub data_node_log
{
	my ($sql)  = @_;
	my $offset = -s $data_nodes[0]->logfile;

	user_sql($node, $sql);
	return slurp_file($data_nodes[0]->logfile, $offset);
}

# Each shape of query, as a local model and as a distributed one.  A run counts the same in both.
my %shapes = (
	fact  => [ 'SELECT tenant, id, at, amount FROM orders', '"event_time": "at"', '"unique_key": "tenant, id"', '"lookback": 1' ],
	daily => [
		q{SELECT tenant, date_trunc('day', at) AS day, sum(amount) FROM orders GROUP BY 1, 2},
		'"event_time": "day"', '"timezone": "Asia/Tokyo"', '"lookback": 2'
	],
	audited => [ 'SELECT tenant, id, at, amount, now() AS loaded_at FROM orders', '"event_time": "at"', '"lookback": 1' ],
	joined => [ <<'END', '"event_time": "day"', '"lookback": 1' ],
		SELECT o.tenant, o.id, o.at::date AS day, o.amount, t.name, i.quantity, same.id AS twin
		FROM orders o LEFT JOIN tenants t USING (tenant)
		LEFT JOIN (SELECT tenant, id, sum(quantity) AS quantity FROM items GROUP BY 1, 2) i
		       ON (i.tenant, i.id) = (o.tenant, o.id)
		LEFT JOIN orders same ON (same.tenant, same.at) = (o.tenant, o.at)
END
	regrouped => [ <<'END', '"event_time": "day"', '"unique_key": "tenant, day"', '"lookback": 1' ],
		WITH parts AS (SELECT id, at FROM orders UNION ALL SELECT -id, at FROM orders)
		SELECT coalesce(id % 3, 0) AS tenant, at::date AS day, count(DISTINCT id) FROM parts GROUP BY 1, 2
END
	totals => [ 'SELECT tenant, sum(amount) FROM orders GROUP BY 1', '"strategy": "table"' ]);

for my $name (sort keys %shapes)
{
	user_sql($node, define("local_$name", @{ $shapes{$name} }) . define($name, @{ $shapes{$name} }, $DISTRIBUTED));
	is(counts($name), counts("local_$name"), "$name: the first build");
}
user_sql($node, <<'END');
	UPDATE orders SET amount = amount + 0.0 WHERE id IN (30, 60);
	DELETE FROM orders WHERE id = 61;
	INSERT INTO orders VALUES (1, 100, '2026-01-03 12:30', 5), (2, 101, NULL, 5), (3, NULL, '2026-01-03 12:40', 5);
END
for my $name (sort keys %shapes)
{
	is(counts($name), counts("local_$name"), "$name: only what differs is written");
	copied_oracle_ok($node, $_, "$_ equals its query") for $name eq 'audited' ? () : ($name, "local_$name");
}
is(counts('fact'), '0|0|0', 'with no change, nothing is written, though a key is NULL');
is(user_sql($node, q{SELECT untracked FROM incr.status WHERE model = 'local_fact'}),
	'{"public.orders: it is a Citus table"}', 'a distributed source is reported as untracked');
like(user_sql($node, q{SELECT untracked FROM incr.status WHERE model = 'local_joined'}),
	qr/public[.]tenants:\ it\ is\ a\ Citus\ table/x, 'and so is a reference table');

# Where the work is done.
is( user_sql($node, q{SELECT count(*), count(DISTINCT colocationid) FROM pg_dist_partition
	WHERE logicalrelid IN ('orders'::regclass, 'fact'::regclass)}), '2|1', 'a model lies with its source');
for my $name (qw(fact daily joined))
{
	my $log = data_node_log("SELECT incr.run_model('$name', $AS_OF)");

	like($log, qr/INSERT\ INTO\ public[.]incr_stage_\w+\ .*public[.]orders_\d+.*at\ OPERATOR[(]pg_catalog[.]>=[)]\ '2026-01-0/x,
		"$name: a data node computes the batch from its own shard, by a range");
	unlike($log, qr/COPY|read_intermediate_result/x, "$name: and no rows come to it from elsewhere");
}
is(user_sql($node, q{SELECT count(*) FROM pg_class WHERE relname LIKE 'incr\_stage%'}), '0', 'no stage is left');

# Old changes.
user_sql($node, q{UPDATE orders SET amount = 0 WHERE id = 3; DELETE FROM orders WHERE id = 4});
is(counts('fact'), '0|0|0', 'a change before the lookback is not seen');
is(user_sql($node, q{SELECT extra, differing FROM incr.verify('fact')}), '1|1', 'but by verify');
user_sql($node, q{SELECT incr.backfill('fact', '2026-01-01', '2026-01-02')});
copied_oracle_ok($node, 'fact', 'and by a backfill');

user_sql($node, q{UPDATE orders SET at = '2026-01-03 01:30' WHERE id = 5});
is(counts('fact'), '0|1|0', 'a key that moves in from an old batch is updated');
copied_oracle_ok($node, 'fact', 'and stored once');
is( user_sql($node, q{SELECT sum(row_count) FROM incr.batches WHERE model = 'fact'}),
	user_sql($node, 'SELECT count(*) FROM fact'), 'the batches count it once');

# Rows that cannot be stored.
for my $id (6, 62)
{
	user_sql($node, "INSERT INTO orders VALUES (6, $id, '2026-01-03 02:30', -1)");
	like(user_error($node, "SELECT incr.run_model('fact', $AS_OF)"),
		qr/key\ [(]tenant,\ id[)]=[(]6,\ $id[)]\ occurs\ more\ than\ once/x, "a second row for key $id fails its batch");
	user_sql($node, 'DELETE FROM orders WHERE amount = -1');
}
is(counts('fact'), '0|0|0', 'and leaves nothing behind');

user_sql($node, define('nulls', 'SELECT i.tenant, o.at FROM orders o LEFT JOIN items i USING (tenant, id)',
	'"strategy": "table"', $DISTRIBUTED));
like(user_error($node, q{SELECT incr.run_model('nulls')}), qr/distribute_by\ column\ tenant\ is\ NULL/x,
	'a row with no shard is an error, and is not left out');

# Copies of a row, and inline runs.
user_sql($node, define('copies', 'SELECT tenant, quantity FROM items', '"strategy": "table"', $DISTRIBUTED));
counts('copies');
user_sql($node, 'DELETE FROM items WHERE id = 1 AND quantity = 1; INSERT INTO items VALUES (2, 2, 2)');
user_sql($node, q{BEGIN; SELECT incr.run_model('copies'); ROLLBACK});
is(user_sql($node, 'SELECT count(*) FROM copies WHERE tenant = 1'), '18', 'an inline run rolls back on the nodes');
is( user_sql($node, <<'END'), "success\nAmerica/Lima", 'and gives them their own settings back');
	BEGIN;
	SELECT status FROM incr.run_model('copies');
	SELECT DISTINCT current_setting('timezone' || left(op, 0)) FROM orders WHERE op IS NOT NULL;
	COMMIT;
END
copied_oracle_ok($node, 'copies', 'rows that are alike are counted');

# Rebuilds.
user_sql($node, 'CREATE VIEW above AS SELECT count(*) FROM fact');
user_sql($node, q{SELECT incr.alter_model('fact', '{"indexes": [{"columns": ["abs(amount)"], "where": "id > 0"}]}')});
counts('fact', "$AS_OF, full_refresh => true, threads => 2");
copied_oracle_ok($node, 'fact', 'a full refresh with two threads');
is( $data_nodes[0]->safe_psql('postgres',
	q{SELECT count(*) FROM pg_indexes WHERE tablename = 'fact' AND indexdef LIKE '%abs(amount)%WHERE%'}),
	'1', 'a declared index reaches the nodes');
for my $column ('"id"', 'null', '"tenant"')
{
	user_sql($node, 'DELETE FROM orders WHERE id IS NULL');
	user_sql($node, "SELECT incr.alter_model('fact', '{\"distribute_by\": $column}')");
	counts('fact');
	is( user_sql($node, q{SELECT coalesce((SELECT to_json(distribution_column)::text FROM citus_tables
		WHERE table_name = 'fact'::regclass), 'null')}), $column, "distribute_by goes to $column");
	copied_oracle_ok($node, 'fact', 'with the same rows');
}
is(user_sql($node, 'TABLE above'), user_sql($node, 'SELECT count(*) FROM orders'), 'a view on it survives');
user_sql($node, q{SELECT incr.drop_model('fact', cascade => true)});
is($_->safe_psql('postgres', q{SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'incr\_%'}),
	'0', $_->name . ' keeps no schema of a version') for $node, @data_nodes;

# What is refused.
user_sql($node, 'CREATE TABLE plain AS SELECT * FROM orders');
my @refusals = (
	[ 'TABLE plain',  '"event_time": "at"',                         'It reads public.plain, which the data nodes do not have' ],
	[ 'TABLE orders', '"event_time": "at", "unique_key": "id"',     'Add tenant to unique_key' ],
	[ 'TABLE orders', '"event_time": "at", "partition_size": "day"', 'The option partition_size does not work' ],
	[ 'TABLE orders', '"event_time": "at", "tests": [{"not_null": "id"}]', 'The option tests does not work' ],
	[ 'TABLE orders', '"unique_key": "tenant, id"',                 'does not apply to strategy "keyed"' ],
	[ 'SELECT id, at FROM orders', '"event_time": "at"',            'distribute_by column "tenant" is not in the result' ],
	[ 'SELECT 1 AS tenant', '"strategy": "table"',                  'It reads no table' ]);
for my $refusal (@refusals)
{
	my ($query, $options, $message) = @{$refusal};

	like(user_error($node, define('refused', $query, $options, $DISTRIBUTED)), qr/\Q$message\E/x, $message);
}

# A tracked table beside a distributed one, which is then distributed itself.
user_sql($node, 'CREATE TABLE rates AS SELECT tenant, 1 AS rate FROM tenants');
user_sql($node, define('rated', 'SELECT id, at, amount * rate AS amount FROM orders JOIN rates USING (tenant)', '"event_time": "at"', '"lookback": 1'));
counts('rated');
user_sql($node, 'UPDATE rates SET rate = 2 WHERE tenant = 1');
counts('rated');
copied_oracle_ok($node, 'rated', 'a change of a local table reaches old batches');

like(user_error($node, q{SELECT create_reference_table('rates')}), qr/trigger/x, 'Citus does not take a tracked table');
user_sql($node, <<"END");
	SELECT incr.alter_model('rated', '{"track_changes": false}');
	SELECT incr.run_model('rated', $AS_OF);
	SELECT create_reference_table('rates');
	SELECT incr.alter_model('rated', '{"track_changes": null}');
	SELECT incr.run_model('rated', $AS_OF);
END
like(user_sql($node, q{SELECT untracked FROM incr.status WHERE model = 'rated'}),
	qr/public[.]rates:\ it\ is\ a\ Citus\ table/x, 'once it has, that is reported');

# A data node that is down.
user_sql($node, 'UPDATE orders SET amount = 9 WHERE id > 50');
my $before = user_sql($node, 'SELECT sum(sum) FROM totals');
$data_nodes[1]->stop;
like(user_error($node, q{SELECT incr.run_model('totals')}), qr/connection/x, 'a run fails while a node is down');
$data_nodes[1]->start;
is(user_sql($node, 'SELECT sum(sum) FROM totals'), $before, 'and has written to no other');
counts('totals');
copied_oracle_ok($node, 'totals', 'the next run catches up');

done_testing();
