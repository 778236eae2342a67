# Drives are read all at once, and in the largest commands that they take.
use strict;
use warnings;

use POSIX 'ceil';
use Test::More;

use Lab;

my $FILE = "$Lab::MOUNT/file";
my $REQUEST_KB = 2048;

# Slow enough that the throttles set the pace, however busy the host is.
my $RATE = 4 << 20;
my $SECONDS = 4;

my $lab = Lab->boot;

sub make_file
{
	my ($drives, $chunk_kb, $mb) = @_;
	my @members = map { "/run/drive$_" } 0 .. $drives - 1;
	$lab->make_volume(device => $lab->make_array("--level 0 --chunk $chunk_kb", @members), fs => 'xfs');
	$lab->run("fallocate -l ${mb}M $FILE; lab-probe fill $FILE ${mb}M 1");
	return;
}

for my $drives (1 .. 3)
{
	my $mb = $drives * $RATE * $SECONDS >> 20;
	my $share = 0;

	make_file($drives, 128, $mb);
	$lab->throttle_all($RATE);
	# A stall of the host can only make a run slower.
	for (my $tries = 0; $tries < 3 && $share < 0.95; $tries++)
	{
		my $result = $lab->json("lab-probe read $FILE 0");
		$share = $result->{right} * 4096 / $result->{seconds} / ($drives * $RATE);
	}
	cmp_ok($share, '>=', 0.95, sprintf '%d-drive array: %.0f%% of the sum of their rates', $drives, 100 * $share);
	$lab->throttle_all(0);
	$lab->drop_volume;
}

# Chunks smaller than a command are merged, though they lie a stripe apart in the buffer.
for my $case ([ 1, 128 ], [ 2, 16 ], [ 2, 1024 ])
{
	my ($drives, $chunk_kb) = @$case;
	my $requests = 8;

	make_file($drives, $chunk_kb, $requests * $REQUEST_KB / 1024);
	like($lab->run("filefrag $FILE"), qr/ 1 extent found/, 'the file is contiguous');
	is($lab->json("lab-probe read $FILE 1 ${REQUEST_KB}K")->{right}, $requests * $REQUEST_KB / 4, 'it all arrives');
	for my $drive ($lab->counters)
	{
		my $limit_kb = $lab->run("cat /sys/block/$drive->{name}/queue/max_hw_sectors_kb");
		is($drive->{commands}, $requests * ceil($REQUEST_KB / $drives / $limit_kb),
			"$drives-drive array, chunks of $chunk_kb KiB: $drive->{name} gets commands of $limit_kb KiB");
	}
	$lab->drop_volume;
}

$lab->log_is_clean('rates');
done_testing();
