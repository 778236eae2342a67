# Routes, the settings that govern them, and with a GPU, scheduling over one card listed twice.
use strict;
use warnings;

use Machine;
use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

my $on_gpu = ($ENV{PENSTOCK_DEVICE} // 'cpu') eq 'gpu';
my $node = start_node('main', conf => 'penstock.engine_threads = 3');
my $query = 'SELECT count(*), sum(id) FROM accounts WHERE id % 7 = 0';

sub sql { return $node->safe_psql('postgres', shift); }

sub stderr_of { return ($node->psql('postgres', shift))[2]; }

sub restart_with
{
	my (%settings) = @_;
	sql(join '', 'ALTER SYSTEM RESET ALL;',
		map { "ALTER SYSTEM SET penstock.$_ = '$settings{$_}';" } keys %settings);
	$node->restart;
	wait_for_engine($node, 'true');
	return;
}

sub serves_on
{
	my ($device, $name) = @_;
	my $auto = 'SET penstock.device = auto';
	is(scan_node($node, $query, $auto)->{Device}, $device, "$name: scans use the $device");
	is(sql("$auto; $query"), stock($node, $query), "$name: the answer is right");
	return;
}

load_accounts($node, 20_000);
sql(q(
	CREATE ROLE plain;
	CREATE ROLE watcher IN ROLE pg_monitor;
	GRANT SELECT ON accounts TO plain, watcher;
	CREATE VIEW rich AS SELECT * FROM accounts;
	CREATE TABLE parts (id int) PARTITION BY HASH (id);
	CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1)));

my $route = "FROM penstock.route('accounts')";
my ($device, $gpu, $path, $reason) = split /\|/, sql("SELECT device, gpu, path, reason $route");
note "$path: $reason";
like($device, $on_gpu ? qr/^gpu\d*$/ : qr/^cpu$/, 'the route names the device');
is($gpu, sql("SELECT address FROM penstock.devices WHERE device = '$device'"), 'and its address');
like($reason, $on_gpu ? qr/^GPU \Q$gpu/ : qr/penstock.device is cpu/, 'and gives the reason');
is(sql("SET penstock.read_path = direct; SELECT read_path $route"), 'staged', 'it follows the read path');
is(sql("SELECT string_agg(relation::text, ' ') FROM penstock.route('parts')"), 'part0 part1',
	'each partition has a route');
like(stderr_of("SELECT penstock.route('rich')"), qr/"rich" is not a table/, 'a view has none');
like(stderr_of('SELECT penstock.route(1)'), qr/OID 1 does not exist/, 'nor has a missing table');
like(stderr_of("SET ROLE plain; SELECT $route"), qr/permission denied/, 'routes are not public');
is(sql("SET ROLE watcher; SELECT count(*) $route"), 1, 'pg_monitor sees them');

for my $explained ($query, 'SELECT id FROM accounts WHERE id = 1')
{
	like(sql("SET ROLE watcher; EXPLAIN (VERBOSE) $explained"),
		qr/Device Route: \Q$path\E\n *Device Route Reason: \Q$reason/, 'EXPLAIN (VERBOSE) agrees');
	like(sql($_), qr/\A(?!.*Route).*Device: /s, "no route in: $_")
	  for "EXPLAIN $explained", "SET ROLE plain; EXPLAIN (VERBOSE) $explained";
}

my $damaged = write_file($node->basedir . '/damaged.json', '{"format": "penstock-band');
for my $file ($damaged, "$damaged.missing")
{
	restart_with(measurements => $file);
	like($_, qr/penstock.measurements is ignored: .*\Q$file\E"/, 'an unusable file is named')
	  for sql("SELECT reason $route"), slurp_file($node->logfile);
}
serves_on('gpu', 'without measurements') if $on_gpu;

restart_with(gpus => 'all, banana');
like($_, qr/penstock.gpus: "banana" is not the PCI address of a GPU/, 'a bad list is explained')
  for sql("SELECT problem FROM penstock.devices WHERE device = 'gpu'"), slurp_file($node->logfile),
  stderr_of("SET penstock.device = gpu; $query");
serves_on('cpu', 'with a bad list');

# The outcome depends on the machine, but a scan must do what its route says.
restart_with(same_socket => 'on');
($device, $reason) = split /\|/, sql("SET penstock.device = auto; SELECT device, reason $route");
serves_on($device =~ s/\d+$//r, 'within a socket');
if ($on_gpu && $device eq 'cpu')
{
	like($reason, qr/crossing sockets is forbidden/, 'the route blames the policy');
	like(stderr_of($query), qr/cannot be used: penstock.same_socket is on/, 'a named GPU is refused');
}

SKIP:
{
	skip 'scheduling over several devices needs a GPU', 1 unless $on_gpu;

	restart_with(gpus => "$gpu, " . uc $gpu, cache => 'on');
	is(sql("SELECT string_agg(device, ' ') FROM penstock.devices WHERE usable AND address = '$gpu'"),
		'gpu gpu2', 'a card listed twice is two devices');

	my %table_on;
	for (my $n = 0; $n < 20 && keys %table_on < 2; $n++)
	{
		sql("CREATE TABLE t$n AS SELECT id, id % 10 AS kind FROM generate_series(1, 100000 + $n) id;
			VACUUM (FREEZE, ANALYZE) t$n");
		$table_on{ sql("SELECT device FROM penstock.route('t$n')") } = "t$n";
	}
	sql('CHECKPOINT');
	is(join(' ', sort keys %table_on), 'gpu gpu2', 'tables are spread over both');

	my $script = '';
	for my $name (sort keys %table_on)
	{
		my $table = $table_on{$name};
		my ($other) = grep { $_ ne $table } values %table_on;
		my $join = "SELECT a.kind, sum(b.id) FROM $table a JOIN $other b USING (id)
			WHERE b.id < 5000 GROUP BY 1 ORDER BY 1";

		sql("SELECT penstock.evict('$table'); SELECT penstock.prewarm('$table')");
		is(sql("SELECT DISTINCT device FROM penstock.cache WHERE relation = '$table'::regclass"),
			$name, "$name caches its table");
		ok(scan_node($node, $join)->{'Device Joins'}, "$name joins");
		for my $text ($join, "SELECT id FROM $table WHERE id % 9973 = 1 ORDER BY 1",
			"SELECT kind, count(*), sum(id) FROM $table GROUP BY 1 ORDER BY 1")
		{
			my $expected = stock($node, $text);
			is(sql("SET penstock.$_; $text"), $expected, "$name is right with $_")
			  for 'cache = off', 'cache = on', 'device = cpu';

			my $scan = scan_node($node, $text);
			ok($scan->{Device} eq 'gpu' && $scan->{'Blocks Cached'} > 0, "$name uses its cache");

			my $digest = "SELECT md5(string_agg(q::text, ' ')) FROM ($text) q";
			$script .= "SELECT 1 / (($digest) = '${\ stock($node, $digest)}')::int;\n";
		}
		$script .= "SELECT penstock.evict('$table');\n";
	}
	$node->pgbench('--no-vacuum --client=4 --transactions=3', 0, [qr{processed: 12/12}], [qr/^$/],
		'sessions use both at once, and evict', { '025_both' => $script });
	is(sql('SELECT restarts FROM penstock.engine'), 0, 'the engine has not restarted');
}

$node->stop;
done_testing();
