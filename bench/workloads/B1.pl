# the first build of a daily fact, with its index
use strict;
use warnings;

use Bench       qw(contest);
use Bench::Shop qw(copy_fact create_fact_model fact_query model_run);

sub first_build
{
	my ($name, $model, $threads) = @_;

	return {
		name   => $name,
		table  => $model,
		before => "SELECT incr.drop_model('$model') WHERE to_regclass('$model') IS NOT NULL",
		run    => create_fact_model($model) . model_run($model, 0, $threads),
	};
}

contest(
	title     => 'B1: first build of the daily fact',
	query     => fact_query(),
	baselines => [
		{
			name   => 'CREATE TABLE AS, index, ANALYZE',
			table  => 'by_hand',
			before => 'DROP TABLE IF EXISTS by_hand',
			run    => copy_fact('by_hand'),
		}
	],
	ours => [ first_build('incrmodel', 'fact', 1), first_build('incrmodel, 2 threads', 'fact2', 2) ]);
