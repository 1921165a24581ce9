# A few tiny tables, and changes to them.  Each has the keys k and j, the time ts and the value v.
# Values come from small pools, so that rows match, repeat and are NULL all the time.
#
# Each also has a second time, alt.  The last two number their rows in j, and the last is longer.
package Differential::World;

use strict;
use warnings;

use Differential::Random qw(pick chance between);
use POSIX qw(strftime);
use Time::Local qw(timegm_modern);

my $TABLES = 5;
my $KEYS = 6;
my $TIMES = 7;

# Zones, each with a moment (UTC) at which its clocks change, or else a month ends.
my @SETTINGS = (
	[ 'UTC', '2024-02-29 00:00' ],
	[ 'UTC', '2025-01-31 00:00' ],
	[ 'Asia/Kathmandu', '2024-12-31 18:15' ],
	[ 'Europe/Berlin', '2025-03-30 01:00' ],
	[ 'Europe/Berlin', '2025-10-26 01:00' ],
	[ 'America/New_York', '2025-11-02 06:00' ],
	[ 'America/Havana', '2024-11-03 05:00' ],
	[ 'America/Sao_Paulo', '2018-11-04 03:00' ],
	[ 'America/St_Johns', '2010-11-07 02:31' ],
	[ 'Australia/Lord_Howe', '2024-10-05 15:30' ],
	[ 'Pacific/Apia', '2011-12-30 10:00' ],);

# A month from one of these may fall on either side of another, since February is cut short.
my @MONTH_ENDS = map { "timestamptz '2025-$_:00+00'" } '01-30 18', '01-31 06', '02-28 12', '03-30 18', '03-31 06';

# The column types of a kind of key, how its values are written, and expressions of it.
my @KEY_KINDS = (
	{
		types => [qw(smallint integer integer bigint)],
		value => '%d',
		exprs => [ '(%s %% 3)', '(%s / 2)', '(%s + 1)', '%s::bigint' ]
	},
	{ types => ['integer'], value => '%d', exprs => [ '(%s %% 2)', 'abs(%s - 3)' ] },
	{
		types => [ 'text', 'varchar(8)' ],
		value => q{'k%d'},
		exprs => [ 'lower(%s)', 'left(%s, 1)', q{replace(%s, '1', '2')} ]
	},
	{ types => ['numeric'], value => '%d.5', exprs => ['(%s + 1)'] },
	{ types => ['integer[]'], value => q{'{1,%d}'}, exprs => ['%s[1:2]'] },);

sub new
{
	my ($class) = @_;
	my ($zone, $moment) = chance(0.15) ? ('UTC') : @{ pick(@SETTINGS) };
	my $kind = pick(@KEY_KINDS[ 0, 0, 0, 1, 2, 2, 3, 4 ]);
	my $self = bless { zone => $zone, kind => $kind }, $class;
	my $usual_time = pick(qw(timestamptz timestamptz timestamp date));

	$self->{at_month_ends} = !defined $moment;
	$self->{times} = [ $self->{at_month_ends} ? @MONTH_ENDS : map { time_near($moment) } 1 .. $TIMES ];
	$self->{tables} = [
		map {
			{
				name => "t$_",
				key => pick(@{ $kind->{types} }),
				time => chance(0.75) ? $usual_time : pick(qw(timestamptz timestamp date))
			}
		} 1 .. $TABLES
	];
	$_->{numbered} = 1 for @{ $self->{tables} }[ -2, -1 ];
	return $self;
}

sub parent_table
{
	my ($self) = @_;

	return $self->{tables}[-2];
}

sub fact_table
{
	my ($self) = @_;

	return $self->{tables}[-1];
}

sub any_table
{
	my ($self) = @_;

	return pick(@{ $self->{tables} }, $self->fact_table);
}

sub time_near
{
	my ($moment) = @_;
	my ($year, $month, $day, $hour, $minute) = split /\D/, $moment;
	my $step = pick(900, 1800, 1800, 3600, 6 * 3600, 86_400, 86_400, 10 * 86_400);
	my $time = timegm_modern(0, $minute, $hour, $day, $month - 1, $year) + $step * between(-3, 3);

	return strftime(q{timestamptz '%Y-%m-%d %H:%M:%S+00'}, gmtime($time - chance(0.15)));
}

sub key_value
{
	my ($self) = @_;

	return chance(0.12) ? 'NULL' : sprintf $self->{kind}{value}, between(1, $KEYS);
}

sub time_value
{
	my ($self) = @_;

	return pick('NULL', 'NULL', 'NULL', q{'infinity'}, q{'-infinity'}, q{'10001-01-01'})
	  if chance(0.12);
	return pick(@{ $self->{times} });
}

# What a run takes for the present: near the times of the rows, and before or after the last run's.
sub some_moment
{
	my ($self) = @_;

	return pick(@{ $self->{times} }) . " + interval '${\pick(0, 0, 1, 2, 24, 25, 72)} hours'";
}

sub value_of
{
	my ($self, $column) = @_;

	return $self->time_value if $column eq 'ts' || $column eq 'alt';
	return $self->key_value if $column ne 'v';
	return chance(0.1) ? 'NULL' : between(0, 9);
}

sub next_number
{
	my ($self, $table) = @_;

	return sprintf $self->{kind}{value}, ++$table->{last_number};
}

sub row
{
	my ($self, $table) = @_;
	my %values = map { $_ => $self->value_of($_) } qw(k j ts v alt);

	$values{j} = $self->next_number($table) if $table->{numbered};
	return '(' . join(', ', @values{qw(k j ts v alt)}) . ')';
}

sub insertion
{
	my ($self, $table, $count) = @_;
	my @rows = map { $self->row($table) } 1 .. $count;

	push @rows, $rows[0] if !$table->{numbered} && chance(0.25);
	return "INSERT INTO $table->{name} (k, j, ts, v, alt) VALUES " . join(', ', @rows) . ';';
}

# A range on ts is carried forward to a generated column, and to a partition key that is computed.
sub creation
{
	my ($self, $table) = @_;
	my ($name, $key, $time) = @{$table}{qw(name key time)};
	my $columns = "unread text, k $key, j $key, ts $time, v integer, alt $time";
	my $wall = $time eq 'timestamptz' ? "(ts AT TIME ZONE '$self->{zone}')" : 'ts::timestamp';
	my $by = pick('ts', 'ts', "(date_trunc('day', $wall))");

	return "CREATE TABLE $name ($columns);" if chance(0.75);
	return ("CREATE TABLE $name ($columns, day date GENERATED ALWAYS AS (${wall}::date) STORED);",
		"CREATE INDEX ON $name (day);")
	  if chance(0.35);
	return (
		"CREATE TABLE $name ($columns) PARTITION BY RANGE ($by);",
		"CREATE TABLE ${name}_late PARTITION OF $name"
		  . " FOR VALUES FROM ($self->{times}[0]) TO ('3000-01-01');",
		"CREATE TABLE ${name}_rest PARTITION OF $name DEFAULT;");
}

# The statements that make and fill the tables.
sub statements
{
	my ($self) = @_;

	return map { ($self->creation($_), $self->insertion($_, $_ == $self->fact_table ? between(14, 22) : between(4, 9))) }
	  @{ $self->{tables} };
}

sub some_rows
{
	my ($self) = @_;
	my $column = pick(qw(k j v v));
	my $value = $self->value_of($column);

	return $value eq 'NULL' ? "$column IS NULL" : "$column = $value";
}

# So many rows at once are captured by their times alone.  These are gone again by the commit.
sub with_load
{
	my ($self, $table, $statement) = @_;
	my $time = $self->time_value;

	return "BEGIN; $statement INSERT INTO $table (ts, v) SELECT $time, -1 FROM generate_series(1, 201);"
	  . " DELETE FROM $table WHERE v = -1; COMMIT;";
}

sub statement_on
{
	my ($self, $table) = @_;
	my $column = pick(qw(k j ts ts v v alt));
	my $rows = $self->some_rows;
	my $value = $self->value_of($column);

	if ($table->{numbered} && ($column eq 'j' || chance(0.6)))
	{
		$rows = sprintf "j = $self->{kind}{value}", between(1, $table->{last_number});
		$value = $self->next_number($table) if $column eq 'j';
	}
	return $self->insertion($table, between(1, 2)) if chance(0.35);
	return "DELETE FROM $table->{name} WHERE $rows;" if chance(0.35);
	return "UPDATE $table->{name} SET $column = $value WHERE $rows;";
}

sub change
{
	my ($self) = @_;
	my $table = $self->any_table;
	my $statement = $self->statement_on($table);

	return chance(0.08) ? $self->with_load($table->{name}, $statement) : $statement;
}

# What happens between two runs.  Changes are few, so that one cannot hide a slice that another missed.
sub changes
{
	my ($self) = @_;
	my $key = $self->key_value;

	if (chance(0.15))
	{
		my %deletions = map { $_->{name} => "DELETE FROM $_->{name} WHERE k = $key OR j = $key;" }
		  @{ $self->{tables} };

		return map { chance(0.4) ? $self->with_load($_, $deletions{$_}) : $deletions{$_} }
		  sort keys %deletions;
	}
	return map { $self->change } 1 .. pick(1, 2, 2, 3, 5);
}

1;
