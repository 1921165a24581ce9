# A random query is a hash.  Its sql has the columns k, j, ts and v, so any can be put inside any other.
#
# It also says what lineage must prove of it, by rules that know nothing of the extension's:
#   bounded    the columns such that a slice on one bounds every source beneath
#   outermost  more such columns, unless it is joined; "time" stands for ts as an event time
#   plain      the columns whose values all come from rows of sources, so they can be looked up
#   single     it reads one table once, and k, j and ts are those of one row
#   unique     columns that tell its rows apart, if any are known
#   time       the type of ts
package Differential::Query;

use strict;
use warnings;

use Differential::Random qw(pick);
use Exporter qw(import);

our @EXPORT_OK =
  qw(sliceable flags keeping row_by_row partitioned from wider_time some_columns reaches in_time);

my %TIME_RANK = (date => 0, timestamp => 1, timestamptz => 2);

sub sliceable
{
	return qw(k j ts);
}

sub flags
{
	my ($test) = @_;

	return { map { $_ => scalar $test->($_) } sliceable() };
}

# A query over $input in which just the listed columns keep what was known of them.
sub keeping
{
	my ($sql, $input, $bounded, $plain) = @_;
	my %bounded = map { $_ => $input->{bounded}{$_} } @{$bounded};
	my %outermost = map { $_ => $input->{outermost}{$_} } map { $_ eq 'ts' ? qw(ts time) : $_ } @{$bounded};
	my %plain = map { $_ => $input->{plain}{$_} } @{ $plain // [ sliceable() ] };

	return {
		sql => $sql,
		time => $input->{time},
		bounded => \%bounded,
		outermost => \%outermost,
		plain => \%plain
	};
}

# One that makes at most one row of each row, and from nothing else.
sub row_by_row
{
	my ($sql, $input) = @_;

	return { %{ keeping($sql, $input, [ sliceable() ]) }, %{$input}{qw(single unique)} };
}

# One that needs all rows which agree on some columns.  Any other column says which those are.
sub partitioned
{
	my ($sql, $input, @columns) = @_;
	my $result = keeping($sql, $input, \@columns);

	$result->{outermost} = flags(sub { 1 }) if $input->{single} && @columns;
	return { %{$result}, unique => $input->{unique}, single => $input->{single} && @columns > 0 };
}

sub from
{
	my ($input, $alias) = @_;

	return ($input->{name} // "($input->{sql})") . " $alias";
}

sub wider_time
{
	my ($one, $other) = @_;

	return $TIME_RANK{$one} > $TIME_RANK{$other} ? $one : $other;
}

sub some_columns
{
	return @{ pick(['k'], ['k'], ['j'], ['ts'], [qw(k j)], [qw(k ts)], [qw(k j ts)]) };
}

# Whether a slice on a column of one side also bounds the other, by an equality of two columns.
sub reaches
{
	my ($near, $column, $near_key, $far, $far_key) = @_;

	return $near->{bounded}{$column} && $near->{plain}{$near_key} && $far->{bounded}{$far_key};
}

# Whether a range of time bounds every source.
sub in_time
{
	my ($query) = @_;

	return $query->{bounded}{ts} || $query->{outermost}{ts} || $query->{outermost}{time} || 0;
}

1;
