# a delete+insert that replaces a third of 3,000,000 rows
use strict;
use warnings;

use Bench qw(contest scale sql);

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

contest(
	title  => "replace: a third of $rows keys change",
	query  => 'TABLE feed',
	change => sub {
		my ($round) = @_;

		return "UPDATE feed SET version = $round + 2 WHERE id % 3 = 1; VACUUM ANALYZE feed, replaced;";
	},
	baselines => [
		{
			name   => 'CREATE TABLE AS, index',
			table  => 'rebuilt',
			before => 'DROP TABLE IF EXISTS rebuilt;',
			run    => 'CREATE TABLE rebuilt AS TABLE feed; CREATE INDEX ON rebuilt (id);'
		}
	],
	ours => [ { name => 'incrmodel', table => 'replaced', run => "SELECT incr.run_model('replaced');" } ]);
