# A page that reaches the page cache after a scan has begun. The drives have its old version, with a
# valid checksum, until the module writes it back.
use strict;
use warnings;

use Test::More;

use Lab;
use Lab::Postgres;

my $lab = Lab->boot(kernel => $ENV{LAB_KERNEL});
$lab->make_volume;
$lab->run('echo 0 >/proc/sys/vm/dirty_writeback_centisecs');    # or a slow guest writes it back by itself
my $server = Lab::Postgres->start($lab, conf => "penstock.read_path = p2p\npenstock.chunk_size = 64kB\nbgwriter_lru_maxpages = 0");

$server->sql("UPDATE sales SET quantity = -1 WHERE ctid = '(2000,1)'");
$server->sql('VACUUM sales');
my ($rows, $counts) = $server->counted(
	q(BEGIN; DECLARE scan CURSOR FOR SELECT quantity FROM sales WHERE id = 1 OR quantity < 0;
	FETCH scan; CHECKPOINT; FETCH ALL scan; CLOSE scan));
is($rows, "1\n-1", 'a page that is written during a scan');
is($counts->{blocks_shared_buffers}, 0, 'is not taken from shared buffers');
cmp_ok($counts->{blocks_p2p}, '>', 2000, 'but from the drives');

$server->stop;
done_testing();
