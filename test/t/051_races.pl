# The order of the protocol's steps, and its lock. test/hooks/race_holds.c holds the sessions.
use strict;
use warnings;

use Penstock;
use Test::More;

# With these, the first two of a table's four chunks are checked by lookups and the rest by a sweep.
my $node = start_node('main', checksums => 0, conf => "shared_buffers = 8MB\npenstock.chunk_size = 128kB");
stock(
	$node, q(
	CREATE FUNCTION lock_map(regclass, pg_lsn DEFAULT NULL) RETURNS pg_lsn LANGUAGE c AS 'race_holds';
	CREATE FUNCTION unlock_map() RETURNS void LANGUAGE c AS 'race_holds';
	CREATE FUNCTION pause_before_map_read(int) RETURNS void LANGUAGE c AS 'race_holds';
	CREATE TABLE notes (note text)));
load_accounts($node, 4000);
my $file = table_file($node, 'accounts');
my ($holder, $reader, $writer) = map { $node->background_psql('postgres', on_error_stop => 0) } 1 .. 3;
my $query = 'SELECT count(*), sum(balance) FROM accounts WHERE id > 0';
my $row_scan = 'SELECT count(*), sum(id) FROM (SELECT * FROM accounts WHERE id > 0 OFFSET 0) scan';
my $statements = 0;

# Starts a statement, and returns whether it comes to wait for a lock. If not, it has finished.
sub comes_to_wait
{
	my ($session, $statement) = @_;
	my $marker = 'statement ' . ++$statements;
	my $activity = "FROM pg_stat_activity WHERE query LIKE '%/* $marker */%' AND pid <> pg_backend_pid()";

	# Unlike send_query, this keeps the output of one that finishes at once.
	$session->{stdout} = $session->query_until(qr/sent\n/, "\\echo sent\n$statement /* $marker */;\n") =~ s/sent\n//r;
	$node->poll_query_until('postgres', "SELECT state LIKE 'idle%' OR wait_event IN ('advisory', 'BufferContent') $activity")
	  or die "neither waiting nor finished: $statement";
	return stock($node, "SELECT state = 'active' $activity") eq 't';
}

sub with_map_locked
{
	my ($arguments, $action) = @_;
	my $lsn = $holder->query_safe("BEGIN; SELECT lock_map($arguments)");

	$action->();
	$holder->query_safe('SELECT unlock_map(); COMMIT');
	return $lsn;
}

# A vacuum is between setting a bit and moving the LSN, and the cache has the page as it was.
$reader->query_safe("SET penstock.cache = on; $query; $query");
like($reader->query_safe("EXPLAIN ANALYZE $query"), qr/Blocks: cached=/, 'the table is cached');
my $old_lsn = with_map_locked("'accounts'", sub { });
stock($node, 'UPDATE accounts SET balance = -100 WHERE id = 1; VACUUM accounts');
with_map_locked("'accounts', '$old_lsn'", sub { ok(comes_to_wait($reader, $query), "a scan waits for the map's lock") });
is($reader->query_safe(''), stock($node, $query), 'a bit that is set before the LSN moves');
$reader->query_safe('RESET penstock.cache');

# A vacuum removes two rows, before each of a scan's readings of the map in turn. The file has their
# pages as a torn write would leave them: already marked all-visible, and still with those rows.
my $reading = 0;
for (my $paused = 1; $paused;)
{
	$reading++;
	my @blocks = split /\n/,
	  stock($node, "DELETE FROM accounts WHERE id IN (1 + $reading, 3900 + $reading) RETURNING (ctid::text::point)[0]; CHECKPOINT");
	patch_file($file, $_, 10, pack('v', 4)) for @blocks;

	$holder->query_safe('SELECT pg_advisory_lock(0)');
	$reader->query_safe("SELECT pause_before_map_read($reading)");
	$paused = comes_to_wait($reader, $row_scan);
	stock($node, 'VACUUM accounts');
	$holder->query_safe('SELECT pg_advisory_unlock(0)');
	is($reader->query_safe(''), stock($node, $row_scan), "a vacuum before reading $reading of the map");
}
cmp_ok($reading, '>', 9, 'there were two readings for each chunk, and one for the sweep');

# A writer has looked for predicate locks, and has yet to clear the page's bit. Only its lock on the
# page can tell a reader.
stock($node, 'VACUUM accounts; CHECKPOINT');
$reader->query_safe('SELECT pause_before_map_read(0); BEGIN ISOLATION LEVEL SERIALIZABLE');
$writer->query_safe('BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL penstock.mode = off; TABLE notes');
with_map_locked(
	"'accounts'",
	sub {
		ok(comes_to_wait($writer, "DELETE FROM accounts WHERE ctid = '(5,1)'"), 'a writer is held');
		comes_to_wait($reader, $row_scan);
	});
$reader->query_safe("INSERT INTO notes VALUES ('the row is there')");
$writer->query_safe('COMMIT');
$reader->query('COMMIT');
is(stock($node, 'TABLE notes'), '', 'write skew does not commit');

$_->quit for $holder, $reader, $writer;
done_testing();
