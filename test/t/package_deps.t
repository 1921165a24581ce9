# scripts/install-deps on a machine whose server is one minor release behind the archive.  apt is the
# real one, with an archive and a list of installed packages of the test's own.
use strict;
use warnings;

use Digest::SHA qw(sha256_hex);
use File::Path qw(make_path);
use IPC::Run qw(run);
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'needs apt' if !-x '/usr/bin/apt-get';

my $root = PostgreSQL::Test::Utils::tempdir_short();
my $programs = '/usr/lib/postgresql/15/bin';

sub write_file
{
	my ($path, $text) = @_;

	make_path($path =~ s{/[^/]*\z}{}r);
	append_to_file($path, $text);
	chmod 0755, $path;
	return;
}

sub control
{
	my ($name, $version) = @_;

	return "Package: $name\nVersion: $version\nArchitecture: all\nMaintainer: none\nDescription: none\n"
	  . ($name =~ /server-dev/ ? "Depends: postgresql-15 (= $version)\n" : '');
}

# A pg_config that, like the real one, gives folders relative to where it is.
sub pg_config
{
	my ($version, $bindir) = @_;

	return qq{#!/bin/sh\ncase \$1 in --version) echo PostgreSQL $version ;; *) echo "$bindir" ;; esac\n};
}

sub publish
{
	my ($name) = @_;
	my $file = "${name}_15.2_all.deb";

	write_file("$root/build/$name/DEBIAN/control", control($name, '15.2'));
	write_file("$root/build/$name/usr/share/doc/$name/README", "$name\n");
	write_file("$root/build/$name$programs/pg_config", pg_config('15.2', '${0%/*}'))
	  if $name eq 'postgresql-client-15';
	system_or_bail('dpkg-deb', '--build', "$root/build/$name", "$root/archive/$file");

	my $bytes = slurp_file("$root/archive/$file");

	write_file("$root/archive/Packages",
		sprintf("%sFilename: ./%s\nSize: %d\nSHA256: %s\n\n", control($name, '15.2'), $file, length $bytes, sha256_hex($bytes)));
	return;
}

sub shell
{
	my ($command) = @_;
	my $output;

	ok(run([ 'bash', '-c', $command ], '>&', \$output), "$command succeeds") or diag $output;
	return $output;
}

make_path(map { "$root/$_" } qw(archive apt/lists/partial apt/cache/archives/partial apt/empty apt/preferences.d tmp));
publish($_)
  for qw(postgresql-15 postgresql-client-15 postgresql-server-dev-15 postgresql-15-cron libpq5 libpq-dev);
write_file("$root/dpkg/status", control($_, '15.1') . "Status: install ok installed\n\n")
  for qw(postgresql-15 postgresql-client-15 gcc libc6-dev libkrb5-dev make perl libipc-run-perl sqlsmith);
write_file("$root/apt/sources.list", "deb [trusted=yes] copy:$root/archive ./\n");
write_file("$root/apt/apt.conf", <<"END");
Dir::Etc "$root/apt"; Dir::Etc::parts "empty"; Dir::Etc::sourceparts "empty";
Dir::State "$root/apt"; Dir::State::status "$root/dpkg/status"; Dir::Cache "$root/apt/cache";
END
write_file("$root/bin/pg_config", pg_config('15.1', $programs));
write_file("$root/bin/sudo", qq{#!/bin/sh\necho "\$*" >>$root/as_root\n[ "\$3" = update ] && exec "\$@"\n});

local @ENV{qw(APT_CONFIG DPKG_ADMINDIR TMPDIR PATH PG_CONFIG)} =
  ("$root/apt/apt.conf", "$root/dpkg", "$root/tmp", "$root/bin:$ENV{PATH}", 'pg_config');

my $chosen = '. scripts/lib.sh; prefer_unpacked_server; "$PG_CONFIG" --version';

is(shell($chosen), "PostgreSQL 15.1\n", 'the installed server is used at first');
like(shell('scripts/install-deps build'), qr/^Unpacking .*postgresql-server-dev-15/m, 'the headers are unpacked');
is(shell($chosen), "PostgreSQL 15.2\n", 'with their own release of the server, which the scripts then use');
like(shell('scripts/install-deps test'), qr/^Unpacking postgresql-15-cron into/m, 'later packages join it');
is(shell('scripts/install-deps test'), '', 'and nothing is fetched twice');
is_deeply([ grep { !/update$/ } split /\n/, slurp_file("$root/as_root") ], [], 'root installs nothing');

done_testing();
