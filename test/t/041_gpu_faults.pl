# What the engine does when a GPU fails. The driver is a mock, and no kernel runs.
use strict;
use warnings;

use Mock;
use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

delete $ENV{CUDA_VISIBLE_DEVICES};

my $node = start_node('main', conf => "penstock.device = auto\npenstock.engine_timeout = 1s");
preload_mock($node, 'libcuda') or plan(skip_all => 'the mocks need a C compiler');
load_accounts($node, 20000);

my $rows = 'SELECT id FROM accounts WHERE id % 1000 = 0';
my $join = 'SELECT count(*), sum(b.id) FROM accounts a JOIN accounts b ON b.id = a.id + 1';

sub devices
{
	my ($columns, $condition) = @_;
	wait_for_engine($node, 'true');
	return $node->safe_psql('postgres', "SELECT $columns FROM penstock.devices WHERE device <> 'cpu' AND $condition");
}

sub restart_on_request
{
	my $pid = engine_pid($node);
	$node->safe_psql('postgres', 'SELECT penstock.restart_engine()');
	return wait_for_engine($node, "pid <> $pid");
}

sub survives
{
	my ($fault, $query) = @_;
	my $pid = engine_pid($node);

	set_fault($node, $fault);
	is($node->safe_psql('postgres', $query), stock($node, $query), "$fault: right rows");
	ok(mock_hits($node), "$fault: it happened");
	set_fault($node);
	return engine_pid($node) == $pid;
}

plan(skip_all => 'the engine was built without nvcc') if devices('problem', 'true') =~ /no GPU kernels/;
is(devices('name', 'usable'), "mock 0\nmock 1", 'both cards are usable');
ok(survives('cuMemAlloc_v2 return 2', $join), 'the engine outlasts a GPU that is out of memory');

for my $kill (1 .. 3)
{
	kill('KILL', engine_pid($node));
	wait_for_engine($node, "restarts >= $kill");
}
is(devices('count(*)', 'usable'), 2, 'being killed counts against no GPU');
restart_on_request();

my $card = $node->safe_psql('postgres', "SELECT gpu FROM penstock.route('accounts')");
ok(!survives('cuLaunchKernel return 700', $join), 'a CUDA error restarts the engine');
like(slurp_file($node->logfile), qr/GPU fault: cuLaunchKernel failed: a mock error/, 'the log has the error');
ok(!survives('cuLaunchKernel sleep 3600', $rows), 'so does a driver that hangs');
like(slurp_file($node->logfile), qr/is stuck in the GPU's driver/, 'the log says so');
is(devices('count(*)', 'usable'), 2, 'two failures are forgiven');
ok(!survives('cuLaunchKernel return 2', $rows), 'a third failure');

my $verdict = 'set aside after 3 failures, the last: cuLaunchKernel failed: out of memory';
is(devices('address, problem', 'NOT usable'), "$card|$verdict", 'sets that card aside');
like(slurp_file($node->logfile), qr/WARNING:  GPU $card is $verdict\n.*HINT: .*restart_engine/, 'the log says so');
is(scan_node($node, $rows)->{Device}, 'gpu', 'the other card takes over');

set_fault($node, 'cuInit crash');
restart_on_request();
like(devices('problem', 'true'), qr/^set aside after 3 failures, the last: the engine crashed in the driver$/,
	'a driver that keeps crashing at start is set aside');
is(scan_node($node, $rows)->{Device}, 'cpu', 'auto then uses the CPU');
like(($node->psql('postgres', "SET penstock.device = gpu; $rows"))[2], qr/"gpu" cannot be used: set aside/,
	'and naming the GPU is an error that says why');

set_fault($node, 'cuCtxCreate_v2 return 2');
restart_on_request();
is(devices('DISTINCT problem', 'true'), 'cuCtxCreate failed: out of memory', 'cards that are full at start are unused');

set_fault($node);
restart_on_request();
is(devices('count(*)', 'usable'), 2, 'a restart on request brings them back');
unlike(slurp_file($node->logfile), qr/terminating any other active server processes/, 'the server never restarted');

done_testing();
