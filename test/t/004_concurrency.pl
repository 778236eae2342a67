# Many sessions scan while others write, vacuum and checkpoint, on a primary and on its standby.
use strict;
use warnings;

use Penstock;
use PostgreSQL::Test::Cluster;
use Test::More;

# The table is larger than shared buffers, so that pages reach the file at any moment.
my $node = start_node('primary', allows_streaming => 1, conf => "shared_buffers = 2MB\nmax_connections = 30");
load_accounts($node, 40000);
stock($node, 'CREATE INDEX ON accounts (id)');
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my %scripts = (
	'read@10' => q(
		SET penstock.mode = force;
		SELECT 1 / (count(*) = 40000 AND sum(balance) = 4000000)::int FROM accounts WHERE id > 0;),
	'write@20' => q(
		\set from random(1, 39000)
		SET penstock.mode = off;
		BEGIN;
		UPDATE accounts SET balance = balance - 7 WHERE id = :from;
		UPDATE accounts SET balance = balance + 7 WHERE id = :from + 1000;
		COMMIT;),
	'vacuum@4' => 'VACUUM (INDEX_CLEANUP on) accounts;',
	'checkpoint@1' => 'CHECKPOINT;');
my @files;
for my $name (sort keys %scripts)
{
	my $path = $node->basedir . '/' . (split(/@/, $name))[0];
	PostgreSQL::Test::Utils::append_to_file($path, $scripts{$name});
	push(@files, '--file', $node->basedir . "/$name");
}
$node->command_ok([ 'pgbench', '--no-vacuum', '--client=8', '--transactions=300', @files, 'postgres' ],
	'every scan sees a consistent total');
is($node->safe_psql('postgres', 'SELECT blocks_page_cache + blocks_direct > 0, blocks_shared_buffers > 0 FROM penstock.stats'),
	't|t', 'from both files and buffers');

my $query = 'SELECT count(*), sum(id * balance::bigint) FROM accounts WHERE balance <> 100';
stock($node, 'VACUUM accounts');
$node->wait_for_catchup($standby);
is($standby->safe_psql('postgres', $query), stock($node, $query), 'the standby agrees');
ok(file_blocks(scan_node($standby, $query)) > 0, 'and reads its own files');

done_testing();
