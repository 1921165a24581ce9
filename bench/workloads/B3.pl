# 50 rows of the daily fact, updated 30 days back
use strict;
use warnings;

use Bench       qw(contest sql);
use Bench::Shop qw(copy_fact create_fact_model dbt_merge fact_query model_run update_old_rows);

sql(copy_fact('merged') . create_fact_model('fact') . model_run('fact', 0));

contest(
	title      => 'B3: 50 rows of the daily fact, updated 30 days back',
	query      => fact_query(),
	change     => \&update_old_rows,
	as_speedup => 1,
	baselines  =>
	  [ { name => 'dbt MERGE of that day', table => 'merged', run => dbt_merge('merged', -30, -29) } ],
	ours => [ { name => 'incrmodel', table => 'fact', run => model_run('fact', 0) } ]);
