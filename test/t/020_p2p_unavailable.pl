# On a volume that is not registered, p2p says exactly why it is unavailable, and the other read
# paths carry on. With a GPU, the engine exports its buffers first. test/lab/ has the working path.
use strict;
use warnings;

use Penstock;
use PostgreSQL::Test::Utils;
use Test::More;

my $query = 'SELECT count(*), sum(id) FROM accounts WHERE id % 7 = 0';
my $on_gpu = ($ENV{PENSTOCK_DEVICE} // 'cpu') eq 'gpu';
my $node = start_node('main');

load_accounts($node, 100_000);
my $file = table_file($node, 'accounts');
plan skip_all => 'this volume is registered' if run_log([ 'penstock', 'register', '--status', $file ]);

my (undef, undef, $error) = $node->psql('postgres', "SET penstock.read_path = p2p; $query");
note $error;
like($error, qr/read_path "p2p" cannot be used for "accounts"/, 'p2p is refused');
is(!!($error =~ /the kernel module is not loaded/), !-e '/dev/penstock', 'the module is blamed if it is missing');
is(!!($error =~ /it needs a GPU/), !$on_gpu, 'the device is blamed if it is the CPU');

my (undef, $complaint) = run_command([ 'penstock', 'map', $file ]);
my ($reason) = $complaint =~ /^penstock: cannot map ".*?": (.*)/;
like($error, qr/\Q$reason/, "the volume's defect is the one that penstock map finds") if $reason;

my (undef, undef, $map_error) = $node->psql('postgres', "SELECT * FROM penstock.block_map('accounts')");
like($map_error, $reason ? qr/\Q$reason/ : qr/^$/, 'penstock.block_map agrees');

$node->safe_psql('postgres', 'CREATE ROLE plain');
my %refusals = (
	"SELECT penstock.block_map('pg_stat_activity')"                       => qr/not supported for views/,
	"CREATE TEMP TABLE scrap (n int); SELECT penstock.block_map('scrap')" => qr/temporary table "scrap"/,
	"SET ROLE plain; SELECT penstock.block_map('accounts')"               => qr/permission denied/);
like(($node->psql('postgres', $_))[2], $refusals{$_}, "refused: $_") for sort keys %refusals;

my $pid = engine_pid($node);
my @dmabufs = grep { (readlink($_) // '') =~ /dmabuf/ } glob "/proc/$pid/fd/*";
my ($logged) = slurp_file($node->logfile) =~ /exported (\d+) GPU buffers/;
note $_ for grep { /dma-buf/ } split /\n/, slurp_file($node->logfile);
if ($on_gpu && $error !~ /exports no dma-bufs \(.+\)/)
{
	cmp_ok($logged, '>', 0, 'the engine logs its export');
	is(scalar @dmabufs, $logged, 'it holds a dma-buf for each buffer');
	note slurp_file($dmabufs[0] =~ s{/fd/}{/fdinfo/}r) if @dmabufs;
}
else
{
	is(scalar @dmabufs, 0, 'nothing was exported, and the engine holds no dma-buf');
}

for my $path (qw(auto direct page_cache))
{
	my $setting = "SET penstock.read_path = $path";
	is($node->safe_psql('postgres', "$setting; $query"), stock($node, $query), "$path gives the right rows");
	my $scan = scan_node($node, $query, $setting);
	cmp_ok(file_blocks($scan), '>', 0, "$path reads the file");
}
is(engine_pid($node), $pid, 'the engine has not restarted');

$node->stop;
done_testing();
