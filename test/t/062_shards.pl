# The set-up of docs/scale-out.md: a partitioned table over three postgres_fdw shards, under the
# default penstock.mode. The four clusters also share this machine and its device.
use strict;
use warnings;

use Cache;
use Offloaded;
use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

my $ROWS = 60_000;    # on each shard
my $COLUMNS = 'region int, id int, quantity int, price numeric(8,2)';
my $CONF = "penstock.mode = auto\npenstock.cache = on";

# For each, what a shard's plan must have, and how many rows may leave the shard.
my %QUERIES = (
	'groups that are whole on a shard' => [
		'SELECT region, count(*), sum(price), avg(quantity) FROM sales WHERE quantity < 24 GROUP BY 1 ORDER BY 1',
		'PenstockAgg', 2
	],
	'a total of subtotals' => [
		'SELECT sum(n), sum(total) / sum(n) FROM (SELECT count(*) n, sum(price) total FROM sales
		 WHERE quantity < 24 GROUP BY region) s', 'PenstockAgg', 2
	],
	'a join within each shard' => [
		'SELECT region, kind, sum(price) FROM sales JOIN packs USING (region, quantity) WHERE price < 50
		 GROUP BY 1, 2 ORDER BY 1, 2', 'PenstockAgg', 6
	],
	'a filter' => [
		'SELECT count(*), sum(id) FROM (SELECT id FROM sales WHERE quantity = 7 OFFSET 0) s',
		'PenstockScan', $ROWS / 50
	]);

my @shards = map { start_node("shard$_", conf => "$CONF\nsession_preload_libraries = auto_explain") } 0 .. 2;
my $coordinator = start_node(
	'coordinator',
	conf => qq($CONF
		enable_partitionwise_aggregate = on
		enable_partitionwise_join = on));

$coordinator->safe_psql(
	'postgres', qq(
	CREATE EXTENSION postgres_fdw;
	CREATE TABLE sales ($COLUMNS) PARTITION BY RANGE (region);
	CREATE TABLE packs (region int, quantity int, kind int) PARTITION BY RANGE (region);
	CREATE SCHEMA whole;
	CREATE TABLE whole.sales (LIKE sales);
	CREATE TABLE whole.packs (LIKE packs)));

while (my ($i, $shard) = each @shards)
{
	my ($low, $high) = (2 * $i, 2 * $i + 2);
	my $load = qq(
		INSERT INTO sales SELECT $low + (n > $ROWS / 2)::int, n, n % 50, n * ($i + 1) % 9973 / 100.0 FROM generate_series(1, $ROWS) n;
		INSERT INTO packs SELECT $low + n % 2, n / 2, n % 3 FROM generate_series(0, 99) n);

	$shard->safe_psql(
		'postgres', qq(
		CREATE TABLE sales ($COLUMNS);
		CREATE TABLE packs (region int, quantity int, kind int);
		$load;
		-- A cursor that is planned for its first rows would group by way of this index.
		CREATE INDEX ON sales (region);
		VACUUM ANALYZE sales, packs; CHECKPOINT));
	$coordinator->safe_psql(
		'postgres', qq(
		CREATE SERVER shard$i FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
			host '${\ $shard->host}', port '${\ $shard->port}', dbname 'postgres',
			async_capable 'true', use_remote_estimate 'true', fetch_size '10000',
			options '-c cursor_tuple_fraction=1 -c auto_explain.log_min_duration=0 -c auto_explain.log_analyze=on');
		CREATE USER MAPPING FOR CURRENT_USER SERVER shard$i;
		CREATE FOREIGN TABLE sales$i PARTITION OF sales FOR VALUES FROM ($low) TO ($high)
			SERVER shard$i OPTIONS (table_name 'sales');
		CREATE FOREIGN TABLE packs$i PARTITION OF packs FOR VALUES FROM ($low) TO ($high)
			SERVER shard$i OPTIONS (table_name 'packs');
		SET search_path = whole; $load));
}
$coordinator->safe_psql('postgres', 'ANALYZE sales, packs');

for my $name (sort keys %QUERIES)
{
	my ($query, $top_node, $most_rows) = @{ $QUERIES{$name} };

	# Offloading must win even at the cost of reading pages.
	$_->safe_psql('postgres', "SELECT penstock.evict('sales')") for @shards;
	my $plan = $coordinator->safe_psql('postgres', "EXPLAIN $query");
	my @before = map { counters($_) } @shards;
	my @offsets = map { -s $_->logfile } @shards;

	is(scalar(() = $plan =~ /Async Foreign Scan/g), 3, "$name: the shards work at once") or diag $plan;
	is( $coordinator->safe_psql('postgres', $query),
		stock($coordinator, "SET search_path = whole; $query"),
		"$name: stock's answer from one table");

	while (my ($i, $shard) = each @shards)
	{
		my $growth = growth($shard, $before[$i]);
		my ($rows) = slurp_file($shard->logfile, $offsets[$i]) =~
		  /Query Text: DECLARE.*?Custom Scan \($top_node\).*?actual .*?rows=(\d+)/s;

		ok($growth->{engine_blocks} && $growth->{rows_removed} && !$growth->{rows_rechecked},
			"$name: the engine of shard $i scanned and filtered")
		  or diag explain $growth;
		is(!!$growth->{rows_aggregated}, $top_node eq 'PenstockAgg', "$name: its counters say who aggregated");
		ok($rows && $rows <= $most_rows, "$name: its $top_node gave at most $most_rows rows")
		  or diag slurp_file($shard->logfile, $offsets[$i]);
	}
}

# Their tables have the same file names and different rows, and each is in its own engine's cache.
my %files = map { $_->safe_psql('postgres', "SELECT pg_relation_filepath('sales')") => 1 } @shards;
my %engines = map { engine_pid($_) => 1 } @shards, $coordinator;
my $local = 'SELECT sum(price) FROM sales WHERE quantity < 24';

is(scalar keys %files,   1, 'the shards name their files alike');
is(scalar keys %engines, 4, 'each cluster has its own engine');
$shards[0]->stop('immediate');
for my $i (1, 2)
{
	agrees_from_cache($shards[$i], $local, "shard $i, after a neighbour's crash");
	is($shards[$i]->safe_psql('postgres', 'SELECT restarts FROM penstock.engine'), 0, 'its engine ran on');
}

$_->stop for $coordinator, @shards[ 1, 2 ];
done_testing();
