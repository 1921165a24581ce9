# After a dump and restore, a run still knows which parts of the configuration are its own, and
# which models have expired.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error);
use Test::More;

my $node = start_node('main');
my $dump = $node->basedir . '/dump.sql';
my %copy = (database => 'copy');

# The server words this constraint and this index differently once it has read its own wording.
user_sql($node, <<'END');
	CREATE TABLE src AS SELECT 1 AS id, 'a'::varchar(9) AS kind;
	SELECT incr.create_model('m', 'TABLE src', unique_key => 'id', config => $${
	    "on_configuration_change": "fail", "description": "Declared",
	    "constraints": ["CHECK (kind IN ('a', 'b'))", "PRIMARY KEY (id)"],
	    "indexes": {"columns": "kind", "where": "kind IN ('a', 'b')"},
	    "grants": {"select": "public"}}$$);
	ALTER TABLE m ADD CONSTRAINT by_hand CHECK (id > 0);
	SELECT incr.create_model('old', 'TABLE src', config => '{"expires_after": "1 microsecond"}');
	SELECT incr.create_model('child', 'TABLE "old"');
	SELECT incr.create_model('inlined', 'TABLE src', 'ephemeral');
	SELECT incr.run();
	SELECT incr.run('m');
END
$node->safe_psql('postgres', 'CREATE DATABASE copy');
$node->command_ok([ 'pg_dump', '--file', $dump, 'postgres' ], 'dump');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 --file), $dump, 'copy' ], 'restore');

is(user_error($node, "SELECT incr.run_model('m')", %copy), q{}, "nothing differs in run $_")
  for 1, 2;
is( user_sql($node, <<'END', %copy), "changed\nnoop\nby_hand|1|t|f", 'only ours are removed');
	SELECT incr.alter_model('m', '{"on_configuration_change": null, "description": null,
	                               "constraints": null, "indexes": null, "grants": null}');
	SELECT status FROM incr.run_model('m');
	SELECT conname, (SELECT count(*) FROM pg_index WHERE indrelid = conrelid),
	       obj_description(conrelid, 'pg_class') IS NULL,
	       has_table_privilege('public', conrelid, 'SELECT')
	FROM pg_constraint WHERE conrelid = 'm'::regclass;
END
like(user_error($node, "SELECT incr.run_model('child')", %copy), qr/has[ ]expired/x,
	'an expired model stays so');
is(user_sql($node, 'SELECT id FROM incr.read(NULL::inlined)', %copy), 1,
	'an ephemeral model is still inlined');

done_testing();
