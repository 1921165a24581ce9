# Awkward names work everywhere: for roles, schemas, sources, columns, models, tags and selectors.
# All names of a round differ only in their last byte.
use strict;
use warnings;

use IncrTest qw(start_node user_sql);
use JSON::PP;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('names');
my $json = JSON::PP->new->canonical->latin1;    # which leaves bytes as they are
my %STEMS = (
	'quotes and spaces' => q{It's "odd"; -- \ %s $$ :x },
	'the punctuation of selectors and lists' => '@a.b,c+*?[1]:',
	'63 bytes, not ASCII' => 'Ünï ' . '表' x 18 . 'é');
my $stem;

local $ENV{PGCLIENTENCODING} = 'UTF8';

sub literal
{
	my ($text) = @_;
	return q{'} . $text =~ s/'/''/gr . q{'};
}

# <x> stands for the quoted name that ends in x.
sub named
{
	my ($text) = @_;
	return $text =~ s/<(\w)>/q{"} . "$stem$1" =~ s{"}{""}gr . q{"}/ger;
}

sub named_deeply
{
	my ($value) = @_;

	return [ map { named_deeply($_) } @{$value} ] if ref $value eq 'ARRAY';
	return { map { named_deeply($_) } %{$value} } if ref $value eq 'HASH';
	return named($value);
}

# Runs SQL as the owner.  '...' is quoted again once the names in it are filled in.
sub sql
{
	my ($text, @values) = @_;
	my $filled = $text =~ s/'([^']*)'|(<\w>)|([?])/
		defined $1 ? literal(named($1)) : $2 ? named($2) : literal(shift @values)/gerx;

	return user_sql($node, named('SET ROLE <o>; SET search_path = <s>; ') . $filled);
}

sub define
{
	my ($model, $query, $config) = @_;

	return sql('SELECT incr.create_model(?, ?, config => ?)',
		named("<$model>"), named($query), $json->encode(named_deeply($config)));
}

my %EXTRAS = (
	indexes => [ { columns => [ '<v>', 'abs(<k>)' ], where => '<v> > 0', include => ['<w>'] } ],
	constraints => ['CONSTRAINT <c> CHECK (<v> >= 0)'],
	cluster_by => '<v>',
	columns => { '<v>' => 'about <v>' },
	grants => { select => ['<r>'] },
	run_by => ['<r>'],
	tags => ['<g>'],
	concurrency_group => '<g>');
my %MODELS = (
	A => [ 'TABLE <e>', { strategy => 'view' } ],
	B => [ 'TABLE <A>', { strategy => 'ephemeral' } ],
	C => [ 'TABLE <B>', { event_time => '<t>', unique_key => '<k>', partition_size => 'day', %EXTRAS } ],
	D => [ 'TABLE <e>', { event_time => '<t>', filter_sources => { '<s>.<e>' => { event_time => '<t>' } } } ],
	E => [ 'TABLE <C>', { unique_key => '<k>, <w>', partition_by => '<w>', keep_previous => '1 day', %EXTRAS } ],
	F => [ 'TABLE <C>', { slice_by => ['<k>'] } ],
	G => [ 'TABLE <C>', { strategy => 'materialized_view', unique_key => '<k>' } ],
	H => [ 'TABLE <e>', { unique_key => '<k>', watermark => '<v>', dedup_order_by => '<v> DESC',
		merge_update_columns => '<v>, <t>, <w>', delete_when => '<v> < 0',
		incremental_predicates => ['<v> >= 0'], hard_deletes => 'delete' } ],
	I => [ 'TABLE <e>', { strategy => 'delete+insert', unique_key => '<k>', watermark => '<v>' } ],
	J => [ 'TABLE <e>', { strategy => 'insert_overwrite', watermark => '<v>',
		partition_by => { field => '<k>', interval => 3 } } ],
	K => [ 'SELECT <k>, <w> FROM <e>', { watermark => '<k>' } ],
	L => [ 'TABLE <e>', { strategy => 'snapshot', unique_key => '<k>', check_cols => '<v>',
		snapshot_meta_column_names => { valid_from => '<f>', valid_to => '<u>' } } ]);

sub all_right
{
	my ($when) = @_;
	my %queries = (C => 'TABLE <e>', L => 'SELECT * FROM <L> WHERE <u> IS NOT NULL UNION ALL '
		  . 'SELECT e.*, <f>, <u> FROM <e> e LEFT JOIN <L> l ON l.<k> = e.<k> AND <u> IS NULL');
	my @checks = map { "SELECT public.oracle('<$_>', " . ($queries{$_} ? "'$queries{$_}'" : 'NULL') . ');' }
	  grep { $_ ne 'B' } sort keys %MODELS;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(sql("@checks"), join("\n", (0) x @checks), "every model is right $when");
}

sub build_and_change
{
	$node->safe_psql('postgres', named(<<'END'));
CREATE ROLE <o> ROLE regress_incr_user;
CREATE ROLE <r> ROLE regress_incr_user;
GRANT CREATE ON DATABASE postgres TO <o>;
CREATE SCHEMA <s> AUTHORIZATION <o>;
GRANT USAGE ON SCHEMA <s> TO <r>;
END
	sql(<<'END');
CREATE TABLE <e> AS SELECT n AS <k>, date '2025-01-01' + n % 3 AS <t>, n AS <v>, '<w>' || n % 2 AS <w>
FROM generate_series(1, 6) n;
CREATE INDEX ON <e> (<t>);
END
	define($_, @{ $MODELS{$_} }) for sort keys %MODELS;
	sql('SELECT incr.run(threads => 2)');
	all_right('at first');

	sql(<<'END');
UPDATE <e> SET <v> = 10, <t> = '2025-01-09' WHERE <k> = 1;
INSERT INTO <e> VALUES (7, NULL, 11, NULL);
SELECT incr.plan(model), incr.explain(model) FROM incr.models;
SELECT incr.run(threads => 2);
END
	all_right('after a change');
	is(sql('SELECT DISTINCT status FROM incr.run()'), 'noop', 'and then there is nothing to do');

	sql(<<'END');
SELECT incr.run_model('<C>', full_refresh => true);
SELECT incr.backfill('<s>.<C>', '2025-01-01', '2025-01-03', cascade => true);
SELECT incr.invalidate('<D>');
SELECT incr.create_model(model, query || ' UNION ALL TABLE <C> LIMIT 7', config => config)
FROM incr.models WHERE model = '<E>';
SELECT incr.run();
SELECT incr.rollback('<E>');
SELECT incr.run();
END
	all_right('after rebuilds and a rollback');
	return;
}

sub select_and_inspect
{
	is(sql(q{SELECT incr.ls('tag:<g>', '+<C>')}), named('<E>'), 'selectors take the names');
	is(sql(q{SELECT count(*) FROM incr.ls('source:<s>.<e>+1,<s>.*')}), 7, 'also of sources and schemas');
	is(sql(q{SELECT incr.save_selector('<z>', '<C>+'); SELECT count(*) FROM incr.ls('selector:<z>')}),
		"\n4", 'and of saved selectors');
	is(sql(q{SET ROLE <r>; SELECT count(*) FROM incr.run(); SELECT count(*) FROM <C>}),
		"2\n7", 'run_by and grants reach the role');
	is(sql(q{SELECT bool_and(ok) FROM incr.models, incr.verify(model) WHERE model NOT IN ('<A>', '<B>')}),
		't', 'verify agrees');
	is(sql('SELECT count(*) FROM incr.read(NULL::<B>)'), 7, 'read gives the rows');
	is(sql(q{SELECT incr.definition() \gexec}), join("\n", ('unchanged') x keys %MODELS),
		'definition gives the same models');
	is(scalar(() = sql('SELECT incr.graph()') =~ /-->/g), scalar keys %MODELS, 'the graph has each edge');

	sql(<<'END');
SELECT set_config('incr.sandbox', '<x>', false);
SELECT incr.create_model('<C>', 'SELECT * FROM <e> WHERE <k> > 2');
SELECT incr.create_model('<F>', 'TABLE <s>.<C>');
SELECT incr.run();
END
	is(sql('SELECT count(*) FROM <x>.<F>; DROP SCHEMA <x> CASCADE'), 5, 'a sandbox reads its own parent');
	return;
}

for my $kind (sort keys %STEMS)
{
	subtest $kind => sub {
		$stem = $STEMS{$kind};
		build_and_change();
		select_and_inspect();

		my $dump = $node->basedir . '/dump';
		$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'a dump is taken');
		$node->safe_psql('postgres', named('DROP SCHEMA <s> CASCADE; DROP EXTENSION incrmodel CASCADE'));
		$node->command_ok([ 'pg_restore', '--clean', '--if-exists', '--dbname=postgres', $dump ], 'and restored');
		sql('UPDATE <e> SET <v> = 20 WHERE <k> = 2; SELECT incr.run()');
		all_right('after that');

		sql("SELECT incr.drop_model('<$_>')") for reverse sort keys %MODELS;
		is($node->safe_psql('postgres', q{SELECT count(*) FROM pg_trigger WHERE tgname <> 'protect'}), 0, 'drops leave no trigger');
	};
}

done_testing();
