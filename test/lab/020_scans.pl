# SQL on a fragmented table on a three-drive raid0, with each kernel, IOMMU setting and file system.
use strict;
use warnings;

use Test::More;

use Lab;
use Lab::Postgres;

my $QUERY = 'SELECT count(*), sum(price), sum(hashtext(note)) FROM sales WHERE quantity = 7';
my $SEGMENT_BLOCKS = 131072;
my $TWO_SEGMENTS_MB = 1040;

# Returns a function that reads from the host's original of the table.
sub original_reader
{
	my ($server) = @_;
	my $path = $server->original($server->table_path('sales'));
	my @segments;

	open($segments[@segments], '<:raw', $_) or die "$_: $!" for grep { -f } $path, "$path.1";
	return sub {
		my ($block, $offset, $bytes) = @_;
		return read_at($segments[ $block / $SEGMENT_BLOCKS ], $block % $SEGMENT_BLOCKS * 8192 + $offset, $bytes);
	};
}

sub read_at
{
	my ($file, $offset, $bytes) = @_;
	sysseek($file, $offset, 0) && defined sysread($file, my $data, $bytes) or die $!;
	return $data;
}

# The host looks into the BAR itself, for whole pages of the table. Each tuple holds its own block.
sub pages_in_bar
{
	my ($lab, $original, $blocks) = @_;
	my ($right, $wrong) = (0, 0);

	open(my $bar, '<:raw', $lab->backing_file('bar0')) or die $!;
	for my $unit (0 .. (32 << 20) / 4096)
	{
		my $page = read_at($bar, $unit * 4096, 8192);
		my ($special, $version, $pointer) = unpack 'x16 v v x4 V', $page;
		next unless $special == 8192 && $version == 0x2004;
		my ($high, $low) = unpack 'v v', substr($page, ($pointer & 0x7FFF) + 12, 4);
		my $block = $high << 16 | $low;
		$block < $blocks && $page eq $original->($block, 0, 8192) ? $right++ : $wrong++;
	}
	return ($right, $wrong);
}

# Returns the bytes of the table that are in the drives' images just where block_map says.
sub bytes_as_mapped
{
	my ($lab, $server, $original) = @_;
	my @names = $lab->drive_names;
	my (%images, $right);

	open($images{ $names[$_] }, '<:raw', $lab->backing_file("drive$_")) or die $! for keys @names;
	for (split /\n/,
		$server->sql("SELECT first_block, byte_offset, bytes, device, lba * lba_bytes FROM penstock.block_map('sales')"))
	{
		my ($block, $offset, $bytes, $device, $at) = split /\|/;
		$right += $bytes if read_at($images{$device}, $at, $bytes) eq $original->($block, $offset, $bytes);
	}
	return $right;
}

sub check_scans
{
	my ($kernel, $iommu, $fs, $mb) = @_;
	my $name = "$kernel, IOMMU " . ($iommu ? 'on' : 'off') . ", $fs, $mb MB";
	my $lab = Lab->boot(kernel => $kernel, iommu => $iommu);

	is($lab->run('ls /sys/kernel/iommu_groups') ne '', !!$iommu, "$name: the IOMMU is as asked");
	$lab->make_volume(fs => $fs);
	my $server = Lab::Postgres->start($lab, sql => Lab::Postgres::sales_table($mb));
	my $file = "$Lab::Postgres::DATA/" . $server->table_path('sales');
	my $blocks = $server->sql("SELECT pg_relation_size('sales') / 8192");
	cmp_ok($lab->run("filefrag $file") =~ /(\d+) extents/ && $1, '>', 100, "$name: the table is fragmented");
	cmp_ok($blocks, '>', $SEGMENT_BLOCKS, "$name: it has two segments") if $mb == $TWO_SEGMENTS_MB;

	# It is not in the page cache, so `auto` chooses peer-to-peer.
	my ($rows, $counts) = $server->counted($QUERY);
	cmp_ok($counts->{blocks_p2p}, '>=', 0.99 * $blocks, "$name: $counts->{blocks_p2p} of $blocks blocks by p2p");
	is($rows, $server->stock_answer($QUERY), "$name: the rows are stock's");
	cmp_ok($_->{bytes}, '>', 0.3 * $blocks * 8192, "$name: $_->{name} read its share") for $lab->counters;

	my $original = original_reader($server);
	my ($right, $wrong) = pages_in_bar($lab, $original, $blocks);
	ok($right >= 256 && !$wrong, "$name: the BAR holds $right of the table's pages, and $wrong wrong ones");
	is(bytes_as_mapped($lab, $server, $original), $blocks * 8192, "$name: block_map agrees with the drives");

	$server->stop;
	$lab->nothing_leaked($name);
	$lab->log_is_clean($name);
	return;
}

my ($usual, $other) = ($ENV{LAB_KERNEL}, grep { $_ ne $ENV{LAB_KERNEL} } @Lab::KERNELS);
if ($ENV{LAB_FULL})
{
	for my $kernel (@Lab::KERNELS)
	{
		check_scans($kernel, @$_, $TWO_SEGMENTS_MB) for [ 0, 'ext4' ], [ 0, 'xfs' ], [ 1, 'ext4' ], [ 1, 'xfs' ];
	}
}
else
{
	check_scans($usual, 0, 'ext4', $TWO_SEGMENTS_MB);
	check_scans($other // $usual, 1, 'xfs', 16);
}
done_testing();
