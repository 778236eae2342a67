# The engine's life: its start, its death, and what scans do meanwhile.
use strict;
use warnings;

use Mock;
use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main');
load_accounts($node, 100000);
my $query = 'SELECT count(*), sum(id) FROM accounts WHERE id % 3 = 0';
my $answer = stock($node, $query);
my $session = $node->background_psql('postgres', on_error_stop => 0);

is($session->query_safe($query), $answer, 'a first scan');

# A stopped engine holds a scan for as long as the test needs.
my $pid = engine_pid($node);
kill('STOP', $pid);
$session->query_safe('SET statement_timeout = 50');
like(error_of($session, $query), qr/statement timeout/, 'a scan that waits can time out');

$session->query_safe('RESET statement_timeout');
send_query($session, $query);
wait_until_scan_blocks($node);
$node->safe_psql('postgres',
	"SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE backend_type = 'client backend' AND wait_event_type = 'Extension'");
like(error_of($session), qr/due to user request/, 'and be cancelled');
kill('CONT', $pid);
is($session->query_safe($query), $answer, 'the session scans again');

$session->query_safe(
	"SET penstock.device = auto; SET penstock.chunk_size = '64kB'; BEGIN;
	 DECLARE c CURSOR FOR SELECT id FROM accounts WHERE id % 1000 = 0");
my $rows = $session->query_safe('FETCH 10 FROM c');
kill('KILL', $pid);
ok(is_gone($pid), 'the engine is killed');
$rows .= "\n" . $session->query_safe('FETCH ALL FROM c; COMMIT');
is($rows, stock($node, 'SELECT id FROM accounts WHERE id % 1000 = 0'), 'a running scan loses no row and repeats none');

wait_for_engine($node, 'restarts = 1');
is($session->query_safe($query), $answer, 'the same session uses the next engine');
ok(file_blocks(scan_node($node, $query)) > 0, 'which offloads');

$pid = engine_pid($node);
$session->query_safe('RESET penstock.device');
kill('STOP', $pid);
send_query($session, $query);
wait_until_scan_blocks($node);
kill('KILL', $pid);
like(error_of($session), qr/cannot be used: penstock-engine stopped/, 'a named device is not replaced');
$session->quit;

wait_for_engine($node, 'restarts = 2');
for my $mode (qw(fast immediate))
{
	$pid = engine_pid($node);
	$node->stop($mode);
	ok(is_gone($pid), "the engine ends with a $mode shutdown");
	$node->start;
}
$node->stop;

{
	local $ENV{CUDA_VISIBLE_DEVICES} = '';
	$node->start;
}
my (undef, undef, $error) = $node->psql('postgres', "SET penstock.device = gpu; $query");
like($error, qr/"gpu" cannot be used: (no NVIDIA driver|no GPU kernels|cuInit failed)/,
	'a missing GPU is an error that says what is missing');
is(scan_node($node, $query, 'SET penstock.device = auto')->{Device}, 'cpu', 'auto uses the CPU');

SKIP:
{
	skip('/proc is read-only', 1) unless open(my $own, '+<', '/proc/self/oom_score_adj');
	is(slurp_file('/proc/' . engine_pid($node) . '/oom_score_adj'),
		"1000\n", 'the engine is the first to go when RAM runs out');
}

# What an engine sees when it has been installed under a running server of another version.
wrap_engine($node, 'shift; exec "$engine" 0.older "$@"');
ok( eventually(
		sub {
			($node->psql('postgres', "SET penstock.device = cpu; $query"))[2] =~
			  /cannot be used: penstock-engine and pg_penstock are of different versions\nHINT:  Restart the server/;
		}),
	'mismatched versions are an error that says what to do');
ok($node->poll_query_until('postgres', 'SELECT state FROM penstock.engine', 'mismatched'), 'the view says so');
like(slurp_file($node->logfile), qr/this is version \d+\.\w+, but the server has loaded pg_penstock 0\.older/,
	'the log names both');
is($node->safe_psql('postgres', "SET penstock.device = auto; $query"), $answer, 'auto does without the engine');

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
(undef, undef, $error) = $node->psql('postgres', 'SELECT * FROM penstock.engine');
like($error, qr/Add shared_preload_libraries/, 'without the preload, the views say what to add');

done_testing();
