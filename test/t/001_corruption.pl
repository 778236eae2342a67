# A damaged page gets PostgreSQL's own verdict, and never takes the engine down.
use strict;
use warnings;

use File::Copy;
use Penstock;
use Test::More;

my $query = 'SELECT count(*), sum(id) FROM accounts WHERE balance > 0';

# Applies a change to a good copy of the table, with the server down.
sub damage
{
	my ($node, $file, @patch) = @_;
	$node->stop;
	copy(-e "$file.good" ? ("$file.good", $file) : ($file, "$file.good")) or die $!;
	patch_file($file, @patch);
	$node->start;
	return;
}

sub is_as_stock
{
	my ($node, $expected, $name) = @_;
	my @stock = $node->psql('postgres', "SET penstock.mode = off; $query");

	like("$stock[1]$stock[2]", $expected, "$name: stock");
	for my $path (qw(page_cache direct))
	{
		my @ours = $node->psql('postgres', "SET penstock.read_path = $path; $query");
		is_deeply(\@ours, \@stock, "$name: $path");
	}
	is($node->safe_psql('postgres', 'SELECT restarts FROM penstock.engine'), 0, "$name: engine");
	return;
}

my $node = start_node('checksums');
load_accounts($node, 5000);
my $file = table_file($node, 'accounts');
my $invalid = qr/invalid page in block 7 /;

damage($node, $file, 7, 8150, 'x');
is_as_stock($node, $invalid, 'one changed byte');

open(my $good, '<:raw', "$file.good") or die $!;
read($good, my $first_page, 8192);
close($good);
damage($node, $file, 7, 0, $first_page);
is_as_stock($node, $invalid, 'a page at the wrong address');

damage($node, $file, 7, 0, "\0" x 8192);
is_as_stock($node, qr/^49\d\d\|/, 'a page of zeros');
is(scan_node($node, $query)->{'Blocks Shared Buffers'}, 1, 'only that page is read again');
$node->stop;

$node = start_node('no_checksums', checksums => 0);
load_accounts($node, 5000);
$file = table_file($node, 'accounts');

damage($node, $file, 7, 12, pack('v', 9000));
is_as_stock($node, $invalid, 'a wild header');

# Stock would read past the page here.
damage($node, $file, 7, 24, pack('V', 8184 | 1 << 15 | 4000 << 17));
my (undef, $rows, $error) = $node->psql('postgres', $query);
like($error, qr/corrupted line pointer/, 'a line pointer that leaves its page');
is($rows, '', 'and no row');

# A stale map that calls a page all-visible after a delete.
damage($node, $file, 0, 0, '');
copy("${file}_vm", "$file.map") or die $!;
stock($node, 'DELETE FROM accounts WHERE id = 1');
$node->stop;
copy("$file.map", "${file}_vm") or die $!;
$node->start;
is_as_stock($node, qr/^4999\|/, 'a damaged visibility map');

done_testing();
