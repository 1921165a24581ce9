# Neither default privileges nor the predefined roles open the extension's tables, and a dump works.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error);
use Test::More;

my $node = start_node('catalog');
$node->safe_psql(
	'postgres', <<'END');
CREATE ROLE loader LOGIN IN ROLE pg_write_all_data;
CREATE ROLE backup LOGIN IN ROLE pg_read_all_data;
CREATE ROLE favoured LOGIN;
DROP EXTENSION incrmodel CASCADE;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO favoured, PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO favoured, PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO favoured, PUBLIC;
CREATE EXTENSION incrmodel;
END
user_sql($node, <<'END');
CREATE TABLE s AS SELECT 1 AS id, date '2026-01-01' AS day;
SELECT incr.create_model('m', 'TABLE s', event_time => 'day');
SELECT incr.create_model('k', 'TABLE s', unique_key => 'id');
SELECT incr.run();
INSERT INTO s VALUES (2, '2026-01-02');
END

sub listed
{
	my ($condition) = @_;

	return split /\n/,
	  $node->safe_psql('postgres',
		"SELECT oid::regclass FROM pg_class WHERE relnamespace = 'incr'::regnamespace AND $condition");
}

my @tables = listed(q{relkind = 'r'});
cmp_ok(scalar @tables, '>', 15, 'the tables are found');

is_deeply(
	[
		listed(
			q{relkind IN ('r', 'S', 'v') AND has_table_privilege('favoured', oid,
			  CASE WHEN relkind <> 'v' OR obj_description(oid) ^@ 'internal' THEN 'SELECT, ' ELSE '' END
			  || 'INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')})
	],
	['incr.status_rows'],
	'default privileges leave only reading the views');
like(
	user_error($node, 'CREATE TABLE incr.mine ()', user => 'favoured'),
	qr/permission denied for schema incr/,
	'and no right to create in the schema');

my @writes = map { ("INSERT INTO $_ DEFAULT VALUES", "DELETE FROM $_") } @tables;
push @writes, q{UPDATE incr.model SET query = 'SELECT 1'}, 'COPY incr.model FROM STDIN',
  q{INSERT INTO incr.selectors (name) VALUES ('x')};
is_deeply(
	[ grep { user_error($node, $_, user => 'loader') !~ /permission denied for table/ } @writes ],
	[], 'pg_write_all_data can write no table');

my @undumped = listed(q{relkind = 'r' AND oid NOT IN (SELECT unnest(extconfig) FROM pg_extension)});
my $rows = 'SELECT count(*) FROM (' . join(' UNION ALL ', map { "SELECT FROM $_" } @undumped) . ') t';
isnt($node->safe_psql('postgres', 'SELECT count(*) FROM incr.queue'), 0, 'changes are captured');
is(user_sql($node, $rows, user => 'backup'), 0, 'pg_read_all_data does not see them');

my $dump = $node->basedir . '/dump.sql';
$node->command_ok([ 'pg_dump', '--username=backup', "--file=$dump", 'postgres' ], 'but it can dump');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'psql', '-Xq', '--set=ON_ERROR_STOP=1', "--file=$dump", 'restored' ], 'restore');
is(user_sql($node, 'SELECT sum(inserted) FROM incr.run()', database => 'restored'),
	2, 'the restored models run');

# After a rebuild the model_id is the id of no version.
user_sql(
	$node, q{
	SELECT incr.create_model('m', 'SELECT day FROM s', event_time => 'day');
	SELECT incr.run_model('m')});
user_sql($node, q{SELECT setval('incr.model_version_id_seq', 1, false)}, user => 'loader');
like(
	user_error($node, q{SELECT incr.create_model('double', 'SELECT 1 AS one')}),
	qr/model_live_index/,
	'a sequence that was set back does not give two models one id');

done_testing();
