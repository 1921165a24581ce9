# Random queries, of any depth.  Query.pm says what is known of each.
package Differential::Shapes;

use strict;
use warnings;

use Differential::Patterns;
use Differential::Query qw(sliceable flags keeping row_by_row from wider_time some_columns reaches
  partitioned);
use Differential::Random qw(pick chance);

my @SLICEABLE = sliceable();

sub new
{
	my ($class, $world, $prefix) = @_;

	return bless { world => $world, prefix => $prefix, names => 0, views => [] }, $class;
}

# Two columns that can be compared.
sub column_pair
{
	return chance(0.2) ? qw(ts ts) : (pick(qw(k k j)), pick(qw(k k j)));
}

sub table
{
	my ($self, $table) = @_;

	$table //= $self->{world}->any_table;
	return {
		name => $table->{name},
		sql => "SELECT k, j, ts, v FROM $table->{name}",
		time => $table->{time},
		bounded => flags(sub { 1 }),
		plain => flags(sub { 1 }),
		single => 1,
		$table->{numbered} ? (unique => ['j']) : ()
	};
}

sub filter
{
	my ($self, $input) = @_;
	my $condition = pick('v <> 3', 'v > 1 OR v IS NULL', 'k IS NOT NULL', 'k <> j', 'k = j OR v < 6');

	return row_by_row('SELECT k, j, ts, v FROM ' . from($input, 'a') . " WHERE $condition", $input);
}

sub time_function
{
	my ($self, $type) = @_;
	my $zone = pick($self->{world}{zone}, $self->{world}{zone}, 'Asia/Tokyo', 'EST');
	my $unit = pick(qw(minute hour hour day day day week month quarter year));
	my $span = pick('1 day', '90 minutes', '1 month', '1 month 1 day 1 hour', '1 year');
	my $timed = $type eq 'date' ? 'timestamp' : $type;
	my $zoned = $type eq 'timestamptz' ? 'timestamp' : 'timestamptz';

	return @{
		pick(
			[ "date_trunc('$unit', ts)", $type eq 'date' ? 'timestamptz' : $type ],
			[ "date_trunc('$unit', ts::timestamptz, '$zone')", 'timestamptz' ],
			[ "date_bin('7 hours', ts::$timed, '2001-01-01 00:20')", $timed ],
			[ 'ts::date', 'date' ],
			[ 'date(ts) + 2', 'date' ],
			[ 'ts::timestamp', 'timestamp' ],
			[ 'ts::timestamptz(0)', 'timestamptz' ],
			[ "ts::$timed AT TIME ZONE '$zone'", $zoned ],
			[ "ts::$timed AT TIME ZONE interval '-03:30'", $zoned ],
			[ "ts + interval '$span'", $timed ],
			[ "ts - interval '$span'", $timed ])
	};
}

sub move_time
{
	my ($self, $input) = @_;
	my ($expr, $type) = $self->time_function($input->{time});
	my $result = row_by_row("SELECT k, j, $expr AS ts, v FROM " . from($input, 'a'), $input);

	delete $result->{unique} if grep { $_ eq 'ts' } @{ $result->{unique} // [] };
	return { %{$result}, time => $type };
}

sub compute_key
{
	my ($self, $input) = @_;
	my $expr = sprintf pick(@{ $self->{world}{kind}{exprs} }), 'k';

	# Only for some types does lineage know that equal values give equal results.
	my $exact = $self->{world}{kind}{types}[0] !~ /numeric|\[/;
	my @kept = $exact ? @SLICEABLE : qw(j ts);

	return keeping("SELECT $expr AS k, j, ts, v FROM " . from($input, 'a'), $input, \@kept, \@kept);
}

sub default_key
{
	my ($self, $input) = @_;
	my $default = sprintf $self->{world}{kind}{value}, 1;

	return keeping("SELECT coalesce(k, $default) AS k, j, ts, v FROM " . from($input, 'a'),
		$input, [qw(j ts)], [qw(j ts)]);
}

sub grouped
{
	my ($input, $grouping, @columns) = @_;
	my %grouped = map { $_ => 1 } @columns;
	my $list = join ', ', map { $grouped{$_} ? $_ : pick(qw(min max)) . "($_) AS $_" } @SLICEABLE;
	my $value = pick('sum(v)', 'count(*)', 'count(DISTINCT v)', 'max(v)',
		'percentile_disc(0.5) WITHIN GROUP (ORDER BY v)');
	my $having = chance(0.25) ? ' HAVING count(*) > 1' : q{};
	my $sql = "SELECT $list, ($value)::integer AS v FROM " . from($input, 'a');

	return keeping("$sql GROUP BY $grouping$having", $input, \@columns, \@columns);
}

sub group
{
	my ($self, $input) = @_;
	my @columns = some_columns();

	return { %{ grouped($input, join(', ', @columns), @columns) }, unique => \@columns };
}

sub subtotals
{
	my ($self, $input) = @_;
	my ($first, $second) = @{ pick([qw(k j)], [qw(k ts)], [qw(ts k)]) };
	my $grouping = pick("ROLLUP ($first, $second)", "$first, ROLLUP ($second)",
		"CUBE ($first, $second)", "GROUPING SETS ($first, $second)");

	return grouped($input, $grouping, $first, $second);
}

sub distinct
{
	my ($self, $input) = @_;
	my @columns = some_columns();
	my $on = join ', ', @columns;
	my $from = from($input, 'a');

	return keeping("SELECT DISTINCT k, j, ts, v FROM $from", $input, \@SLICEABLE) if chance(0.3);
	return {
		%{ partitioned("SELECT DISTINCT ON ($on) k, j, ts, v FROM $from ORDER BY $on, v, k, j, ts", $input, @columns) },
		unique => \@columns
	};
}

sub window
{
	my ($self, $input) = @_;
	my @columns = chance(0.15) ? () : some_columns();
	my $partition = @columns ? 'PARTITION BY ' . join(', ', @columns) : q{};
	my $value = pick(
		"sum(v) OVER ($partition)",
		"rank() OVER ($partition ORDER BY v)",
		"lag(v) OVER ($partition ORDER BY ts, v, k, j)");

	return partitioned(
		"SELECT k, j, ts, ($value)::integer AS v FROM " . from($input, 'a'), $input, @columns);
}

sub daily_window
{
	my ($self, $input) = @_;
	my $day = pick('ts::date', q{date_trunc('day', ts)});

	return keeping(
		"SELECT k, j, ts, (count(*) OVER (PARTITION BY $day))::integer AS v FROM " . from($input, 'a'),
		$input, []);
}

sub limit
{
	my ($self, $input) = @_;
	my $from = from($input, 'a');

	return keeping("SELECT k, j, ts, v FROM $from OFFSET 0", $input, \@SLICEABLE) if chance(0.4);
	return keeping("SELECT k, j, ts, v FROM $from ORDER BY v, k, j, ts " . pick('LIMIT 5', 'OFFSET 2'),
		$input, []);
}

sub multiply
{
	my ($self, $input) = @_;
	my $from = from($input, 'a');

	return keeping(
		pick(
			"SELECT k, j, ts, unnest(ARRAY[v, 1]) AS v FROM $from",
			"SELECT k, j, ts, n AS v FROM $from, generate_series(1, a.v % 3) n"),
		$input,
		\@SLICEABLE);
}

sub recursion
{
	my ($self, $input) = @_;

	return keeping(
		'WITH RECURSIVE r AS (SELECT k, j, ts, v FROM ' . from($input, 'a')
		  . ' UNION SELECT j, k, ts, v FROM r) SELECT k, j, ts, v FROM r',
		$input, [], []) if $self->{world}{kind}{types}[0] =~ /^(integer|numeric)$/;
	return $input;
}

sub view
{
	my ($self, $input) = @_;
	my $name = "$self->{prefix}_view" . ++$self->{names};
	my $is_barrier = chance(0.15);
	my $option = $is_barrier ? ' WITH (security_barrier)' : q{};

	return $input if $input->{sql} =~ /\bcte\d|run_started_at/;
	push @{ $self->{views} }, "CREATE VIEW $name$option AS $input->{sql};";
	my $result = row_by_row("SELECT k, j, ts, v FROM $name", $input);
	my %hidden = (bounded => {}, plain => {}, outermost => {}, single => 0);

	return { %{$result}, $is_barrier ? %hidden : (), name => $name };
}

sub join_on
{
	my ($self, $left, $right) = @_;
	my $type = pick(qw(INNER INNER LEFT LEFT LEFT RIGHT FULL));
	my %key;
	my %side = (a => $left, b => $right);
	my %other = (a => 'b', b => 'a');
	my %from = map { $_ => pick(qw(a a b)) } @SLICEABLE;

	@key{qw(a b)} = column_pair();
	my $extra = pick((q{}) x 4, ' AND a.v <> b.v', ' AND b.v > 2', ' AND a.j = b.j');
	my $list = join ', ', map { "$from{$_}.$_" } @SLICEABLE;

	# The server cannot plan a full join of two time types that has other conditions too.
	$extra = q{} if $type eq 'FULL' && $key{a} eq 'ts' && $left->{time} ne $right->{time};
	my $where = pick((q{}) x 8, " WHERE b.$key{b} IS NULL", ' WHERE a.v > 0');

	# A second equality may be chosen for the semi-join in place of the first.
	my $certain = $extra !~ /j/ || !grep { !$_->{bounded}{j} } $left, $right;

	return {
		sql => "SELECT $list, coalesce(a.v, 10) + coalesce(b.v, 20) AS v FROM " . from($left, 'a')
		  . " $type JOIN " . from($right, 'b') . " ON a.$key{a} = b.$key{b}$extra$where",
		time => $side{ $from{ts} }{time},
		plain => flags(sub { $side{ $from{ $_[0] } }{plain}{ $_[0] } }),
		bounded => flags(
			sub {
				my ($near, $far) = ($from{ $_[0] }, $other{ $from{ $_[0] } });

				return $certain && reaches($side{$near}, $_[0], $key{$near}, $side{$far}, $key{$far});
			})
	};
}

sub join_using
{
	my ($self, $left, $right) = @_;
	my $type = pick(qw(INNER LEFT RIGHT FULL FULL));
	my $key = $left->{time} eq $right->{time} && chance(0.3) ? 'ts' : 'k';
	my $list = join ', ', map { $_ eq $key ? $_ : "a.$_" } @SLICEABLE;
	my $result = keeping(
		"SELECT $list, coalesce(a.v, 10) + coalesce(b.v, 20) AS v FROM " . from($left, 'a')
		  . " $type JOIN " . from($right, 'b') . " USING ($key)", $left, []);

	$result->{bounded} = flags(sub { reaches($left, $_[0], $key, $right, $key) });
	$result->{plain}{$key} &&= $right->{plain}{$key};
	return $result;
}

# Three inputs in one FROM list, so that joins nest.
sub join_chain
{
	my ($self, $first, $second) = @_;
	my $third = $self->table;
	my @types = map { pick(qw(INNER LEFT LEFT RIGHT FULL)) } 1 .. 2;
	my ($x, $y, $z) = (from($first, 'a'), from($second, 'b'), from($third, 'c'));
	my $joins = pick(
		"$x $types[0] JOIN $y ON a.j = b.k $types[1] JOIN $z ON b.j = c.k",
		"$x $types[0] JOIN ($y $types[1] JOIN $z ON b.j = c.k) ON a.j = b.k",
		"$x, $y, $z WHERE a.j = b.k AND b.j = c.k");
	my $result = keeping("SELECT a.k, c.j, a.ts, a.v + coalesce(b.v, c.v, 5) AS v FROM $joins",
		$first, [], [qw(k ts)]);

	$result->{bounded} =
	  flags(sub { $_[0] ne 'j' && $second->{plain}{j} && reaches($first, $_[0], 'j', $second, 'k') });
	return $result;
}

# Joins whose columns are merged or filled in, of which only some can be traced.
sub join_merged
{
	my ($self, $first, $second) = @_;
	my $default = sprintf $self->{world}{kind}{value}, 2;
	my @types = map { pick(qw(INNER LEFT RIGHT FULL FULL)) } 1 .. 2;
	my ($x, $y, $z) = (from($first, 'a'), from($second, 'b'), from($self->table, 'c'));
	my $key = pick('coalesce(a.k, b.k, c.k)', 'coalesce(b.k, a.k)', 'coalesce(a.k, b.j)', 'a.k', 'c.k');
	my $link = pick('coalesce(a.k, b.k)', 'coalesce(a.k, b.k)', "coalesce(b.j, $default)");

	return keeping(
		"SELECT $key AS k, coalesce(a.j, b.j) AS j, a.ts, coalesce(a.v, b.v, 1) + coalesce(c.v, 10) AS v"
		  . " FROM $x $types[0] JOIN $y ON a.k = b.k $types[1] JOIN $z ON $link = c.k",
		$first, [], []);
}

# Each operand has a constant of its own in the place of j.
sub tagged_union
{
	my ($self, @inputs) = @_;
	my $kind = $self->{world}{kind};
	my @operands = map {
		sprintf "SELECT k, $kind->{value}::$kind->{types}[0] AS j, ts, v FROM %s", $_ + 1,
		  from($inputs[$_], 'a')
	} 0, 1;
	my $result = $self->set_operation(@inputs);

	$result->{bounded}{j} = $result->{plain}{j} = 0;
	return { %{$result}, sql => join ' UNION ALL ', @operands };
}

sub set_operation
{
	my ($self, $left, $right) = @_;
	my $operation = pick('UNION ALL', 'UNION ALL', 'UNION', 'EXCEPT', 'EXCEPT ALL', 'INTERSECT');

	return {
		sql => "($left->{sql}) $operation ($right->{sql})",
		time => wider_time($left->{time}, $right->{time}),
		bounded => flags(sub { $left->{bounded}{ $_[0] } && $right->{bounded}{ $_[0] } }),
		plain => flags(sub { $left->{plain}{ $_[0] } && $right->{plain}{ $_[0] } })
	};
}

sub correlate
{
	my ($self, $outer, $inner) = @_;
	my ($near, $far) = column_pair();
	my ($x, $y) = (from($outer, 'a'), from($inner, 'b'));
	my $rows = "FROM $y WHERE b.$far = a.$near";
	my $select = 'SELECT a.k, a.j, a.ts,';
	my $result = keeping(
		pick(
			"$select a.v FROM $x WHERE EXISTS (SELECT $rows AND b.v > 2)",
			"$select a.v FROM $x WHERE NOT EXISTS (SELECT $rows)",
			"$select a.v FROM $x WHERE a.$near IN (SELECT b.$far FROM $y)",
			"$select a.v FROM $x WHERE a.v < 3 OR a.v NOT IN (SELECT b.v $rows)",
			"$select (SELECT sum(b.v) $rows)::integer AS v FROM $x",
			"$select n.v FROM $x, LATERAL (SELECT count(*)::integer AS v $rows) n",
			"$select n.v FROM $x, LATERAL (SELECT b.v $rows UNION SELECT a.v) n",
			"$select (SELECT max(s.v) FROM (SELECT b.v $rows ORDER BY 1 LIMIT 2) s) AS v FROM $x",
			"$select count(*)::integer AS v FROM $x GROUP BY 1, 2, 3 HAVING NOT EXISTS (SELECT $rows)",
			"$select n AS v FROM $x LEFT JOIN generate_series(1, 2) n ON EXISTS (SELECT $rows)",
			"$select n.v FROM $x LEFT JOIN LATERAL (SELECT b.v $rows ORDER BY 1 LIMIT 2) n ON true"),
		$outer,
		[]);

	$result->{bounded} = flags(sub { reaches($outer, $_[0], $near, $inner, $far) });
	return $result;
}

sub uncorrelated
{
	my ($self, $outer, $inner) = @_;
	my ($x, $y) = (from($outer, 'a'), from($inner, 'b'));
	my $select = 'SELECT a.k, a.j, a.ts,';

	return keeping(
		pick(
			"$select a.v FROM $x WHERE a.k NOT IN (SELECT b.k FROM $y WHERE b.v < 3)",
			"$select (a.k IN (SELECT b.k FROM $y))::integer AS v FROM $x",
			"$select a.v FROM $x WHERE a.v > (SELECT avg(b.v) FROM $y)",
			"SELECT n.* FROM $x, LATERAL (SELECT a.k, a.j, a.ts, max(b.v) AS v FROM $y WHERE b.k = a.j) n",
			"$select (SELECT count(*) FROM $y WHERE b.k = a.k OR b.v = a.v)::integer AS v FROM $x",
			"$select b.v FROM $x JOIN $y ON a.k IS NOT DISTINCT FROM b.k AND a.v < b.v"),
		$outer,
		[]);
}

my @UNARY = (
	(\&group, \&move_time) x 3,
	(\&distinct, \&window, \&view, \&compute_key) x 2,
	\&filter, \&default_key, \&subtotals, \&daily_window, \&limit, \&multiply, \&recursion,
	Differential::Patterns::unary());
my @BINARY = (
	(\&join_on) x 5,
	(\&correlate) x 4,
	(\&join_using, \&join_chain, \&join_merged, \&set_operation) x 2,
	\&tagged_union, \&uncorrelated,
	Differential::Patterns::binary());

# A WITH query that is read twice.
sub shared
{
	my ($self, $input) = @_;
	my $name = 'cte' . ++$self->{names};
	my $reader = { %{$input}, name => $name, sql => "SELECT k, j, ts, v FROM $name" };
	my $body = pick(@BINARY)->($self, $reader, pick(@UNARY)->($self, $reader));
	my $how = pick(q{}, q{}, 'MATERIALIZED ');

	return { %{$body}, sql => "WITH $name AS $how($input->{sql}) SELECT * FROM ($body->{sql}) w" };
}

# Rows of the longest table, which keep j as their key whatever is joined to them.
sub fact
{
	my ($self, $depth) = @_;

	return $self->table($self->{world}->fact_table) if $depth == 0;
	my $rows = $self->fact($depth - 1);

	return Differential::Patterns::enrich($self, $rows, $self->query(pick(0, 0, 1))) if chance(0.4);
	return pick(\&filter, \&move_time, \&window, Differential::Patterns::of_facts())->($self, $rows);
}

# One of the patterns, with so little beneath it that a fault in its rule is not hidden.
sub pattern
{
	my ($self) = @_;
	my $input = $self->query(pick(0, 0, 1));

	return pick(Differential::Patterns::unary())->($self, $input) if chance(0.6);
	return pick(Differential::Patterns::binary())->($self, $input, $self->query(0));
}

sub query
{
	my ($self, $depth) = @_;

	return chance(0.1) ? Differential::Patterns::either_time($self) : $self->table if $depth == 0;
	return $self->shared($self->query($depth - 1)) if chance(0.08);
	return pick(@UNARY)->($self, $self->query($depth - 1)) if chance(0.5);
	return pick(@BINARY)->($self, $self->query($depth - 1), $self->query(int rand $depth))
	  if chance(0.6);
	return pick(@BINARY)->($self, $self->query(int rand $depth), $self->query($depth - 1));
}

1;
