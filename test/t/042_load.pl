# Sessions share the engine and the memory budget: they take turns, queue, and never deadlock.
use strict;
use warnings;

use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

# A wait that could never end fails the test, where it would otherwise end in PostgreSQL.
my $node = start_node(
	'main', conf => q(
	max_connections = 220
	penstock.engine_threads = 1
	penstock.queue_timeout = 1h));
load_accounts($node, 20000);

my $rows = 'SELECT id FROM accounts WHERE id % 5000 = 0';
my $join = 'SELECT count(*), sum(b.id) FROM accounts a JOIN accounts b ON b.id = a.id + 1';
my $answer = stock($node, $rows);
my @sessions = map { $node->background_psql('postgres', on_error_stop => 0) } 1 .. 4;
my ($first, $second, $third, $cancelled) = @sessions;

sub await_progress
{
	my ($phases) = @_;
	return $node->poll_query_until('postgres',
		"SELECT coalesce(string_agg(phase, ' ' ORDER BY phase), 'none') FROM penstock.progress", $phases);
}

sub cancel
{
	my ($session, $condition) = @_;
	$node->safe_psql('postgres', "SELECT pg_cancel_backend(pid) FROM penstock.progress WHERE $condition");
	return error_of($session);
}

sub offloads { return file_blocks(scan_node($node, $_[0])) > 0 }

# Each page of this keeps the engine's one thread busy, and the window keeps more of them waiting.
stock($node, "CREATE TABLE essays AS SELECT repeat('a', 1900) AS body FROM generate_series(1, 4000); VACUUM essays; CHECKPOINT");
my $patterns = join(' OR ', map { "body LIKE '%a_a_a_a_a_a_a_a_b$_%'" } 1 .. 1000);
send_query($first, "SET penstock.chunk_size = '8kB'; SELECT count(*) FROM essays WHERE $patterns");
$node->poll_query_until('postgres', 'SELECT blocks_done > 0 FROM penstock.progress') or die 'no progress';
ok(offloads($rows), 'a short query runs beside a long one');
my $long_one = cancel($first, "relid = 'essays'::regclass");
SKIP:
{
	skip('a GPU may have finished the long one', 1) if ($ENV{PENSTOCK_DEVICE} // '') eq 'gpu';
	like($long_one, qr/user request/, 'and ends first');
}
$first->query_safe('RESET penstock.chunk_size');

# Each client checks its answers, and then the budget. Returns how often memory was waited for and refused.
sub run_clients
{
	my ($clients, $megabytes, @checks) = @_;
	my $script = $node->basedir . '/clients';
	my ($waits, $refusals) = split(/\|/, engine_value($node, 'memory_waits, memory_refusals'));

	reconfigure($node, 'penstock.total_query_memory', "${megabytes}MB");
	unlink($script);
	append_to_file($script, "SELECT 1 / ($_)::int;\n")
	  for @checks, "SELECT query_memory_bytes + idle_memory_bytes <= $megabytes * 2 ^ 20 FROM penstock.engine";
	$node->command_like([ qw(pgbench --no-vacuum --transactions=1 --client), $clients, '--file', $script, 'postgres' ],
		qr{processed: $clients/$clients}, "$clients clients at once, in $megabytes MB");
	return split(/\|/, engine_value($node, "memory_waits - $waits, memory_refusals - $refusals"));
}

my @checks = ("SELECT count = 19999 AND sum = 200009999 FROM ($join) j", "SELECT count(*) = 4 FROM ($rows OFFSET 0) r");
my $before = stock($node, 'SELECT blocks_page_cache + blocks_direct FROM penstock.stats');
is(join(' ', run_clients(200, 8000, @checks)), '0 0', 'none queues');
is(stock($node, "SELECT (blocks_page_cache + blocks_direct - $before) / (pg_relation_size('accounts') / 8192) FROM penstock.stats"),
	200 * 3, 'every scan is offloaded');

# A node that is kept off the CPU for a second looks idle, so on a busy machine a few may be refused.
my ($waits, $refusals) = run_clients(200, 128, @checks);
ok($waits > $refusals, "past the budget for arenas they queue: $waits waits, $refusals refusals");

stock($node, 'CREATE TABLE wide AS SELECT n, repeat(md5(n::text), 10) AS t FROM generate_series(1, 60000) n; VACUUM ANALYZE wide; CHECKPOINT');
my @large = ('SELECT count(*) = 60000 FROM (SELECT t, count(*) FROM wide GROUP BY t) g',
	'SELECT count(*) = 60000 FROM wide a JOIN wide b USING (t)');
($waits, $refusals) = run_clients(8, 400, @large);
ok($waits > $refusals, "and past that for tables: $waits waits, $refusals refusals");

# That is room for two arenas, of which a running scan may yet want the second.
reconfigure($node, 'penstock.total_query_memory', '32MB');
$_->query_safe($rows) for @sessions;
my $pid = engine_pid($node);
kill('STOP', $pid);
send_query($first, $rows);
ok(await_progress('scanning'), 'one scan runs');
send_query($cancelled, $rows);
ok(await_progress('queued scanning'), 'and the next queues');
ok( $node->poll_query_until(
		'postgres',
		"SELECT string_agg(wait_event, ' ' ORDER BY phase) FROM penstock.progress JOIN pg_stat_activity USING (pid)",
		$node->pg_version >= 17 ? 'PenstockMemory PenstockEngine' : 'Extension Extension'),
	'both waits show in pg_stat_activity');
like(cancel($cancelled, "phase = 'queued'"), qr/user request/, 'a queued query can be cancelled');
is($second->query_safe("SET penstock.queue_timeout = 50; $rows; RESET penstock.queue_timeout"),
	$answer, 'or run in PostgreSQL after its timeout');

send_query($_, "EXPLAIN ANALYZE $rows") for $second, $third;
ok(await_progress('queued queued scanning'), 'two queue');
kill('CONT', $pid);
is($first->query_safe(''), $answer, 'the first finishes');
like($_->query_safe(''), qr/Blocks: page_cache/, 'a queued one is offloaded') for $second, $third;

$first->query_safe("BEGIN; DECLARE a CURSOR FOR $rows; FETCH a");
ok(offloads($rows), 'an idle cursor holds up nobody');
$first->query_safe("DECLARE b CURSOR FOR $rows; FETCH b");
is($second->query_safe($rows), $answer, 'nor do idle cursors that have the whole budget');
is(scan_node($node, $rows)->{Device}, 'none', 'others run in PostgreSQL meanwhile');
$first->query_safe('COMMIT');

my $nested = "SELECT id, (SELECT (SELECT c.id FROM accounts c WHERE c.id > b.id LIMIT 1)
	FROM accounts b WHERE b.id > a.id LIMIT 1) FROM accounts a WHERE id % 5000 = 1";
$refusals = engine_value($node, 'memory_refusals');
is($first->query_safe($nested), stock($node, $nested), 'the nodes of one query do not wait for each other');
cmp_ok(engine_value($node, 'memory_refusals'), '>', $refusals, 'though they exceed the budget');

$first->query_safe('BEGIN; SELECT pg_advisory_xact_lock(1)');
send_query($second, "BEGIN; DECLARE a CURSOR FOR $rows; MOVE a; SELECT pg_advisory_xact_lock(id / id) FROM ($rows OFFSET 0) r");
ok(await_progress('scanning scanning'), 'a session has the whole budget, and wants a lock');
is($first->query_safe("$rows; COMMIT"), $answer, "the lock's holder does not wait for it");
$second->query_safe('COMMIT');

is($first->query_safe($_), 't', "a table larger than the budget: $_") for @large;

$_->quit for @sessions;
wait_for_engine($node, 'query_memory_bytes = 0 AND idle_memory_bytes = 0');
is(engine_value($node, 'restarts'), 0, 'all memory is returned, by the same engine');

done_testing();
