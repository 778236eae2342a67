# Kills the engine and measures memory, in turn: a fresh engine would hide a leak.
package Soak::Engine;

use strict;
use warnings;

use List::Util qw(max sum0);

# As shares of the run. The first part of the calm is for warming up.
my ($CALM_START, $WARM, $CALM_END) = (0.3, 0.45, 0.9);

sub new
{
	my ($class, $control, $seconds, $pace) = @_;

	# A request resets the back-off. A hang lasts for penstock.engine_timeout.
	my @ways = ('KILL', 'KILL', $seconds >= 120 ? 'STOP' : (), 'request');
	return bless {
		control  => $control,
		seconds  => $seconds,
		interval => max($pace, $seconds / 150),
		ways     => \@ways,
		ends     => 0,
		samples  => []
	}, $class;
}

sub end_engine
{
	my ($self, $pid) = @_;
	my $way = $self->{ways}[ $self->{ends}++ % @{ $self->{ways} } ];

	$self->{ended} = $pid;
	return $way eq 'request' ? $self->{control}->ask('SELECT penstock.restart_engine()') : kill($way, $pid);
}

sub private_megabytes
{
	my ($pid) = @_;
	open(my $status, '<', "/proc/$pid/status") or die "process $pid is gone\n";
	return sum0(map { /^RssAnon:\s*(\d+)/ } <$status>) / 1024;
}

sub measure
{
	my ($self, $pid, $gpu_bytes) = @_;
	my @backends = split(/\n/,
		$self->{control}->ask(
			"SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND application_name ~ '^reader.*[13579]\$'"));

	return {
		'engine MB'   => private_megabytes($pid),
		'GPU MB'      => $gpu_bytes / 2**20,
		'backends MB' => sum0(map { private_megabytes($_) } @backends),
		'descriptors' => scalar(map { glob("/proc/$_/fd/*") } $pid, @backends)
	};
}

# To be called about twice a second.
sub attend
{
	my ($self, $elapsed) = @_;
	my $share = $elapsed / $self->{seconds};
	my ($pid, $gpu_bytes) =
	  split(/\|/, $self->{control}->ask("SELECT pid, gpu_memory_bytes FROM penstock.engine WHERE state = 'running'"));

	return if !$pid || $pid == ($self->{ended} // 0);
	if ($self->{ends} && $share >= $CALM_START && ($share < $CALM_END || !$self->has_measured))
	{
		push(@{ $self->{samples} }, $self->measure($pid, $gpu_bytes)) if $share >= $WARM;
	}
	elsif (!$self->{ends} || $share < 1 && $elapsed >= $self->{next_end})
	{
		$self->end_engine($pid);
		$self->{next_end} = $elapsed + $self->{interval};
	}
	return;
}

sub has_measured { return @{ $_[0]{samples} } >= 3 }

sub median
{
	return (sort { $a <=> $b } @_)[ @_ / 2 ];
}

# Each measure's median over the first and the last third of the samples.
sub trends
{
	my ($self) = @_;
	my @samples = @{ $self->{samples} };
	my $third = int($#samples / 3);

	return map {
		my @values = do { my $measure = $_; map { $_->{$measure} } @samples };
		[ $_, median(@values[ 0 .. $third ]), median(@values[ $#values - $third .. $#values ]) ]
	} sort keys %{ $samples[0] };
}

1;
