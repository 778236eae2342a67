# A cache that is too small: what it keeps, what it evicts, and what its zone maps still skip.
use strict;
use warnings;

use Cache;
use Penstock;
use Test::More;

my $budget = 2 << 20;
my $node = start_node('main', conf => "penstock.cache = on\npenstock.cache_size = 2MB\npenstock.chunk_size = 128kB");

# Each row takes 8 bytes of the cache for its noise, and a few for its position.
sub load_noise
{
	my ($table, $rows) = @_;
	stock(
		$node, qq(
		CREATE TABLE $table AS
		SELECT timestamp '2024-01-01' + n * (interval '366 days' / $rows) AS at, hashint8extended(n, 0) AS noise
		FROM generate_series(1, $rows) n;
		VACUUM (FREEZE, ANALYZE) $table;
		CHECKPOINT));
	return;
}

sub cached { return share_of('Cached', $node, "SELECT max(noise) FROM $_[0]") }

# On the fullest device, since each has the whole budget.
sub resident_bytes
{
	return stock($node, 'SELECT coalesce(max(s), 0) FROM (SELECT sum(bytes) AS s FROM penstock.cache GROUP BY device) d');
}

load_noise('hot', 40000);
load_noise('warm', 270000);
load_noise('year', 600000);

cached('hot');
is(cached('hot'), 1, 'a small table is cached by its first scan');

my $day = q(SELECT count(*), sum(noise) FROM year WHERE at >= '2024-07-04' AND at < '2024-07-05');
my $answer = stock($node, $day);
is($node->safe_psql('postgres', $day), $answer, 'one day of a year');
is(cached('hot'), 1, 'that huge scan has evicted nothing');
cmp_ok(share_of('Skipped', $node, $day), '>', 0.95, 'skips nearly all of it from the second run');
is($node->safe_psql('postgres', $day), $answer, 'with the same answer');
is(stock($node, q(SELECT blocks < summarized_blocks / 2 FROM penstock.cache WHERE relation = 'year'::regclass AND "column" = 'at')),
	't', 'though most of the column is not resident');
cmp_ok(share_of('Skipped', $node, q(SELECT * FROM year WHERE at BETWEEN '2024-12-01' AND '2024-12-02')),
	'>', 0.95, 'and so does another day, in a scan that returns rows');
cmp_ok(resident_bytes(), '<=', $budget, 'the cache is within its budget');
cmp_ok(resident_bytes(), '>', $budget * 0.8, 'and uses it');

my @shares = map { cached('warm') } 1 .. 6;
ok(!grep({ $_ < 0.4 || $_ == 1 } @shares[ 3 .. 5 ]), 'a table that is somewhat too large keeps a steady share');
my $query = 'SELECT count(*), sum(noise) FROM warm';
is($node->safe_psql('postgres', $query), stock($node, $query), 'and mixes it with the rest');
cmp_ok(resident_bytes(), '<=', $budget, 'within the budget');
cmp_ok(share_of('Skipped', $node, $day), '>', 0.95, 'zone maps outlive evicted columns');

stock($node, 'DROP TABLE warm, hot; TRUNCATE year');
is(resident_bytes(), 0, 'dropped and truncated tables free their memory');

done_testing();
