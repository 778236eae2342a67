# A table of two segment files and five visibility-map pages.
use strict;
use warnings;

use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', conf => "max_wal_size = 4GB\nwal_level = minimal\nmax_wal_senders = 0");
my $pages = 140000;

# One row to a page.
$node->safe_psql(
	'postgres', qq(
	BEGIN;
	CREATE TABLE large (id int, pad char(500) DEFAULT '') WITH (fillfactor = 10);
	COPY large (id) FROM PROGRAM 'seq $pages' (FREEZE);
	CREATE TABLE small (LIKE large INCLUDING ALL) WITH (fillfactor = 10);
	COPY small (id) FROM PROGRAM 'seq 14000' (FREEZE);
	COMMIT;
	CHECKPOINT));

sub engine_memory_after
{
	my ($table) = @_;
	scan_node($node, "SELECT * FROM $table WHERE id > 0", "SET penstock.read_path = $_") for qw(direct page_cache);
	wait_for_engine($node, 'connections = 0 AND open_files = 0');
	return $node->safe_psql('postgres', 'SELECT host_memory_bytes + gpu_memory_bytes FROM penstock.engine');
}

my $small = engine_memory_after('small');
my $buffers = $node->safe_psql('postgres', 'SELECT threads * 12 * 2 ^ 20 FROM penstock.engine');
my $growth = engine_memory_after('large') - $small;
note("the engine's memory grew by $growth bytes from $small");
SKIP:
{
	skip("TSan's own memory counts too", 1) if ($ENV{PENSTOCK_SANITIZER} // '') eq 'thread';
	cmp_ok($growth, '<=', $buffers, 'ten times the table needs no more than the fixed buffers');
}

my $query = 'SELECT ctid, id FROM large WHERE id % 32672 IN (0, 1) OR id IN (131072, 131073, 140000)';
is($node->safe_psql('postgres', $query), stock($node, $query), 'rows on either side of each boundary');

stock($node, 'DELETE FROM large WHERE id IN (32673, 131073); VACUUM large');
is($node->safe_psql('postgres', $query), stock($node, $query), 'dirty pages beyond the first map page and segment');
stock($node, 'CHECKPOINT');

# auto reads around the cache what is not in it, and lets a table in repeated use warm it.
my $file = table_file($node, 'small');
system_or_bail('sync', $file);
system_or_bail('dd', "if=$file", 'iflag=nocache', 'count=0', 'status=none');
my @direct;
for (1 .. 3)
{
	push(@direct, scan_node($node, 'SELECT id FROM small WHERE id = 1')->{'Blocks Direct'});
	wait_for_engine($node, 'open_files = 0');
}
is_deeply(\@direct, [ 14000, 0, 0 ], 'the read path follows what is resident');

done_testing();
