# Under penstock.device = auto, the CPU takes some of a GPU's chunks from the page cache.
use strict;
use warnings;

use Offloaded;
use Penstock;
use Test::More;

plan(skip_all => 'it needs a GPU') if ($ENV{PENSTOCK_DEVICE} // 'cpu') ne 'gpu';

my $node = start_node(
	'main',
	conf => q(
	penstock.device = auto
	penstock.read_path = page_cache
	penstock.chunk_size = '32kB'
	enable_nestloop = off
	enable_mergejoin = off));

# Every page has every kind, both short and long, and a price that is too wide for a device.
$node->safe_psql(
	'postgres', q(
	CREATE TABLE sales AS
	SELECT n AS id, n % 700 AS shop, nullif(repeat('k', n % 13), '') AS kind, n / 4.0::float8 AS weight,
	       CASE WHEN n % 61 = 0 THEN 1e30 ELSE n % 97 / 4.0 END::numeric(40, 2) AS price
	FROM generate_series(1, 12000) n;
	CREATE TABLE shops AS SELECT n AS shop, 'the region number ' || n % 5 AS region FROM generate_series(1, 650) n;
	VACUUM (FREEZE, ANALYZE) sales, shops;
	CHECKPOINT));

# Returns how the server's counters grew.
sub matches_stock
{
	my ($name, $query, $settings) = @_;
	my $before = counters($node);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($node->safe_psql('postgres', ($settings // '') . "; $query"), stock($node, $query), "$name: right rows");
	return growth($node, $before);
}

sub is_shared
{
	my ($name) = @_;
	my $growth = matches_stock(@_);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok($growth->{chunks_cpu} && $growth->{chunks_gpu}, "$name: both devices worked") or diag explain $growth;
	return;
}

sub keeps_to_gpu
{
	my ($name) = @_;
	my $growth = matches_stock(@_);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok(!$growth->{chunks_cpu} && $growth->{chunks_gpu}, "$name: only the GPU worked") or diag explain $growth;
	return;
}

my $rows = 'SELECT * FROM sales WHERE id % 50 = 0';
my $totals = 'SELECT count(*), sum(id), min(id), max(id), sum(weight) FROM sales WHERE shop <> 3';
my $best = 'SELECT id, kind FROM sales WHERE shop > 5 ORDER BY id * 7919 % 12007 LIMIT 5';
my $small_tables = "SET penstock.query_memory = '1800kB'";

is_shared('rows', $rows);
is_shared('one group', $totals);
is_shared('undecided rows', 'SELECT sum(price), max(price) FROM sales');
is_shared('text groups', 'SELECT kind, count(*), avg(id) FROM sales GROUP BY 1 ORDER BY 1');
is_shared('whole groups for HAVING', 'SELECT shop FROM sales GROUP BY 1 HAVING count(*) = 18 ORDER BY 1');
is_shared('whole groups for a limit', 'SELECT kind, sum(id) FROM sales GROUP BY 1 ORDER BY 2 LIMIT 3');
is_shared('a top-N', $best, $small_tables);
is_shared('a join', 'SELECT region, sum(id) FROM sales LEFT JOIN shops USING (shop) GROUP BY 1 ORDER BY 1');
is_shared(
	'an inner side that the engine builds',
	'SELECT count(*), count(b.kind), sum(length(b.kind)) FROM sales a JOIN sales b ON b.id = a.id + 1',
	$small_tables);
is_shared(
	'more groups than fit',
	'SELECT sum(n * s), count(*) FROM (SELECT id / 2 n, sum(shop) s FROM sales GROUP BY 1) g',
	"SET penstock.query_memory = '200kB'");

my $scan = scan_node($node, $totals);
ok($scan->{Device} eq 'gpu' && $scan->{'Chunks on CPU'} && $scan->{'Chunks on GPU'}, 'EXPLAIN shows both')
  or diag explain $scan;

keeps_to_gpu('a named device', $totals, 'SET penstock.device = gpu');
keeps_to_gpu('direct reads', $totals, 'SET penstock.read_path = direct');
keeps_to_gpu('a sink too large for so short a scan', $best);
keeps_to_gpu('a variance of floats', 'SELECT round(var_pop(weight)) FROM sales');

my $cached = "SET penstock.cache = on; SET penstock.chunk_size = '2MB'";
my $one_row = 'SELECT * FROM sales WHERE id = 77';
keeps_to_gpu('filling the cache', $one_row, $cached);
is_shared('a page that the cache points to', $one_row, $cached);
is(engine_value($node, 'restarts'), 0, 'the engine never restarted');

done_testing();
