# The cache is never stale across restarts, new databases, replay and promotion.
use strict;
use warnings;

use Cache;
use Penstock;
use PostgreSQL::Test::Cluster;
use Test::More;

my $query = 'SELECT count(*), sum(id * balance::bigint) FROM accounts WHERE balance > 0';
my $node = start_node('primary', allows_streaming => 1, conf => "penstock.cache = on\nrestart_after_crash = on");
load_accounts($node, 20000);
agrees_from_cache($node, $query, 'a first scan');

kill('KILL', engine_pid($node));
wait_for_engine($node, 'restarts = 1');
is(share_of('Cached', $node, $query), 0, 'a new engine starts empty');
agrees_from_cache($node, $query, 'and fills again');

# A crash can lose WAL, and its LSNs are then used again.
$node->psql('postgres', 'SELECT pg_backend_pid() AS pid \gset
	\setenv VICTIM :pid
	\! kill -KILL $VICTIM
	SELECT 1');
$node->wait_for_log(qr/all server processes terminated; reinitializing/);
wait_for_engine($node, 'true');
is(share_of('Cached', $node, $query), 0, 'a crash of the server empties the cache');

# Each copy has the same OID, file names and map LSN as the last, until it is changed.
stock($node, 'CREATE DATABASE original TEMPLATE postgres');
for my $balance (1, 2)
{
	stock($node, 'CREATE DATABASE copy TEMPLATE original OID 50000 STRATEGY file_copy');
	is($node->safe_psql('copy', "$query; $query"), stock($node, "$query; $query"), "database $balance starts as its template");
	$node->safe_psql('copy', "UPDATE accounts SET balance = $balance WHERE id = 5; VACUUM accounts; CHECKPOINT");

	my $answer = $node->safe_psql('copy', "SET penstock.mode = off; $query");
	is($node->safe_psql('copy', "$query; $query"), "$answer\n$answer", 'and then differs');
	like($node->safe_psql('copy', "EXPLAIN ANALYZE $query"), qr/Blocks: cached=\d+,/, 'from the cache');
	stock($node, 'DROP DATABASE copy');
}
is(stock($node, 'SELECT count(*) FROM penstock.cache_entries() WHERE database = 50000'), 0, 'a dropped database frees its memory');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
agrees_from_cache($standby, $query, 'a standby');

sub replay
{
	stock($node, $_[0]);
	$node->wait_for_catchup($standby);
	return;
}

replay('UPDATE accounts SET balance = 7 WHERE id = 100');
is($standby->safe_psql('postgres', $query), stock($node, $query), 'a replayed update');
for my $change (
	'UPDATE accounts SET balance = 8 WHERE id = 200',
	'UPDATE accounts SET balance = 9 WHERE id = 200',
	'DELETE FROM accounts WHERE id > 15000',
	'TRUNCATE accounts; INSERT INTO accounts SELECT n, 3 FROM generate_series(1, 20000) n')
{
	replay("$change; VACUUM accounts; CHECKPOINT");
	stock($standby, 'CHECKPOINT');
	agrees_from_cache($standby, $query, "replay of $change");
}

$standby->promote;
agrees_from_cache($standby, $query, 'promotion');
stock($standby, 'UPDATE accounts SET balance = 10 WHERE id = 300; VACUUM accounts; CHECKPOINT');
agrees_from_cache($standby, $query, 'a change after promotion');
$standby->stop;

# Without WAL for a new file, its rows change while the map's LSN does not.
$node->append_conf('postgresql.conf', "wal_level = minimal\nmax_wal_senders = 0");
$node->restart;
my $load = sub { "TRUNCATE accounts; COPY accounts (id, balance) FROM stdin (FREEZE);\n1\t$_[0]\n\\.\n" };
is($node->safe_psql('postgres', join('', map { 'BEGIN;' . $load->(1) . "CHECKPOINT; $query; $query;" . $load->($_) . "COMMIT; CHECKPOINT; $query; $query;" } 2, 3)),
	join("\n", map { "1|$_" } 1, 1, 2, 2, 1, 1, 3, 3), 'loads under wal_level = minimal');
stock($node, 'INSERT INTO accounts VALUES (2, 2); VACUUM accounts; CHECKPOINT');
agrees_from_cache($node, $query, 'and a vacuum after them');

# A page whose own flag is clear can change with no trace in the map.
$node->stop;
$node = start_node('damaged', checksums => 0, conf => 'penstock.cache = on');
load_accounts($node, 500);
my $file = table_file($node, 'accounts');
$node->stop;
patch_file($file, 0, 10, pack('v', 0));
$node->start;
$node->safe_psql('postgres', "$query; $query");
stock($node, 'DELETE FROM accounts WHERE id = 1');
is($node->safe_psql('postgres', $query), stock($node, $query), 'a bit that is set in error');

# One row to a page gives a table that is longer than the first page of its map.
stock(
	$node, q(
	CREATE TABLE events (id int, pad char(500) DEFAULT '') WITH (fillfactor = 10);
	INSERT INTO events SELECT generate_series(1, 33000);
	VACUUM (FREEZE) events;
	CHECKPOINT));
$query = 'SELECT count(*), sum(id) FROM events';
agrees_from_cache($node, $query, 'a table of two regions');
stock($node, 'INSERT INTO events SELECT generate_series(1, 100); VACUUM events; CHECKPOINT');
is(scan_node($node, $query)->{'Blocks Cached'}, 32672, 'appending leaves the first one cached');
agrees_from_cache($node, $query, 'and the new rows are found');
for my $across ('SELECT id FROM events WHERE id BETWEEN 32600 AND 32800', 'SELECT id FROM events ORDER BY id DESC LIMIT 400')
{
	my $answer = stock($node, $across);
	is($node->safe_psql('postgres', $across), $answer, "across the regions: $across");
	cmp_ok(share_of('Skipped', $node, $across), '>', 0.9, 'which skips the rest');
}

done_testing();
