# A random query, and the options that make a model of it: keys, an event time or a watermark.
package Differential::Models;

use strict;
use warnings;

use Differential::Patterns;
use Differential::Query qw(in_time);
use Differential::Random qw(pick chance);
use Differential::Shapes;
use Exporter qw(import);
use JSON::PP;

our @EXPORT_OK = qw(model_statements);

sub bounds
{
	my ($query, @columns) = @_;

	return $query->{outermost}{ $columns[0] } || $query->{bounded}{ $columns[0] } || 0 if @columns == 1;
	return scalar grep { $query->{bounded}{$_} } @columns;
}

# The key of a query whose rows have one, and the query with that key as a column if it is computed.
sub with_key
{
	my ($query) = @_;
	my @columns = @{ $query->{unique} };
	my $joined = join q{ || '|' || }, map { "coalesce(${_}::text, '~')" } @columns;
	my $id = pick("md5($joined)", $joined);

	return (\@columns, $query->{sql}) if chance(0.7);
	return (['id'], "SELECT $id AS id, k, j, ts, v FROM ($query->{sql}) s");
}

# Each kind gives the options, whether lineage must bound every source, and the query if it has changed.
sub by_slices
{
	my ($query) = @_;
	my @bounded = grep { bounds($query, $_) } qw(k j ts);
	my @columns = @bounded && chance(0.7) ? pick(@bounded) : pick(qw(k j ts));

	push @columns, pick(grep { $_ ne $columns[0] } qw(k j ts v)) if chance(0.3);

	# The clock may move a row from one value of v to another.
	my $by_clock = $columns[-1] eq 'v' && $query->{sql} =~ /run_started_at/;
	return ({ slice_by => [ sort @columns ] }, $by_clock ? 0 : bounds($query, @columns));
}

sub by_key
{
	my ($query) = @_;
	my ($key, $sql) = with_key($query);

	return ({ unique_key => $key }, bounds($query, @{ $query->{unique} }), $sql);
}

sub by_time
{
	my ($query) = @_;
	my @sizes = ('day', 'day', 'week', 'month', $query->{time} eq 'date' ? () : ('hour', '6 hours'));
	my %config = (event_time => 'ts', batch_size => pick(@sizes), chance(0.95) ? (partition_size => 'none') : ());

	return (\%config, in_time($query));
}

# Large batches, so that a few keys are a small part of one.
sub by_time_and_key
{
	my ($query) = @_;
	my ($config, $provable) = by_time($query);
	my ($key, $sql) = with_key($query);

	$config->{batch_size} = pick(qw(week month year)) if chance(0.7);
	return ({ %{$config}, unique_key => $key }, $provable, $sql);
}

sub by_watermark
{
	my ($query) = @_;
	my %config = (watermark => pick(qw(ts ts ts v)));

	return ({ %config, unique_key => $query->{unique} }, 0) if $query->{unique} && chance(0.6);
	return ({ %config, strategy => 'delete+insert', unique_key => [ pick(qw(k j)) ] }, 0) if chance(0.4);
	return ({ %config, on_source_update => 'append' }, 0);
}

sub some_kind
{
	my ($query) = @_;

	return \&by_watermark if $query->{sql} !~ /run_started_at/ && chance(0.12);
	return pick(\&by_key, \&by_time_and_key, \&by_time_and_key) if $query->{unique} && chance(0.75);
	return chance(in_time($query) ? 0.5 : 0.25) ? \&by_time : \&by_slices;
}

sub query_and_kind
{
	my ($shapes) = @_;

	return (Differential::Patterns::monthly_frame($shapes, $shapes->table), \&by_time)
	  if $shapes->{world}{at_month_ends} && chance(0.7);
	return ($shapes->fact(pick(0, 1, 1, 2)), \&by_time_and_key) if chance(0.17);
	return ($shapes->pattern, \&by_time) if chance(0.25);
	my $query = chance(0.1) ? $shapes->pattern : $shapes->query(pick(1, 2, 2, 2, 3, 3, 4));

	return ($query, some_kind($query));
}

sub model_statements
{
	my ($world, $name) = @_;
	my $shapes = Differential::Shapes->new($world, $name);
	my ($query, $kind) = query_and_kind($shapes);
	my ($config, $provable, $sql) = $kind->($query);
	my %rest = (timezone => $world->{zone});

	$sql //= $query->{sql};
	if (!$config->{watermark})
	{
		$sql = "SELECT *, now() AS loaded_at FROM ($sql) s" if chance(0.08);
		%rest = (%rest, max_delete => 1, track_changes => $shapes->{unfollowed} ? 'auto' : 'true');
		$provable &&= !$shapes->{unfollowed};
	}
	my $json = JSON::PP->new->canonical->encode({ %{$config}, %rest });

	return @{ $shapes->{views} },
	  "CALL public.add_case('$name', \$q\$$sql\$q\$, '$json', ${\($provable ? 'true' : 'false')});";
}

1;
