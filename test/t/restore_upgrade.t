# A model of every strategy comes through dumps, a standby's promotion and pg_upgrade.
#
# The last needs INCRMODEL_NEWER_BINDIR: the programs of a newer server that has this extension.
use strict;
use warnings;

use IncrMoving qw(fill_for_moving visible_state moved_ok);
use IncrTest qw(start_node user_sql user_error);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('moving', 'wal_level = replica', 'max_wal_senders = 4');
my $directory = PostgreSQL::Test::Utils::tempdir;

fill_for_moving($node);
my $state = visible_state($node);

my %dumps = (
	plain => [ ['--format=plain'], [ 'psql', '-X', '--set=ON_ERROR_STOP=1', '--file' ] ],
	custom => [ ['--format=custom'], [ 'pg_restore', '--single-transaction' ] ],
	parallel => [ [ '--format=directory', '--jobs=3' ], [ 'pg_restore', '--exit-on-error', '--jobs=3' ] ]);

for my $kind (sort keys %dumps)
{
	subtest "a $kind dump" => sub {
		my ($options, $restore) = @{ $dumps{$kind} };
		my ($program, @arguments) = @{$restore};

		$node->safe_psql('postgres', "CREATE DATABASE $kind");
		$node->command_ok([ 'pg_dump', @{$options}, "--file=$directory/$kind", 'postgres' ], 'is taken');
		$node->command_ok([ $program, "--dbname=$kind", @arguments, "$directory/$kind" ], 'and restored');
		moved_ok($node, $state, database => $kind);
	};
}

subtest 'DROP EXTENSION' => sub {
	my @in = (database => 'plain');
	my $rows = <<'END';
SELECT format('SELECT %L, count(*) FROM zoo.%I', name, name) FROM zoo.species WHERE name <> 'inlined'
ORDER BY rank \gexec
END
	my $before = user_sql($node, $rows, @in);

	$node->safe_psql('plain', 'DROP VIEW leftovers; DROP FUNCTION oracle; UPDATE zoo.ev SET w = w + 1');
	like(($node->psql('plain', 'DROP EXTENSION incrmodel'))[2],
		qr/DETAIL: +view zoo.inlined depends on function incr.ephemeral\(\)\nHINT/,
		'only an ephemeral model, which has no rows, stands in its way');
	$node->safe_psql('plain', 'DROP EXTENSION incrmodel CASCADE');
	is(user_sql($node, $rows, @in), $before, 'every other model keeps its rows');
	is(user_sql($node, 'SELECT count(*) FROM pg_trigger', @in), 0, 'no trigger is left');
	is(user_error($node, 'UPDATE zoo.ev SET v = 0; DELETE FROM zoo.item; TRUNCATE zoo.facts', @in),
		q{}, 'sources and tables take writes');
};

subtest 'nobody waits for the locks of a dump' => sub {
	my @in = (database => 'custom');
	my $dump = $node->background_psql('custom');

	$dump->query_safe(<<'END');
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT format('LOCK %s IN ACCESS SHARE MODE', oid::regclass) FROM pg_class
WHERE relkind IN ('r', 'p') AND relnamespace IN ('zoo'::regnamespace, 'incr'::regnamespace) \gexec
END
	is(user_sql($node, <<'END', @in), q{}, 'sources are written, and every model is run and read');
SET lock_timeout = '20s';
SET search_path = zoo;
UPDATE ev SET v = v + 1, w = w + 1, ts = ts + interval '40 days';
UPDATE item SET v = v + 1, seq = nextval('seq');
INSERT INTO log SELECT day + 1, v, nextval('seq') FROM log;
SELECT count(*) FROM incr.run(threads => 2) \gset
SELECT wrong_models();
END
	$dump->quit;
};
$node->safe_psql('postgres', "DROP DATABASE $_ WITH (FORCE)") for keys %dumps;

subtest 'a standby' => sub {
	my $standby = PostgreSQL::Test::Cluster->new('standby');
	my $reads = <<'END';
SET search_path = zoo;
SELECT model, state, pending_batches, pending_keys, pending_changes FROM incr.status ORDER BY 1;
SELECT name, p.* FROM species, incr.plan(name, as_of => '2025-03-01') p ORDER BY rank, unit;
SELECT name, p.* FROM species, incr.plan(name, true, as_of => '2025-03-01') p
WHERE name <> 'versions' ORDER BY rank, unit;
SELECT name, e.* FROM species, incr.explain(name) e ORDER BY rank, source;
SELECT name, v.* FROM species, incr.verify(name) v WHERE name NOT IN ('staged', 'inlined') ORDER BY rank;
SELECT incr.ls('state:modified state:stale');
SELECT incr.graph(), incr.definition();
SELECT * FROM incr.read(NULL::total);
SELECT count(*) FROM incr.read(NULL::inlined);
SELECT format('SELECT count(*) FROM %s', oid::regclass) FROM pg_class
WHERE relnamespace = 'incr'::regnamespace AND relkind = 'v' AND has_table_privilege(oid, 'SELECT')
ORDER BY relname \gexec
END

	$node->backup('base');
	$standby->init_from_backup($node, 'base', has_streaming => 1);
	$standby->start;
	is(user_sql($standby, $reads), user_sql($node, $reads), 'views, plan and verify answer as on the primary');

	for my $call (
		q{run()}, q{run_model('facts')}, q{backfill('facts')}, q{retry()}, q{invalidate('facts')},
		q{verify('facts', repair => true)}, q{create_model('new', 'SELECT 1 AS one')},
		q{create_model('total', 'SELECT 1 AS one')}, q{alter_model('facts', '{"lookback": 2}')},
		q{drop_model('total')}, q{rollback('facts')}, q{save_selector('all', '*')}, q{begin_deploy()},
		q{schedule('facts', '@daily')}, q{unschedule('facts')})
	{
		like(
			user_error($standby, "\\set VERBOSITY verbose\nSET search_path = zoo; SELECT incr.$call"),
			qr/ERROR: +25006: cannot execute .* (?:during recovery|in a read-only transaction)/,
			"$call is refused");
	}

	$standby->promote;
	$standby->poll_query_until('postgres', 'SELECT NOT pg_is_in_recovery()') or BAIL_OUT('not promoted');
	is(user_sql($standby, q{SELECT batches FROM incr.plan('zoo.facts') WHERE reason LIKE '%chang%'}),
		1, 'once promoted, it knows which batch changed');
	moved_ok($standby, $state);
	$standby->stop;
};

subtest 'pg_upgrade' => sub {
	my $bindir = $ENV{INCRMODEL_NEWER_BINDIR};

	plan skip_all => 'INCRMODEL_NEWER_BINDIR is not set' if !$bindir;
	my $checksums = $node->safe_psql('postgres', 'SHOW data_checksums') eq 'on';
	my $old_bindir = $node->config_data('--bindir');
	local $ENV{PATH} = "$bindir:$ENV{PATH}";
	my $newer = PostgreSQL::Test::Cluster->new('newer');

	$newer->init(extra => [ '--encoding=UTF8', '--no-locale' ]);
	$newer->append_conf('postgresql.conf', q{timezone = 'UTC'});
	run_log([ 'pg_checksums', $checksums ? '--enable' : '--disable', '--no-sync', $newer->data_dir ]);
	$node->stop;

	chdir $directory or BAIL_OUT("could not enter $directory");
	command_ok(
		[
			'pg_upgrade', '--no-sync', "--old-bindir=$old_bindir", "--new-bindir=$bindir",
			'--old-datadir=' . $node->data_dir, '--new-datadir=' . $newer->data_dir,
			'--old-port=' . $node->port, '--new-port=' . $newer->port, '--socketdir=' . $newer->host
		],
		'succeeds');
	$newer->start;
	moved_ok($newer, $state, upgraded => 1);
	$newer->stop;
};

done_testing();
