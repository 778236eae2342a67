# Whatever happens to the drives, the volume or the engine, a scan gives right rows or a clear error.
use strict;
use warnings;

use Test::More;

use Lab;
use Lab::Postgres;

my $QUERY = 'SELECT count(*), sum(price), sum(hashtext(note)) FROM sales WHERE quantity < 9';
my $P2P = "SET penstock.read_path = p2p; $QUERY";
my $BAR = '/sys/module/lab_bar/parameters';

my $lab = Lab->boot(iommu => 1, drives => [ ({ mb => 128 }) x 4 ]);
my $array = $lab->make_array('--level 0 --chunk 128', map { "/run/drive$_" } 0 .. 2);
$lab->make_volume(device => $array, fs => 'xfs', mkfs => '-b size=1k', register => 0);
my $server = Lab::Postgres->start($lab);
my $file = "$Lab::Postgres::DATA/" . $server->table_path('sales');
my $blocks = $server->sql("SELECT pg_relation_size('sales') / 8192");
my $answer = $server->stock_answer($QUERY);

sub register { return $lab->run("penstock register $file") }

# `expected` has a count or a pattern for each way that blocks should have come.
sub scans_rightly
{
	my ($name, $query, %expected) = @_;
	my ($rows, $counts) = $server->counted($query);
	my $describe = sub { join ' ', map { "$_=" . $_[0]->($_) } sort keys %expected };
	my $pattern = $describe->(sub { $expected{ $_[0] } });
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($rows, $answer, "$name: right rows");
	like($describe->(sub { $counts->{"blocks_$_[0]"} }), qr/^$pattern$/, "$name: by the right path");
	return;
}

sub forget_pages { return $lab->run("sync $file; dd if=$file iflag=nocache count=0 status=none") }

sub restart_engine
{
	my $pid = $server->sql('SELECT pid FROM penstock.engine');
	$lab->run("kill -KILL $pid");
	$lab->wait_until(Lab::Postgres::command("SELECT state, pid <> $pid FROM penstock.engine") . " | grep 'running|t'");
	return;
}

# Runs a script in the guest while a scan has commands in flight. Returns what the scan printed.
sub during_scan
{
	my ($script) = @_;
	$lab->hold_reads_of(Lab::Postgres::command($P2P));
	# Some scripts wait for the drives.
	$lab->throttle_all(2 << 20);
	$lab->run($script);
	return $lab->release_reads;
}

my $SOME = '[1-9]\d*';

$lab->run('rmmod penstock');
like($server->error_of($P2P), qr/"sales": the kernel module is not loaded/, 'no module');
$lab->load_module;
$lab->run('chmod 600 /dev/penstock');
like($server->error_of($P2P), qr/"sales": this user may not open/, 'no permission');
$lab->run('chmod 666 /dev/penstock');
like($server->error_of($P2P), qr/"sales": the volume is not registered/, 'no registration');
scans_rightly('auto, unregistered', $QUERY, direct => $blocks);

register();
scans_rightly('registered', $P2P, p2p => $blocks);
like($server->server_log, qr/every drive of md0 has passed/, 'the trial is logged');
scans_rightly('small chunks', "SET penstock.chunk_size = '24kB'; $P2P", p2p => $blocks);
scans_rightly('parallel', "SET max_parallel_workers_per_gather = 1; SET parallel_setup_cost = 0; $P2P", p2p => $blocks);

$server->sql("SET penstock.cache = on; $P2P; $P2P");
scans_rightly('cached from the BAR', "SET penstock.cache = on; $P2P", cached => $SOME);

# The BAR still holds the table's pages, which must not pass for the drive's work.
$lab->run("cat ${\ $lab->controller(1)}/address >$BAR/lose_from");
restart_engine();
forget_pages();
scans_rightly('a drive whose writes go astray', $QUERY, p2p => 0);
my $astray = ($lab->drive_names)[1];
like($server->server_log, qr/reads are off .* $astray failed its trial: what it wrote did not reach/, 'the log names it');
like($server->error_of($P2P), qr/$astray failed its trial/, 'so does the error');

$lab->run("echo >$BAR/lose_from; echo 1 >$BAR/refuse");
restart_engine();
forget_pages();
scans_rightly('a GPU that refuses the drives', $QUERY, p2p => 0);
like($server->error_of($P2P), qr/refused to map its memory/, 'the error says so');
$lab->run("echo 0 >$BAR/refuse");
register();
scans_rightly('registering gives another trial', $P2P, p2p => $blocks);

# Some pages are now in shared buffers only, and then in the page cache only.
$server->sql('UPDATE sales SET price = price + 1 WHERE id % 500 = 1');
$answer = $server->sql("SET penstock.mode = off; $QUERY");
scans_rightly('changed pages', $P2P, p2p => $SOME, shared_buffers => $SOME, direct => 0);
$server->sql($_) for 'VACUUM (FREEZE, INDEX_CLEANUP ON) sales', 'CHECKPOINT';
$blocks = $server->sql("SELECT pg_relation_size('sales') / 8192");
scans_rightly('a dirty page cache', $P2P, p2p => $blocks);

# The module declines extents that are shared with a copy, and then the file for being reflinked.
$lab->run("cp -p --reflink=always $file $file.copy");
scans_rightly('a reflinked file', $P2P, p2p => 0, direct => $blocks);
$server->stop;
$lab->run("rm $file; cp -p --reflink=never $file.copy $file; rm $file.copy");
$server->resume;

# Free space fills the middle of a page, so punching it out changes no byte.
$lab->run("fallocate --punch-hole --offset $_ --length 1K $file") for map { $_ * 8192 + 2048 } 5, 300, 301;
$blocks -= 3;
scans_rightly('three pages with holes', $P2P, p2p => $blocks, shared_buffers => 3);

my ($device, $lba) = split /\|/, $server->sql("SELECT device, lba FROM penstock.block_map('sales') OFFSET 50 LIMIT 1");
my ($broken) = grep { ($lab->drive_names)[$_] eq $device } 0 .. 2;
forget_pages();
$lab->break_sector($broken, $lba);
like($server->error_of($P2P), qr/could not read block.*Input\/output error/, "a read error is PostgreSQL's own");
$lab->break_sector($broken);

is(during_scan("echo 1 >${\ $lab->controller(0)}/reset_controller"), $answer, 'a controller reset: right rows');
is(during_scan('kill -KILL ' . $server->sql('SELECT pid FROM penstock.engine')), $answer, 'a killed engine: right rows');
$server->wait_for_engine;
scans_rightly('the next engine', $P2P, p2p => $blocks);

# This moves nearly every block, and leaves a raid0 again.
like(
	during_scan('mdadm --grow /dev/md0 --quiet --raid-devices 4 --add /run/drive3'),
	qr/^\Q$answer\E$|"sales": md0 is (being reshaped|raid4)|has changed since/,
	'a reshape: right rows or its reason');
$lab->wait_until('[[ $(</sys/block/md0/md/level) == raid0 ]]');
like($server->error_of($P2P), qr/has changed since it was registered/, 'after it, p2p is refused');
forget_pages();
scans_rightly('after it, auto', $QUERY, p2p => 0);
register();
scans_rightly('four drives', $P2P, p2p => $blocks);
cmp_ok(($lab->counters)[3]{bytes}, '>', 0, 'the new one is read');

forget_pages();
like(
	during_scan("echo 1 >${\ $lab->controller(2)}/device/remove"),
	qr/^\Q$answer\E$|ERROR:  (could not read|penstock.read_path "p2p" cannot be used)/,
	"a drive's removal: right rows or an error");
$lab->attempt("as_nobody pg_ctl stop -D $Lab::Postgres::DATA -m immediate");
$lab->nothing_leaked('engine faults');
$lab->log_is_clean('engine faults', qr/^md|resetting controller|medium error|I\/O (error|Cmd)|Read\(0x2\)|^XFS/);
done_testing();
