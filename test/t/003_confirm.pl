# A page that changes between its classification and its read is not trusted.
#
# The engine is stopped to hold a scan at that point. Setting PD_ALL_VISIBLE in the file then gives
# what a torn read would: an old header with new contents.
use strict;
use warnings;

use Penstock;
use Test::More;

my $node = start_node('main', checksums => 0);
load_accounts($node, 500);
my $file = table_file($node, 'accounts');
my $pid = engine_pid($node);
my $session = $node->background_psql('postgres');
my $query = 'SELECT count(*), sum(balance) FROM (SELECT * FROM accounts WHERE id > 0 OFFSET 0) scan';

sub scan_during
{
	my ($before_tear, $after_tear) = @_;

	stock($node, 'VACUUM accounts; CHECKPOINT');
	$session->query_safe($query);    # connects, so that the next scan waits only for its reply
	kill('STOP', $pid);
	send_query($session, $query);
	wait_until_scan_blocks($node);
	stock($node, "$before_tear; CHECKPOINT");
	patch_file($file, 0, 10, pack('v', 4));
	stock($node, $after_tear);
	kill('CONT', $pid);
	return $session->query_safe('');
}

is(scan_during('BEGIN; UPDATE accounts SET balance = 0 WHERE id = 1; ROLLBACK', 'VACUUM accounts'),
	'500|50000', 'a bit that is cleared and set again');
is($node->safe_psql('postgres', 'SELECT chunks_retried FROM penstock.stats'), 1, 'costs one retry');
is(scan_during('UPDATE accounts SET balance = 0 WHERE id = 1', ''), '500|50000', 'a bit that is cleared');

$session->quit;
done_testing();
