# penstock bandwidth on a real file, the saved file, and bad input.
use strict;
use warnings;

use Digest::MD5 'md5_hex';
use JSON::PP;
use Machine;
use PostgreSQL::Test::Utils;
use Test::More;

sub refused
{
	my ($result, $message) = @_;
	my ($status, undef, $err) = @$result;
	return like("$status $err", qr/^2 .*$message/s, "refused: $message");
}

my $dir = PostgreSQL::Test::Utils::tempdir;
my $contents = pack('N*', 1 .. 1 << 20);
my $table = write_file("$dir/base/a table", $contents);
my $saved = "$dir/saved.json";
my @quick = ('--time', '5 ms', '--depths', '4, 1');

my ($status, $out) =
  penstock('bandwidth', $dir, @quick, '--sizes', '1 MiB,64k,64KB, 0.5m,8192', '--save', $saved);
is($status, 0, 'a directory is measured');
like($out, qr/^ +1 MiB +4 .* [\d.]+ [MG]B\/s +\d+% +[\d.]+ [um]?s$/m, 'with a rate, noise and latency');
is(md5_hex(slurp_file($table)), md5_hex($contents), 'and only read');

my @reads = grep { $_->{path} eq 'drive-to-ram' } @{ decode_json(slurp_file($saved))->{samples} };
is(join(' ', map { "$_->{request_bytes}x$_->{depth}" } @reads[ -5 .. -1 ]),
	'8192x4 65536x4 524288x4 1048576x1 1048576x4', 'sizes and depths are swept as typed');
is((penstock('bandwidth', '--load', $saved))[1] =~ s/[^\n\w]|\d//gr, $out =~ s/[^\n\w]|\d//gr,
	'the saved file shows the same points');
like((penstock('doctor', $table, '--load', $saved))[1], qr/The bottleneck for/, 'and serves the doctor');

my $report = decode_json((penstock('doctor', $table, '--time', '5ms', '--json'))[1]);
ok((grep { $_->{check} eq 'bottleneck' } @{ $report->{findings} }), 'who otherwise measures');
is((penstock('doctor', $table, '--no-measure'))[0], 3, 'and misses the kernel module')
  unless -e '/dev/penstock';

like((penstock($_, '--help'))[1], qr/^Usage: penstock $_ .*--json/s, "$_ --help")
  for qw(topology bandwidth doctor);

truncate(write_file("$dir/sparse", ''), 1 << 30) or die $!;
refused([ penstock($_, "$dir/absent") ], 'absent.*No such file') for qw(bandwidth doctor);
refused([ penstock('bandwidth', "$dir/sparse") ], 'no readable file with at least');
refused([ penstock('bandwidth', '/dev/null') ], 'neither a file nor a directory');
refused([ penstock('bandwidth', $table, '--sizes', '64M') ], 'requests of 64 MiB');
refused([ penstock('bandwidth', '--sizes', $_) ], 'is not a size') for '', 'big', '-4k', '4 k b', 'nan';
refused([ penstock('bandwidth', '--sizes', $_) ], 'multiple of 4 KiB') for '0', '5k', '1g';
refused([ penstock('bandwidth', '--depths', $_) ], 'from 1 to 256') for '0', '1.5', '1e9';
refused([ penstock('bandwidth', '--time', '1 week') ], 'like 500ms');
refused([ penstock('bandwidth', $table, '--save', "$dir/absent/x") ], 'cannot save.*No such file');
refused([ penstock('doctor', '--gpus', 'h100') ], '"h100" is not the PCI address of a GPU');
refused([ penstock('topology', '--save', 'x') ], 'unrecognized option');
refused([ penstock('topology', '--root', "$dir/absent") ], 'absent/sys.*No such file');

my $machine = Machine->new;
my $drive = $machine->drive($machine->root_complex);
$machine->measured('drive-to-ram', 3, drives => [$drive]);
my $good = slurp_file($machine->save);

sub load
{
	return [ $machine->run('bandwidth', '--json', '--load', write_file("$dir/edited.json", shift)) ];
}

is_deeply(load("\xef\xbb\xbf" . $good =~ s/\n/\r\n/gr), load($good), 'a file saved on Windows reads the same');
is_deeply(load(load($good)->[1]), load($good), 'as does the output of --json');
refused([ $machine->run('doctor', '--load', "$dir/absent") ], 'cannot be read: No such file');
refused([ $machine->run('doctor', '--load', '/dev/zero') ], 'too large');
refused(load(''), 'is empty');
refused(load(substr($good, 0, 200)), 'damaged: line \d+ is not JSON');
refused(load($good x 2), 'text after the end');
refused(load('[1]'), 'not saved by "penstock bandwidth"');
refused(load($good =~ s/"version" : 1/"version" : 2/r), 'format version 2, and this penstock reads version 1');
refused(load($good =~ s/"db1"/"db2"/r), 'another machine: it was measured on "db2", and this is "db1"');
refused(load($good =~ s/ S0/ S9/r), 'other hardware: it has device 8086:0a54 S9 at 0000:01:00.0');
refused(load($good =~ s/0000:01:/0000:7f:/gr), 'where this machine has none');
refused(load($good =~ s/"noise"/"nose"/r), 'in sample 1, "noise" is missing');
refused(load($good =~ s/3000000000/"3 GB"/r), '"bytes_per_second" must be a JSON number');
refused(load($good =~ s/3000000000/$_/r), 'out of range') for -1, 'NaN';

$machine->measured('drive-to-ram', 3, drives => [$drive], depth => 2);
refused([ $machine->run('bandwidth', '--load', write_file("$dir/good.json", $good), '--compare', $machine->save) ],
	'none of these paths, sizes and depths');

done_testing();
