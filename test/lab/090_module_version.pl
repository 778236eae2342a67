# A kernel module of another version is named as the obstacle and not used, and can be replaced while
# the server runs.
use strict;
use warnings;

use Test::More;

use Lab;
use Lab::Postgres;

my $QUERY = 'SELECT count(*), sum(price) FROM sales WHERE quantity < 9';
my $P2P = "SET penstock.read_path = p2p; $QUERY";
my $MISMATCH = qr/the\s+kernel\s+module\s+is\s+from\s+another\s+version/;

my $lab = Lab->boot(drives => 1);
$lab->make_volume(device => '/run/drive0', register => 0);
$lab->run('rmmod penstock; insmod $LAB_MODULES/lab_future.ko');
my $server = Lab::Postgres->start($lab);

like(($lab->attempt("penstock register $Lab::MOUNT"))[1], $MISMATCH, 'penstock register says so');
like(
	($lab->attempt("penstock doctor --no-measure $Lab::MOUNT"))[1],
	qr/$MISMATCH.*Remedy: install the same version/s,
	'the doctor gives the remedy');
like($server->error_of($P2P), $MISMATCH, 'a scan that asks for p2p says so');

my ($rows, $counts) = $server->counted($QUERY);
is($rows, $server->stock_answer($QUERY), 'any other scan gives the right rows');
cmp_ok($counts->{blocks_direct}, '>', 0, 'by ordinary reads');

$lab->run('rmmod lab_future');
$lab->load_module;
$lab->run("penstock register $Lab::MOUNT");
(undef, $counts) = $server->counted($P2P);
cmp_ok($counts->{blocks_p2p}, '>', 0, 'the right module is used at once');

$lab->log_is_clean('the wrong module got no other request');
done_testing();
