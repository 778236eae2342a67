# pg_stat_statements, auto_explain and another extension's planner hooks, loaded before and after.
use strict;
use warnings;

use Offloaded;
use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

my $OTHERS = 'pg_stat_statements, auto_explain, other_hooks';
my $JOIN = 'SELECT count(*), sum(a.id) FROM accounts a JOIN accounts b USING (id) WHERE a.id % 7 = 0';

# The other extension says that "elsewhere" is empty, whatever is in its file.
my %ELSEWHERE = (
	'a scan'        => 'SELECT count(*) FROM (SELECT id FROM elsewhere WHERE id % 7 = 0 OFFSET 0) s',
	'an aggregate'  => 'SELECT count(*) FROM elsewhere',
	'a join'        => 'SELECT count(*) FROM accounts JOIN elsewhere USING (id)',
	'a child table' => 'SELECT count(*) FROM parent');

my $node = start_node(
	'main',
	conf => q(
		penstock.mode = auto
		pg_stat_statements.track_planning = on
		auto_explain.log_analyze = on));

load_accounts($node, 50_000);
$node->safe_psql(
	'postgres', q(
	CREATE EXTENSION pg_stat_statements;
	CREATE TABLE parent (LIKE accounts);
	CREATE TABLE elsewhere () INHERITS (parent);
	INSERT INTO elsewhere TABLE accounts;
	VACUUM ANALYZE elsewhere, parent));

for my $order ([ before => "$OTHERS, pg_penstock" ], [ after => "pg_penstock, $OTHERS" ])
{
	my ($name, $libraries) = @$order;

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
	wait_for_engine($node, 'true');
	offloads($node, $JOIN, "loaded $name");

	my (undef, undef, $calls) = $node->psql('postgres', "SET client_min_messages = debug1; $JOIN");
	like($calls, qr/other hook: $_/, "loaded $name: its $_ hook runs") for qw(planner scan join upper);

	for my $mode (qw(auto force))
	{
		is($node->safe_psql('postgres', "SET penstock.mode = $mode; $ELSEWHERE{$_}"),
			0, "loaded $name, $mode: $_ keeps the other extension's rows")
		  for sort keys %ELSEWHERE;
	}

	$node->safe_psql('postgres', "SELECT pg_stat_statements_reset(); $JOIN; $JOIN");
	is($node->safe_psql('postgres', "SELECT plans, calls, rows FROM pg_stat_statements WHERE query ~ 'JOIN'"),
		'2|2|2', "loaded $name: pg_stat_statements counts it");

	for my $format (qw(text json))
	{
		my $offset = -s $node->logfile;

		$node->safe_psql('postgres',
			"SET auto_explain.log_format = $format; SET auto_explain.log_min_duration = 0; $JOIN");
		like(
			slurp_file($node->logfile, $offset),
			qr/PenstockAgg.*Rows Removed by Device Filter"?: 42858/s,
			"loaded $name: auto_explain logs what the device did, as $format");
	}
}

$node->stop;
done_testing();
