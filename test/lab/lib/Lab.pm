# A QEMU guest for the tests in test/lab/. They run on the host, and send it shell commands.
#
#   my $lab = Lab->boot(
#       kernel   => '6.12',    # one of @Lab::KERNELS; the default is scripts/lab's --kernel
#       iommu    => 1,
#       nodes    => 2,         # NUMA nodes, each with a root complex
#       switches => [ { node => 0 }, { node => 1 }, { switch => 1 } ],    # the last is nested
#       drives   => [ { switch => 0, mb => 256, lba => 4096, rate => 20e6, multipath => 1 },
#                     { switch => undef, node => 1 } ],                   # on a root port
#       gpus     => [ { switch => 2, mb => 64 } ]);
#
# A count can stand for a list. The default is three drives and a GPU on one switch. More of QEMU's
# device properties go in a part's `port` and a drive's `controller` and `namespace`; kernel
# parameters in `append`; any other arguments in `qemu`.
#
# In the guest, drive N is /run/driveN and GPU N is the dma-heap /dev/lab_barN. The host's files are
# there, read-only; /run is writable. `penstock`, `lab-probe` and PostgreSQL are on PATH, the module
# is loaded, and `as_nobody COMMAND` drops root.
package Lab;

use strict;
use warnings;

use File::Basename;
use File::Temp 'tempdir';
use File::Path 'remove_tree';
use IO::Select;
use IO::Socket::UNIX;
use JSON::PP;
use Test::More ();

use Lab::Machine;

our @KERNELS = split ' ', $ENV{LAB_KERNELS} // die "run this through scripts/lab\n";
our $MOUNT = '/run/data';

our $TIMEOUT = $ENV{PENSTOCK_TEST_TIMEOUT} // 600;
my $boots = 0;

sub boot
{
	my ($class, %given) = @_;
	my $layout = Lab::Machine::complete_layout(%given);
	my $dir = tempdir(DIR => $ENV{LAB_DIR});
	my $log = "$ENV{LAB_LOGS}/" . basename($0, '.pl') =~ s/^-e$/tour/r . '.' . ++$boots . '.log';
	my $self = bless { layout => $layout, dir => $dir, log => $log }, $class;
	my %listeners =
	  map { $_ => IO::Socket::UNIX->new(Local => "$dir/$_", Listen => 1, Timeout => 60) // die "$_: $!" }
	  qw(monitor agent);
	my @command = Lab::Machine::command($layout, $dir, $log);

	$self->{pid} = fork // die "fork: $!";
	exec qw(setpriv --pdeathsig TERM), @command or die "exec: $!" unless $self->{pid};
	$self->{$_} = $listeners{$_}->accept // die "QEMU did not start: @command\n" for keys %listeners;
	$self->receive_line('monitor');
	$self->monitor('qmp_capabilities');

	$self->name_drives;
	$self->load_module;
	$self->kernel_complaints;
	return $self;
}

sub DESTROY
{
	my ($self) = @_;
	local ($?, $!);
	if ($self->{pid})
	{
		kill KILL => $self->{pid};
		waitpid $self->{pid}, 0;
	}
	remove_tree($self->{dir});
	return;
}

sub fill_inbox
{
	my ($self, $channel) = @_;
	my $inbox = \($self->{inbox}{$channel} //= '');
	my $ready = IO::Select->new($self->{$channel})->can_read($TIMEOUT);
	return if $ready && sysread($self->{$channel}, $$inbox, 1 << 20, length $$inbox);
	die 'the guest ' . ($ready ? 'has stopped' : 'does not answer') . "; $self->{log} ends:\n"
	  . qx(tail -n 60 '$self->{log}');
}

sub receive_line
{
	my ($self, $channel) = @_;
	$self->fill_inbox($channel) until ($self->{inbox}{$channel} // '') =~ /\n/;
	$self->{inbox}{$channel} =~ s/^(.*)\n//;
	return $1;
}

# Runs a bash script as root, under `set -e`. Returns its exit status, and stdout and stderr together.
sub attempt
{
	my ($self, $script) = @_;
	print { $self->{agent} } "$script\0";
	my ($status, $length) = split ' ', $self->receive_line('agent');
	$self->fill_inbox('agent') while length $self->{inbox}{agent} < $length;
	return ($status, substr($self->{inbox}{agent}, 0, $length, ''));
}

# The same for a script that must succeed. Returns the output.
sub run
{
	my ($self, $script) = @_;
	my ($status, $output) = $self->attempt($script);
	die "exit status $status from: $script\n$output\n" if $status;
	return $output;
}

sub json
{
	my ($self, $script) = @_;
	my $output = $self->run($script);
	return eval { decode_json($output) } // die "not JSON, from $script:\n$output\n";
}

sub wait_until
{
	my ($self, $condition) = @_;
	return $self->run(
		"deadline=\$((SECONDS + $TIMEOUT / 2)); until $condition; do ((SECONDS < deadline)); sleep 0.1; done");
}

# Sends QEMU a QMP command.
sub monitor
{
	my ($self, $command, %arguments) = @_;
	print { $self->{monitor} } encode_json({ execute => $command, arguments => \%arguments });
	my $reply = {};
	$reply = decode_json($self->receive_line('monitor')) until $reply->{return} || $reply->{error};
	die "$command: $reply->{error}{desc}" if $reply->{error};
	return $reply->{return};
}

# The kernel numbers drives in the order that they answer.
sub name_drives
{
	my ($self) = @_;
	my $count = @{ $self->{layout}{drives} } or return;
	$self->wait_until("disks=(/dev/nvme*n1) && [[ -b \${disks[0]} ]] && ((\${#disks[@]} == $count))");
	my %names = split ' ', $self->run(
		q(for disk in /dev/nvme*n1; do
			read -r serial </sys/block/${disk#/dev/}/device/serial
			ln -sf $disk /run/drive${serial#LAB}
			echo ${serial#LAB} ${disk#/dev/}
		done));
	$self->{names} = [ @names{ 0 .. $count - 1 } ];
	return;
}

# The names of the drives in the guest, such as nvme0n1, in the layout's order.
sub drive_names { return @{ $_[0]{names} } }

# A drive's controller, in the guest's sysfs.
sub controller { return "/sys/block/$_[0]{names}[ $_[1] ]/device" }

# The host's file behind "driveN" or "barN".
sub backing_file { return "$_[0]{dir}/$_[1]" }

sub load_module
{
	my ($self) = @_;
	return $self->run('insmod $LAB_MODULES/penstock.ko; chmod 666 /dev/penstock');
}

# Limits a drive's reads to a number of bytes a second. 0 lifts the limit.
sub throttle
{
	my ($self, $drive, $rate) = @_;
	my %others = map { $_ => 0 } qw(bps bps_wr iops iops_rd iops_wr);
	return $self->monitor('block_set_io_throttle', device => "disk$drive", bps_rd => int $rate, %others);
}

sub throttle_all
{
	my ($self, $rate) = @_;
	$self->throttle($_, $rate) for keys @{ $self->{layout}{drives} };
	return;
}

# Starts a script in the background, and returns once the volume's drives, slowed almost to a stop,
# have some of its commands in flight. Its process is in /run/reader.
sub hold_reads_of
{
	my ($self, $script) = @_;
	$self->throttle_all(8 << 10);
	$self->run("rm -f /run/result; ($script) &>/run/result & echo \$! >/run/reader");
	return $self->wait_until(qq(penstock register --status --json $MOUNT | grep '"in_flight": [1-9]'));
}

# Lets that script finish, and returns its output.
sub release_reads
{
	my ($self) = @_;
	$self->throttle_all(0);
	$self->wait_for_exit('/run/reader');
	return $self->run('cat /run/result');
}

sub wait_for_exit
{
	my ($self, $pid_file) = @_;
	return $self->wait_until("[[ ! -e /proc/\$(<$pid_file) ]]");
}

# Makes one 512-byte sector of a drive unreadable, or with no sector mends it.
sub break_sector
{
	my ($self, $drive, $sector) = @_;
	my $node = "file$drive";
	if (defined $sector)
	{
		$node = 'broken' . ++$self->{faults};
		$self->monitor(
			'blockdev-add',
			driver         => 'blkdebug',
			'node-name'    => $node,
			image          => "file$drive",
			'inject-error' => [ { event => 'read_aio', iotype => 'read', sector => int $sector } ]);
	}
	return $self->monitor('blockdev-reopen',
		options => [ { driver => 'raw', 'node-name' => "raw$drive", file => $node } ]);
}

# Makes an md array, /dev/md0, of some block devices. Options are mdadm's.
sub make_array
{
	my ($self, $options, @members) = @_;
	$self->run("mdadm --create /dev/md0 --run --quiet --force $options -n ${\ scalar @members} @members");
	return '/dev/md0';
}

# Makes a file system on $MOUNT and registers it. Options: fs (ext4 or xfs), mkfs and mount (their
# options), register (default on), and device (the default is a raid0 of all drives).
sub make_volume
{
	my ($self, %options) = @_;
	my @drives = map { "/run/drive$_" } keys @{ $self->{layout}{drives} };
	my $device = $options{device} // $self->make_array('--level 0 --chunk 128', @drives);
	my %mkfs = (
		ext4 => 'mkfs.ext4 -qF -b 4096 -N 8192 -J size=8 -E nodiscard,assume_storage_prezeroed=1',
		xfs  => 'mkfs.xfs -qfK');

	$self->run("$mkfs{ $options{fs} // 'ext4' } ${\ ($options{mkfs} // '')} $device");
	$self->run("mount -n -o ${\ ($options{mount} // 'defaults')} $device $MOUNT; chmod 1777 $MOUNT");
	$self->run("penstock register $MOUNT") if $options{register} // 1;
	return;
}

sub remount
{
	my ($self, $options) = @_;
	my $device = $self->run("findmnt -no SOURCE $MOUNT");
	$self->wait_until("umount -n $MOUNT");
	return $self->run("mount -n -o $options $device $MOUNT");
}

# Undoes make_volume and make_array.
sub drop_volume
{
	my ($self) = @_;
	# The kernel closes the module's files a moment after their reads finish.
	$self->wait_until("umount -n $MOUNT");
	return $self->run('[[ ! -d /sys/block/md0/md/rd0 ]] || mdadm --stop --quiet /dev/md0');
}

# The module's counters for each drive of the volume.
sub counters
{
	my ($self) = @_;
	return @{ $self->json("penstock register --status --json $MOUNT")->{drives} };
}

# What the kernel has logged as a warning or worse since the last call, or since boot.
sub kernel_complaints
{
	my ($self) = @_;
	return grep { /\S/ } split /\n/, $self->run('dmesg --read-clear --notime --level emerg,alert,crit,err,warn');
}

# Tests that the kernel has complained of nothing but what matches a pattern.
sub log_is_clean
{
	my ($self, $name, $expected) = @_;
	# Emulation stalls whenever the host is busy.
	my $noise = qr/hrtimer|clocksource|tsc:|TSC|sched_clock|hogged CPU|RT throttling|DL replenish/;
	my @complaints = grep { !/$noise/ && !($expected && /$expected/) } $self->kernel_complaints;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return Test::More::is(join("\n", @complaints), '', "$name: the kernel's log is clean");
}

# Tests that, with nobody left using it, the module holds no buffer, mapping or descriptor.
sub nothing_leaked
{
	my ($self, $name) = @_;
	my $held = 'cat /sys/module/lab_bar/parameters/{buffers,mappings} /sys/module/penstock/refcnt';
	eval { $self->wait_until("[[ \$($held) != *[1-9]* ]]") };
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return Test::More::is($self->run($held), "0\n0\n0", "$name: nothing is leaked");
}

1;
