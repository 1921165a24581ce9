# An SVG plot of the results: a line for each comparison, with a mark at each rival's time.
package Bench::Plot;

use strict;
use warnings;

use Bench::Results qw(figure ours rivals);
use Exporter       qw(import);
use List::Util     qw(any max min pairs);
use POSIX          qw(ceil floor log10);

our @EXPORT_OK = qw(write_plot);

my ($WIDTH, $AXIS_LEFT, $AXIS_RIGHT, $TOP, $LINE_HEIGHT) = (960, 440, 930, 96, 26);

# Each kind has a shape as well as a colour, for those who cannot tell the colours apart.
my @KINDS = (
	hand           => [ 'by hand',        '#555555', 'M-5-5H5V5H-5Z' ],
	dbt            => [ 'dbt',            '#d55e00', 'M0-7L7 0 0 7-7 0Z' ],
	refresh        => [ 'REFRESH',        '#0072b2', 'M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0Z' ],
	timescaledb    => [ 'TimescaleDB',    '#e69f00', 'M0-7L7 5H-7Z' ],
	pg_ivm         => [ 'pg_ivm',         '#009e73', 'M0 7L7-5H-7Z' ],
	pg_incremental => [ 'pg_incremental', '#cc79a7', 'M7 0L-5 7V-7Z' ]);
my %KINDS = @KINDS;

sub text
{
	my ($x, $y, $anchor, $words) = @_;

	$words =~ s/([&<>])/'&#' . ord($1) . ';'/gex;
	return sprintf qq{<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>\n}, $x, $y + 4, $anchor, $words;
}

sub line
{
	my ($colour, @ends) = @_;

	return sprintf qq{<path stroke="%s" d="M%.0f %.0fL%.0f %.0f"/>\n}, $colour, @ends;
}

sub mark
{
	my ($x, $y, $kind, $is_right) = @_;
	my (undef, $colour, $shape) = @{ $KINDS{$kind} };

	return sprintf qq{<path transform="translate(%.0f %.0f)" d="%s" stroke="%s" fill="%s"/>\n},
	  $x, $y, $shape, $colour, $is_right ? $colour : 'none';
}

sub legend
{
	my @kinds = @_;
	my ($x, $svg) = (30, q{});

	for my $pair (pairs @KINDS)
	{
		my ($kind, $label) = ($pair->[0], $pair->[1][0]);

		next if !any { $_ eq $kind } @kinds;
		$svg .= mark($x, 20, $kind, 1) . text($x + 12, 20, 'start', $label);
		$x += 45 + 7 * length $label;
	}
	return $svg . mark($x, 20, 'hand', 0) . text($x + 12, 20, 'start', 'hollow: a wrong result');
}

# The rivals that finished, each with the logarithm of its time over incrmodel's.
sub points
{
	my ($result) = @_;
	my ($first) = ours($result);

	return map { +{ %{$_}, power => log10($_->{ms} / $first->{ms}) } }
	  grep { $_->{ms} && $KINDS{ $_->{kind} } } rivals($result);
}

sub draw
{
	my @results = @_;
	my @points  = map { points($_) } @results;
	my $least   = floor(min(-1, map { $_->{power} } @points));
	my $most    = ceil(max(1, map { $_->{power} } @points));
	my $height  = $TOP + $LINE_HEIGHT * @results;
	my $x_of = sub { $AXIS_LEFT + ($AXIS_RIGHT - $AXIS_LEFT) * (shift() - $least) / ($most - $least) };
	my $svg  = legend(map { $_->{kind} } @points);

	$svg .= text($x_of->(0) - 8, $TOP - 46, 'end',   'less time');
	$svg .= text($x_of->(0) + 8, $TOP - 46, 'start', 'more time than incrmodel');
	for my $power ($least .. $most)
	{
		my $x = $x_of->($power);

		$svg .= line($power ? '#dddddd' : '#000000', $x, $TOP - 14, $x, $height - 12);
		$svg .= text($x, $TOP - 26, 'middle', 10**$power . 'x');
	}
	for my $i (0 .. $#results)
	{
		my $y = $TOP + $LINE_HEIGHT * $i;
		my ($first) = ours($results[$i]);

		$svg .= text(20,              $y, 'start', $results[$i]{title});
		$svg .= text($AXIS_LEFT - 12, $y, 'end',   figure($first->{ms}) . ' ms');
		$svg .= line('#eeeeee', $AXIS_LEFT, $y, $AXIS_RIGHT, $y);
		$svg .= mark($x_of->($_->{power}), $y, $_->{kind}, $_->{verdict} eq 'right')
		  for points($results[$i]);
	}
	return
	    qq{<svg xmlns="http://www.w3.org/2000/svg" width="$WIDTH" height="$height"}
	  . qq{ font-family="sans-serif" font-size="12">\n}
	  . qq{<rect width="100%" height="100%" fill="white"/>\n$svg</svg>\n};
}

sub write_plot
{
	my ($file, @results) = @_;

	open my $handle, '>', $file or die "could not open $file: $!\n";
	print {$handle} draw(grep { points($_) } @results);
	close $handle or die "could not write $file: $!\n";
	return;
}

1;
