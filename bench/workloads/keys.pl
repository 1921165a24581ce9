# the memory of a run with 10,000,000 changed keys, against work_mem and a tenth as many
use strict;
use warnings;

use Bench qw(contest enter scale sql);

my $WORK_MEM_MB = 16;

my $most = int(10_000_000 * scale());

# Every row's key is noted, and a tenth of them then differ.  The pages have room for the update.
sub changed_keys
{
	my ($kind, $count) = @_;
	my ($source, $model) = ("accounts_$count", "balances_$count");
	my $query = "SELECT id, balance / 10 AS tens FROM $source";

	return {
		name  => "incrmodel, $count keys",
		kind  => $kind,
		table => $model,
		query => $query,
		setup => <<"END",
			CREATE TABLE $source WITH (fillfactor = 45) AS
			SELECT id, id AS balance FROM generate_series(1, $count) id;
			ALTER TABLE $source ADD PRIMARY KEY (id);
			ANALYZE $source;
			SELECT incr.create_model('$model', '$query', unique_key => 'id');
			SELECT incr.run_model('$model');
			SET incr.max_queue_size = '1GB';
			UPDATE $source SET balance = balance + 1;
END
		run   => "SELECT updated FROM incr.run_model('$model')",
		reply => int(($count + 1) / 10),
	};
}

sql("ALTER DATABASE bench SET work_mem = '${WORK_MEM_MB}MB'");

my $result = contest(
	title      => "keys: all change, work_mem ${WORK_MEM_MB}MB",
	rounds     => 1,
	contenders => [ enter(changed_keys('incrmodel', $most), changed_keys('control', int($most / 10))) ]);

printf "  %s: %.1f times work_mem\n", $_->{name}, $_->{memory} / ($WORK_MEM_MB * 2**20)
  for @{ $result->{contenders} };
