#!/usr/bin/env perl
# Prints the figures that bench/run recorded as Markdown tables of ratios, and can plot them.
use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";

use Bench::Plot    qw(write_plot);
use Bench::Results qw(compared figure ours read_results rivals to_beat);
use Getopt::Long   qw(GetOptions);
use List::Util     qw(uniq);

# A smaller lead is noise, and so is a difference of a few pages or of one idle process.
my $MARGIN = 1.1;
my %FLOOR  = (ms => 0, wal => 1e6, memory => 16e6);
my %NOUN   = (ms => 'time', wal => 'WAL', memory => 'memory');

sub print_row
{
	my @cells = @_;

	print '| ', join(' | ', @cells), " |\n";
	return;
}

sub megabytes
{
	my ($bytes) = @_;

	return defined $bytes ? figure($bytes / 1e6) : q{};
}

sub share
{
	my ($one, $other, $measure) = @_;

	return $other->{$measure} && defined $one->{$measure}
	  ? figure($one->{$measure} / $other->{$measure})
	  : q{};
}

sub print_figures
{
	my ($result) = @_;
	my ($first)  = ours($result);
	my $title    = $result->{title};

	for my $row (ours($result), rivals($result))
	{
		print_row(
			$title,
			$row->{name} . ($row->{verdict} eq 'right' ? q{} : " **$row->{verdict}**"),
			figure($row->{ms}),
			(map { megabytes($_) } @{$row}{qw(wal memory)}),
			map { $row == $first ? q{} : share($row, $first, $_) } qw(ms wal memory));
		$title = q{};
	}
	return;
}

sub print_marks
{
	my ($result) = @_;
	my $to_beat = to_beat($result) // return;

	for my $row (ours($result))
	{
		my $ratio = $row->{ms} / $to_beat->{ms};
		my @marks = map {
			!defined $_ ? q{}
			  : $row->{verdict} eq 'right' && $ratio <= ($result->{as_speedup} ? 1 / $_ : $_) ? "$_, met"
			  : "$_, **missed**"
		} @{$result}{qw(target goal)};

		print_row($result->{title}, $row->{name}, $to_beat->{name}, compared($row, $to_beat), @marks);
	}
	return;
}

sub losses
{
	my ($result) = @_;
	my ($first) = ours($result);
	my @losses;

	for my $rival (grep { $_->{verdict} eq 'right' && $_->{kind} ne 'control' } rivals($result))
	{
		my @worse = grep {
			     $rival->{$_}
			  && $first->{$_} > $MARGIN * $rival->{$_}
			  && $first->{$_} > $rival->{$_} + $FLOOR{$_}
		} qw(ms wal memory);

		push @losses,
		  "$result->{title}, to $rival->{name}: " . join ', ',
		  map { share($first, $rival, $_) . " times the $NOUN{$_}" } @worse
		  if @worse;
	}
	return @losses;
}

die "usage: bench/report.pl [--plot FILE] RESULTS\n" if !GetOptions('plot=s' => \my $plot) || @ARGV != 1;

my @results = read_results($ARGV[0]);
my @losses  = map { losses($_) } @results;

printf "\nScale %s.  The last three columns are multiples of incrmodel's figure.\n\n",
  join ' and ', uniq map { $_->{scale} } @results;
print_row('work', 'contender', 'ms', 'WAL MB', 'memory MB', 'time', 'WAL', 'memory');
print "|---|---|--:|--:|--:|--:|--:|--:|\n";
print_figures($_) for @results;

print "\nThe targets and goals are meant for scale 1.\n\n";
print_row('work', 'contender', 'against', 'ratio', 'target', 'goal');
print "|---|---|---|---|---|---|\n";
print_marks($_) for @results;

print "\nWhere incrmodel loses to a contender whose result is right:\n\n";
print "- $_\n" for @losses ? @losses : 'nowhere';

write_plot($plot, @results) if defined $plot;
