# Sessions of the ordinary role that run side by side.
package IncrSessions;

use strict;
use warnings;

use Exporter qw(import);
use IPC::Run;
use IncrTest qw($USER);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

our @EXPORT_OK =
  qw(start_script script_is_running finish_script errors_of until_finished await await_lock_wait);

my $scripts = 0;

# start_script(NODE, SCRIPT, APPLICATION_NAME): a session that goes on after an error.
sub start_script
{
	my ($node, $text, $application) = @_;
	my $name = $node->basedir . '/script' . $scripts++;
	my $login = " user=$USER application_name=" . ($application // 'script');

	append_to_file("$name.sql", $text);
	return {
		name => $name,
		harness => IPC::Run::start(
			[
				'psql', '-XAtq', '-v', 'VERBOSITY=verbose', '-f', "$name.sql",
				'-d', $node->connstr('postgres') . $login
			],
			'>', "$name.out", '2>', "$name.err",
			IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default))
	};
}

sub script_is_running
{
	my ($script) = @_;
	return $script->{harness}->pumpable;
}

# Waits for its end, and returns its errors, each with its detail.
sub finish_script
{
	my ($script) = @_;

	$script->{harness}->finish;
	my @errors = slurp_file("$script->{name}.err") =~ /((?:ERROR|FATAL|PANIC|error): .*(?:\nDETAIL: .*)?)/g;
	return @errors;
}

# errors_of(NODE, SCRIPT...): runs the scripts side by side, and returns the errors of each.
sub errors_of
{
	my ($node, @texts) = @_;
	my @running = map { start_script($node, $_) } @texts;

	return map { [ finish_script($_) ] } @running;
}

# A script that repeats some PL/pgSQL, a transaction at a time, until the table finished has a row.
sub until_finished
{
	my ($body) = @_;

	return <<"END";
DO \$\$
BEGIN
    WHILE NOT EXISTS (TABLE finished) LOOP
        $body
        COMMIT;
        PERFORM pg_sleep(0.002);
    END LOOP;
END \$\$;
END
}

# await(NODE, CONDITION): returns once "SELECT CONDITION" is true.
sub await
{
	my ($node, $condition) = @_;

	$node->poll_query_until('postgres', "SELECT $condition") or BAIL_OUT("never true: $condition");
	return;
}

sub await_lock_wait
{
	my ($node) = @_;
	return await($node, 'count(*) > 0 FROM pg_locks WHERE NOT granted');
}

1;
