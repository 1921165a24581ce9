# What test/t/random_faults.t does to the zoo: the work that is disturbed, and what races it.  Each
# entry gives a random script for one model.
package IncrFaults;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(pick any_model work_on racer_script racers);

my @BATCHED = qw(facts daily ranked);
my @HISTORIES = qw(merged appended replaced overwritten);
my @MODELS = (@BATCHED, @BATCHED, @HISTORIES, qw(staged inlined by_key by_key total cached versions));

sub pick
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

sub any_model
{
	return pick(@MODELS);
}

sub threads
{
	return 'threads => ' . pick(1, 1, 2, 3);
}

sub run
{
	my ($model) = @_;
	return sprintf "SELECT incr.run('%s', %s);\n", pick($model, "$model+", "+$model", q{*}), threads();
}

sub refresh
{
	my ($model) = @_;

	return run($model) if $model eq 'versions';
	return sprintf "SELECT incr.run_model('$model', full_refresh => true, %s);\n", threads();
}

sub backfill
{
	my ($model) = @_;

	return "SELECT incr.backfill('$model');\n" if grep { $_ eq $model } @HISTORIES;
	return "SELECT incr.invalidate('$model');\n" . run($model) if !grep { $_ eq $model } @BATCHED;
	return sprintf "SELECT incr.backfill('$model', '2025-01-%d', '2025-02-0%d', %s, cascade => %s);\n",
	  pick(30, 31), pick(1, 3), threads(), pick(qw(true false));
}

sub redefine
{
	my ($model) = @_;
	return sprintf "SELECT define('$model', %d);\nSELECT incr.run_model('$model', %s);\n", rand 60,
	  threads();
}

sub drop
{
	my ($model) = @_;

	return pick("SELECT incr.drop_model('$model', cascade => true);\n", <<"END");
SELECT format('DROP %s $model CASCADE',
              CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END)
FROM pg_class WHERE oid = '$model'::regclass \\gexec
END
}

sub first_build
{
	my ($model) = @_;
	return drop($model) . "SELECT define_missing();\n" . run($model);
}

my @DDL = (
	'ALTER TABLE ev ADD spare integer DEFAULT 1; ALTER TABLE ev DROP spare',
	'ALTER TABLE ev ALTER w TYPE bigint',
	'ALTER TABLE ev ALTER w TYPE integer USING w + 1',
	'ALTER TABLE ev DISABLE TRIGGER USER; UPDATE ev SET v = v + 1 WHERE k = 1; '
	  . 'ALTER TABLE ev ENABLE TRIGGER USER',
	'ALTER TABLE ev DETACH PARTITION ev_early; UPDATE ev_early SET v = v + 1; '
	  . q{ALTER TABLE ev ATTACH PARTITION ev_early FOR VALUES FROM ('2025-01-01') TO ('2025-02-01')},
	'LOCK ev; CREATE TEMPORARY TABLE kept AS SELECT * FROM ev_late WHERE k <> 2; TRUNCATE ev_late; '
	  . 'INSERT INTO ev_late TABLE kept',
	q{LOCK dim; CREATE TABLE reloaded AS SELECT k, md5(name) AS name FROM dim; DROP TABLE dim; }
	  . 'ALTER TABLE reloaded RENAME TO dim',
	q{SELECT format('DROP TRIGGER %I ON dim', tgname) FROM pg_trigger WHERE tgrelid = 'dim'::regclass \gexec}
	  . "\nUPDATE dim SET name = md5(name) WHERE k = 4",
	'CREATE INDEX passing ON item (seq); DROP INDEX passing',
	'ALTER TABLE log RENAME TO away; ALTER TABLE away RENAME TO log');

sub ddl
{
	return pick((map { "BEGIN; $_; COMMIT;\n" } @DDL), map { "VACUUM FULL $_;\n" } qw(ev dim));
}

# Takes two tables, in an order that may deadlock with a run.
sub hold_tables
{
	my ($model) = @_;
	my @tables = (pick(qw(ev dim item log)), $model =~ /cached|inlined/ ? 'facts' : $model);

	return sprintf "BEGIN; LOCK %s; SELECT pg_sleep(0.05); LOCK %s; SELECT pg_sleep(%.2f); COMMIT;\n",
	  (rand() < 0.5 ? @tables : reverse @tables), rand 0.5;
}

sub inspect
{
	my ($model) = @_;

	return <<"END" x 3;
SELECT * FROM incr.status;
SELECT * FROM incr.dependencies;
SELECT incr.ls('state:modified');
SELECT * FROM incr.plan('$model');
SELECT * FROM incr.explain('$model');
SELECT * FROM incr.test('$model');
END
}

my %RACERS = (
	'an inspection' => \&inspect,
	'a repair or a rollback' => sub {
		return pick("SELECT incr.verify('@_', repair => true);\n", "SELECT incr.rollback('@_');\n");
	},
	'a second run' => sub { return pick(\&run, \&refresh)->(@_) },
	'an inline run' => sub { return "BEGIN;\n" . run(@_) . pick('COMMIT', 'ROLLBACK') . ";\n" },
	'a backfill' => \&backfill,
	'a redefinition' => \&redefine,
	'a drop' => \&drop,
	'DDL on a source' => \&ddl,
	'held tables' => \&hold_tables);

sub racers
{
	my @names = sort keys %RACERS;
	return @names;
}

sub racer_script
{
	my ($racer, $model) = @_;
	return $RACERS{$racer}->($model);
}

# work_on(MODEL, TIMES): one kind of work, so many times over.
sub work_on
{
	my ($model, $times) = @_;
	my $work = pick(\&run, \&refresh, \&backfill, \&redefine, \&redefine, \&first_build);

	return map { $work->($model) } 1 .. $times;
}

1;
