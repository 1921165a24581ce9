# META.json has what version 1.0.0 of PGXN's specification asks for, and agrees with the extension.
use strict;
use warnings;

use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $meta = decode_json(slurp_file('META.json'));
my $semantic_version = qr/\A (?: (?:0|[1-9]\d*) [.] ){2} (?:0|[1-9]\d*) \z/x;
my @required = qw(abstract license maintainer meta-spec name provides version);
my @optional = qw(description generated_by no_index prereqs release_status resources tags);
my %known = map { $_ => 1 } @required, @optional;

is_deeply([ grep { !$meta->{$_} } @required ], [], 'no required member is missing');
is_deeply([ grep { !$known{$_} } keys %{$meta} ], [], 'no member is unknown');
is($meta->{'meta-spec'}{version}, '1.0.0', 'it names the specification');
like($meta->{version}, $semantic_version, 'the version is semantic');
like($meta->{release_status}, qr/\A(?:stable|testing|unstable)\z/, 'the status is one of the three');

my $extension = $meta->{provides}{incrmodel};
my ($default) = slurp_file('incrmodel.control') =~ /^default_version = '(.*)'/m;
my ($built) = slurp_file('Makefile') =~ /^EXTVERSION = (.*)/m;

ok(-f $extension->{$_}, "its $_ exists") for qw(file docfile);
is($extension->{version}, $meta->{version}, 'the extension has the version of the release');
like($meta->{version}, qr/\A\Q$default\E[.]/, 'which is that of the control file');
is($built, $default, 'and of the install script');

done_testing();
