# Who may reach the engine, and what one role can learn of another's data and work.
use strict;
use warnings;

use Cwd;
use IO::Socket::UNIX;
use Penstock;
use PostgreSQL::Test::Utils;
use Socket 'SOCK_SEQPACKET';
use Test::More;

# With one thread, every query passes through the same few buffers.
my $node = start_node('main', conf => 'penstock.engine_threads = 1');
stock(
	$node, q(
	CREATE ROLE alice LOGIN; CREATE ROLE bob LOGIN; CREATE ROLE deputy LOGIN IN ROLE alice;
	CREATE ROLE watcher LOGIN IN ROLE pg_read_all_stats;
	CREATE TABLE secrets AS SELECT n, repeat('Classified', 5) || n AS t FROM generate_series(1, 20000) n;
	CREATE TABLE notes AS SELECT n, repeat('x', n % 23) || n AS t, n % 3 = 0 AS b FROM generate_series(1, 3000) n;
	GRANT SELECT ON secrets TO alice; GRANT SELECT ON notes TO bob;
	VACUUM ANALYZE; CHECKPOINT));

sub as
{
	my ($role, $query) = @_;
	my (undef, $output, $error) = $node->psql('postgres', $query, extra_params => [ '--username', $role ]);
	return $output . $error;
}

my $pid = engine_pid($node);
my $folder = getcwd;
chdir($node->data_dir) or die $!;
is((stat('pg_stat_tmp/penstock.sock'))[2] & 077, 0, "the engine's socket is closed to other users");
my $socket = IO::Socket::UNIX->new(Type => SOCK_SEQPACKET, Peer => 'pg_stat_tmp/penstock.sock') or die $!;
is(sysread($socket, my $greeting, 65536), 0, 'a process of the same user that is no backend gets nothing');
chdir($folder) or die $!;
ok($node->wait_for_log(qr/refusing process $$, which is not one of this server's/), 'and is logged');

my $alice = $node->background_psql('postgres', extra_params => [ '--username', 'alice' ]);
my $backend = $alice->query_safe('SELECT pg_backend_pid()');
my $blocks = stock($node, "SELECT pg_relation_size('secrets') / 8192");
my $progress = 'SELECT pid, datname, relid::regclass, phase, device <> \'none\', blocks_total, memory_bytes > 0 FROM penstock.progress';
my $done = 'SELECT blocks_done FROM penstock.progress';

$alice->query_safe('BEGIN; DECLARE c CURSOR FOR SELECT n FROM secrets WHERE n > 0; MOVE 5000 IN c');
is(as($_, $progress), "$backend|postgres|secrets|scanning|t|$blocks|t", "$_ sees alice's scan") for qw(alice deputy watcher);
is(as('bob', "$progress; $done"), "$backend|postgres|||||\n", 'bob sees only that there is one');
cmp_ok(abs(as('alice', $done) - $blocks / 4), '<=', 2, 'a quarter of the rows is a quarter of the blocks');
$alice->query_safe('MOVE 10000 IN c');
cmp_ok(abs(as('alice', $done) - $blocks * 3 / 4), '<=', 2, 'and it moves on');
$alice->query_safe('MOVE ALL IN c');
is(as('alice', $progress), '', 'a finished scan is gone');

send_query($alice, 'COMMIT; SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
	SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off;
	SELECT n FROM secrets WHERE pg_sleep(3600 + n) IS NULL');
ok(eventually(sub { as('alice', 'SELECT DISTINCT leader_pid FROM penstock.progress') eq $backend }), 'a parallel worker names its leader');
stock($node, "SELECT pg_terminate_backend($backend)");
$alice->{run}->kill_kill;

like(as('bob', $_), qr/^[^\n]*ERROR:  (permission denied|must be owner)[^\n]*$/, "bob may not: $_")
  for map({ "SELECT * FROM penstock.$_" } qw(engine devices stats cache restart_engine()),
	map({ "$_('secrets')" } qw(prewarm evict route block_map)),
	"why('SELECT * FROM secrets')"),
  'EXPLAIN SELECT count(*) FROM secrets';

# Runs scans, joins and groups, and then looks through all of its own session's arenas.
sub arenas_reveal_secrets
{
	my ($table) = @_;
	my $queries = join('',
		map { "EXPLAIN ANALYZE $_;" } "SELECT * FROM $table WHERE n % 2 = 0",
		"SELECT t, count(*) FROM $table GROUP BY t",
		"SELECT a.t, b.t FROM $table a JOIN $table b USING (n)");
	my $output = $node->safe_psql(
		'postgres', qq(
		$queries SET penstock.cache = on; $queries $queries
		SELECT count(*) FILTER (WHERE position('Classified'::bytea IN pg_read_binary_file('/proc/self/mem', at, 1 << 22)) > 0)
		FROM regexp_matches(pg_read_file('/proc/self/maps'), '^(\\w+)-.*penstock-arena', 'gn') m,
			LATERAL (SELECT ('x' || lpad(m[1], 16, '0'))::bit(64)::bigint + (n << 22) FROM generate_series(0, 7) n) a (at)));

	like($output, qr/PenstockAgg.*Device Join.*cached=/s, "$table: offloaded");
	return $output =~ /\n[1-9]\d*$/;
}

ok(arenas_reveal_secrets('secrets'), "a session's arena has its own data");
ok(!arenas_reveal_secrets('notes'), "and none of the last session's, from the engine's buffers and tables");

stock(
	$node, q(
	CREATE TABLE mixed AS SELECT n, CASE WHEN n % 2 = 0 THEN n::text ELSE 'Classified' END AS t FROM generate_series(1, 5000) n;
	ALTER TABLE mixed ENABLE ROW LEVEL SECURITY; CREATE POLICY even ON mixed USING (n % 2 = 0);
	GRANT SELECT ON mixed TO bob; VACUUM ANALYZE mixed; CHECKPOINT));
like(as('bob', 'EXPLAIN SELECT n FROM mixed WHERE t::int > 0'), qr/Device Filter/, 'a policy is offloaded');
is(as('bob', 'SELECT count(*) FROM mixed WHERE t::int > 0 AND 1 / (1 - n % 2) = 1'), 2500, 'and a hidden row raises no error');
is(engine_pid($node), $pid, 'one engine served all this');

done_testing();
