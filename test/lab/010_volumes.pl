# Each kind of volume: the module delivers a fragmented file's bytes, and `penstock map` says where
# they are in the drives' images. What is not supported is declined with its reason.
use strict;
use warnings;

use Test::More;

use Lab;

my $FILE = "$Lab::MOUNT/file";
my $seed = 0;

my $lab = Lab->boot(
	drives => [
		(map { +{ mb => $_ } } 16, 200, 200),
		{ mb => 64, lba       => 4096 },
		{ mb => 64, lba       => 4096, multipath => 1 },
		{ mb => 16, namespace => 'ms=8' } ]);

# Reads both ends of every run straight from the images, and returns how many were wrong.
sub misplaced_runs
{
	my ($map) = @_;
	my @names = $lab->drive_names;
	my %lba_bytes = map { $_->{name} => $_->{lba_bytes} } @{ $map->{drives} };
	my (%images, $wrong);

	open($images{ $names[$_] }, '<:raw', $lab->backing_file("drive$_")) or die $! for keys @names;
	for my $run (@{ $map->{runs} })
	{
		for my $into (0, $run->{bytes} - 8)
		{
			sysseek($images{ $run->{drive} }, $run->{lba} * $lba_bytes{ $run->{drive} } + $into, 0);
			sysread($images{ $run->{drive} }, my $word, 8);
			$wrong += unpack('Q<', $word) != ($seed << 48 | $run->{offset} + $into);
		}
	}
	return $wrong;
}

# Options are make_volume's, with `block` for the file system's block size and `mb` for the file's.
sub check_volume
{
	my ($name, %options) = @_;
	my $mb = $options{mb} // 24;

	$seed++;
	$lab->make_volume(%options);
	$lab->run("lab-probe scatter $FILE ${mb}M ${\ ($options{block} // 4096)}; lab-probe fill $FILE ${mb}M $seed");
	is($lab->json("as_nobody lab-probe read $FILE $seed")->{right}, $mb * 256, "$name: every unit arrives");

	my $map = $lab->json("as_nobody penstock map --json $FILE");
	cmp_ok(scalar @{ $map->{runs} }, '>', 100, "$name: the file is in many pieces");
	is(misplaced_runs($map), 0, "$name: the map agrees with the drives");
	$lab->drop_volume;
	return;
}

# Writes an MBR with one partition, from a sector to the end.
sub partition
{
	my ($device, $start) = @_;
	$lab->run("printf 'o\\nn\\np\\n1\\n$start\\n\\nw\\n' | busybox fdisk -u $device >/dev/null");
	my $partition = $lab->run("realpath $device") . 'p1';
	$lab->wait_until("[[ -b $partition ]]");
	return $partition;
}

sub declined
{
	my ($command, $reason, $name) = @_;
	my ($status, $output) = $lab->attempt($command);
	like("$status $output", qr/^1 .*$reason/, $name);
	return;
}

sub raid0 { return $lab->make_array("--level 0 $_[0]", map { m{/} ? $_ : "/run/drive$_" } @_[ 1 .. $#_ ]) }

check_volume('a namespace',         device => '/run/drive1');
check_volume('4096-byte LBAs',      device => '/run/drive3');
check_volume('a multipath head',    device => '/run/drive4');
like($lab->run('ls /sys/block'), qr/nvme\d+c\d+n1/, 'that head has a hidden path');
check_volume('1 KiB blocks',        device => raid0('--chunk 4', 1, 2), mkfs => '-b 1024', block => 1024);
check_volume('mixed LBA sizes',     device => raid0('--chunk 192 --layout original', 1, 3, 4));
check_volume('XFS',                 device => raid0('--chunk 512', 1, 2), fs => 'xfs');

# The layouts differ only where a zone starts at a chunk that its width does not divide.
for my $layout (qw(original alternate))
{
	my $array = raid0("--chunk 128 --layout $layout --data-offset 1152K", 0, 1, 2);
	my $chunks = int($lab->run('cat /sys/block/md0/md/rd0/size') / 128) * 3;
	is($chunks % 2, 1, "the second zone starts at an odd chunk");
	check_volume("two zones, $layout layout", device => $array, mb => 64);
}
check_volume('three zones', device => raid0('--chunk 64 --layout alternate', 0, 3, 1), mb => 200);

check_volume('a partition of an array', device => partition(raid0('--chunk 128', 1, 2), 2056));
my @partitions = (partition('/run/drive1', 4104), partition('/run/drive2', 2056));
check_volume('a partition', device => $partitions[0]);
check_volume('an array of partitions', device => raid0('--chunk 128 --layout original', @partitions));

$lab->make_array('--level 1 --assume-clean', @partitions);
declined('penstock register /dev/md0', 'md0 is raid1, and only raid0 is supported', 'a mirror');
$lab->run('mdadm --stop --quiet /dev/md0');
declined('penstock register /run/drive5', 'formatted with metadata', 'metadata');
declined('penstock map /run/output', 'the file system is tmpfs, not ext4 or XFS', 'tmpfs');
declined('penstock map /run/none', 'No such file', 'a missing file');
declined('penstock map /run', 'not a regular file', 'a directory');
declined('as_nobody penstock register /run/drive3', 'only root may register', 'a plain user');
declined('penstock register --status /run/drive0', 'is not registered', 'status of an unregistered drive');

$lab->nothing_leaked('volumes');
$lab->log_is_clean('volumes');
done_testing();
