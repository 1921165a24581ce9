# What must hold however a database is moved: by a dump, by pg_upgrade, or to a standby.
package IncrMoving;

use strict;
use warnings;

use Exporter qw(import);
use IncrTest qw(load_zoo user_sql user_error);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

our @EXPORT_OK = qw(fill_for_moving visible_state moved_ok);

sub zoo_sql
{
	my ($node, $sql, @in) = @_;
	return user_sql($node, "SET search_path = zoo; $sql", @in);
}

# Builds the zoo, and leaves work of every kind pending.
sub fill_for_moving
{
	my ($node) = @_;

	load_zoo($node);
	$node->safe_psql('postgres', slurp_file('test/lib/leftovers.sql'));
	zoo_sql($node, <<'END');
SELECT incr.alter_model('by_key', '{"constraints": ["CHECK (events >= 0)", "UNIQUE (name, k)"],
    "indexes": ["w"], "grants": {"select": "public"}, "tests": [{"unique": "name"}],
    "description": "One row a key"}');
SELECT incr.save_selector('marts', 'daily+');
SELECT incr.run();
SELECT define('facts', 3), incr.run('facts+');
UPDATE item SET v = 100, seq = nextval('seq') WHERE id = 1;
SELECT incr.run();

SELECT incr.invalidate('ranked', '2025-01-30', '2025-01-31');
UPDATE ev SET v = v + 100, w = 0 WHERE id = 1;
UPDATE item SET v = 200, seq = nextval('seq') WHERE id = 2;
INSERT INTO log VALUES ('2025-01-30', 1, nextval('seq'));

-- These arrive below the high-water marks.
INSERT INTO item VALUES (20, '2025-01-31', 0, 0);
INSERT INTO log VALUES ('2025-02-01', 0, 0);
END
	return;
}

sub visible_state
{
	my ($node, @in) = @_;

	return zoo_sql($node, <<'END', @in);
SELECT * FROM incr.models ORDER BY model;
SELECT * FROM incr.batches ORDER BY model, batch_start;
SELECT * FROM incr.runs ORDER BY run_id;
SELECT * FROM incr.watermarks ORDER BY model;
SELECT * FROM incr.dependencies ORDER BY 1, 2;
SELECT * FROM incr.selectors;
SELECT * FROM incr.test_results ORDER BY result_id;
SELECT model, previous FROM incr.status ORDER BY model;
SELECT * FROM versions ORDER BY id, valid_from;
END
}

# The rows of the models' tables, each with the transaction that wrote it.
sub stored_rows
{
	my ($node, @in) = @_;

	return map { /(.*)[|](\d+)/ } split /\n/, zoo_sql($node, <<'END', @in);
SELECT format('SELECT %L || t::text, xmin FROM %s t', model, model) FROM incr.models
WHERE strategy NOT IN ('view', 'ephemeral', 'materialized_view') \gexec
END
}

sub structure
{
	my ($node, @in) = @_;

	return zoo_sql($node, <<'END', @in);
SELECT oid, relname FROM pg_class WHERE relnamespace = 'zoo'::regnamespace ORDER BY 1;
SELECT oid, conname FROM pg_constraint WHERE connamespace = 'zoo'::regnamespace ORDER BY 1;
END
}

# moved_ok(NODE, STATE, OPTION...): STATE is what visible_state gave before the move.  The option
# "upgraded" says that it went to another major version, whose query trees cannot be compared.
sub moved_ok
{
	my ($node, $state, %in) = @_;
	my $structure = structure($node, %in);
	my %before = stored_rows($node, %in);

	is(visible_state($node, %in), $state, 'definitions, batch state, run log and high-water marks are there');
	is(zoo_sql($node, q{SELECT incr.ls('state:modified')}, %in), q{}, 'no model counts as changed')
	  if !$in{upgraded};

	zoo_sql($node, 'UPDATE ev SET v = v + 100 WHERE id = 2; SELECT incr.run()', %in);
	is(zoo_sql($node, q{SELECT model FROM incr.runs WHERE message LIKE '%held back%'}, %in),
		q{}, 'no history has anything to warn of')
	  if !$in{upgraded};
	is(zoo_sql($node, 'SELECT wrong_models()', %in), q{}, 'the changes from before and after arrive');
	my %after = stored_rows($node, %in);
	cmp_ok(scalar(grep { $before{$_} } keys %after), '>', 100, 'most rows are the same');
	is_deeply([ grep { $before{$_} && $before{$_} != $after{$_} } sort keys %after ],
		[], 'and none of those was written again');
	is(structure($node, %in), $structure, 'no table, index or constraint was made again');

	is(zoo_sql($node, q{SELECT incr.ls('state:modified state:stale')}, %in), q{}, 'all is up to date');
	is(zoo_sql($node, 'SELECT DISTINCT status FROM incr.run()', %in), 'noop', 'the next run has no work');
	is( zoo_sql(
			$node, q{UPDATE ev SET v = 0 WHERE id = 3; SELECT batches FROM incr.run_model('facts')}, %in),
		1,
		'changes are tracked');
	like(user_error($node, 'DELETE FROM zoo.facts', %in), qr/by hand/, 'the tables are guarded');

	is(zoo_sql($node, <<'END', %in), q{}, 'new models and runs get new ids; the way back is open');
SELECT incr.rollback('facts'), incr.drop_model('total'), define_missing() \gset
SELECT count(*) FROM incr.run() \gset
SELECT wrong_models();
END
	is($node->safe_psql($in{database} // 'postgres', 'TABLE leftovers'), q{}, 'nothing is left over');
	return;
}

1;
