# Damages good input at random.  All chance comes from rand(), so srand() repeats it.
package IncrMutate;

use strict;
use warnings;

use Exporter qw(import);
use JSON::PP ();
use Storable qw(dclone);

our @EXPORT_OK = qw(pick mutated_text mutated_json escaping_sql stretched_sql);

my @NUMBERS = qw(0 -1 1 2 7 0.5 0.000001 63 64 999 1000 12000 32768 2147483647 2147483648 -2147483648 4294967296
  9223372036854775807 9223372036854775808 -9223372036854775808 294276 5874897 178956970 1e18 1e308 1e400 1e-400);
my @SCRAPS = (
	@NUMBERS, split(//, q{"'\\,.:;+-*/@?%$()[]{}<>=!^_ }), "\t", "\n", "\x{e9}", "\x{130}", "\x{1F600}",
	q{""}, qw(-- /* %s %n $1 $$ {{ }} NaN infinity -infinity null true ago BC now epoch microseconds
	  seconds years all none ctid), 'x' x 64, "\x{e9}" x 32);

my @CLAUSES = (
	qw(OR AND), 'UNION SELECT', 'EXCEPT VALUES', 'WHERE', 'FROM', 'ORDER BY', 'LIMIT', 'IS NULL OR', 'SELECT',
	'SELECT WHERE', 'SELECT INTO other WHERE', 'DELETE FROM events WHERE', '; SELECT', 'SELECT; SELECT',
	'; DROP TABLE events; SELECT', 'NOT VALID, ADD CHECK', 'INCLUDE');

sub pick
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

# mutated_text(TEXT, OTHER...): one or more small edits, some of which borrow from the others.
sub mutated_text
{
	my ($text, @others) = @_;
	my $at = int rand 1 + length $text;
	my $piece = substr $text, $at, 1 + rand 6;
	my @edits = (
		sub { substr $text, $at, 0, pick(@SCRAPS) },
		sub { substr $text, $at, length $piece, q{} },
		sub { substr $text, $at, length $piece, pick(@SCRAPS) },
		sub { substr $text, $at, 0, $piece x pick(1, 2, 70, 3000) },
		sub { $text = substr $text, 0, $at },
		sub { $text = uc $text },
		sub { $text .= pick(q{ }, q{,}, q{}) . pick($text, @others) },
		sub { $text =~ s/\d+/rand() < 0.5 ? pick(@NUMBERS) : $&/ge },
		sub { $text =~ s/\d+/rand() < 0.5 ? int rand 32 : $&/ge },
		sub { $text =~ s/(hour|day|week|month)s?/pick(qw(seconds minutes hours weeks months years centuries))/e },
		sub { $text =~ s/\w+/rand() < 0.3 ? pick(pick($text, @others) =~ m{\w+}g, 'a') : $&/ge });

	pick(@edits)->();
	return rand() < 0.3 ? mutated_text($text, @others) : $text;
}

# Text that closes brackets which it did not open, goes on with a clause, and opens as many again.
sub escaping_sql
{
	my ($text) = @_;
	my $depth = pick(1, 1, 2, 2, 3);
	my $opening = pick('(' x $depth, '(' x $depth, '(true); WITH w AS (SELECT ' . '(' x ($depth - 1));

	return join q{ }, $text, ')' x $depth, pick(@CLAUSES), $opening, pick($text, 'true'), pick(q{}, q{}, '--');
}

# Text that stays within its brackets, but has more after it, or is deep.
sub stretched_sql
{
	my ($text) = @_;
	my $depth = pick(1, 50, 3000, 20_000);

	return pick(
		"$text -- )", "$text /* ( */", "-- ;\n$text", "$text;", "$text /*",
		join(q{ }, $text, pick(@CLAUSES), $text),
		'(' x $depth . $text . ')' x $depth,
		'coalesce(' x $depth . $text . ')' x $depth,
		$text . ' IS NULL' x $depth);
}

# References to a value and to all that it holds.
sub places
{
	my ($place) = @_;
	my $value = $$place;

	return $place, map { places(\$value->{$_}) } sort keys %$value if ref $value eq 'HASH';
	return $place, map { places(\$_) } @$value if ref $value eq 'ARRAY';
	return $place;
}

sub odd_value
{
	return pick(undef, JSON::PP::true, JSON::PP::false, q{}, [], {}, [undef], [ [] ], [ {} ], pick(@SCRAPS),
		0 + pick(grep { !/e400/ } @NUMBERS));
}

sub mutated_object
{
	my ($object, $other) = @_;
	my $key = pick(sort keys %$object) // q{};
	my $value = rand() < 0.5 ? delete $object->{$key} : $object->{$key};

	return { %$object, %$other } if ref $other eq 'HASH';
	return { %$object, mutated_text($key) => $value } if rand() < 0.5;
	return $object;
}

# mutated_json(VALUE, OTHER...): a copy in which one part or more is edited, or is of another type.
sub mutated_json
{
	my ($original, @others) = @_;
	my $copy = dclone([$original])->[0];
	my (undef, @parts) = places(\$copy);
	my $place = pick(\$copy, @parts, @parts);
	my $other = dclone([ ${ pick(places(\pick($original, @others))) } ])->[0];
	my $value = $$place;

	if (rand() < 0.4)
	{
		$$place = pick(odd_value(), odd_value(), $other, [$value], [ $value, $value ]);
	}
	elsif (ref $value eq 'HASH')
	{
		$$place = mutated_object($value, $other);
	}
	elsif (ref $value eq 'ARRAY')
	{
		splice @$value, rand @$value, rand 2, $other;
	}
	else
	{
		$$place = mutated_text($value // q{}, grep { defined && !ref } $other);
	}
	return rand() < 0.2 ? mutated_json($copy, @others) : $copy;
}

1;
