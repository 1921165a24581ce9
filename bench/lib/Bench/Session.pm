# One connection that stays open, so that a timed call does not pay for starting a session.
package Bench::Session;

use strict;
use warnings;

use Carp qw(croak);
use IO::Handle;
use IO::Select;
use IPC::Open2  qw(open2);
use List::Util  qw(max min sum);
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

my $END_OF_REPLY = 'end of reply';

# Memory is sampled often while a call is young, and then more rarely, so as not to slow it.
my $SHORTEST_PAUSE = 0.002;
my $LONGEST_PAUSE  = 0.02;

# The first group of a pattern in a process's file; nothing once the process has ended.
sub from_proc
{
	my ($file, $pattern) = @_;

	open my $handle, '<', "/proc/$file" or return;
	my @found = map { /$pattern/gx } <$handle>;
	close $handle;
	return @found;
}

sub new
{
	my ($class, $database) = @_;
	my @psql = qw(psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1);

	open2(my $replies, my $commands, @psql, $database // ());
	$commands->autoflush;

	my $self = bless { replies => $replies, commands => $commands }, $class;
	$self->{pid} = $self->sql('SELECT pg_backend_pid()');
	($self->{postmaster}) = from_proc("$self->{pid}/status", qr/^PPid:\s*(\d+)/x);
	return $self;
}

sub start
{
	my ($self, $sql) = @_;

	@{$self}{qw(sql reply)} = ($sql, q{});
	print { $self->{commands} } "$sql\n;\n\\echo $END_OF_REPLY\n";
	return;
}

# Reads what comes within so many seconds, or else waits for some.  True once the reply is whole.
sub receive
{
	my ($self, $seconds) = @_;

	return 0 if !IO::Select->new($self->{replies})->can_read($seconds);
	sysread($self->{replies}, $self->{reply}, 65_536, length $self->{reply})
	  or croak "failed: $self->{sql}";
	return $self->{reply} =~ s/\n?\Q$END_OF_REPLY\E\n\z//x;
}

# The output of some statements or psql commands.
sub sql
{
	my ($self, $sql) = @_;

	$self->start($sql);
	1 until $self->receive;
	return $self->{reply};
}

sub server_processes
{
	my ($self) = @_;

	return from_proc("$self->{postmaster}/task/$self->{postmaster}/children", qr/(\d+)/x);
}

# The bytes that some processes hold for themselves, which leaves out the shared buffers.
sub private_memory
{
	my @pids = @_;

	return 1024 * sum(0, map { from_proc("$_/status", qr/^RssAnon:\s*(\d+)/x) } @pids);
}

# Runs statements after a checkpoint, and returns their reply, time (ms), WAL and peak memory
# (bytes).  The memory is this session's and that of the workers that start meanwhile.  Returns
# nothing if they outlast the patience, in seconds; the session is then of no more use.
sub measure
{
	my ($self, $sql, $patience) = @_;
	my $lsn     = $self->sql('CHECKPOINT; SELECT pg_current_wal_insert_lsn()');
	my %others  = map { $_ => $_ != $self->{pid} } $self->server_processes;
	my $peak    = private_memory($self->{pid});
	my $pause   = $SHORTEST_PAUSE;
	my $started = clock_gettime(CLOCK_MONOTONIC);

	$self->start($sql);
	until ($self->receive($pause))
	{
		my $seconds = clock_gettime(CLOCK_MONOTONIC) - $started;

		if (defined $patience && $seconds > $patience)
		{
			Bench::Session->new->sql("SELECT pg_terminate_backend($self->{pid}, 60000)");
			return;
		}
		$peak  = max($peak, private_memory(grep { !$others{$_} } $self->server_processes));
		$pause = min($LONGEST_PAUSE, max($SHORTEST_PAUSE, $seconds / 20));
	}

	my %turn = (
		ms     => 1000 * (clock_gettime(CLOCK_MONOTONIC) - $started),
		reply  => $self->{reply},
		memory => $peak);
	$turn{wal} = $self->sql("SELECT pg_current_wal_insert_lsn() - '$lsn'");
	return \%turn;
}

1;
