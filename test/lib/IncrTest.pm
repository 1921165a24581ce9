# What the TAP files share: a server with the extension, an ordinary role and the oracle.
package IncrTest;

use strict;
use warnings;

use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(run_command slurp_file);
use Test::More;

our @EXPORT_OK =
  qw(start_node set_up_database load_zoo user_sql user_error oracle_ok extension_is_installed
  pg_cron_is_installed $USER);

our $USER = 'regress_incr_user';

# start_node(NAME, LINE_OF_POSTGRESQL_CONF...): a running server, its database postgres set up.
sub start_node
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(extra => [ '--encoding=UTF8', '--no-locale' ]);
	$node->append_conf('postgresql.conf', join "\n", "timezone = 'UTC'", @settings);
	$node->start;
	set_up_database($node, 'postgres');
	return $node;
}

sub set_up_database
{
	my ($node, $database) = @_;

	$node->safe_psql($database, slurp_file(dirname(__FILE__) . '/setup.sql'));
	return;
}

# A model of every strategy, not yet built; see zoo.sql.
sub load_zoo
{
	my ($node, %options) = @_;

	user_sql($node, slurp_file(dirname(__FILE__) . '/zoo.sql'), %options);
	return;
}

# Logs in as the ordinary role, or as the option "user", in the option "database".
sub connection
{
	my ($node, %options) = @_;
	my $database = $options{database} // 'postgres';

	return ($database, extra_params => [ '--username', $options{user} // $USER ]);
}

# user_sql(NODE, SQL, OPTION...): the output of statements that must succeed.
sub user_sql
{
	my ($node, $sql, %options) = @_;
	my ($database, @login) = connection($node, %options);

	return $node->safe_psql($database, $sql, @login);
}

# user_error(NODE, SQL, OPTION...): the messages of statements that fail, or '' if none does.
sub user_error
{
	my ($node, $sql, %options) = @_;
	my ($database, @login) = connection($node, %options);
	my ($status, undef, $messages) = $node->psql($database, $sql, @login);

	return $status == 0 ? q{} : $messages;
}

# oracle_ok(NODE, MODEL, TEST_NAME, OPTION...): the model equals its query, or the option "query".
sub oracle_ok
{
	my ($node, $model, $test_name, %options) = @_;
	my $arguments = join ', ', map { "\$oracle\$$_\$oracle\$" } $model, $options{query} // ();

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(user_sql($node, "SELECT public.oracle($arguments)", %options), '0', $test_name);
}

sub extension_is_installed
{
	my ($name)   = @_;
	my ($shared) = run_command([ 'pg_config', '--sharedir' ]);

	return -e "$shared/extension/$name.control";
}

sub pg_cron_is_installed
{
	return extension_is_installed('pg_cron');
}

1;
