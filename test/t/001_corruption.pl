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
	my ($node, $expected, $name, $query) = (@_, $query);
	my @stock = $node->psql('postgres', "SET penstock.mode = off; $query");

	like("$stock[1]$stock[2]", $expected, "$name: stock");
	stock($node, 'CHECKPOINT');    # hint bits would keep a page away from its file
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

# Bulk loads extend a table by such pages. No bit is set for them.
damage($node, $file, (-s "$file.good") / 8192, 0, "\0" x (3 * 8192));
is_as_stock($node, qr/^5000\|/, 'pages that were never initialised');

for my $setting (qw(zero_damaged_pages ignore_checksum_failure))
{
	my @outcomes = map {
		damage($node, $file, 7, 8150, 'x');
		[ $node->psql('postgres', "SET $setting = on; SET penstock.mode = $_; $query") ]
	} qw(off force);
	like($outcomes[0][2], qr/WARNING: .*(page verification failed|invalid page|checksum failure)/, "$setting: stock");
	is_deeply($outcomes[1], $outcomes[0], "$setting: the same rows and warnings");
}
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

# That page now changes with no trace in the map, so not even a copy from shared buffers may be cached.
for my $id (2, 3)
{
	stock($node, "DELETE FROM accounts WHERE id = $id");
	is($node->safe_psql('postgres', "SET penstock.cache = on; $query"), stock($node, $query), "delete $id under that map");
}

# Damage that a stock scan does not notice, or notices only in a value. Each gets a table of its own,
# whose third row is hit: 24 bytes of header, then an int, a text of 9 bytes, a numeric and an array.
my $TUPLE = 8192 - 3 * 72;
my $POINTER = 24 + 2 * 4;
sub pointer { return pack 'V', $_[0] | $_[1] << 15 | $_[2] << 17 }
my @damages = (
	[ 'an unknown page flag',         qr/invalid page/, 10,          pack('v', 0x84) ],
	[ 'an upper bound of zero',       qr/invalid page/, 14,          pack('v', 0) ],
	[ 'a lower bound of zero',        qr/^0\|/,         12,          pack('v', 0) ],
	[ 'too many line pointers',       qr/^9\|/,         12,          pack('v', 2000) ],
	[ 'a special area',               qr/^9\|/,         16,          pack('v', 8184) ],
	[ 'another layout version',       qr/^9\|/,         18,          pack('v', 0x2003) ],
	[ 'a dead line pointer',          qr/^8\|/,         $POINTER,    pointer($TUPLE, 3, 69) ],
	[ 'a tuple that is listed twice', qr/^9\|44\|/,     $POINTER,    pointer($TUPLE + 72, 1, 69) ],
	[ 'a tuple of no length',         qr/^9\|45\|/,     $POINTER,    pointer($TUPLE, 1, 0) ],
	[ 'a tuple that ends early',      qr/^9\|45\|/,     $POINTER,    pointer($TUPLE, 1, 30) ],
	[ 'a tuple longer than its page', qr/^9\|45\|/,     $POINTER,    pointer($TUPLE, 1, 9000) ],
	[ 'too few columns',              qr/^8\|/,         $TUPLE + 18, pack('v', 1) ],
	[ 'too many columns',             qr/^9\|45\|/,     $TUPLE + 18, pack('v', 2000) ],
	[ 'NULLs with no bitmap',         qr/^8\|/,         $TUPLE + 20, pack('v', 0x0b03) ],
	[ 'text that is not UTF-8',       qr/^9\|45\|/,     $TUPLE + 35, "\xff" ],
	[ 'text that seems compressed', qr/compression method/, $TUPLE + 28, pack('VV', 9 << 2 | 2, 3 << 30) ],
	[ 'an array of other dimensions', qr/^8\|/,         $TUPLE + 45, pack('V', 0) ]);
my $values = "SELECT id, words, price FROM damaged WHERE words LIKE 'word%' AND price > 0 AND cardinality(sizes) = 1";

stock(
	$node, qq(
	CREATE TABLE damaged$_ AS
	SELECT n AS id, 'word no' || n AS words, n + 0.5 AS price, ARRAY[n] AS sizes FROM generate_series(1, 9) n;
	VACUUM (FREEZE) damaged$_)) for keys @damages;
my @files = map { table_file($node, "damaged$_") } keys @damages;
$node->stop;
patch_file($files[$_], 0, @{ $damages[$_] }[ 2, 3 ]) for keys @damages;
$node->start;
for (keys @damages)
{
	my ($name, $expected) = @{ $damages[$_] };
	my $rows = $values =~ s/damaged/damaged$_/r;
	my $totals = "SELECT count(*), sum(id), sum(price), sum(octet_length(words)) FROM ($rows";

	is_as_stock($node, $expected, $name, "SET penstock.cache = on; $totals) t; $totals) t; $totals OFFSET 0) t");
}
is($node->safe_psql('postgres', 'SELECT blocks_cached > 0 FROM penstock.stats'), 't', 'some of them came from the cache');

# Pages lose their rows on the disk, between the caching of one column and of another.
stock($node, 'CREATE TABLE words AS SELECT n, md5(n::text) AS word FROM generate_series(1, 20000) n; VACUUM (FREEZE) words');
$file = table_file($node, 'words');
$node->restart;
$node->safe_psql('postgres', 'SET penstock.cache = on; SELECT sum(n) FROM words');
patch_file($file, $_, 12, pack('v', 24)) for 1 .. 100;
my $search = "SELECT count(*) FROM words WHERE word LIKE '%a%'";
is_as_stock($node, qr/^\d+\n/, 'columns of different lengths', "SET penstock.cache = on; $search; $search");

done_testing();
