# On a real GPU, the tool's rate agrees with an independent copy. The log shows what the tool printed.
use strict;
use warnings;

use FindBin;
use JSON::PP;
use List::Util 'max';
use Machine;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'it needs --device gpu' if ($ENV{PENSTOCK_DEVICE} // 'cpu') ne 'gpu';

my $dir = PostgreSQL::Test::Utils::tempdir;
my $table = write_file("$dir/table", pack('N*', 1 .. 1 << 20) x 64);

$ENV{PATH} .= ':' . ($ENV{CUDA_HOME} // '/usr/local/cuda') . '/bin';
$ENV{CUDA_VISIBLE_DEVICES} = ($ENV{CUDA_VISIBLE_DEVICES} // '0') =~ s/,.*//r;
system_or_bail('nvcc', '-o', "$dir/copy", "$FindBin::RealBin/../gpu/copy.cu");

for my $command (['topology'], [ 'doctor', $table ], [ 'bandwidth', $table, '--save', "$dir/saved.json" ])
{
	my ($status, $out, $err) = penstock(@$command);
	note "\$ penstock @$command\n$err$out";
	like($status, $command->[0] eq 'doctor' ? qr/^[013]$/ : qr/^0$/, "$command->[0] ran");
}

my ($reference, $problem) = run_command(["$dir/copy"]);
die "the independent copy failed: $problem" unless $reference;

my $samples = decode_json(slurp_file("$dir/saved.json"))->{samples};
my $ours = max(0, map { $_->{bytes_per_second} } grep { $_->{path} eq 'ram-to-gpu' } @$samples);
cmp_ok(abs($ours / $reference - 1), '<=', 0.1,
	sprintf('RAM to GPU: %.1f GB/s, and %.1f by the CUDA runtime', $ours / 1e9, $reference / 1e9));

done_testing();
