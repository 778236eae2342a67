# A scan is left to PostgreSQL where index lookups into the same table would read its pages again.
use strict;
use warnings;

use Penstock;
use Test::More;

my $node = start_node('main', conf => "shared_buffers = 2MB\npenstock.mode = auto");
stock(
	$node, q(
	CREATE TABLE lines AS SELECT n / 4 AS orders, n AS serial, n % 100 AS part, repeat('x', 120) AS pad
	  FROM generate_series(1, 100000) n;
	CREATE TABLE copies AS TABLE lines;
	CREATE INDEX ON lines (orders);
	CREATE INDEX ON copies (orders);
	VACUUM (FREEZE, ANALYZE) lines, copies;
	CHECKPOINT));

# Whether the scan of `a` is offloaded, in a plan that looks `b` up by its index.
sub is_offloaded
{
	my ($test, $table, $column, $filter) = @_;
	my $plan = $node->safe_psql(
		'postgres', qq(
		SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_hashagg = off; SET enable_sort = off;
		EXPLAIN SELECT a.serial FROM lines a
		WHERE $filter AND $test (SELECT FROM $table b WHERE b.orders = a.$column AND b.part <> a.part)));

	$plan =~ /Index Cond: \(orders = a\./ or die "there are no lookups in $plan";
	return $plan =~ /PenstockScan\) on lines a/;
}

my $common = 'a.part < 40';
for my $test ('EXISTS', 'NOT EXISTS')
{
	ok(!is_offloaded($test, 'lines', 'orders', $common), "$test: the lookups would read every page again");
	ok(is_offloaded($test, 'lines', 'orders', 'a.serial < 100'), "$test: they would read few pages");
	ok(is_offloaded($test, 'lines', 'serial', $common), "$test: they are by another column");
	ok(is_offloaded($test, 'copies', 'orders', $common), "$test: they are in another table");
}

$node->append_conf('postgresql.conf', 'shared_buffers = 32MB');
$node->restart;
ok(is_offloaded('EXISTS', 'lines', 'orders', $common), 'the table fits in shared buffers');

done_testing();
