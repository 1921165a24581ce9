# One connection that stays open, so that a timed call does not pay for starting a session.
package Bench::Session;

use strict;
use warnings;

use Carp qw(croak);
use IO::Handle;
use IO::Select;
use IPC::Open2 qw(open2);

my $END_OF_REPLY = 'end of reply';

sub new
{
	my ($class, $database) = @_;
	my @psql = qw(psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1);

	open2(my $replies, my $commands, @psql, $database // ());
	$commands->autoflush;
	return bless { replies => $replies, commands => $commands }, $class;
}

# Sends statements or psql commands, without waiting for them.
sub start
{
	my ($self, $sql) = @_;

	$self->{sql} = $sql;
	print { $self->{commands} } "$sql\n;\n\\echo $END_OF_REPLY\n";
	return;
}

# Whether no output came within so many seconds.
sub is_busy
{
	my ($self, $seconds) = @_;

	return !IO::Select->new($self->{replies})->can_read($seconds);
}

sub finish
{
	my ($self) = @_;
	my @lines;

	while (defined(my $line = readline $self->{replies}))
	{
		chomp $line;
		return join "\n", @lines if $line eq $END_OF_REPLY;
		push @lines, $line;
	}
	croak "failed: $self->{sql}";
}

sub sql
{
	my ($self, $sql) = @_;

	$self->start($sql);
	return $self->finish;
}

1;
