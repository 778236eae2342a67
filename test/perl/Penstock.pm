# What the TAP tests share: a cluster with the extension, and ways to watch and disturb its scans.
package Penstock;

use strict;
use warnings;

use Exporter 'import';
use JSON::PP;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'sleep';

our @EXPORT = qw(start_node load_accounts scan_node file_blocks stock engine_pid wait_for_engine
  table_file patch_file send_query wait_until_scan_blocks eventually is_gone engine_value
  reconfigure error_of);

# Options: checksums (default on), conf (more settings), and those of Cluster's init.
sub start_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);
	my $device = $ENV{PENSTOCK_DEVICE} // 'cpu';
	my $checksums = delete $options{checksums} // 1;
	my $conf = delete $options{conf} // '';
	my @checksums =
	    $checksums                ? '--data-checksums'
	  : $node->pg_version >= 18 ? '--no-data-checksums'
	  :                           ();

	$node->init(extra => [ '--encoding=UTF8', '--no-locale', @checksums ], %options);
	$node->append_conf(
		'postgresql.conf', qq(
		shared_preload_libraries = pg_penstock
		penstock.device = $device
		penstock.mode = force
		penstock.cache = off
		penstock.engine_timeout = 0    # tests hold a scan by stopping the engine
		autovacuum = off
		log_statement = none
		max_parallel_workers_per_gather = 0
		$conf));
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION pg_penstock');
	return $node;
}

# Every page ends up all-visible and in its file, with room for updates.
sub load_accounts
{
	my ($node, $rows) = @_;
	$node->safe_psql(
		'postgres', qq(
		CREATE TABLE accounts (id int, balance int, pad char(60) DEFAULT '') WITH (fillfactor = 80);
		INSERT INTO accounts SELECT n, 100 FROM generate_series(1, $rows) n;
		VACUUM (FREEZE, ANALYZE) accounts;
		CHECKPOINT));
	return;
}

# Runs a query under EXPLAIN ANALYZE, and returns its PenstockScan.
sub scan_node
{
	my ($node, $query, $settings) = @_;
	my $json = $node->safe_psql('postgres', ($settings // '') . "; EXPLAIN (ANALYZE, FORMAT JSON) $query");
	my $plan = decode_json($json)->[0]{Plan};

	$plan = $plan->{Plans}[0] while $plan && !$plan->{'Custom Plan Provider'};
	return $plan // die "not offloaded: $query";
}

# Which path reads a file depends on what Linux has kept in its page cache.
sub file_blocks
{
	my ($scan) = @_;
	return $scan->{'Blocks Page Cache'} + $scan->{'Blocks Direct'};
}

sub stock
{
	my ($node, $query) = @_;
	return $node->safe_psql('postgres', "SET penstock.mode = off; $query");
}

sub wait_for_engine
{
	my ($node, $condition) = @_;
	$node->poll_query_until('postgres', "SELECT state = 'running' AND $condition FROM penstock.engine")
	  or die "the engine never reached $condition";
	return;
}

sub engine_pid
{
	my ($node) = @_;
	wait_for_engine($node, 'true');
	return $node->safe_psql('postgres', 'SELECT pid FROM penstock.engine');
}

sub engine_value
{
	my ($node, $expression) = @_;
	return $node->safe_psql('postgres', "SELECT $expression FROM penstock.engine");
}

# Whether a function returns true before the tests' time limit.
sub eventually
{
	my ($condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until ($condition->())
	{
		return 0 if time > $deadline;
		sleep(0.01);
	}
	return 1;
}

sub is_gone
{
	my ($pid) = @_;
	return eventually(sub { (eval { slurp_file("/proc/$pid/stat") } || ') Z ') =~ /\) Z / });
}

# Changes a setting of the server's, to a value as SHOW prints it.
sub reconfigure
{
	my ($node, $name, $value) = @_;
	$node->append_conf('postgresql.conf', "$name = '$value'");
	$node->reload;
	$node->poll_query_until('postgres', "SHOW $name", $value) or die "$name never became $value";
	return;
}

# Runs a query in a background session, or finishes the last, and returns its errors.
sub error_of
{
	my ($session, $query) = @_;
	$session->query($query // '');

	my $error = $session->{stderr};
	$session->{stderr} = '';
	return $error;
}

sub table_file
{
	my ($node, $table) = @_;
	return $node->data_dir . '/' . $node->safe_psql('postgres', "SELECT pg_relation_filepath('$table')");
}

sub patch_file
{
	my ($path, $block, $offset, $bytes) = @_;
	open(my $file, '+<:raw', $path) or die "$path: $!";
	seek($file, $block * 8192 + $offset, 0) or die "$path: $!";
	print $file $bytes;
	close($file) or die "$path: $!";
	return;
}

# Starts a query in a background session. Its output comes with that of the session's next query.
sub send_query
{
	my ($session, $query) = @_;
	$session->query_until(qr/sent/, "\\echo sent\n$query;\n");
	return;
}

sub wait_until_scan_blocks
{
	my ($node) = @_;
	$node->poll_query_until(
		'postgres', q(
		SELECT count(*) = 1 FROM pg_stat_activity
		WHERE backend_type = 'client backend' AND wait_event_type = 'Extension'))
	  or die 'no scan is waiting for the engine';
	return;
}

1;
