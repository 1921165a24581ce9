# The manual's links lead somewhere, and its reference leaves out nothing that is public.
use strict;
use warnings;

use File::Basename qw(dirname);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

sub has_heading
{
	my ($page, $anchor) = @_;

	return grep { lc =~ s/[^\w -]//gr =~ tr/ /-/r eq $anchor } slurp_file($page) =~ /^\#+ (.*)/gm;
}

sub link_holds
{
	my ($page, $link) = @_;
	my ($path, $anchor) = split /\#/, $link;
	my $target = $path eq q{} ? $page : dirname($page) . "/$path";

	return -e $target && (!defined $anchor || has_heading($target, $anchor));
}

for my $page ('README.md', glob 'docs/*.md')
{
	my @links = grep { !/^https:/ } slurp_file($page) =~ /\]\(([^)\s]+)\)/g;

	is_deeply([ grep { !link_holds($page, $_) } @links ], [], "the links of $page");
}

my $reference = slurp_file('docs/reference.md');
my $interface = join q{}, map { slurp_file($_) } glob 'src/schema/interface/*.sql';
my $sources = join q{}, map { slurp_file($_) } glob 'src/*/*.c';
my %public = (
	'function and view' => [ $interface =~ /^COMMENT ON \w+ incr[.](\w+) IS\s+'(?!internal)/gm ],
	option => [ slurp_file('src/catalog/options/options.c') =~ /^\t[{]OPTION[(](\w+), /gm ],
	setting => [ $sources =~ /DefineCustom\w+Variable[(]\s*"([\w.]+)"/g ]);

for my $kind (sort keys %public)
{
	cmp_ok(scalar @{ $public{$kind} }, '>=', 5, "each $kind is found in the source");
	is_deeply([ grep { $reference !~ /`\Q$_\E[`(]/ } @{ $public{$kind} } ], [], 'and named in the reference');
}

my %defaults = slurp_file('src/catalog/options/options.c') =~ /[{]OPTION[(](\w+), \w+[)],[^,]+,[^,]+,\s+"(?:\\")?([^"\\]+)/g;
my %documented = $reference =~ /^[|] \[`(\w+)`\][^|]+[|][^|]+[|] `([^`]+)`/gm;

cmp_ok(scalar keys %defaults, '>=', 5, 'the defaults of options are found in the source');
is_deeply({ map { $_ => $documented{$_} } keys %defaults }, \%defaults, 'and the reference has the same');

done_testing();
