# Creating, dumping, restoring, upgrading and dropping the extension, and what a wrong set-up is told.
use strict;
use warnings;

use Offloaded;
use Penstock;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $QUERY = 'SELECT * FROM sevenths';
my $HINT = qr/HINT:  Add shared_preload_libraries = 'pg_penstock' to postgresql.conf/;

my $node = start_node('old');
my $dump = $node->basedir . '/dump';

sub stderr_of { return ($node->psql('postgres', $_[0]))[2] }

sub preload
{
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$_[0]'");
	return $node->restart;
}

load_accounts($node, 50_000);
$node->safe_psql(
	'postgres', q(
	CREATE VIEW sevenths AS SELECT count(*), sum(id) FROM accounts WHERE id % 7 = 0;
	CREATE VIEW monitor AS SELECT scans FROM penstock.stats;
	ALTER ROLE CURRENT_USER SET penstock.query_memory = '100MB'));
my $answer = stock($node, $QUERY);

my $before = counters($node);
$node->command_ok([ qw(pg_dump -Fc -f), $dump, 'postgres' ], 'pg_dump');
$node->safe_psql('postgres', 'DROP TABLE accounts CASCADE; DROP EXTENSION pg_penstock CASCADE; DROP SCHEMA penstock');
$node->command_ok([ qw(pg_restore --exit-on-error -d postgres), $dump ], 'pg_restore');
$node->safe_psql('postgres', 'VACUUM ANALYZE accounts; CHECKPOINT');
offloads($node, $QUERY, 'restored', $answer);
cmp_ok($node->safe_psql('postgres', 'TABLE monitor'), '>', $before->{scans}, 'a view of its views is restored');

$node->safe_psql('postgres', 'DROP EXTENSION pg_penstock CASCADE');
is($node->safe_psql('postgres', "SELECT count(*) FROM pg_depend WHERE refobjid = 'penstock'::regnamespace"),
	0, 'DROP EXTENSION empties its schema');
cmp_ok(scan_node($node, $QUERY)->{'Rows Removed by Device Filter'}, '>', 0, 'and offloading goes on');

preload('');
is($node->safe_psql('postgres', $QUERY), $answer, 'without the library, the data is as it was');
like(stderr_of("$_; CREATE EXTENSION pg_penstock"), $HINT, "after $_, CREATE EXTENSION gives the line to add")
  for 'SELECT', "LOAD 'pg_penstock'";
$node->safe_psql('postgres', 'DROP TABLE accounts CASCADE; DROP SCHEMA penstock');
$node->command_fails_like([ qw(pg_restore -d postgres), $dump ], $HINT, 'so does a restore');
is($node->safe_psql('postgres', $QUERY), $answer, 'which still restores the data');

preload('pg_penstock');
$node->safe_psql('postgres', 'CREATE EXTENSION pg_penstock; VACUUM ANALYZE accounts');
for my $call ('engine', 'devices', 'stats', 'cache', 'functions', "why('SELECT')",
	map { "$_('accounts')" } qw(block_map route prewarm evict))
{
	like(
		stderr_of("BEGIN; UPDATE pg_extension SET extversion = '0.0'; SELECT * FROM penstock.$call"),
		qr/SQL objects are version 0\.0, but the loaded library is \d.*ALTER EXTENSION pg_penstock UPDATE/s,
		"penstock.$call refuses another version's declaration");
}
$node->stop;

# The new cluster gets its preload afterwards, as it does when an administrator copies the settings.
my $new = PostgreSQL::Test::Cluster->new('new');
my ($bindir) = run_command([qw(pg_config --bindir)]);

$new->init(extra => [qw(--encoding=UTF8 --no-locale --data-checksums)]);
chdir $new->basedir or die $!;
command_ok(
	[
		qw(pg_upgrade --no-sync --link), -b => $bindir, -B => $bindir,
		-d => $node->data_dir, -D => $new->data_dir,
		-p => $node->port, -P => $new->port, -s => $new->host
	],
	'pg_upgrade');
chdir '/';
$new->append_conf('postgresql.conf',
	"shared_preload_libraries = pg_penstock\npenstock.device = " . ($ENV{PENSTOCK_DEVICE} // 'cpu'));
$new->start;
$new->safe_psql('postgres', 'ANALYZE accounts');
offloads($new, $QUERY, 'upgraded', $answer);
is($new->safe_psql('postgres', 'SHOW penstock.query_memory'), '100MB', "a role's setting is kept");

$new->stop;
done_testing();
