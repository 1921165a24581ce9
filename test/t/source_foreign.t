# Sources on another server, through postgres_fdw: the results, and the filters that get there.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error oracle_ok $USER);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $remote = start_node('remote', 'log_statement = all');
my $node   = start_node('local');
my $AS_OF  = q{as_of => '2026-01-10 20:00'};

# What the remote server was asked for during a statement: the conditions on each table.
sub conditions_sent
{
	my ($sql)  = @_;
	my $offset = -s $remote->logfile;
	my $output = user_sql($node, $sql);
	my $log    = slurp_file($remote->logfile, $offset);
	my %conditions;

	while ($log =~ /^\s*SELECT\ .*?\ FROM\ public[.](\w+)(.*)$/gmx)
	{
		push @{ $conditions{$1} }, $2;
	}
	return ($output, \%conditions);
}

sub sent_ok
{
	my ($conditions, $wanted, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(scalar(grep { index($_, $wanted) >= 0 } @{$conditions}), $test_name)
	  || diag explain $conditions;
}

sub never_whole_ok
{
	my ($conditions, $test_name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ grep { !/WHERE/x } @{ $conditions // ['not read'] } ], [], $test_name);
}

user_sql($remote, <<'END');
	CREATE TABLE orders AS
	SELECT i AS id, i % 5 AS shop, timestamptz '2026-01-01' + i * interval '1 hour' AS at, i AS amount
	FROM generate_series(0, 230) i;
	CREATE TABLE shops AS SELECT i AS shop, 'shop ' || i AS name FROM generate_series(0, 4) i;
	CREATE TABLE early AS SELECT * FROM orders WHERE at < '2026-01-06';
	CREATE TABLE late AS SELECT * FROM orders WHERE at >= '2026-01-06';
	CREATE TABLE low AS SELECT * FROM orders WHERE shop < 2;
	CREATE TABLE high AS SELECT * FROM orders WHERE shop >= 2;
END
$node->safe_psql('postgres', <<"END");
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw
	    OPTIONS (host '${\$remote->host}', port '${\$remote->port}', dbname 'postgres');
	CREATE USER MAPPING FOR $USER SERVER remote OPTIONS (user '$USER', password_required 'false');
	GRANT USAGE ON FOREIGN SERVER remote TO $USER;
END
user_sql($node, <<'END');
	IMPORT FOREIGN SCHEMA public FROM SERVER remote INTO public;
	CREATE TABLE by_time (LIKE orders) PARTITION BY RANGE (at);
	ALTER TABLE by_time ATTACH PARTITION early FOR VALUES FROM ('2026-01-01') TO ('2026-01-06');
	ALTER TABLE by_time ATTACH PARTITION late FOR VALUES FROM ('2026-01-06') TO ('2026-01-11');
	CREATE TABLE by_shop (LIKE orders) PARTITION BY LIST (shop);
	ALTER TABLE by_shop ATTACH PARTITION low FOR VALUES IN (0, 1);
	ALTER TABLE by_shop ATTACH PARTITION high FOR VALUES IN (2, 3, 4);
END

my $LAST_DAY = q{((at >= '2026-01-10 00:00:00+00')) AND ((at < '2026-01-11 00:00:00+00'))};
my ($output, $sent);

# A rollup, whose day the remote server cannot compute, with a foreign dimension.
user_sql($node, <<"END");
	SELECT incr.create_model('daily', \$\$
	    SELECT date_trunc('day', at) AS day, name, sum(amount)
	    FROM orders LEFT JOIN shops USING (shop) GROUP BY 1, 2 \$\$, event_time => 'day', lookback => 1);
	SELECT incr.run_model('daily', $AS_OF);
END
oracle_ok($node, 'daily', 'a rollup of foreign tables is built');
like(
	user_sql($node, q{SELECT untracked FROM incr.status WHERE model = 'daily'}),
	qr/public[.]orders:\ it\ is\ a\ foreign\ table/x,
	'and is reported as untracked');

user_sql($remote, 'UPDATE orders SET amount = 0 WHERE id = 220');
($output, $sent) = conditions_sent("SELECT batches FROM incr.run_model('daily', $AS_OF)");
is($output, '2', 'a run recomputes the lookback');
oracle_ok($node, 'daily', 'which finds a recent change');
never_whole_ok($sent->{orders}, 'each query of that run has a filter');
like(join("\n", @{ $sent->{orders} }), qr/at\ >=\ '2026-01-(09|10)\ 00:00:00[+]00'.*at\ <\ '2026-01-11/x,
	'which is a range of the bare column');

user_sql($remote, 'DELETE FROM orders WHERE id = 30');
($output, $sent) = conditions_sent(q{SELECT batches FROM incr.backfill('daily', '2026-01-02', '2026-01-03')});
oracle_ok($node, 'daily', 'a backfill finds an old change');
sent_ok($sent->{orders}, q{at < '2026-01-03 00:00:00+00'}, 'and asks for its range');

# Shards.
for my $source (qw(by_time by_shop))
{
	user_sql($node, <<"END");
		SELECT incr.create_model('from_$source', 'TABLE $source', event_time => 'at', lookback => 0);
		SELECT incr.run_model('from_$source', $AS_OF);
END
}
like(
	user_sql($node, q{SELECT untracked FROM incr.status WHERE model = 'from_by_time'}),
	qr/its\ part\ \w+\ is\ a\ foreign\ table/x,
	'a table with foreign partitions is reported as untracked');
user_sql($remote, "UPDATE $_ SET amount = 0 WHERE id >= 220") for qw(late low high);

($output, $sent) = conditions_sent("SELECT incr.run_model('from_by_time', $AS_OF)");
oracle_ok($node, 'from_by_time', 'shards by time');
sent_ok($sent->{late}, $LAST_DAY, 'the shard of the batch gets its range');
is($sent->{early}, undef, 'and the other is not asked');

($output, $sent) = conditions_sent("SELECT incr.run_model('from_by_shop', $AS_OF)");
oracle_ok($node, 'from_by_shop', 'shards by another column');
sent_ok($sent->{$_}, q{at >= '2026-01-10 00:00:00+00'}, "the shard $_ gets the range") for qw(low high);
never_whole_ok($sent->{low}, 'and is never read whole');

# Watermarks, and the keys that they lead to.
user_sql($node, <<'END');
	SELECT incr.create_model('merged', 'TABLE orders', unique_key => 'id', watermark => 'at', grace => '2 hours');
	SELECT incr.create_model('appended', 'TABLE by_shop', watermark => 'id');
	SELECT incr.create_model('replaced', 'TABLE orders', 'delete+insert', 'shop', watermark => 'id');
	SELECT incr.run('merged appended replaced');
END
user_sql($remote, "INSERT INTO $_ VALUES (231, 1, '2026-01-10 13:00', 7)") for qw(orders low);

($output, $sent) = conditions_sent(q{SELECT inserted FROM incr.run_model('merged')});
is($output, '1', 'a merge finds a row that is late, within its grace');
sent_ok($sent->{orders}, q{at >= '2026-01-10 12:00:00+00'}, 'it asks for the high-water mark less the grace');
never_whole_ok($sent->{orders}, 'and for no more');

($output, $sent) = conditions_sent(q{SELECT incr.run_model('appended')});
sent_ok($sent->{$_}, 'id >= 230', "the shard $_ gets a numeric high-water mark") for qw(low high);

($output, $sent) = conditions_sent(q{SELECT incr.run_model('replaced')});
sent_ok($sent->{orders}, q{shop = ANY ('{0,1}'::integer[])}, 'a set of keys is sent as an array');
never_whole_ok($sent->{orders}, 'and nothing is read whole');
oracle_ok($node, $_, "the history $_") for qw(merged appended replaced);

# A tracked table that gains a foreign partition.
user_sql($node, <<"END");
	ALTER TABLE by_time DETACH PARTITION early;
	CREATE TABLE mixed (LIKE orders) PARTITION BY RANGE (at);
	CREATE TABLE mixed_here PARTITION OF mixed FOR VALUES FROM ('2026-01-06') TO ('2026-01-11');
	INSERT INTO mixed TABLE late;
	SELECT incr.create_model('from_mixed', 'TABLE mixed', event_time => 'at', lookback => 1, begin => '2026-01-01');
	SELECT incr.run_model('from_mixed', $AS_OF);
	UPDATE mixed SET amount = -1 WHERE id = 130;
	ALTER TABLE mixed ATTACH PARTITION early FOR VALUES FROM ('2026-01-01') TO ('2026-01-06');
END
is( user_sql($node, "SELECT message FROM incr.run_model('from_mixed', $AS_OF)"),
	'recomputed everything: public.mixed can no longer be tracked',
	'a run says that a source has gained a foreign part');
oracle_ok($node, 'from_mixed', 'and has its old rows, and the change from before');
is(user_sql($node, "SELECT batches FROM incr.run_model('from_mixed', $AS_OF)"), '2', 'the next has only the lookback');

# An outage.
user_sql($remote, "INSERT INTO orders VALUES (232, 1, '2026-01-10 15:00', 7)");
$remote->stop;
like(user_error($node, "SELECT incr.run_model('$_', $AS_OF)"), qr/could\ not\ connect\ to\ server\ "remote"/x,
	"the run of $_ fails while the server is down")
  for qw(daily merged);
$remote->start;
user_sql($node, "SELECT incr.run('daily merged', $AS_OF)");
oracle_ok($node, $_, "and the next run of $_ catches up") for qw(daily merged);

done_testing();
