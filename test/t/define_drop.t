# Dropping a model while other sessions use it.
use strict;
use warnings;

use IncrSessions qw(start_script script_is_running finish_script await_lock_wait);
use IncrTest qw(start_node user_sql);
use Test::More;
use Time::HiRes qw(usleep);

my $node = start_node('drop', 'incr.small_run_time = 0');
my $keeper = $node->background_psql('postgres');

$keeper->set_query_timer_restart;
user_sql($node, <<'END');
CREATE TABLE ev AS SELECT n AS id, date '2025-01-01' + n AS day, 0 AS v FROM generate_series(1, 4) n;
END

subtest 'a lock that is asked for in short tries still finds a deadlock' => sub {
	user_sql($node, q{SELECT incr.create_model('tangled', 'TABLE ev'); SELECT incr.run_model('tangled')});

	# The drop takes the model's table, and then needs the source for its trigger.
	$keeper->query_safe(q{BEGIN; SET LOCAL deadlock_timeout = '1h'; LOCK ev IN ACCESS SHARE MODE});
	my $drop = start_script($node, 'DROP TABLE tangled');
	await_lock_wait($node);
	$keeper->query_safe('LOCK tangled IN ACCESS SHARE MODE; COMMIT');
	like(join("\n", finish_script($drop)), qr/\AERROR: +40P01/, 'and does not wait until it gives up');
	user_sql($node, 'DROP TABLE tangled');
};

subtest 'a call waits for a drop of its model, and says so' => sub {
	my @calls = (
		q{plan('doomed')}, q{explain('doomed')}, q{verify('doomed')}, q{verify('doomed', repair => true)},
		q{test('doomed')}, q{timeline('doomed')}, q{run_model('doomed')}, q{backfill('doomed')},
		q{invalidate('doomed', '2025-01-01', '2025-01-02')}, q{ls('doomed,state:modified')},
		q{graph('doomed')}, q{definition('doomed')}, q{rollback('doomed')},
		q{alter_model('doomed', '{"indexes": ["v"]}')}, q{drop_model('doomed')},
		q{drop_model('doomed', keep_table => true)}, q{create_model('doomed', 'SELECT id FROM ev')});

	for my $call (@calls)
	{
		user_sql($node, <<'END');
SELECT incr.create_model('doomed', 'TABLE ev', event_time => 'day',
                         config => '{"tests": [{"not_null": "id"}], "keep_previous": "1 day"}');
SELECT incr.run_model('doomed');
SELECT incr.run_model('doomed', full_refresh => true);
END
		$keeper->query_safe('BEGIN; LOCK doomed');
		my $caller = start_script($node, "SELECT incr.$call");
		usleep(10_000)
		  while script_is_running($caller) && $keeper->query_safe('SELECT bool_and(granted) FROM pg_locks') eq 't';
		$keeper->query_safe('DROP TABLE doomed; COMMIT');
		unlike(join("\n", finish_script($caller)), qr/XX000|connection/, "$call has no internal error");
		is($keeper->query_safe(q{SELECT to_regclass('doomed')}), q{}, 'and the model is gone')
		  if $call !~ /create/;
		user_sql($node, 'DROP TABLE IF EXISTS doomed');
	}
};

$keeper->quit;
done_testing();
