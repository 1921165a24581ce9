# Schedules under a real pg_cron: in both of its modes, and with its jobs in another database.
# Its jobs start on the minute, so all the servers are prepared first and then waited for together.
use strict;
use warnings;

use IPC::Run;
use IncrTest qw(start_node user_sql oracle_ok pg_cron_is_installed $USER);
use Test::More;

plan skip_all => 'pg_cron is not installed' if !pg_cron_is_installed();

my $ODD_NAME = q{it's a \ "name"); -- } . 'long ' x 20 . 'indeed';

sub start_cron_node
{
	my ($name, $cron_database, $use_workers) = @_;
	my $node = start_node($name, 'max_connections = 40', 'max_worker_processes = 32');

	$node->safe_psql('postgres', 'CREATE DATABASE jobs');
	$node->append_conf('postgresql.conf', <<"END");
		shared_preload_libraries = 'pg_cron'
		cron.database_name = '$cron_database'
		cron.use_background_workers = $use_workers
		cron.max_running_jobs = 12
		cron.host = '${\$node->host}'
END
	$node->restart;
	$node->safe_psql($cron_database, <<"END");
		CREATE EXTENSION pg_cron;
		CREATE ROLE regress_loader LOGIN;
		GRANT USAGE ON SCHEMA cron TO $USER, regress_loader;
		GRANT EXECUTE ON FUNCTION cron.schedule_in_database TO $USER, regress_loader;
END
	return { node => $node, name => $name, cron_database => $cron_database };
}

sub create_models
{
	my ($node) = @_;

	user_sql($node, <<'END');
		CREATE SCHEMA shop;
		GRANT USAGE ON SCHEMA shop TO regress_loader;
		SET search_path = shop;
		CREATE TABLE events AS
		SELECT n AS id, timestamptz '2024-01-01' + n * interval '6 hours' AS at
		FROM generate_series(0, 19) AS n;

		SELECT incr.create_model(name, 'SELECT * FROM events', event_time => 'at')
		FROM unnest('{plain, old_name, backfilled, oddly_named, called}'::text[]) AS name;
		SELECT incr.create_model('busy', 'SELECT 1 AS n');
		SELECT incr.create_model('poisoned', 'SELECT at, 1 / (id - 9) AS x FROM events',
		                         event_time => 'at');
		SELECT incr.create_model('dropped', 'SELECT * FROM events',
		                         config => '{"run_by": ["regress_loader"]}');
		CREATE PROCEDURE refresh() LANGUAGE plpgsql
		AS $$ BEGIN PERFORM incr.run_model('shop.called'); END $$;
END
	return;
}

# Opens a transaction that has run the model "busy", and so keeps others from running it.
sub hold_busy_model
{
	my ($node) = @_;
	my ($input, $output) = ("BEGIN; SELECT incr.run_model('shop.busy');\n\\echo holding\n", q{});
	my $psql = IPC::Run::start([ qw(psql -XAtq -v ON_ERROR_STOP=1 -d), $node->connstr('postgres') ],
		\$input, \$output, IPC::Run::timeout(600));

	$psql->pump while $output !~ /holding/x;
	return $psql;
}

sub schedule_all
{
	my ($server) = @_;
	my $node = $server->{node};

	user_sql($node, <<"END");
		SET search_path = shop;
		SELECT incr.schedule(name, '* * * * *')
		FROM unnest('{plain, old_name, poisoned, busy}'::text[]) AS name;
		SELECT incr.schedule('oddly_named', '* * * * *', '{"threads": 2}', \$n\$$ODD_NAME\$n\$);
		SELECT incr.schedule('backfilled', '* * * * *',
		    '{"command": "backfill", "event_time_start": "2024-01-02", "event_time_end": "2024-01-04"}');
END
	user_sql(
		$node,
		q{SELECT cron.schedule_in_database('procedure', '* * * * *', 'CALL shop.refresh()', 'postgres')},
		database => $server->{cron_database});
	user_sql($node, q{SELECT incr.schedule('shop.dropped', '* * * * *')}, user => 'regress_loader');
	user_sql($node, q{ALTER TABLE shop.old_name RENAME TO renamed; DROP TABLE shop.dropped});
	return;
}

sub check_server
{
	my ($server) = @_;
	my ($node, $cron_database) = @{$server}{qw(node cron_database)};
	my $history = sub {
		my ($command) = @_;
		return $node->safe_psql($cron_database, <<"END");
			SELECT status, return_message FROM cron.job_run_details
			WHERE command LIKE '%$command%' AND status IN ('succeeded', 'failed')
			ORDER BY runid DESC LIMIT 1
END
	};

	ok( $node->poll_query_until($cron_database, <<'END'), 'every job has run, or removed itself');
		SELECT bool_and(jobid IN (SELECT jobid FROM cron.job_run_details
		                          WHERE status IN ('succeeded', 'failed')))
		       AND count(*) = 7
		FROM cron.job
END

	like($history->('plain'), qr/^succeeded/x, 'a run shows as succeeded');
	oracle_ok($node, 'shop.plain',       'it fills the table');
	oracle_ok($node, 'shop.renamed',     'a schedule follows a rename');
	oracle_ok($node, 'shop.oddly_named', 'a name with quotes stays a name');
	oracle_ok($node, 'shop.called',      'a procedure may call run_model');
	oracle_ok($node, 'shop.backfilled',  'a backfill fills its range alone',
		query => q{SELECT * FROM events WHERE at >= '2024-01-02' AND at < '2024-01-04'});

	like($history->('poisoned'), qr/^failed.*poisoned/sx, 'a failed run shows as failed');
	oracle_ok($node, 'shop.poisoned', 'its good batches are committed',
		query => q{SELECT at, 1 / (id - 9) FROM events WHERE id NOT BETWEEN 8 AND 11});

	like($history->('busy'), qr/^succeeded/x, 'a run of a busy model ends without waiting');
	is(user_sql($node, 'SELECT count(*) FROM shop.busy'), '0', 'and without running it');
	$server->{holder}->finish;
	is($node->safe_psql('postgres', q{SELECT count(*) FROM incr.schedule WHERE name ~ 'dropped'}),
		'0', "another role's schedule of a dropped model has removed itself");
	return;
}

my @servers = (
	start_cron_node('connections', 'postgres', 'off'),
	start_cron_node('workers',     'postgres', 'on'),
	start_cron_node('elsewhere',   'jobs',     'off'));

for my $server (@servers)
{
	create_models($server->{node});
	$server->{holder} = hold_busy_model($server->{node});
}
schedule_all($_) for @servers;

for my $server (@servers)
{
	subtest $server->{name} => sub { check_server($server) };
}

done_testing();
