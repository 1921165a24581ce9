# The views do not take a run that ends well for an interrupted one, whenever they look.
#
# The model's query waits while the test holds an advisory lock, so nothing depends on timing.
use strict;
use warnings;

use IncrTest qw(start_node user_sql);
use Test::More;

my $node = start_node('race', 'incr.small_run_time = 0');
user_sql($node, <<'END');
CREATE FUNCTION gate() RETURNS integer LANGUAGE sql
AS 'SELECT 1 FROM pg_advisory_xact_lock_shared(1)';
SELECT incr.create_model('m', 'SELECT gate()');
CREATE VIEW public.shown AS
SELECT (SELECT state FROM incr.status WHERE model = 'm') AS state,
       (SELECT status FROM incr.runs WHERE model = 'm' ORDER BY run_id DESC LIMIT 1) AS run,
       (SELECT count(*) FROM incr.ls('result:error')) AS selected;
END

my $keeper  = $node->background_psql('postgres');
my $watcher = $node->background_psql('postgres');
my $runner  = $node->background_psql('postgres', on_error_stop => 0);
my $waiting = q{FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted};

sub start_run
{
	$keeper->query_safe('SELECT pg_advisory_lock(1)');
	$runner->query_until(qr/started/, "\\echo started\nSELECT incr.run_model('m', full_refresh => true);\n");
	$node->poll_query_until('postgres', "SELECT EXISTS (SELECT $waiting)") or BAIL_OUT('no run waits');
	return;
}

sub await_end
{
	$keeper->query_safe('SELECT pg_advisory_unlock(1)');
	$runner->query('SELECT 1');
	$node->poll_query_until('postgres', 'SELECT NOT EXISTS (TABLE incr.live_run)') or BAIL_OUT('a run lives');
	return;
}

start_run();
$watcher->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ');
is($watcher->query_safe('TABLE shown'), 'running|running|0', 'a run is under way');
await_end();
is($watcher->query_safe('TABLE shown'), 'running|running|0', 'an older snapshot still sees it so');
$watcher->query_safe('COMMIT');
is($watcher->query_safe('TABLE shown'), 'ok|success|0', 'a new one sees its end');

start_run();
$keeper->query_safe("SELECT pg_terminate_backend(pid, 60000) $waiting");
await_end();
is($watcher->query_safe('TABLE shown'), 'failed|error|1', 'a run that is killed has failed');

user_sql($node, <<'END');
CREATE TABLE public.seen AS TABLE shown WITH NO DATA;
SELECT incr.alter_model('m', '{"post_hook": "INSERT INTO seen TABLE shown"}');
BEGIN;
SELECT incr.run_model('m', full_refresh => true);
COMMIT;
END
is(user_sql($node, 'TABLE seen'), 'running|running|0', 'an inline run sees itself as under way');

$_->quit for $keeper, $watcher, $runner;
done_testing();
