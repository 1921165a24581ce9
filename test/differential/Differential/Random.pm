# Choices that follow from a seed.  Perl's rand is the same on every platform.
package Differential::Random;

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(pick chance between);

sub pick
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

sub chance
{
	my ($probability) = @_;

	return rand() < $probability;
}

# Both ends are included.
sub between
{
	my ($low, $high) = @_;

	return $low + int rand($high - $low + 1);
}

1;
