# Random faults strike runs of every strategy, under pgbench writers.  After each, one ordinary run
# must leave every model right and nothing behind.
#
# INCR_FAULTS sets how many there are, and INCR_FAULTS_SEED the first seed.  A seed fixes what is
# done, though not the instant at which it lands.
use strict;
use warnings;

use IPC::Run;
use IncrFaults qw(pick any_model work_on racer_script racers);
use IncrSessions qw(start_script script_is_running finish_script);
use IncrTest qw(start_node user_sql load_zoo $USER);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

my $SLOTS = 6;
my $UNTIL_STRUCK = 500;    # how often the work is repeated, which it never gets through

my $node = start_node(
	'faults',
	"max_worker_processes = $SLOTS",
	'max_logical_replication_workers = 0',
	'max_connections = 20',
	'log_statement = none',
	q{log_line_prefix = '%m [%p] %a %e '});

load_zoo($node);
$node->safe_psql('postgres',
	slurp_file('test/lib/leftovers.sql') . "ALTER ROLE $USER SET search_path = zoo;");

# Each batch of this model holds a worker for as long as the test holds the lock 2.
user_sql($node, <<'END');
CREATE FUNCTION public.gate(day date) RETURNS date IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(2); RETURN day; END $$;
CREATE TABLE public.days AS SELECT date '2025-01-01' + n AS day FROM generate_series(0, 4) n;
CREATE INDEX ON public.days (day);
SELECT incr.create_model('public.hog', 'SELECT day, public.gate(day) FROM public.days',
    event_time => 'day', config => '{"enabled": false, "partition_size": "none"}');
SELECT incr.run_model('public.hog');
END

my ($keeper, $writers);
my $log_offset = -s $node->logfile;
my $run_time = 0.2;    # how long the last ordinary run took, which scales the delays

sub ask
{
	my ($sql) = @_;
	return scalar $keeper->query_safe($sql);
}

sub await
{
	my ($condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while (ask("SELECT $condition") ne 't')
	{
		BAIL_OUT("never true: $condition") if time > $deadline;
		sleep 0.02;
	}
	return;
}

sub connect_all
{
	my ($seed) = @_;

	$keeper = $node->background_psql('postgres');
	$keeper->set_query_timer_restart;
	ask('SET client_min_messages = error');
	$writers = IPC::Run::start(
		[
			'pgbench', '--no-vacuum', '--client=2', '--time=86400', "--random-seed=$seed",
			'--file=test/lib/writer.pgbench', $node->connstr('postgres') . " user=$USER application_name=pgbench"
		],
		'>&', $node->basedir . '/pgbench.log');
	return;
}

sub start_victim
{
	my (@work) = @_;
	my $small = pick('0', 'DEFAULT');    # whether a small run does without a worker

	return start_script($node,
		join(q{}, "\\set ON_ERROR_STOP on\nSET incr.small_run_time = $small;\n", @work), 'victim');
}

# A signal may fall between two statements, so it is sent until one is hit.
sub signal_until_struck
{
	my ($function, $whom, $model) = @_;
	my $needs_worker = $whom =~ /backend_type/ ? "SET incr.small_run_time = 0;\n" : q{};
	my $victim = start_victim($needs_worker, work_on($model, $UNTIL_STRUCK));

	do
	{
		sleep rand $run_time / 2;
		ask("SELECT count(${function}(pid)) FROM (SELECT pid FROM pg_stat_activity WHERE $whom "
			  . 'ORDER BY random() LIMIT 1) one');
		sleep 0.02;
	} while (script_is_running($victim));
	return finish_script($victim);
}

sub time_out
{
	my ($model) = @_;
	my $limit = 1000 * rand $run_time;

	return finish_script(
		start_victim(
			map { sprintf "SET statement_timeout = %d;\n%s", 1 + ($limit *= 0.7), $_ }
			  work_on($model, $UNTIL_STRUCK)));
}

sub stop_server
{
	my ($model, $seed) = @_;
	my $victim = start_victim(work_on($model, $UNTIL_STRUCK));

	sleep rand 2 * $run_time;
	$node->stop('immediate');
	$_->kill_kill for $writers, $keeper->{run};
	my @errors = finish_script($victim);
	$node->start;
	connect_all($seed);
	return @errors;
}

# Leaves one slot free, or none.
sub starve
{
	my ($model) = @_;
	my $threads = $SLOTS - pick(1, 2);

	ask('SELECT pg_advisory_lock(2)');
	my $hog = start_script($node, "SELECT incr.backfill('public.hog', threads => $threads)");
	await("count(*) = $threads FROM pg_locks WHERE locktype = 'advisory' AND objid = 2 AND NOT granted");
	my @errors = finish_script(start_victim(work_on($model, 1)));
	ask('SELECT pg_advisory_unlock(2)');
	return @errors, finish_script($hog);
}

sub race
{
	my ($racer, $model) = @_;
	my $impatient = $racer eq 'held tables' && rand() < 0.5;
	my @scripts = (
		start_victim($impatient ? "SET lock_timeout = '20ms';\n" : q{}, work_on($model, 2)),
		start_script($node,
			sprintf("SELECT pg_sleep(%.3f);\n", rand $run_time / 4) . racer_script($racer, $model)));

	return map { finish_script($_) } @scripts;
}

my $VICTIM = q{application_name = 'victim' AND state = 'active'};
my $ANY_BUT_INTERNAL = qr/\A(?!ERROR: +XX)/;

# For each fault: how it is made, and the errors that its sessions must get, or may.
my %FAULTS = (
	'a worker is killed' => {
		make => sub { signal_until_struck('pg_terminate_backend', q{backend_type LIKE 'incr%'}, @_) },
		must => qr/57P01|worker exited/ },
	'the caller is killed' => {
		make => sub { signal_until_struck('pg_terminate_backend', $VICTIM, @_) },
		must => qr/57P01|connection/ },
	'a cancel' => {
		make => sub { signal_until_struck('pg_cancel_backend', $VICTIM, @_) },
		must => qr/57014/ },
	'a timeout' => { make => \&time_out, must => qr/57014/ },
	'the server stops' => { make => \&stop_server, must => qr/connection|postmaster|57P0/ },
	'no slots' => { make => \&starve });
for my $racer (racers())
{
	$FAULTS{"a race with $racer"} = { make => sub { race($racer, @_) }, may => $ANY_BUT_INTERNAL };
}

sub judge_errors
{
	my ($fault, @errors) = @_;
	my $allowed = $fault->{must} // $fault->{may} // qr/(?!)/;

	return 'the fault never landed' if $fault->{must} && !@errors;
	return map { "unexpected $_" } grep { !/$allowed/ } @errors;
}

# A session that holds tables may deadlock with a writer, as it would without any model.
sub judge_server_log
{
	my $log = slurp_file($node->logfile, $log_offset);

	$log_offset += length $log;
	return grep { / XX\w+ ERROR|PANIC|TRAP|terminated by signal|leak|still active|pgbench (?!40P01)\w+ ERROR/ }
	  split /\n/, $log;
}

sub recover_and_judge
{
	await(q{count(*) = 0 FROM pg_stat_activity WHERE backend_type LIKE 'incr%' OR application_name = 'victim'});
	my @problems = ask(q{SELECT 'shown as running: ' || model FROM incr.runs WHERE status = 'running'});

	ask('SELECT pg_advisory_lock(1)');
	my $started = time;
	push @problems,
	  finish_script(start_script($node, 'SELECT define_missing(); SELECT incr.run(threads => 1);'));
	$run_time = time - $started;
	push @problems, ask(<<'END');
SELECT 'wrong: ' || model FROM zoo.wrong_models() model
UNION ALL SELECT format('%s is %s: %s', model, state, last_error) FROM incr.status
          WHERE state <> 'ok' AND model <> 'hog'
UNION ALL SELECT 'left over: ' || leftover FROM leftovers
END
	ask('SELECT pg_advisory_unlock(1)');
	return grep { $_ ne q{} } @problems;
}

my @names = sort keys %FAULTS;
my $first = $ENV{INCR_FAULTS_SEED} // 1;

connect_all($first);
for my $seed ($first .. $first + ($ENV{INCR_FAULTS} // 3 * @names) - 1)
{
	srand $seed;
	my $name = $names[ $seed % @names ];
	my $model = any_model();
	my @errors = $FAULTS{$name}{make}->($model, $seed);

	note $_ for @errors;
	my @problems = (judge_errors($FAULTS{$name}, @errors), recover_and_judge(), judge_server_log());
	ok(!@problems, "seed $seed: $name, on $model") or diag join "\n", @problems;
}

ok($writers->pumpable && ask('SELECT count(*) > 20 FROM zoo.log') eq 't', 'the writers were at work');
$writers->kill_kill;
$keeper->quit;
done_testing();
