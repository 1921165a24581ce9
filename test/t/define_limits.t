# Past each limit of docs/limits.md that needs many objects to reach, a call is refused by name.
use strict;
use warnings;

use IncrTest qw(start_node user_sql user_error);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('limits', 'max_locks_per_transaction = 2000', 'log_statement = none',
	"statement_timeout = ${PostgreSQL::Test::Utils::timeout_default}s");

sub refused
{
	my ($sql, $error, $what) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(user_error($node, "\\set VERBOSITY verbose\n$sql"), qr/ERROR: +$error/s, $what);
}

user_sql($node, <<'END');
CREATE TABLE ev AS SELECT 1 AS id, date '2025-01-01' AS day;
SELECT incr.create_model('daily', 'TABLE ev', event_time => 'day');
SELECT incr.save_selector('s1', 'daily');
SELECT incr.save_selector('s' || n, 'selector:s' || n - 1) FROM generate_series(2, 16) n;
SELECT incr.create_model('e0', 'TABLE ev', 'ephemeral');
END

is(user_sql($node, q{SELECT incr.ls('selector:s16')}), 'daily', 'saved selectors nest 16 deep');
refused(q{SELECT incr.save_selector('s17', 'selector:s16'); SELECT incr.ls('selector:s17')},
	'54000: saved selectors are nested too deeply', 'and no deeper');

refused(<<'END', '54000: the query inlines ephemeral models too often', 'ephemeral models that double');
SELECT incr.create_model('e' || n, format('SELECT a.* FROM e%s a JOIN e%1$s b USING (id)', n - 1), 'ephemeral')
FROM generate_series(1, 30) n
END

refused(<<'END', '42601: memory exhausted', 'subqueries past what the parser takes');
SELECT incr.create_model('deep', repeat('SELECT * FROM (', 10000) || 'TABLE ev' || repeat(') s', 10000))
END
refused(<<'END', '54001: stack depth limit exceeded', 'an expression past what the stack takes');
SELECT incr.create_model('deep', 'SELECT id' || repeat(' + 1', 200000) || ' AS id FROM ev', unique_key => 'id')
END

refused(q{SELECT incr.run(threads => 65)}, '22023: .*64', 'threads');
refused(qq{SELECT incr.alter_model('daily', '{"$_": 100001}')}, "22023: .*$_", $_) for qw(lookback max_batches);
refused(q{SELECT incr.alter_model('daily', '{"batch_size": "0.5 seconds"}')}, '22023: .*batch_size', 'batch_size');

refused(<<'END', '54000: model "seconds" has more than 1000000 batches', 'batches under max_batches');
CREATE UNLOGGED TABLE ticks AS
SELECT generate_series(timestamp '2025-01-01', timestamp '2025-01-01' + '1000000 s', '1 s') AS at;
SELECT incr.create_model('seconds', 'TABLE ticks', event_time => 'at', batch_size => '1 second',
                         config => '{"max_batches": 1}');
SELECT incr.run_model('seconds')
END

# Copies of a row of the catalog stand in for models, which take longer to define.
$node->safe_psql('postgres', <<'END');
CREATE SCHEMA many;
GRANT USAGE ON SCHEMA many TO PUBLIC;
DO $$ BEGIN FOR n IN 1..10001 LOOP EXECUTE format('CREATE TYPE many.m%s AS ()', n); END LOOP; END $$;
INSERT INTO incr.model
SELECT (jsonb_populate_record(m, jsonb_build_object('version_id', c.oid, 'model_id', c.oid,
                                                    'relation', c.oid::regclass))).*
FROM incr.model m, pg_class c WHERE m.relation = 'daily'::regclass::oid AND relnamespace = 'many'::regnamespace;
GRANT pg_monitor TO regress_incr_user;
END
is(user_sql($node, q{SELECT count(*) FROM incr.ls('many.*', 'many.m1')}), 10_000, 'a selection of 10,000');
refused(q{SELECT incr.ls('many.*')}, '54000: selector names 10001 models', 'and of one more');

done_testing();
