# Analytics on a streaming standby of a primary that does not preload the library.
use strict;
use warnings;

use Cache;
use Offloaded;
use Penstock;
use PostgreSQL::Test::Cluster;
use Test::More;

my $QUERY = 'SELECT id % 3, count(*), sum(balance) FROM accounts WHERE id % 7 = 0 GROUP BY 1 ORDER BY 1';

my $primary = start_node('primary', allows_streaming => 1, conf => "penstock.mode = auto\npenstock.cache = on");
my $standby = PostgreSQL::Test::Cluster->new('standby');

$primary->backup('base');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
$primary->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$primary->restart;

# On a standby, CHECKPOINT is a restartpoint, which writes the replayed pages.
sub settle
{
	$primary->safe_psql('postgres', 'VACUUM accounts; CHECKPOINT');
	$primary->wait_for_catchup($standby);
	return $standby->safe_psql('postgres', 'CHECKPOINT');
}

load_accounts($primary, 50_000);
settle();
wait_for_engine($standby, 'pg_is_in_recovery()');
offloads($standby, $QUERY, 'a replayed table', $primary->safe_psql('postgres', $QUERY));
agrees_from_cache($standby, $QUERY, 'again');

$primary->safe_psql('postgres', 'UPDATE accounts SET balance = balance + 1 WHERE id BETWEEN 100 AND 900');
$primary->wait_for_catchup($standby);
offloads($standby, $QUERY, 'after a replayed update', $primary->safe_psql('postgres', $QUERY));
settle();
offloads($standby, $QUERY, 'after a replayed vacuum', $primary->safe_psql('postgres', $QUERY));

$_->stop for $standby, $primary;
done_testing();
