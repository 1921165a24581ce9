# The file of figures: one line of JSON for each comparison.
#
# A comparison has a title and contenders, and may have "against" (the kind of contender to beat), a
# "target" and a "goal".  Those two are ratios of time or, with "as_speedup", of speed.  A contender
# has a name, a kind, a verdict and, unless it gave up, ms, and most have wal and memory, in bytes.
package Bench::Results;

use strict;
use warnings;

use Carp       qw(croak);
use Exporter   qw(import);
use JSON::PP   ();
use List::Util qw(max reduce uniq);
use POSIX      qw(floor log10);

our @EXPORT_OK = qw(add_result read_results ours rivals to_beat figure compared);

my $json = JSON::PP->new->canonical;

sub add_result
{
	my ($file, $result) = @_;

	open my $handle, '>>', $file or croak "could not open $file: $!";
	print {$handle} $json->encode($result), "\n";
	close $handle or croak "could not write $file: $!";
	return;
}

# The latest figures for each title.
sub read_results
{
	my ($file) = @_;

	open my $handle, '<', $file or die "could not open $file: $!\n";
	my @results = map { $json->decode($_) } <$handle>;
	close $handle;

	my %latest = map { $_->{title} => $_ } @results;
	return @latest{ uniq map { $_->{title} } @results };
}

sub ours
{
	my ($result) = @_;

	return grep { $_->{kind} eq 'incrmodel' } @{ $result->{contenders} };
}

sub rivals
{
	my ($result) = @_;

	return grep { $_->{kind} ne 'incrmodel' } @{ $result->{contenders} };
}

# The fastest right contender of the kind to beat, if one took part.
sub to_beat
{
	my ($result) = @_;

	return if !defined $result->{against};
	return reduce { $a->{ms} <= $b->{ms} ? $a : $b }
	  grep { $_->{kind} eq $result->{against} && $_->{verdict} eq 'right' } rivals($result);
}

# A number to three significant digits.
sub figure
{
	my ($number) = @_;

	return q{} if !defined $number;
	return $number > 0 ? sprintf('%.*f', max(0, 2 - floor(log10($number))), $number) : '0';
}

# One contender's time beside another's, in words.
sub compared
{
	my ($one, $other) = @_;
	my $ratio = $one->{ms} / $other->{ms};

	return $ratio < 0.5 ? figure(1 / $ratio) . ' times as fast' : figure($ratio) . ' times the time';
}

1;
