# a daily rollup, after 50 old rows and after a new day
use strict;
use warnings;

use Bench       qw(contest sql);
use Bench::Shop qw(add_day model_run refresh rollup_query update_old_rows);

my $query = rollup_query();

sql("CREATE MATERIALIZED VIEW refreshed AS $query");
sql("SELECT incr.create_model('daily', \$\$ $query \$\$, event_time => 'day')");
sql(model_run('daily', 0));

my %rollup = (query => $query, as_speedup => 1, baselines => [ refresh('refreshed') ]);

contest(
	%rollup,
	title  => 'B4: the daily rollup, 50 rows updated 30 days back',
	change => \&update_old_rows,
	ours   => [ { name => 'incrmodel', table => 'daily', run => model_run('daily', 0) } ]);

contest(
	%rollup,
	title  => 'B4: the daily rollup, one new day',
	change => \&add_day,
	ours => [ { name => 'incrmodel', table => 'daily', run => sub { model_run('daily', shift) } } ]);
