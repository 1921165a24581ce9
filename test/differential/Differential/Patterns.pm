# The shapes that warehouse queries have: sessions, latest rows, frames, range joins and the like.
package Differential::Patterns;

use strict;
use warnings;

use Differential::Query qw(flags keeping row_by_row partitioned from wider_time reaches in_time);
use Differential::Random qw(pick chance);

sub some_span
{
	return pick('45 minutes', '2 hours', '1 day', '1 day', '3 days', '1 month');
}

# Three stacked windows over one column.
sub sessions
{
	my ($shapes, $input) = @_;
	my $visitor = pick(qw(k k j));
	my $order = "PARTITION BY $visitor ORDER BY ts, v, k, j";
	my $starts = "SELECT *, (ts > lag(ts) OVER ($order) + interval '${\some_span()}') IS NOT FALSE AS starts"
	  . ' FROM ' . from($input, 'a');
	my $numbered = "SELECT *, sum(starts::integer) OVER ($order) AS n FROM ($starts) b";

	return partitioned(
		"SELECT k, j, ts, (count(*) OVER (PARTITION BY $visitor, n))::integer AS v FROM ($numbered) c",
		$input, $visitor);
}

# The latest or first row for each id.
sub latest
{
	my ($shapes, $input) = @_;
	my @id = @{ pick(['k'], ['k'], ['j'], [qw(k j)]) };
	my $on = join ', ', @id;
	my $order = 'ts ' . pick('DESC', 'DESC NULLS LAST', 'ASC') . ', v, k, j';
	my $from = from($input, 'a');
	my $sql = pick("SELECT DISTINCT ON ($on) k, j, ts, v FROM $from ORDER BY $on, $order",
		"SELECT k, j, ts, v FROM (SELECT *, row_number() OVER (PARTITION BY $on ORDER BY $order) AS n"
		  . " FROM $from) b WHERE n = 1");

	return { %{ partitioned($sql, $input, @id) }, unique => \@id };
}

# A window that is ordered by the time, as a call and whether it looks only so far or only one way.
sub ordered_call
{
	my ($partition) = @_;
	my ($behind, $ahead) = map { "interval '${\some_span()}'" } 1 .. 2;
	my $order = "$partition ORDER BY ts";
	my $total = "$order, v, k, j";
	my $turned = "$partition ORDER BY ts " . pick('DESC', 'NULLS FIRST', 'DESC NULLS LAST');

	return @{
		pick(
			([ "sum(v) OVER ($order RANGE $behind PRECEDING)", 1 ]) x 3,
			([ "count(*) OVER ($order RANGE BETWEEN $behind PRECEDING AND $ahead FOLLOWING)", 1 ]) x 2,
			[ "sum(v) OVER ($turned RANGE BETWEEN $behind PRECEDING AND $ahead FOLLOWING)", 1 ],
			[ "sum(v) OVER ($order RANGE BETWEEN $behind FOLLOWING AND $ahead FOLLOWING)", 0 ],
			[ "sum(v) OVER ($order RANGE BETWEEN $behind PRECEDING AND $ahead PRECEDING)", 0 ],
			[ "sum(v) OVER ($total ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING)", 1 ],
			[ "sum(v) OVER ($turned GROUPS BETWEEN 1 FOLLOWING AND 2 FOLLOWING)", 0 ],
			[ "sum(v) OVER ($order GROUPS 1 PRECEDING EXCLUDE TIES)", 0 ],
			[ "sum(v) OVER ($order)", 1 ],
			[ "sum(v) OVER ($total ROWS 2 PRECEDING)", 1 ],
			[ "lag(v, ${\pick(1, 1, 2)}) OVER ($total)", 1 ],
			[ "row_number() OVER ($total)", 1 ],
			[ "sum(v) OVER ($order RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)", 0 ],
			[ "sum(v) OVER ($total ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)", 0 ],
			[ pick('lead(v)', 'lag(v, -1)', 'ntile(3)', 'nth_value(v, 2)') . " OVER ($total)", 0 ],
			[ pick('sum(v)', 'rank()', '10 * cume_dist()') . " OVER ($turned)", 0 ],
			[ pick('lag(v)', 'lead(v)') . " OVER ($turned, v, k, j)", 0 ])
	};
}

sub frame
{
	my ($shapes, $input) = @_;
	my @columns = chance(0.3) ? pick(qw(k j)) : ();
	my ($call, $provable) = ordered_call(@columns ? "PARTITION BY @columns" : q{});
	my $result =
	  partitioned("SELECT k, j, ts, ($call)::integer AS v FROM " . from($input, 'a'), $input, @columns);

	# Ranges that are open at opposite ends make all time.
	$result->{outermost}{time} ||= $provable && $input->{bounded}{ts};
	return $result;
}

# A frame with an edge a month away.  That edge is not monotonic, and the server never moves it back.
sub monthly_frame
{
	my ($shapes, $input) = @_;
	my ($order, $start, $end) = @{
		pick(
			[ 'ts', q{'1 month' FOLLOWING}, q{'1000 hours' FOLLOWING} ],
			[ 'ts DESC', q{'1 month' FOLLOWING}, q{'1000 hours' FOLLOWING} ],
			[ pick('ts NULLS FIRST', 'ts DESC'), q{'1 month' FOLLOWING}, 'UNBOUNDED FOLLOWING' ],
			[ pick('ts', 'ts DESC'), pick('CURRENT ROW', q{'1 hour' FOLLOWING}), q{'1 month' FOLLOWING} ],
			[ pick('ts', 'ts DESC NULLS LAST'), pick(q{'1000 hours'}, 'UNBOUNDED') . ' PRECEDING', q{'1 month' PRECEDING} ],
			[ pick('ts', 'ts DESC'), q{'1 month' PRECEDING}, pick('CURRENT ROW', q{'1 hour' PRECEDING}) ])
	};
	my $call = pick('sum(v)', 'count(*)') . " OVER (ORDER BY $order RANGE BETWEEN $start AND $end)";
	my $result = partitioned("SELECT k, j, ts, ($call)::integer AS v FROM " . from($input, 'a'), $input);

	$result->{outermost}{time} = $input->{bounded}{ts};
	return $result;
}

sub choice_of
{
	my ($one, $other, $test) = @_;

	return pick(
		"coalesce($one, $other)",
		"CASE WHEN $test THEN $one ELSE $other END",
		"CASE WHEN $test THEN $one END",
		"CASE WHEN $test THEN $one WHEN $one IS NOT NULL THEN $other END",
		"greatest($one, $other)",
		"least($one, $other)");
}

# A table whose time is one of its two.
sub either_time
{
	my ($shapes) = @_;
	my $table = $shapes->table;
	my $other = $table->{time} eq 'date' ? pick('alt', 'alt + 2') : pick('alt', q{alt - interval '1 day'});
	my $time = choice_of('ts', $other, 'v > 4');
	my $result = keeping("SELECT k, j, $time AS ts, v FROM $table->{name}", $table, [qw(k j)], [qw(k j)]);

	$result->{outermost}{time} = 1;
	return { %{$result}, unique => $table->{unique} };
}

# A time that is that of one side of a join, or of the other.
sub either_side
{
	my ($shapes, $left, $right) = @_;
	my $type = pick(qw(INNER LEFT LEFT RIGHT FULL));
	my $time = choice_of('a.ts', 'b.ts', 'a.v > 4');
	my $result = keeping(
		"SELECT a.k, b.j, $time AS ts, coalesce(a.v, 10) + coalesce(b.v, 20) AS v"
		  . ' FROM ' . from($left, 'a') . " $type JOIN " . from($right, 'b') . ' ON a.k = b.k',
		$left, [], []);

	$result->{bounded}{k} = reaches($left, 'k', 'k', $right, 'k');
	return { %{$result}, time => $time =~ /b[.]ts/ ? wider_time($left->{time}, $right->{time}) : $left->{time} };
}

# Each row gains a value from rows that have no time of their own, summed by a join key.
sub enrich
{
	my ($shapes, $rows, $parts) = @_;
	my ($near, $far) = (pick(qw(k k j)), pick(qw(k k j)));
	my $type = pick(qw(INNER LEFT LEFT));
	my $result = keeping(
		'SELECT a.k, a.j, a.ts, coalesce(a.v, 10) + coalesce(b.v, 20) AS v FROM ' . from($rows, 'a')
		  . " $type JOIN (SELECT $far, sum(v)::integer AS v FROM " . from($parts, 'p')
		  . " GROUP BY 1) b ON a.$near = b.$far",
		$rows, []);

	$result->{bounded} = flags(sub { reaches($rows, $_[0], $near, $parts, $far) });
	return { %{$result}, unique => $rows->{unique} };
}

# Each row takes the time of its parent, which is a row of another numbered table.
sub with_parent
{
	my ($shapes, $rows) = @_;
	my $parent = $shapes->table($shapes->{world}->parent_table);
	my $result = keeping(
		'SELECT a.k, a.j, b.ts, coalesce(a.v, 10) + coalesce(b.v, 20) AS v FROM ' . from($rows, 'a')
		  . " ${\pick(qw(INNER INNER LEFT))} JOIN " . from($parent, 'b') . ' ON a.k = b.j',
		$rows, [], [qw(k j)]);

	$result->{bounded} = flags(sub { $_[0] eq 'ts' ? $rows->{bounded}{k} : reaches($rows, $_[0], 'k', $parent, 'j') });
	return { %{$result}, time => $parent->{time}, unique => $rows->{unique} };
}

# A join on a function of the time, as of events to the price of their hour.
sub join_on_bucket
{
	my ($shapes, $left, $right) = @_;
	my $bucket = pick(q{date_trunc('hour', %s)}, q{date_trunc('day', %s)}, '%s::date');
	my ($near, $far) = map { sprintf $bucket, $_ } 'a.ts', 'b.ts';
	my $result = keeping(
		'SELECT a.k, a.j, a.ts, coalesce(a.v, 10) + coalesce(b.v, 20) AS v FROM ' . from($left, 'a')
		  . " ${\pick(qw(INNER LEFT))} JOIN " . from($right, 'b') . " ON $near = ${\pick($far, 'b.ts')}",
		$left, []);

	$result->{outermost}{time} = $left->{bounded}{ts} && $right->{bounded}{ts};
	return $result;
}

# A join on an inequality of times, with or without an equality.
sub join_in_band
{
	my ($shapes, $left, $right) = @_;
	my ($before, $after) = map { "interval '${\some_span()}'" } 1 .. 2;
	my ($band, $is_closed) = @{
		pick(
			[ "b.ts BETWEEN a.ts - $before AND a.ts", 1 ],
			[ "b.ts > a.ts - $before AND b.ts < a.ts + $after", 1 ],
			[ "a.ts >= b.ts AND a.ts < b.ts + $after", 1 ],
			[ 'b.ts::date BETWEEN a.ts::date - 1 AND a.ts::date + 2', 1 ],
			[ 'b.ts ' . pick(qw(< <= > >=)) . ' a.ts', 0 ],
			[ "(b.ts > a.ts - $before OR b.v = 1) AND b.ts <= a.ts", 0 ],
			[ "NOT b.ts BETWEEN a.ts - $before AND a.ts", 0 ])
	};
	my $equality = chance(0.5) ? 'a.k = b.k AND ' : q{};
	my ($x, $y) = (from($left, 'a'), from($right, 'b'));
	my $type = pick(qw(INNER LEFT LEFT RIGHT));
	my $result = keeping(
		pick(
			("SELECT a.k, a.j, a.ts, coalesce(a.v, 10) + coalesce(b.v, 20) AS v FROM $x $type JOIN $y ON $equality$band") x 2,
			"SELECT a.k, a.j, a.ts, (SELECT sum(b.v) FROM $y WHERE $equality$band)::integer AS v FROM $x"),
		$left, []);

	$result->{bounded} = flags(sub { $equality && reaches($left, $_[0], 'k', $right, 'k') });
	$result->{outermost}{time} = $is_closed && $left->{bounded}{ts} && $right->{bounded}{ts};
	return $result;
}

# Periods against a calendar.
sub calendar
{
	my ($shapes, $input) = @_;
	my $start = $shapes->{world}{times}[0];
	my $days = "generate_series(${start}::date - interval '2 days', ${start}::date + interval '3 days', '1 day')";
	my $type = pick(qw(INNER INNER LEFT));
	my $result = keeping(
		"SELECT a.k, a.j, d AS ts, a.v FROM $days d $type JOIN " . from($input, 'a')
		  . " ON d >= a.ts AND d < a.ts + interval '${\some_span()}'",
		$input, [], []);

	$result->{bounded}{$_} = $input->{bounded}{$_} for qw(k j);
	$result->{outermost}{time} = $input->{bounded}{ts};
	return { %{$result}, time => 'timestamp' };
}

# The clock, which the harness moves by as_of: a sliding window, or a value that changes at midnight.
sub clocked
{
	my ($shapes, $input) = @_;
	my $now = 'incr.run_started_at()';
	my $edge = pick("$now - interval '${\some_span()}'", $now, "${now}::date - 1", "date_trunc('hour', $now)");
	my $test = pick("ts ${\pick(qw(> > >= < =))} $edge", "ts::date >= ($edge)::date",
		"ts BETWEEN $edge AND $now + interval '1 day'", "greatest(ts, $now - interval '2 days') > $edge");
	my $from = from($input, 'a');
	my $result = row_by_row(
		pick(
			("SELECT k, j, ts, v FROM $from WHERE $test") x 2,
			"SELECT k, j, ts, v FROM $from WHERE NOT ($test) OR v > 6",
			"SELECT k, j, ts, CASE WHEN $test THEN v ELSE 0 END AS v FROM $from",
			"SELECT k, j, ts, v + extract(day FROM $now)::integer AS v FROM $from"),
		$input);
	my $follows_rows = $input->{plain}{ts} && $input->{single} && $result->{sql} !~ /greatest\(ts, incr|extract\(day/;

	# One that is not followed by its rows is stale as a whole, or not tracked at all.
	$shapes->{unfollowed} ||= !$follows_rows;
	return $result;
}

sub unary
{
	return (\&sessions, \&calendar, (\&latest, \&clocked) x 2, (\&frame) x 4);
}

# Those that keep the key j.
sub of_facts
{
	return (\&sessions, \&frame, \&clocked, (\&with_parent) x 3);
}

sub binary
{
	return ((\&enrich, \&join_in_band) x 3, \&join_on_bucket, \&either_side);
}

1;
