# An imaginary machine for the penstock tool: its sys/ and proc/, and measurements made on it.
package Machine;

use strict;
use warnings;

use Exporter 'import';
use File::Basename;
use File::Path qw(make_path);
use File::Temp;
use IPC::Run;
use JSON::PP;

our @EXPORT = qw(penstock write_file);

# Returns the exit status, the output and the error output.
sub penstock
{
	my ($out, $err);
	IPC::Run::run([ 'penstock', @_ ], \undef, \$out, \$err);
	return ($? & 127 ? "signal $?" : $? >> 8, $out, $err);
}

sub write_file
{
	my ($path, $bytes) = @_;
	make_path(dirname($path));
	open(my $file, '>:raw', $path) or die "$path: $!";
	print $file $bytes;
	close($file) or die "$path: $!";
	return $path;
}

# Options: sockets, host, and unprivileged, which shows only the header of configuration space.
sub new
{
	my ($class, %options) = @_;
	my $self = bless { sockets => 1, host => 'db1', %options, bus => 0, disks => 0 }, $class;

	$self->{dir} = File::Temp->newdir;
	$self->{root} = "$self->{dir}/a [copy]";
	$self->put('proc/sys/kernel/hostname', $self->{host});
	for my $socket (0 .. $self->{sockets} - 1)
	{
		$self->put("sys/devices/system/node/node$socket/cpulist", $socket);
		$self->put("sys/devices/system/cpu/cpu$socket/topology/physical_package_id", $socket);
	}
	return $self;
}

sub put
{
	my ($self, $path, $line) = @_;
	return write_file("$self->{root}/$path", "$line\n");
}

sub alias
{
	my ($self, $path, $target) = @_;
	make_path(dirname("$self->{root}/$path"), "$self->{root}/$target");
	symlink("$self->{root}/$target", "$self->{root}/$path") or die "$path: $!";
	return;
}

sub root_complex
{
	my ($self, $node) = @_;
	my $bus = $self->{bus}++;
	return { path => sprintf('sys/devices/pci0000:%02x', $bus), bus => $bus, node => $node // 0 };
}

# An Express capability with a payload of 256 bytes and reads of 512, and an ACS one.
sub config_space
{
	my ($self, %device) = @_;
	my $space = "\0" x 4096;

	substr($space, 0, 8) = pack('v4', $device{vendor}, $device{device}, 0, 0x10);
	substr($space, 0x34, 1) = "\x40";
	substr($space, 0x40, 10) = pack('C2 v V v', 0x10, 0, 2, 0, 1 << 5 | 2 << 12);
	substr($space, 0x100, 8) = pack('V v2', 0x1000d, 0x1f, $device{acs} ? 0x1d : 0);
	return $self->{unprivileged} ? substr($space, 0, 64) : $space;
}

# A link is [GT/s, lanes]; `max` defaults to `link`.
sub device
{
	my ($self, $parent, %device) = @_;
	$parent->{bus} //= $self->{bus}++;
	my $address = sprintf('0000:%02x:%02x.0', $parent->{bus}, $parent->{slots}++);
	my $path = "$parent->{path}/$address";
	my %links = (current => $device{link}, max => $device{max} // $device{link});

	$self->alias("sys/bus/pci/devices/$address", $path);
	$self->put("$path/$_", sprintf('0x%04x', $device{$_})) for qw(vendor device class);
	$self->put("$path/numa_node", $parent->{node});
	for my $which (keys %links)
	{
		$self->put("$path/${which}_link_speed", "$links{$which}[0].0 GT/s PCIe");
		$self->put("$path/${which}_link_width", $links{$which}[1]);
	}
	write_file("$self->{root}/$path/config", $self->config_space(%device));
	return { address => $address, path => $path, node => $parent->{node} };
}

sub bridge
{
	my ($self, $parent, %options) = @_;
	return $self->device($parent, vendor => 0x10b5, device => 0x8747, class => 0x060400,
		link => [ 8, 16 ], %options);
}

# These three plug into a new port of a root complex or switch; `port` has that port's options.
sub switch
{
	my ($self, $parent, %options) = @_;
	return $self->bridge($self->bridge($parent, %{ $options{port} // {} }), %options);
}

sub gpu
{
	my ($self, $parent, %options) = @_;
	my $gpu = $self->device($self->bridge($parent, %{ $options{port} // {} }),
		vendor => 0x10de, device => 0x1db4, class => 0x030200, link => [ 8, 16 ], %options);

	$self->put("$gpu->{path}/resource",
		"0xf0000000 0xf0ffffff 0x200\n0x3800000000 0x3bffffffff 0x220c\n0x0 0x0 0x0");
	$self->{identity}{ $gpu->{address} } = '10de:1db4';
	return $gpu;
}

sub drive
{
	my ($self, $parent, %options) = @_;
	my $drive = $self->device($self->bridge($parent, %{ $options{port} // {} }),
		vendor => 0x8086, device => 0x0a54, class => 0x010802, link => [ 8, 4 ], %options);
	my $n = $self->{disks}++;
	my $disk = "nvme${n}n1";

	$drive->{block} = "$drive->{path}/nvme/nvme$n/$disk";
	if ($options{multipath})
	{
		$self->alias("sys/block/nvme${n}c${n}n1", "$drive->{path}/nvme/nvme$n/nvme${n}c${n}n1");
		$self->put("sys/block/nvme${n}c${n}n1/hidden", 1);
		$drive->{block} = "sys/devices/virtual/nvme-subsystem/nvme-subsys$n/$disk";
	}
	$self->alias("sys/block/$disk", $drive->{block});
	$self->put("sys/block/$disk/device/model", $options{model} // 'DC P4600   ');
	$self->put("sys/block/$disk/device/serial", "S$n");
	$self->{identity}{ $drive->{address} } = "8086:0a54 S$n";
	return $drive;
}

# md0, over the first partition of each drive.
sub array
{
	my ($self, @drives) = @_;
	$self->alias('sys/block/md0', 'sys/devices/virtual/block/md0');
	$self->put('sys/block/md0/md/level', 'raid0');
	for my $drive (@drives)
	{
		my $partition = basename($drive->{block}) . 'p1';
		$self->put("$drive->{block}/$partition/partition", 1);
		$self->alias("sys/block/md0/slaves/$partition", "$drive->{block}/$partition");
	}
	return @drives;
}

# Records a rate in GB/s with 1% of noise. Other fields: drives, gpu, and those of the file.
sub measured
{
	my ($self, $path, $rate, %fields) = @_;
	my %sample = (path => $path, request_bytes => 524288, depth => 32,
		bytes_per_second => $rate * 1e9, noise => $rate * 1e7, %fields);

	$sample{latency_ns} = int($sample{depth} * $sample{request_bytes} / $rate);
	$sample{gpu} &&= $sample{gpu}{address};
	@sample{qw(volume drives)} = ('md0', [ map { $_->{address} } @{ $fields{drives} } ])
	  if $fields{drives};
	push @{ $self->{samples} }, \%sample;
	return;
}

# Saves what was recorded since the last call, and returns the file's name.
sub save
{
	my ($self, %settings) = @_;
	my %file = (
		format => 'penstock-bandwidth',
		version => 1,
		machine => { host => $self->{host}, devices => $self->{identity}, settings => \%settings },
		samples => delete $self->{samples});

	return write_file("$self->{dir}/saved" . ++$self->{saves} . '.json',
		JSON::PP->new->pretty->canonical->encode(\%file));
}

sub run
{
	my ($self, @arguments) = @_;
	return penstock(@arguments, '--root', $self->{root});
}

# The doctor's report, with the first route as `route`, each finding's sentence and remedy under
# its check in `said`, and the checks that warned as `warnings`.
sub doctor
{
	my ($self, @arguments) = @_;
	my ($status, $out, $err) = $self->run('doctor', '--json', @arguments);
	die "the doctor failed: $err" if $err;
	my $report = decode_json($out);
	my @findings = @{ $report->{findings} };

	return {
		status => $status,
		route => $report->{routes}[0],
		said => { map { $_->{check} => "$_->{text} " . ($_->{remedy} // '') } @findings },
		warnings => join(' ', sort map { $_->{check} } grep { $_->{level} eq 'warning' } @findings),
	};
}

1;
