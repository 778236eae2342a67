# The soak over peer-to-peer reads, and two kinds of slowness that only a guest can stage.
use strict;
use warnings;

use Cwd 'abs_path';
use Test::More;

use Lab;
use Lab::Postgres;

my $QUERY = 'SELECT count(*), sum(price) FROM sales WHERE quantity < 9';

my $lab = Lab->boot(iommu => 1);
$lab->make_volume;
my $server = Lab::Postgres->start($lab, conf => 'penstock.read_path = p2p');
my $answer = $server->stock_answer($QUERY);

my ($seconds, $readers) = $ENV{LAB_FULL} ? (300, 32) : (15, 6);
my ($status, $report) = $lab->attempt("perl -I ${\ abs_path('../soak')} -MSoak -e 'Soak::run(\@ARGV)' "
	  . "seconds $seconds readers $readers pace 5 fillfactor 10 rows 1000 seed 1 device cpu read_path p2p");
note($report);
is($status, 0, 'the soak passes');

$server->sql($_) for "ALTER SYSTEM SET penstock.engine_timeout = '2s'", 'SELECT pg_reload_conf()';
my $pid = $server->sql('SELECT pid FROM penstock.engine');
$lab->hold_reads_of(Lab::Postgres::command($QUERY));
sleep(4);
is($lab->release_reads, $answer, 'drives that almost stop: right rows');
is($server->sql('SELECT pid FROM penstock.engine'), $pid, 'and no hang');

# Not even SIGKILL ends a process that the first version of the cgroup freezer holds.
$lab->run(
	"mkdir /run/freezer; mount -n -t cgroup -o freezer none /run/freezer; mkdir /run/freezer/engine
	echo $pid >/run/freezer/engine/cgroup.procs; echo FROZEN >/run/freezer/engine/freezer.state");
is($server->sql($QUERY), $answer, 'an engine that is stuck in the kernel: right rows');
$server->wait_for_engine;
like($server->server_log, qr/\(PID $pid\) is stuck in the kernel, and is left behind/, 'the log says so');
cmp_ok(($server->counted($QUERY))[1]{blocks_p2p}, '>', 0, 'another takes its place');
$server->stop;
like($lab->run("cat /proc/$pid/stat"), qr/\) D /, 'the server shuts down while the first is still stuck');

$lab->run('echo THAWED >/run/freezer/engine/freezer.state');
$lab->nothing_leaked('the soak');
$lab->log_is_clean('the soak', qr/^md/);
done_testing();
