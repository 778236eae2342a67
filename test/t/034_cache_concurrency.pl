# Aggregates, joins and top-N use and fill the cache while others write, vacuum and checkpoint.
use strict;
use warnings;

use Cache;
use Penstock;
use Test::More;

my $node = start_node('main', conf => "shared_buffers = 2MB\nmax_connections = 30\npenstock.cache = on\npenstock.chunk_size = 128kB");
load_accounts($node, 30000);
stock($node, 'CREATE INDEX ON accounts (id)');

# A reader compares its answer with stock PostgreSQL's under one snapshot.
sub reader
{
	my ($query) = @_;
	return qq(
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		SELECT ($query) AS ours \\gset
		SET LOCAL penstock.mode = off;
		SELECT 1 / (:ours = ($query))::int;
		COMMIT;);
}

my $sum = 'SELECT sum(id * balance::bigint) FROM accounts';
my @scripts = (
	[ 6, reader($sum) ],
	[ 3, reader('SELECT count(*) FROM accounts WHERE balance > 100') ],
	[ 3, reader('SELECT count(b.id) FROM accounts a LEFT JOIN accounts b ON b.id = a.id + 1 AND b.balance > 100') ],
	[ 3, reader('SELECT sum(id) FROM (SELECT id FROM accounts ORDER BY balance DESC, id LIMIT 50) t') ],
	[ 6, "\\set id random(1, 30000)\nUPDATE accounts SET balance = balance + 1 WHERE id = :id;" ],
	[ 6, 'VACUUM (INDEX_CLEANUP on) accounts;' ],
	[ 2, 'CHECKPOINT;' ],
	[ 1, "SELECT penstock.evict('accounts');" ]);
my @files = map {
	my $path = $node->basedir . "/script$_";
	PostgreSQL::Test::Utils::append_to_file($path, $scripts[$_][1]);
	"--file=$path\@$scripts[$_][0]"
} keys @scripts;

$node->command_ok([ 'pgbench', '--no-vacuum', '--client=4', '--transactions=250', @files, 'postgres' ], 'no answer differs');
is(stock($node, 'SELECT blocks_cached > 0, blocks_skipped > 0, blocks_shared_buffers > 0 FROM penstock.stats'),
	't|t|t', 'from the cache, its zone maps and buffers');
stock($node, 'VACUUM (INDEX_CLEANUP on) accounts; CHECKPOINT');
agrees_from_cache($node, $sum, 'afterwards');

done_testing();
