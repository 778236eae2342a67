# Repeated scans copy from a mapping of the table's file, which outlives them but not the file.
use strict;
use warnings;

use List::Util 'sum0';
use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('main', conf => 'penstock.read_path = page_cache');
load_accounts($node, 50000);
my $pid = engine_pid($node);
my $query = 'SELECT count(*), sum(balance) FROM accounts';

# For each of the engine's mappings of a table, the kilobytes that it has touched.
sub mappings { return slurp_file("/proc/$pid/smaps") =~ m{/base/.*\n(?:.*\n)*?Rss:\s*(\d+)}g }

sub matches_stock
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($node->safe_psql('postgres', $query), stock($node, $query), $name);
	cmp_ok(scan_node($node, $query)->{'Blocks Page Cache'}, '>', 500, "$name: read from the file");
	return;
}

$node->safe_psql('postgres', $query);
is(sum0(mappings()), 0, 'a first scan makes no page tables');
matches_stock('a second scan');
cmp_ok(sum0(mappings()), '>', 4000, 'it went through the mapping');
is(scalar(my @kept = mappings()), 1, 'which all scans share');

stock($node, 'UPDATE accounts SET balance = 7 WHERE id % 9 = 0; VACUUM accounts; CHECKPOINT');
matches_stock('after an update');
stock($node, 'DELETE FROM accounts WHERE id > 40000; VACUUM accounts; CHECKPOINT');
matches_stock('after the file has shrunk');
stock($node, 'INSERT INTO accounts SELECT n, 3 FROM generate_series(1, 90000) n; VACUUM accounts; CHECKPOINT');
matches_stock('after it has outgrown the mapping');
stock($node, 'TRUNCATE accounts; INSERT INTO accounts SELECT generate_series(1, 50000), 5; VACUUM accounts; CHECKPOINT');
matches_stock('after a new file has replaced it');

# PostgreSQL empties a dropped table's file, but only unlinks a dropped database's.
stock($node, 'CREATE DATABASE doomed STRATEGY file_copy TEMPLATE postgres');
$node->safe_psql('doomed', "$query; $query");
stock($node, 'DROP DATABASE doomed; DROP TABLE accounts');

my $began = time;
ok(eventually(sub { !(my @left = mappings()) }), 'dropped files are unmapped');
cmp_ok(time - $began, '<', 50, 'without waiting until they are idle');
is(engine_value($node, 'restarts'), 0, 'the engine never restarted');

done_testing();
