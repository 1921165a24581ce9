# the first build of a daily fact, with its index
use strict;
use warnings;

use Bench       qw(contest enter slow_rounds);
use Bench::Shop qw(copy_fact create_fact_model fact_query model_run);

sub first_build
{
	my ($name, $model, $threads) = @_;

	return {
		name   => $name,
		kind   => 'incrmodel',
		table  => $model,
		before => "SELECT incr.drop_model('$model') WHERE to_regclass('$model') IS NOT NULL",
		run    => create_fact_model($model) . model_run($model, 0, $threads),
	};
}

my $by_hand = {
	name   => 'CREATE TABLE AS, index, ANALYZE',
	kind   => 'hand',
	table  => 'by_hand',
	before => 'DROP TABLE IF EXISTS by_hand',
	run    => copy_fact('by_hand'),
};

contest(
	title      => 'B1: fact, first build',
	query      => fact_query(),
	rounds     => slow_rounds(),
	against    => 'hand',
	target     => 1.4,
	goal       => 0.75,
	contenders => [
		enter(first_build('incrmodel', 'fact', 1), first_build('incrmodel, 2 threads', 'fact2', 2), $by_hand)
	]);
