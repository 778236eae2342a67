# An engine that hangs is replaced, and one that is only slow is not.
use strict;
use warnings;

use Mock;
use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', conf => "penstock.engine_timeout = 1s\npenstock.engine_threads = 2");
load_accounts($node, 30000);
my $AUTO = "SET penstock.device = auto; SET penstock.chunk_size = '64kB'; SET penstock.read_path = page_cache";
my $rows = 'SELECT id FROM accounts WHERE id % 1000 = 0';
my $join = 'SELECT count(*), sum(b.id) FROM accounts a JOIN accounts b ON b.id = a.id + 1';
my @sessions = map { $node->background_psql('postgres', on_error_stop => 0) } 1 .. 4;
my ($cursor, $planner, $joiner, $named) = @sessions;

$_->query_safe("$AUTO; $rows") for $cursor, $planner, $joiner;
$named->query_safe($rows);
$planner->query_safe('SET penstock.cache = on; SET penstock.mode = auto');
my $fetched = $cursor->query_safe("BEGIN; DECLARE c CURSOR FOR $rows; FETCH 3 FROM c");

my $pid = engine_pid($node);
kill('STOP', $pid);
send_query($cursor, 'FETCH ALL FROM c');
send_query($planner, $rows);
send_query($joiner, $join);
like(error_of($named, $rows), qr/cannot be used: penstock-engine/, 'a stopped engine: a named device is an error');
is("$fetched\n" . $cursor->query_safe(''), stock($node, $rows), 'a running scan loses no row and repeats none');
is($planner->query_safe(''), stock($node, $rows), 'planning with the cache on goes on');
is($joiner->query_safe(''), stock($node, $join), 'and so does a join');
ok(is_gone($pid), 'the engine is killed');
like(slurp_file($node->logfile), qr/hangs, and is being killed: its thread \d+ is stopped/, 'the log says why');
wait_for_engine($node, "pid <> $pid");
cmp_ok(file_blocks(scan_node($node, $rows)), '>', 0, 'the next engine offloads');
$_->quit for @sessions;

sub replaces_engine
{
	my ($fault) = @_;
	my $before = engine_pid($node);

	set_fault($node, $fault);
	is($node->safe_psql('postgres', "$AUTO; $rows"), stock($node, $rows), "$fault: right rows");
	ok(mock_hits($node), "$fault: it happened");
	return engine_pid($node) != $before;
}

SKIP:
{
	skip('the mocks need a C compiler', 1) unless preload_mock($node, 'libc');
	ok(replaces_engine('sendmsg sleep 3600'), 'one stuck worker is a hang');
	like(slurp_file($node->logfile), qr/its thread \d+ makes no progress/, 'the log says why');
	ok(!replaces_engine('pread sleep 3'), 'a slow disk is not');
	ok(!replaces_engine('sendmsg spin 2'), 'nor is a long task');

	reconfigure($node, 'penstock.engine_timeout', '20ms');
	ok(replaces_engine('sendmsg spin 3600'), 'but an endless one is');
	reconfigure($node, 'penstock.engine_timeout', '1s');
}

$pid = engine_pid($node);
kill('STOP', $pid);
ok($node->stop('fast'), 'a stopped engine does not hold up a shutdown');
ok(is_gone($pid), 'and ends with it');

done_testing();
