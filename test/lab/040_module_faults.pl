# Misuse of the module, and files and drives that change under it. With the IOMMU on, a stray or late
# write by a drive shows in the kernel's log.
use strict;
use warnings;

use JSON::PP;
use Test::More;

use Lab;

my $FILE = "$Lab::MOUNT/file";
my $MB = 16;
my $UNITS = $MB * 256;

my $lab;

sub fill { return $lab->run("rm -f $FILE; lab-probe fill $FILE ${MB}M 1; chmod 666 $FILE") }

sub read_file
{
	my ($seed, $file) = @_;
	return summary($lab->run("as_nobody lab-probe read ${\ ($file // $FILE)} $seed"));
}

# Such as "declined=2 right=14".
sub summary
{
	my $result = decode_json($_[0]);
	return join ' ', map { $result->{$_} ? "$_=$result->{$_}" : () } qw(error failed declined right wrong);
}

sub start_slow_read { return $lab->hold_reads_of("exec lab-probe read $FILE 1 2M 8") }

sub finish_slow_read { return summary($lab->release_reads) }

# Starts a command, and returns whether it comes to wait in a function of the kernel.
sub waits_in
{
	my ($function, $command) = @_;
	$lab->run("($command) & echo \$! >/run/waiter");
	$lab->wait_until("! stack=\$(</proc/\$(</run/waiter)/stack) || [[ \$stack =~ $function ]]");
	return $lab->run('[[ ! -e /proc/$(</run/waiter) ]] || echo yes');
}

sub in_flight
{
	my $count = 0;
	$count += $_->{in_flight} for $lab->counters;
	return $count;
}

sub check_changing_files
{
	my ($fs) = @_;
	my %changes = (truncation => "truncate -s 0 $FILE", 'a hole' => "fallocate -p -l ${MB}M $FILE");

	# Were the blocks freed early, another file could take them and its bytes would arrive.
	for my $name (sort keys %changes)
	{
		fill();
		start_slow_read();
		ok(waits_in('inode_dio_wait', "exec $changes{$name}"), "$fs: $name waits for reads");
		like(finish_slow_read(), qr/^(declined=\d+ )?right=\d+$/, "$fs: they deliver the file's own bytes");
		$lab->wait_for_exit('/run/waiter');
	}

	fill();
	$lab->run("lab-probe dirty $FILE ${MB}M 3; lab-probe dirty $FILE.new 1M 4");
	is(read_file(3), "right=$UNITS", "$fs: dirty pages are written first");
	is(read_file(4, "$FILE.new"), 'right=256', "$fs: so are those with no blocks yet");

	fill();
	$lab->run("fallocate -p -o 8K -l 12K $FILE; fallocate -z -o 1M -l 8K $FILE; truncate -s -100 $FILE");
	is(read_file(1), 'declined=6 right=' . ($UNITS - 6), "$fs: holes, unwritten extents and a ragged end are declined");
	return;
}

sub check_files
{
	$lab->make_volume(fs => 'xfs');
	check_changing_files('xfs');
	fill();
	$lab->run("cp --reflink=always $FILE $FILE.copy");
	is(read_file(1), "declined=$UNITS", 'shared extents are declined');
	$lab->run("lab-probe fill $FILE 2M 1");
	like(read_file(1), qr/^error=EOPNOTSUPP failed=512 declined=\d+$/, 'so is the rest of a reflinked file');
	$lab->drop_volume;

	$lab->make_volume(register => 0);
	fill();
	is(read_file(1), "error=ESTALE failed=$UNITS", "the last array's registration does not serve this one");
	$lab->run("penstock register --remove $FILE");
	is(read_file(1), "error=ENODEV failed=$UNITS", 'a volume must be registered');
	$lab->run("penstock register $FILE");
	check_changing_files('ext4');
	$lab->remount('data=journal');
	is(read_file(1), "error=EOPNOTSUPP failed=$UNITS", 'journalled data is refused');
	$lab->remount('data=ordered');
	$lab->log_is_clean('changing files', qr/data=journal disables/);
	return;
}

sub check_misuse
{
	fill();
	is($lab->run("as_nobody lab-probe refusals $FILE") . "\n", <<'END', 'bad requests are refused');
write-only descriptor: EBADF
path-only descriptor: EBADF
closed descriptor: EBADF
directory: EOPNOTSUPP
file on tmpfs: EOPNOTSUPP
the module itself: EOPNOTSUPP
past the end of the file: ENODATA
far past it: ENODATA
offset that wraps: EINVAL
unaligned offset: EINVAL
past the end of the buffer: EINVAL
buffer offset that wraps: EINVAL
unknown buffer: EINVAL
no length: EINVAL
too long: E2BIG
another descriptor's buffer: EINVAL
buffer touched: ENODATA
good: accepted
too large a batch: E2BIG
batch at a bad address: EFAULT
too many reads: EAGAIN
read-only buffer: EBADF
file as a buffer: EINVAL
too many buffers: ENOSPC
register: EPERM
unregister: EPERM
END

	for my $user ('as_nobody', '')
	{
		my $result = $lab->json("$user lab-probe fuzz $FILE 1 ${\ length $user} 2000");
		ok($result->{refused} > 500 && $result->{right} > 1000 && !$result->{wrong},
			'random arguments from ' . ($user ? 'a user' : 'root') . ': ' . encode_json($result));
	}
	is(read_file(1), "right=$UNITS", 'the volume is as it was');
	$lab->nothing_leaked('misuse');
	$lab->log_is_clean('misuse');
	return;
}

sub check_faults
{
	start_slow_read();
	like(($lab->attempt('rmmod penstock'))[1], qr/in use/, 'the module cannot be unloaded while in use');
	$lab->run('kill -KILL $(</run/reader)');
	$lab->wait_until('grep client_release /proc/$(</run/reader)/stack');
	is($lab->run('cat /sys/module/lab_bar/parameters/buffers'), 1, "a killed caller's buffer outlives its commands");
	$lab->release_reads;
	is(in_flight(), 0, 'they finish');
	$lab->nothing_leaked('SIGKILL');

	my ($first) = @{ $lab->json("penstock map --json $FILE")->{runs} };
	my ($broken) = grep { ($lab->drive_names)[$_] eq $first->{drive} } 0 .. 2;
	$lab->break_sector($broken, $first->{lba});
	is(read_file(1), 'error=EIO failed=512 right=' . ($UNITS - 512), 'a read error fails only its own request');
	is(($lab->counters)[$broken]{errors}, 1, 'the drive counts it');
	$lab->break_sector($broken);

	start_slow_read();
	# QEMU does not answer a reset until its throttled reads are done.
	$lab->throttle_all(2 << 20);
	$lab->run("echo 1 >${\ $lab->controller(1)}/reset_controller");
	like(finish_slow_read(), qr/^(error=EIO failed=\d+)? ?(right=\d+)?$/, 'a reset gives errors or right bytes');
	is(read_file(1), "right=$UNITS", 'reads work after it');
	$lab->log_is_clean('faults', qr/resetting controller|I\/O Cmd|Read\(0x2\)/);
	return;
}

sub check_changing_volume
{
	start_slow_read();
	$lab->run('echo raid4 >/sys/block/md0/md/level');
	like(finish_slow_read(), qr/^error=ESTALE failed=\d+( right=\d+)?$/, 'a change of level fails the reads in flight');
	$lab->run('echo raid0 >/sys/block/md0/md/level');
	is(read_file(1), "error=ESTALE failed=$UNITS", 'changing it back does not revive the registration');
	$lab->run("penstock register $FILE");
	is(read_file(1), "right=$UNITS", 'registering again does');
	$lab->log_is_clean('reshape', qr/^md/);

	start_slow_read();
	ok(waits_in('drive_unbinding|retire', "echo 1 >${\ $lab->controller(2)}/device/remove"), 'removal waits for reads');
	like(finish_slow_read(), qr/^(error=E\w+ failed=\d+)? ?(right=\d+)?$/, "a drive's removal gives errors or right bytes");
	$lab->wait_for_exit('/run/waiter');
	is(read_file(1), "error=ENODEV failed=$UNITS", 'it ends the registration');
	$lab->nothing_leaked('removal');

	$lab->run('rmmod penstock');
	is($lab->run('cat /sys/bus/pci/devices/*/pools | grep -c penstock || true'), 0, 'unloading leaves no DMA pool');
	$lab->log_is_clean('removal and unloading', qr/^md|EXT4-fs|JBD2|I\/O error|Aborting journal/);
	return;
}

# Kernels differ in how they report a command's failure.
for my $kernel (@Lab::KERNELS)
{
	note "kernel $kernel";
	undef $lab;
	$lab = Lab->boot(kernel => $kernel, iommu => 1, append => 'iommu.strict=1 slub_debug=ZP');
	$_->() for \&check_files, \&check_misuse, \&check_faults, \&check_changing_volume;
}
done_testing();
