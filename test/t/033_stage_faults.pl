# Joins, aggregates and top-N survive the engine's death, and pages that change while they are read.
use strict;
use warnings;

use Penstock;
use Test::More;

my $node = start_node('main', checksums => 0);
load_accounts($node, 20000);
my $session = $node->background_psql('postgres');
my $restarts = 0;

sub restart_engine
{
	kill('KILL', $_[0]);
	$restarts++;
	wait_for_engine($node, "restarts = $restarts");
	return;
}

# Holds the engine while a query starts, and returns the query's answer.
sub answer_after
{
	my ($query, $disturb) = @_;
	my $pid = engine_pid($node);

	# It connects and plans beforehand, because the planner too asks the engine what is cached.
	$session->query_safe("DEALLOCATE ALL; PREPARE held AS $query; EXECUTE held");
	kill('STOP', $pid);
	send_query($session, 'EXECUTE held');
	wait_until_scan_blocks($node);
	$disturb->($pid);
	return $session->query_safe('');
}

my $join = 'SELECT a.id, b.id FROM accounts a JOIN accounts b ON b.id = a.id + 1';
$session->query_safe("SET penstock.device = auto; SET penstock.chunk_size = '32kB'");
for my $query ("SELECT count(*), sum(a) FROM ($join) j (a, b)", 'SELECT id FROM accounts ORDER BY id DESC LIMIT 3')
{
	ok(scan_node($node, $query)->{'Device Table'}, "a pipeline: $query");
	is(answer_after($query, \&restart_engine), stock($node, $query), 'whose engine dies at its start');
}

# A cursor stops a join between two rounds.
ok(scan_node($node, $join)->{'Device Joins'}, 'a join that returns rows');
my $rows = $session->query_safe("BEGIN; DECLARE c CURSOR FOR $join; FETCH 1000 FROM c");
restart_engine(engine_pid($node));
$rows .= "\n" . $session->query_safe('FETCH ALL FROM c; COMMIT');
is_deeply([ sort split(/\n/, $rows) ], [ sort split(/\n/, stock($node, $join)) ], 'loses none and repeats none');

# With a page to a chunk, an aggregate lasts long enough to be caught with some of its work done.
my $long = 'SELECT count(*), sum(n) FROM generate_series(1, 40) k, LATERAL
	(SELECT a.id % 7, sum(b.id + k) FROM accounts a JOIN accounts b ON b.id = a.id + 1 GROUP BY 1) s (g, n)';
my $pid = engine_pid($node);
my $chunks = stock($node, 'SELECT chunks_cpu + chunks_gpu FROM penstock.stats');
$session->query_safe("SET penstock.chunk_size = '8kB'");
send_query($session, $long);
$node->poll_query_until('postgres', "SELECT chunks_cpu + chunks_gpu > $chunks FROM penstock.stats");
restart_engine($pid);
is($session->query_safe(''), stock($node, $long), 'an aggregate over a join, whose engine dies on the way');

$session->query_safe('RESET penstock.device');
my $file = table_file($node, 'accounts');
my $query = 'SELECT count(*), sum(balance) FROM accounts WHERE id > 0';
for my $cache (qw(off on))
{
	for my $ending (qw(ROLLBACK COMMIT))
	{
		stock($node, 'VACUUM accounts; CHECKPOINT');
		my $before = stock($node, $query);

		$session->query_safe("SET penstock.cache = $cache");
		my $answer = answer_after(
			$query,
			sub {
				stock($node, "BEGIN; UPDATE accounts SET balance = balance + 1 WHERE id = 1; $ending; CHECKPOINT");
				patch_file($file, 0, 10, pack('v', 4));    # as a torn read would see it
				stock($node, 'VACUUM accounts') if $ending eq 'ROLLBACK';
				kill('CONT', $_[0]);
			});
		is($answer, $before, "a page that changes before a $ending, with the cache $cache");
		is($session->query_safe($query), stock($node, $query), 'and the next run');
	}
}

$session->quit;
done_testing();
