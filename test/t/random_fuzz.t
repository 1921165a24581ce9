# Mutated selectors, options, pieces of SQL, times, schedules and dbt manifests, and graphs with
# cycles, are accepted or refused, and never crash the server or raise an internal error.
#
# INCR_FUZZ_CASES sets how many inputs of each kind are tried, and INCR_FUZZ_SEED the seed.  A failure
# prints a statement, which repeats it after test/fuzz/inputs.sql.
use strict;
use warnings;

use Encode qw(encode_utf8);
use FindBin qw($RealBin);
use IncrMutate qw(pick mutated_text mutated_json escaping_sql stretched_sql);
use IncrTest qw(start_node user_sql pg_cron_is_installed $USER);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $count = $ENV{INCR_FUZZ_CASES} // 300;
my $seed = $ENV{INCR_FUZZ_SEED} // 1;

my @SELECTORS = (
	qw(daily fuzz.by_id * by_* fuzz.* [a-d]ail? +by_id 2+by_id+1 @daily tag:night* source:fuzz+
	  source:fuzz.events+1 config.strategy:keyed config.labels.team:bi state:modified state:stale+
	  state:new state:orphaned result:success selector:saved), '"Odd Name"', 'daily+,+by_id log');
my @CRONS = ('5 * * * *', '*/15 0-6,22 1 jan-mar mon-fri', '0 0 31 2 7', '@daily', '@reboot', '30 seconds');
my @TIMES = (
	qw(2026-01-31 20260131 2026-01-31T06:30:00.5Z 0001-01-01 9999-12-31 today -infinity 1769817600),
	'2026-03-08 02:30', '2026-02-01 00:00 Europe/Paris', '2026-02-01 00:00+05:45', 'Jan 31 2026');
my @TIME_TYPES = (q{}, q{}, q{}, qw(::text ::date ::timestamp ::timestamptz ::numeric ::interval ::jsonb));
my @TIME_CALLS = (
	q{backfill('daily', %s, '2026-02-02')}, q{backfill('daily', '2026-01-30', %s, cascade => true)},
	q{plan('daily', false, %s)}, q{invalidate('daily', %s), incr.run('daily')},
	q{verify('daily', NULL, %s)}, q{verify('log', %s)}, q{backfill('log', %s, 5)},
	q{timeline('daily', %s)}, q{timeline('daily', NULL, %s)}, q{test('daily', %s)},
	q{run(as_of => %s)}, q{create_model('m', 'TABLE events', event_time => 'at', begin => %s), incr.run('m')},
	q{create_model('m', 'TABLE events', event_time => 'at', config => '{"track_changes": false}'),}
	  . q{ incr.run('m'), incr.run('m', as_of => %s)});
my @SCHEDULE_OPTIONS = map { decode_json($_) } (
	'{"exclude": "log", "full_refresh": true, "vars": {"a": 1}, "as_of": "today", "threads": 2}',
	'{"command": "backfill", "event_time_start": "2026-01-30", "event_time_end": "today", "cascade": true}',
	'{"command": "verify", "repair": true, "on_error": "return"}',
	'{"command": "test", "event_time_start": "yesterday"}');

# Each place that takes SQL: some text that is good there, and options in which it stands for "?".
my @PIECES = (
	[ 'id > 2', '{"strategy": "merge", "unique_key": "id", "delete_when": "?"}' ],
	[ 'id > 2', '{"strategy": "merge", "unique_key": "id", "incremental_predicates": ["true", "?"]}' ],
	[ 'id > 2', '{"strategy": "delete+insert", "unique_key": "id", "incremental_predicates": "?"}' ],
	[ 'id', '{"unique_key": "status", "dedup_order_by": "?"}' ],
	[ 'id', '{"strategy": "merge", "unique_key": "status", "dedup_order_by": ["?", "at"]}' ],
	[ 'id > 2', '{"tests": {"not_null": "id", "where": "?"}}' ],
	[ 'id > 2', '{"event_time": "at", "tests": {"row_count": {"max": 100}, "where": "?"}}' ],
	[ 'id > 2', '{"strategy": "view", "tests": {"unique": "id", "where": "?"}}' ],
	[ 'SELECT FROM slice WHERE id = 0', '{"tests": {"sql": "?"}}' ],
	[ 'id > 2', '{"indexes": {"columns": "id", "where": "?"}}' ],
	[ 'lower(status)', '{"indexes": {"columns": ["id", "?"]}}' ],
	[ 'CHECK (id IS NOT NULL)', '{"constraints": "?"}' ],
	[ 'SELECT true', '{"ready_when": "?"}' ],
	[ 'SELECT true', '{"pre_hook": "?"}' ],
	[ 'SELECT * FROM events WHERE id > 3', '{"strategy": "append", "incremental_query": "?"}' ]);
my @CONFIGS = @{ decode_json(slurp_file("$RealBin/../fuzz/configs.json")) };
my @MANIFESTS = map { decode_json(slurp_file("$RealBin/../dbt/$_.json")) } qw(manifest incremental_manifest);

# No schedule is ever committed, so no job runs.
my $node = start_node('fuzz', 'jit = off', 'log_statement = none',
	pg_cron_is_installed() ? ("shared_preload_libraries = 'pg_cron'") : ());
user_sql($node, slurp_file("$RealBin/../fuzz/inputs.sql"));
user_sql($node, 'CREATE SCHEMA dbt; SET search_path = dbt;' . slurp_file("$RealBin/../dbt/sources.sql"));

sub literal
{
	my ($text) = @_;

	return q{'} . $text =~ s/'/''/gr . q{'};
}

sub json_literal
{
	my ($value) = @_;

	return literal(JSON::PP->new->canonical->allow_nonref->encode($value));
}

sub some_text
{
	my @examples = @_;

	return literal(mutated_text(pick(@examples), @examples));
}

sub some_json
{
	my @examples = @_;

	return json_literal(mutated_json(pick(@examples), @examples));
}

# Options that are each good may still be bad together.
sub some_config
{
	return some_json(@CONFIGS) if rand() < 0.7;
	return json_literal({ map { %{ pick(@CONFIGS) } } 1 .. pick(2, 3) });
}

# The manifests of one node and its tests, since a whole project is slow to import.
sub some_manifests
{
	my $nodes = $MANIFESTS[0]{nodes};
	my $id = pick(grep { !/^test[.]/ } sort keys %$nodes);
	my @ids = ($id, grep { ($nodes->{$_}{attached_node} // q{}) eq $id } sort keys %$nodes);
	my @pair = map { +{ metadata => $_->{metadata}, nodes => { %{ $_->{nodes} }{@ids} } } } @MANIFESTS;
	my $chosen = pick(0, 0, 1);

	$pair[$chosen] = mutated_json($pair[$chosen], @CONFIGS) for 1 .. 3;
	return join ', ', map { json_literal($_) } @pair;
}

# Any nodes of a manifest may read each other, and be ephemeral.
sub some_tangled_manifest
{
	my $nodes = $MANIFESTS[0]{nodes};
	my @ids = map { pick(sort keys %$nodes) } 1 .. 3;
	my %tangled = map {
		$_ => {
			%{ $nodes->{$_} },
			depends_on => { nodes => [ map { pick(@ids) } 1 .. pick(0, 1, 2) ] },
			config => { %{ $nodes->{$_}{config} }, rand() < 0.5 ? (materialized => 'ephemeral') : () }
		}
	} @ids;

	return json_literal({ %{ $MANIFESTS[0] }{qw(metadata sources)}, nodes => \%tangled });
}

sub some_piece
{
	my ($text, $options) = @{ pick(@PIECES) };
	my $escapes = rand() < 0.5;
	my $json = JSON::PP->new->allow_nonref->encode($escapes ? escaping_sql($text) : stretched_sql($text));

	return sprintf 'CALL use_piece(%s, escapes => %s, early => %s)', literal($options =~ s/"[?]"/$json/r),
	  $escapes ? 'true' : 'false', pick(qw(true false));
}

sub some_definition
{
	my ($name, @names) = @_;
	my $config = { tests => { relationships => 'id', to => pick(@names), severity => 'warn' } };

	return sprintf q{SELECT incr.create_model('%s', 'TABLE %s', '%s', config => %s);}, $name,
	  pick('events', pick(@names)), pick(qw(table view ephemeral materialized_view append)), json_literal($config);
}

# Three models that each read, and are tested against, any of the three; and then a change of one.
sub some_graph
{
	my @names = qw(g1 g2 g3);
	my $definitions = join q{ }, map { some_definition($_, @names) } @names;

	return 'CALL use_graph(' . literal($definitions) . ', ' . literal(some_definition(pick(@names), @names)) . ')';
}

sub fuzz
{
	my ($kind, $make_statement, $share) = @_;
	my $cases = $count * ($share // 1);

	srand $seed;
	my $script = join "\n", 'SET search_path = fuzz; SET client_min_messages = error;',
	  map { 'SELECT try_call(' . literal($make_statement->()) . ');' } 1 .. $cases;
	my @lines = split /\n/, user_sql($node, "\\encoding UTF8\n" . encode_utf8($script));
	my $accepted = grep { $_ eq 'accepted' } @lines;
	my $refused = grep { /^refused / } @lines;

	is(join("\n", grep { !/^(accepted$|refused )/ } @lines), q{}, "$kind, seed $seed");
	ok($accepted > $cases / 50 && $refused > $cases / 50, "$accepted were accepted and $refused refused");
	return;
}

is(user_sql($node, 'SET search_path = fuzz; SELECT DISTINCT try_call(format($$CALL use_config(%L)$$, c))'
		  . ' FROM jsonb_array_elements(' . json_literal(\@CONFIGS) . ') c'),
	'accepted', 'the options work before they are mutated');

fuzz('selectors', sub { 'CALL use_selector(' . some_text(@SELECTORS) . ')' });
fuzz('options', sub { 'CALL ' . pick(qw(use_config use_change)) . '(' . some_config() . ')' });
fuzz('options of a model that comes before its source', sub { 'CALL use_early(' . some_config() . ')' }, 1 / 2);
fuzz('pieces of SQL', \&some_piece);
fuzz('graphs', \&some_graph, 1 / 5);
fuzz('times', sub { sprintf 'SELECT incr.' . pick(@TIME_CALLS), some_text(@TIMES) . pick(@TIME_TYPES) });
fuzz('manifests', sub { 'CALL use_manifests(' . some_manifests() . ')' });
fuzz('graphs in manifests', sub { 'CALL use_nodes(' . some_tangled_manifest() . ')' }, 1 / 5);

SKIP:
{
	skip 'pg_cron is not installed', 4 if !pg_cron_is_installed();
	$node->safe_psql('postgres', "CREATE EXTENSION pg_cron; GRANT USAGE ON SCHEMA cron TO $USER");
	fuzz('cron expressions', sub { 'CALL use_cron(' . some_text(@CRONS) . ')' });
	fuzz('options of schedules', sub { 'CALL use_schedule_options(' . some_json(@SCHEDULE_OPTIONS) . ')' });
}

done_testing();
