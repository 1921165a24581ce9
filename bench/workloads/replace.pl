# a delete+insert that replaces a third of 3,000,000 rows
use strict;
use warnings;

use Bench qw(contest enter scale slow_rounds sql);

my $rows = int(3_000_000 * scale());

sub create_model
{
	my ($name) = @_;

	return <<"END";
		SELECT incr.create_model('$name', 'TABLE feed', 'delete+insert', 'id', watermark => 'version',
		                         config => '{"track_changes": false}');
END
}

sql(<<"END");
	CREATE TABLE feed AS SELECT i AS id, 0 AS version, md5(i::text) AS payload FROM generate_series(1, $rows) i;
	CREATE INDEX ON feed (version);
	ANALYZE feed;
	${\create_model('replaced')}
	UPDATE feed SET version = 1 WHERE id = 1;
	SELECT incr.run_model('replaced');
END

my $incrmodel =
  { name => 'incrmodel', kind => 'incrmodel', table => 'replaced', run => q{SELECT incr.run_model('replaced')} };
my $by_hand = {
	name   => 'CREATE TABLE AS, index',
	kind   => 'hand',
	table  => 'rebuilt',
	before => 'DROP TABLE IF EXISTS rebuilt',
	run    => 'CREATE TABLE rebuilt AS TABLE feed; CREATE INDEX ON rebuilt (id)'
};
my $dbt = {
	name  => 'dbt delete+insert',
	kind  => 'dbt',
	table => 'by_dbt',
	setup => 'CREATE TABLE by_dbt AS TABLE feed; CREATE INDEX ON by_dbt (id)',
	run   => <<'END',
		BEGIN;
		CREATE TEMPORARY TABLE staged ON COMMIT DROP AS
		SELECT * FROM feed WHERE version > (SELECT max(version) FROM by_dbt);
		DELETE FROM by_dbt WHERE id IN (SELECT DISTINCT id FROM staged);
		INSERT INTO by_dbt SELECT * FROM staged;
		COMMIT
END
};
my $anew = {
	name   => 'incrmodel, built again',
	kind   => 'control',
	table  => 'anew',
	before => q{SELECT incr.drop_model('anew') WHERE to_regclass('anew') IS NOT NULL},
	run    => create_model('anew') . q{SELECT incr.run_model('anew')},
};
my @contenders = enter($incrmodel, $by_hand, $dbt, $anew);

contest(
	title      => "replace: a third of $rows keys",
	query      => 'TABLE feed',
	change     => sub { my ($round) = @_; "UPDATE feed SET version = $round + 2 WHERE id % 3 = 1" },
	tidy       => 'VACUUM ANALYZE ' . join(', ', 'feed, replaced', grep { $_ eq 'by_dbt' } map { $_->{table} } @contenders),
	rounds     => slow_rounds(),
	against    => 'hand',
	contenders => \@contenders);
