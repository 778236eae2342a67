# However a query ends, it leaves no process, descriptor, mapping, file or memory behind.
use strict;
use warnings;

use Penstock;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('primary', allows_streaming => 1, conf => "penstock.chunk_size = '64kB'");
load_accounts($node, 30000);

# Each has tables in the engine, a file open and chunks in flight when PostgreSQL sees its first row.
my $join = 'accounts a JOIN accounts b ON b.id = a.id + 1';
my $sleeper = "SELECT pg_sleep(3600 + id) FROM (SELECT a.id FROM $join OFFSET 0) j";
my $failure = "SELECT 1 / (id - id) FROM (SELECT a.id FROM $join OFFSET 0) j";

sub descriptors { return map { readlink($_) // () } glob("/proc/$_[0]/fd/*") }

# A backend keeps one open for each file that it has ever used. That includes the WAL, from whenever
# it first has to flush some to evict a buffer.
sub extra_descriptors
{
	my %seen;
	return join(' ', sort grep { !m{/(base|global|pg_wal)/} || $seen{$_}++ } descriptors($_[0]));
}

sub arenas { return scalar(grep { /penstock-arena/ } split(/\n/, slurp_file("/proc/$_[0]/maps"))) }

sub table_mappings { return scalar(grep { m{/base/} } split(/\n/, slurp_file("/proc/$_[0]/maps"))) }

sub holdings
{
	my ($server) = @_;
	my $pid = engine_pid($server);
	my $counts = engine_value($server,
		'connections, open_files, query_memory_bytes, idle_memory_bytes, (SELECT count(*) FROM penstock.progress)');
	my $files = grep { m{/base/} } descriptors($pid);

	return "$counts|$files|" . arenas($pid);
}

sub holds_nothing
{
	my ($server, $name) = @_;
	my $held;

	eventually(sub { ($held = holdings($server)) !~ /[1-9]/ });
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($held, '0|0|0|0|0|0|0', "$name leaves nothing");
}

sub start_sleeper
{
	my ($server, $settings) = @_;
	my $session = $server->background_psql('postgres', on_error_stop => 0);
	my $pid = $session->query_safe(($settings // '') . '; SELECT pg_backend_pid()');

	send_query($session, $sleeper);
	$server->poll_query_until('postgres', "SELECT wait_event FROM pg_stat_activity WHERE pid = $pid", 'PgSleep')
	  or die 'the query never began';
	like(holdings($server), qr/^1\|1\|[1-9]\d*\|0\|1\|[1-9]\|[1-9]$/, 'a running query holds something');
	return ($session, $pid);
}

my ($session, $backend) = start_sleeper($node, 'BEGIN');
stock($node, "SELECT pg_cancel_backend($backend)");
like(error_of($session), qr/user request/, 'it is cancelled');
holds_nothing($node, 'a cancel, with the transaction still open,');
is(arenas($backend), 0, 'nor in its backend');

my $descriptors = extra_descriptors($backend);
like(error_of($session, "ROLLBACK; SET statement_timeout = 200; $sleeper; RESET statement_timeout"),
	qr/statement timeout/, 'it times out');
holds_nothing($node, 'a timeout');

like(error_of($session, "BEGIN; SAVEPOINT s; DECLARE c CURSOR FOR SELECT FROM $join; MOVE c; $failure; ROLLBACK TO s"),
	qr/division by zero/, 'it fails beside a cursor');
holds_nothing($node, 'a rollback to a savepoint');

my $scans = stock($node, 'SELECT scans FROM penstock.stats');
$session->query_safe(
	"DO \$\$ BEGIN FOR i IN 1..50 LOOP
		BEGIN EXECUTE '$failure'; EXCEPTION WHEN division_by_zero THEN END;
	END LOOP; END \$\$");
cmp_ok(stock($node, 'SELECT scans FROM penstock.stats') - $scans, '>=', 100, 'fifty fail in subtransactions');
holds_nothing($node, 'that');
is(extra_descriptors($backend) . ' ' . arenas($backend), "$descriptors 0", 'nor in their backend');

like(
	error_of(
		$session, "COMMIT; SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0;
		SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off;
		SELECT id FROM accounts WHERE 1 / (id - 20000) > 5"),
	qr/division by zero.*parallel worker/s, 'a parallel scan fails');
holds_nothing($node, 'that');
$session->quit;

($session, $backend) = start_sleeper($node);
stock($node, "SELECT pg_terminate_backend($backend)");
holds_nothing($node, 'terminating a session');
$session->{run}->kill_kill;

$node->psql('postgres',
	"SET idle_in_transaction_session_timeout = 100; BEGIN; DECLARE c CURSOR FOR SELECT FROM $join; MOVE c;\n\\! sleep 0.3");
holds_nothing($node, 'an idle transaction that times out');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 10');
$standby->start;
($session) = start_sleeper($standby);
stock($node, 'BEGIN; LOCK accounts; COMMIT; SELECT pg_switch_wal()');
like(error_of($session), qr/conflict with recovery/, 'it conflicts with recovery');
holds_nothing($standby, 'a recovery conflict');
$session->quit;
$standby->stop;

# The session that scanned it stays, with its connection to the engine.
stock($node, 'CREATE TABLE doomed AS SELECT * FROM accounts; VACUUM doomed; CHECKPOINT');
my $file = table_file($node, 'doomed');
$session = $node->background_psql('postgres');
like($session->query_safe("SET penstock.cache = on; EXPLAIN ANALYZE SELECT * FROM doomed WHERE id > 0 LIMIT 1"),
	qr/Blocks: page_cache/, 'a scan stops early');
open(my $dropped, '<', $file) or die "$file: $!";
$session->query_safe('DROP TABLE doomed');
is((stat($dropped))[12], 0, 'DROP TABLE frees the disk at once');
close($dropped);
ok(eventually(sub { holdings($node) =~ /^1\|0\|0\|\d+\|0\|0\|1$/ }), 'the engine lets go of the file');
is($session->query_safe('SELECT count(*) FROM penstock.cache'), 0, 'and of what it cached');
$session->quit;

# A mapping is kept for as long as its file is. One that any query above has leaked would stay for good.
my $engine = engine_pid($node);
ok(table_mappings($engine), 'the table of those queries is mapped');
stock($node, 'VACUUM FULL accounts; VACUUM FREEZE accounts; CHECKPOINT');
ok(eventually(sub { !table_mappings($engine) }), 'no mapping outlives its file');

for my $mode (qw(fast immediate))
{
	holds_nothing($node, 'the past');
	($session) = start_sleeper($node);

	my $pid = engine_pid($node);
	$node->stop($mode);
	ok(is_gone($pid), "a $mode shutdown during a query ends the engine");
	$session->{run}->kill_kill;
	$node->start;
}

done_testing();
