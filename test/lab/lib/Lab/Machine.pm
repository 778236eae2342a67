# Turns the layout that Lab->boot is given into QEMU's arguments and files.
package Lab::Machine;

use strict;
use warnings;

my $MEMORY_MB = 1024;    # for each NUMA node

# Each of these is a count, or a list of hashes that override the defaults.
my %PARTS = (
	switches => { count => 1, defaults => { node   => 0 } },
	drives   => { count => 3, defaults => { switch => 0, node => 0, mb => 512, lba => 512 } },
	gpus     => { count => 1, defaults => { switch => 0, node => 0, mb => 256 } });

sub complete_layout
{
	my (%given) = @_;
	my %layout = (kernel => $ENV{LAB_KERNEL}, iommu => 0, nodes => 1, append => '', qemu => [], %given);

	for my $kind (keys %PARTS)
	{
		my $parts = $layout{$kind} // $PARTS{$kind}{count};
		$parts = [ ({}) x $parts ] unless ref $parts;
		$layout{$kind} = [ map { +{ %{ $PARTS{$kind}{defaults} }, %$_ } } @$parts ];
	}
	return \%layout;
}

sub sparse_file
{
	my ($path, $mb) = @_;
	open(my $file, '>', $path) or die "$path: $!";
	truncate($file, $mb << 20) or die "$path: $!";
	return $path;
}

sub numa_arguments
{
	my ($nodes) = @_;
	my @arguments = (-m => $nodes * $MEMORY_MB, -smp => $nodes > 1 ? "$nodes,sockets=$nodes" : 2);
	return @arguments if $nodes == 1;

	for my $node (0 .. $nodes - 1)
	{
		push @arguments,
		  -object => "memory-backend-ram,id=ram$node,size=${MEMORY_MB}M",
		  -numa   => "node,nodeid=$node,cpus=$node,memdev=ram$node",
		  -device => "pxb-pcie,id=host$node,bus=pcie.0,numa_node=$node,bus_nr=" . (64 + 48 * $node);
	}
	return @arguments;
}

sub drive_arguments
{
	my ($drive, $i, $port, $dir) = @_;
	my $image = sparse_file("$dir/drive$i", $drive->{mb});
	my $subsystem = $drive->{multipath} ? ",subsys=subsystem$i" : '';

	return (
		$subsystem ? (-device => "nvme-subsys,id=subsystem$i,nqn=lab$i") : (),
		-drive => "if=none,id=disk$i,driver=raw,node-name=raw$i,cache=unsafe,"
		  . "file.driver=file,file.node-name=file$i,file.filename=$image"
		  . ($drive->{rate} ? ",throttling.bps-read=$drive->{rate}" : ''),
		-device => "nvme,id=drive$i,serial=LAB$i,bus=$port$subsystem"
		  . ($drive->{controller} ? ",$drive->{controller}" : ''),
		-device => "nvme-ns,bus=drive$i,drive=disk$i,logical_block_size=$drive->{lba},"
		  . "physical_block_size=$drive->{lba}"
		  . ($drive->{namespace} ? ",$drive->{namespace}" : ''));
}

sub pcie_arguments
{
	my ($layout, $dir) = @_;
	my ($ports, @arguments) = (0);

	# Adds a port, on a switch or else on a node's root complex, and returns its name.
	my $add_port = sub {
		my ($part) = @_;
		my $root = $layout->{nodes} > 1 ? "host$part->{node}" : 'pcie.0';
		my $kind =
		  defined $part->{switch} ? "xio3130-downstream,bus=switch$part->{switch}" : "pcie-root-port,bus=$root";
		$ports++;
		push @arguments, -device => "$kind,id=port$ports,chassis=$ports" . ($part->{port} ? ",$part->{port}" : '');
		return "port$ports";
	};

	while (my ($i, $switch) = each @{ $layout->{switches} })
	{
		my $port = $add_port->($switch);
		push @arguments, -device => "x3130-upstream,id=switch$i,bus=$port";
	}
	while (my ($i, $drive) = each @{ $layout->{drives} })
	{
		my $port = $add_port->($drive);
		push @arguments, drive_arguments($drive, $i, $port, $dir);
	}
	while (my ($i, $gpu) = each @{ $layout->{gpus} })
	{
		my $port = $add_port->($gpu);
		push @arguments,
		  -object => "memory-backend-file,id=bar$i,mem-path=$dir/bar$i,size=$gpu->{mb}M,share=on",
		  -device => "ivshmem-plain,memdev=bar$i,bus=$port";
	}
	return @arguments;
}

sub command
{
	my ($layout, $dir, $log) = @_;
	my $kernel = "$ENV{LAB_DIR}/kernels/$layout->{kernel}";
	my $parameters = join ' ', 'console=ttyS0 loglevel=5 panic=-1 mitigations=off no_timer_check',
	  'nvme_core.io_timeout=900',
	  'intel_iommu=' . ($layout->{iommu} ? 'on' : 'off'), "LAB_KERNEL=$layout->{kernel}",
	  (map { "$_=$ENV{$_}" } qw(LAB_DIR LAB_SERVER_BIN)), $layout->{append};

	-d $kernel or die "kernel $layout->{kernel} is not in this lab";
	# Always software emulation, so that every host runs the same machine. With a thread for each CPU,
	# QEMU 7.2 can go on running code that the kernel has patched, and the guest locks up.
	return (
		qw(qemu-system-x86_64 -M q35 -nodefaults -nic none),
		-accel => 'tcg,thread=single',
		-cpu => 'max,-avx,-avx2,-la57',    # these are slow to emulate
		qw(-display none -no-reboot -global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off),
		$layout->{iommu} ? (-device => 'intel-iommu,intremap=on') : (),
		-kernel  => "$kernel/vmlinuz",
		-initrd  => "$kernel/initramfs",
		-append  => $parameters,
		-serial  => "file:$log",
		-qmp     => "unix:$dir/monitor",
		-chardev => "socket,id=agent,path=$dir/agent",
		-device  => 'virtio-serial-pci',
		-device  => 'virtserialport,chardev=agent',
		-virtfs  => 'local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap',
		numa_arguments($layout->{nodes}),
		pcie_arguments($layout, $dir),
		@{ $layout->{qemu} });
}

1;
