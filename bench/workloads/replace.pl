# a delete+insert that replaces a third of 3,000,000 rows
use strict;
use warnings;

use Bench qw(contest enter scale slow_rounds sql);

my $rows = int(3_000_000 * scale());

sql(<<"END");
	CREATE TABLE feed AS SELECT i AS id, 0 AS version, md5(i::text) AS payload FROM generate_series(1, $rows) i;
	CREATE INDEX ON feed (version);
	ANALYZE feed;
	SELECT incr.create_model('replaced', 'TABLE feed', 'delete+insert', 'id', watermark => 'version',
	                         config => '{"track_changes": false}');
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

contest(
	title      => "replace: a third of $rows keys",
	query      => 'TABLE feed',
	change     => sub { my ($round) = @_; "UPDATE feed SET version = $round + 2 WHERE id % 3 = 1" },
	tidy       => 'VACUUM ANALYZE feed, replaced',
	rounds     => slow_rounds(),
	against    => 'hand',
	contenders => [ enter($incrmodel, $by_hand) ]);
