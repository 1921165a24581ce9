# A merge that is distributed does what the same merge does on the coordinator.
use strict;
use warnings;

use IncrCitus qw(start_cluster copied_oracle_ok);
use IncrTest  qw(user_sql user_error extension_is_installed);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

plan skip_all => 'Citus is not installed' if !extension_is_installed('citus');

my ($node, @data_nodes) = start_cluster();

my %merges = (
	by_time   => '"watermark": "at", "grace": "3 hours"',
	by_number => '"watermark": "amount", "merge_exclude_columns": "op"',
	ordered   => q{"watermark": "version", "dedup_order_by": "version DESC, amount", "delete_when": "op = ''D''"});
my @names = sort keys %merges;

sub both_agree
{
	my ($call, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	for my $name (@names)
	{
		my @outcomes = map {
			user_sql($node, <<"END")
				SELECT inserted, updated, deleted FROM ${\($call =~ s/MODEL/'$_'/rx)};
				SELECT high_mark FROM incr.watermarks WHERE model = '$_';
				SELECT * FROM $_ ORDER BY tenant, id;
END
		} $name, "local_$name";

		is($outcomes[0], $outcomes[1], "$name: $test_name");
	}
	return;
}

for my $name (@names)
{
	user_sql($node, <<"END");
		SELECT incr.create_model('local_$name', 'TABLE orders', unique_key => 'tenant, id', config => '{$merges{$name}}');
		SELECT incr.create_model('$name', 'TABLE orders', unique_key => 'tenant, id',
		                         config => '{$merges{$name}, "distribute_by": "tenant"}');
END
}
both_agree('incr.run_model(MODEL)', 'the first build');
copied_oracle_ok($node, 'by_time', 'which equals the query');
is(user_sql($node, q{SELECT state FROM incr.status WHERE model = 'by_time'}), 'ok', 'and is not taken for empty');
both_agree('incr.run_model(MODEL)', 'no change');

user_sql($node, <<'END');
	INSERT INTO orders VALUES
	    (1, 1, '2026-01-04 01:00', 101, 101, 'V'),      -- a later row of a key
	    (1, 1, '2026-01-04 02:00', 102, 102, 'W'),
	    (1, 1, '2026-01-04 02:00', 102, 102, 'W'),      -- and a copy of it
	    (2, 2, '2026-01-04 03:00', 103, 103, 'D'),      -- a tombstone
	    (3, NULL, '2026-01-04 04:00', 104, 104, 'U'),
	    (4, 200, '2026-01-03 18:30', 1, 1, 'U'),        -- late
	    (5, 201, NULL, NULL, NULL, 'U'),
	    (6, 202, '2999-01-01', 'NaN', 105, 'U');
END
both_agree('incr.run_model(MODEL)', 'new rows of each kind');
is(user_sql($node, 'SELECT count(*) FROM ordered WHERE id = 2'), '0', 'the tombstone deleted its key');
is(user_sql($node, 'SELECT count(*) FROM by_time WHERE id = 200'), '1', 'the grace found the late row');

user_sql($node, <<'END');
	DELETE FROM orders WHERE id IN (7, 202);
	INSERT INTO orders VALUES (3, NULL, '2026-01-04 05:00', 106, 106, 'U'), (6, 202, '2026-01-04 06:00', 107, 107, 'U');
END
my $offset = -s $data_nodes[0]->logfile;
user_sql($node, q{BEGIN; SELECT incr.run_model('by_time'); ROLLBACK});
my $log = slurp_file($data_nodes[0]->logfile, $offset);
like($log, qr/INSERT\ INTO\ public[.]incr_stage_\w+\ .*public[.]orders_\d+.*'2026-01-04\ 01:00:00[+]00'/x,
	'a data node reads its own shard from the high-water mark, less the grace');
unlike($log, qr/COPY|read_intermediate_result/x, 'and no rows come to it from elsewhere');
both_agree('incr.run_model(MODEL)', 'a NULL key, and a row after one from the future');

both_agree('incr.backfill(MODEL, NULL, NULL)', 'a backfill');
both_agree('incr.run_model(MODEL, full_refresh => true)', 'a full refresh');

user_sql($node, q{INSERT INTO orders VALUES (1, 300, '2026-01-05', 1, 1, 'U'), (1, 300, '2026-01-05', 2, 1, 'U')});
like(user_error($node, q{SELECT incr.run_model('by_time')}),
	qr/key\ [(]tenant,\ id[)]=[(]1,\ 300[)]\ occurs\ more\ than\ once/x, 'two rows that tie are an error');

# The table may hold the only copy of its rows.
user_sql($node, 'DELETE FROM orders WHERE id < 20 OR id = 300');
@names = ('by_time');
for my $column ('null', '"tenant"')
{
	user_sql($node, "SELECT incr.alter_model('by_time', '{\"distribute_by\": $column}')");
	both_agree('incr.run_model(MODEL)', "distribute_by goes to $column, and no row is lost");
}

user_sql($node, q{CREATE TABLE kept AS TABLE by_time; SELECT create_distributed_table('kept', 'tenant')});
my $adopt = q{SELECT incr.create_model('kept', 'TABLE orders', unique_key => 'tenant, id', watermark => 'at', config => };
like(user_error($node, $adopt . q{'{"adopt": true}')}), qr/not\ distributed\ as\ the\ option/x,
	'a distributed table is not adopted as a local one');
user_sql($node, $adopt . q{'{"adopt": true, "distribute_by": "tenant"}')});
user_sql($node, q{INSERT INTO orders VALUES (1, 400, '2026-01-06', 1, 1, 'U')});
is(user_sql($node, q{SELECT inserted, updated, deleted FROM incr.run_model('kept')}),
	'1|0|0', 'but as a distributed one, which goes on from its rows');

# The data nodes cannot tell a purge from a correction, so the user has to say that there is none.
my $totals = q{SELECT incr.create_model('totals', 'SELECT tenant, at, count(*) FROM orders GROUP BY 1, 2',
	unique_key => 'tenant, at', watermark => 'at', config => };
like(user_error($node, $totals . q{'{"distribute_by": "tenant"}')}), qr/cannot\ keep\ the\ aggregates/x,
	'a distributed merge of aggregates is refused');
user_sql($node, $totals . q{'{"distribute_by": "tenant", "on_source_delete": "replace"}')});
user_sql($node, q{SELECT incr.run_model('totals')});
copied_oracle_ok($node, 'totals', 'unless deletes are corrections');

# A rule turns a statement into none, or into several.
user_sql($node, q{INSERT INTO orders VALUES (1, 400, '2026-01-07', 2, 2, 'U')});
for my $action ('INSTEAD NOTHING', 'ALSO NOTIFY updated')
{
	user_sql($node, "CREATE OR REPLACE RULE on_update AS ON UPDATE TO kept DO $action");
	like(user_error($node, q{SELECT incr.run_model('kept')}), qr/distributed\ table\ that\ has\ a\ rule/x,
		"a rule that does $action stops the run");
}

done_testing();
