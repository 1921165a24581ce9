# The SQL in the manual runs, and the models that it leaves can be run.  docs/contributing.md has
# the convention; docs_readme.t does the README.
use strict;
use warnings;

use File::Basename qw(basename);
use IncrTest qw(start_node user_sql user_error pg_cron_is_installed $USER);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

# pg_cron lives in the database of the page that sets it up.
my $CRON_DATABASE = 'scheduling';

my $node = start_node('docs', 'max_worker_processes = 32');
my $superuser = $node->safe_psql('postgres', 'SELECT current_user');

# A page's blocks as one script for psql; empty if it has none.
sub script_of
{
	my ($page) = @_;
	my $text = slurp_file("docs/$page.md");
	my $script = q{};

	while ($text =~ /^[ ]*```sql[ ]?(.*?)\n(.*?)^[ ]*```/gms)
	{
		my ($kind, $sql) = ($1, $2);

		if ($kind eq q{})
		{
			$script .= $sql;
		}
		elsif ($kind eq 'superuser')
		{
			$script .= "\\connect - $superuser\n$sql\\connect - $USER\n";
		}
		elsif ($kind ne 'fragment')
		{
			fail("docs/$page.md has a block of the unknown kind \"$kind\"");
		}
	}
	return $script;
}

sub prepare_databases
{
	my (@pages) = @_;

	$node->safe_psql('postgres', join q{}, map { "CREATE ROLE $_;" } qw(analyst bi etl loader));
	$node->safe_psql('postgres', 'CREATE DATABASE shop');
	user_sql($node, "\\cd test/docs\n\\i shop.sql");
	$node->safe_psql('template1',
		"CREATE DATABASE \"$_\" TEMPLATE postgres; GRANT CREATE ON DATABASE \"$_\" TO $USER")
	  for @pages;
	return;
}

sub start_pg_cron
{
	$node->append_conf('postgresql.conf', <<"END");
		shared_preload_libraries = 'pg_cron'
		cron.database_name = '$CRON_DATABASE'
		cron.use_background_workers = on
END
	$node->restart;
	$node->safe_psql($CRON_DATABASE, <<"END");
		CREATE EXTENSION pg_cron;
		GRANT USAGE ON SCHEMA cron TO $USER;
		GRANT EXECUTE ON FUNCTION cron.schedule_in_database TO $USER;
END
	return;
}

sub page_ok
{
	my ($page, $script) = @_;
	my $before = -e "test/docs/before/$page.sql" ? slurp_file("test/docs/before/$page.sql") : q{};

  SKIP:
	{
		skip "docs/$page.md needs pg_cron", 3
		  if $before =~ /^-- needs pg_cron/m && !pg_cron_is_installed();

		my ($status, undef, $messages) = $node->psql(
			$page,
			"\\cd test/docs\n$before$script",
			extra_params => [ '--username', $USER ]);

		is($status, 0, "the SQL of docs/$page.md runs") or diag($messages);
		unlike($messages, qr/cannot be checked yet/, 'its models read what is there');
		is(user_error($node, 'SELECT incr.run()', database => $page), q{}, 'and they can be run');
	}
	return;
}

my %scripts = map { $_ => script_of($_) } map { basename($_, '.md') } glob 'docs/*.md';
my @pages = grep { $scripts{$_} ne q{} } sort keys %scripts;

prepare_databases(@pages);
start_pg_cron() if pg_cron_is_installed();
page_ok($_, $scripts{$_}) for @pages;

done_testing();
