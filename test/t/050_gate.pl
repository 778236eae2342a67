# Tables whose rows can change with no trace in the map, and changes that keep a column's place in
# the cache. Each query here gives a wrong answer without its guard: see test/traps/run.
use strict;
use warnings;

use Penstock;
use Test::More;

my $node = start_node('main', conf => "penstock.cache = on\ntemp_buffers = 100\nwal_level = replica");

# Runs a script with the query twice in place of each @, first to fill the cache and then to meet it.
sub answers
{
	my ($query, $script) = @_;
	my $output = $node->safe_psql('postgres', $script =~ s/@/$query; $query;/gr . "; EXPLAIN $query");

	die "not offloaded: $query" unless $output =~ /Penstock/ || $query =~ /pg_class/;
	return join ' ', $output =~ /^(\d+)$/mg;
}

sub load
{
	my ($table, $value) = @_;
	return "COPY $table FROM stdin (FREEZE);\n$value\n\\.\n";
}

is( answers(
		'SELECT sum(n) FROM frozen',
		'BEGIN; CREATE TABLE frozen (n int);' . load('frozen', 1) . '@' . load('frozen', 2) . '@ COMMIT; @'),
	'1 1 3 3 3 3',
	'two COPY FREEZEs in one transaction');

$node->append_conf('postgresql.conf', 'wal_level = minimal');
$node->restart;
is( answers(
		'SELECT sum(n) FROM frozen',
		'BEGIN; TRUNCATE frozen;' . load('frozen', 4) . '@ TRUNCATE frozen;' . load('frozen', 5) . '@ COMMIT; @'),
	'4 4 5 5 5 5',
	'TRUNCATE under wal_level = minimal');

is( answers(
		'SELECT sum(n) FROM unlogged', q(
		CREATE UNLOGGED TABLE unlogged AS SELECT 1 AS n; VACUUM unlogged; @
		UPDATE unlogged SET n = 2; VACUUM unlogged; @)),
	'1 1 2 2',
	'an unlogged table');

# Filling another table pushes the first version of the page out to its file.
is( answers(
		'SELECT sum(n) FROM scratch', q(
		CREATE TEMP TABLE scratch AS SELECT 1 AS n; VACUUM scratch; @
		CREATE TEMP TABLE filler (pad char(500)) WITH (fillfactor = 10);
		INSERT INTO filler SELECT '' FROM generate_series(1, 3000);
		UPDATE scratch SET n = 2; VACUUM scratch; @)),
	'1 1 2 2',
	'a temporary table');

# The planner leaves catalogs alone.
is( answers(
		'SELECT count(*) FROM pg_class WHERE reltuples = 777', q(
		CREATE TABLE counted AS SELECT generate_series(1, 777); VACUUM pg_class; @
		VACUUM counted; @)),
	'0 0 1 1',
	'a catalog that is updated in place');

# Day 1 has the bits of the smallest real.
is( answers(
		"SELECT count(*) FROM recast WHERE value > '2000-01-01'", q(
		CREATE TABLE recast AS SELECT date '2000-01-02' AS value; VACUUM recast; @))
	  . ' '
	  . answers(
		"SELECT count(*) FROM recast WHERE value = '1e-45'", q(
		CREATE CAST (date AS real) WITHOUT FUNCTION;
		ALTER TABLE recast ALTER value TYPE real USING value::real; @)),
	'1 1 1 1',
	'a change of type that keeps the file');

is( answers(
		'SELECT sum(extra) FROM frozen', q(
		INSERT INTO frozen VALUES (6); VACUUM frozen;
		BEGIN; ALTER TABLE frozen ADD extra int DEFAULT 1; @ ROLLBACK;
		ALTER TABLE frozen ADD extra int DEFAULT 2; @)),
	'2 2 4 4',
	'a default that was rolled back');

done_testing();
