# Sessions of the ordinary role that run side by side.
package IncrSessions;

use strict;
use warnings;

use Exporter qw(import);
use IPC::Run;
use IncrTest qw($USER);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);

our @EXPORT_OK = qw(errors_of until_finished);

my $scripts = 0;

# errors_of(NODE, SCRIPT...): runs the scripts side by side, and returns the errors of each.
sub errors_of
{
	my ($node, @texts) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir;
	my @runs;

	for my $text (@texts)
	{
		my $name = "$directory/" . $scripts++;
		append_to_file("$name.sql", $text);
		push @runs, [
			$name,
			IPC::Run::start(
				[
					'psql', '-XAtq', '-v', 'VERBOSITY=verbose', '-f', "$name.sql",
					'-d', $node->connstr('postgres') . " user=$USER"
				],
				'>', "$name.out", '2>', "$name.err",
				IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default))
		];
	}
	$_->[1]->finish for @runs;
	return map { [ slurp_file("$_->[0].err") =~ /((?:ERROR|FATAL|PANIC|error): .*)/g ] } @runs;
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

1;
