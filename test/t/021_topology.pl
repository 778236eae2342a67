# penstock topology, on generated sysfs trees.
use strict;
use warnings;

use JSON::PP;
use Machine;
use Test::More;

sub build
{
	my $machine = Machine->new(sockets => 2, @_);
	my $switch = $machine->switch($machine->root_complex(1));
	my @drives = $machine->array(
		$machine->drive($switch, port => { acs => 1 }, model => "A \"quoted\\\e[1m name"),
		$machine->drive($switch, link => [ 8, 2 ], max => [ 16, 4 ], multipath => 1));
	my $gpu = $machine->gpu($switch);

	$machine->put("$gpu->{path}/iommu_group/type", 'identity');
	$machine->put("$drives[0]{path}/iommu_group/type", 'DMA-FQ');
	$machine->device($machine->root_complex(0), vendor => 0x8086, device => 0x1533,
		class => 0x020000, link => [ 5, 1 ]);
	return $machine;
}

sub devices
{
	my ($machine, @options) = @_;
	my $json = decode_json(($machine->run('topology', '--json', @options))[1]);
	return { map { $_->{address} => $_ } @{ $json->{devices} } };
}

my $machine = build();
my ($status, $tree) = $machine->run('topology');
$tree =~ s/(GPU \S+): .*/$1/;    # its name depends on the installed pci.ids
is($tree, <<'END', 'the tree');
root complex 0000:00: socket 1, NUMA node 1
└─ root port 0000:00:00.0: ACS off
   └─ switch 0000:01:00.0: link 8 GT/s x16 (max 8 GT/s x16), shared by 3
      ├─ port 0000:02:00.0: ACS redirects
      │  └─ drive 0000:03:00.0 nvme0n1: A "quoted\?[1m name
      │       link 8 GT/s x4 (max 8 GT/s x4)
      │       payload 256 B, read request 512 B, IOMMU translated
      ├─ port 0000:02:01.0: ACS off
      │  └─ drive 0000:04:00.0 nvme1n1: DC P4600
      │       link 8 GT/s x2 (max 16 GT/s x4)
      │       payload 256 B, read request 512 B, IOMMU off
      └─ port 0000:02:02.0: ACS off
         └─ GPU 0000:05:00.0
              link 8 GT/s x16 (max 8 GT/s x16), BAR1 16 GiB
              payload 256 B, read request 512 B, IOMMU passthrough
volume md0 (raid0 of nvme0n1, nvme1n1)
END

my $devices = devices($machine);
is($devices->{'0000:05:00.0'}{parent}, '0000:02:02.0', 'JSON has the parents');
is_deeply($devices->{'0000:04:00.0'}{max_link}, { gigatransfers => 16, lanes => 4 }, 'and links');
ok(!$devices->{'0000:06:00.0'}, 'other devices are left out');
is(devices($machine, '--all')->{'0000:06:00.0'}{socket}, 0, 'except with --all');

my $dot = ($machine->run('topology', '--dot'))[1];
like($dot, qr/"0000:02:01.0" -- "0000:04:00.0" \[label=" link 8 GT\/s x2/, 'the picture has links');
like($dot, qr/"0000:04:00.0" -- "md0"/, 'and arrays');
like($dot, qr/\QA \"quoted\\?[1m name"\E/, 'a model name stays text in it');

my $plain = build(unprivileged => 1);
$tree = ($plain->run('topology'))[1];
unlike($tree, qr/ACS (off|redirects)|(payload|request) \d/, 'without privileges nothing is guessed');
like($tree, qr/ACS unknown.*payload unknown, read request unknown/s, 'it reads unknown');
is(devices($plain)->{'0000:02:00.0'}{acs_redirects}, undef, 'which is null in JSON');

is((Machine->new->run('topology'))[1], "There is no drive or GPU on PCI.\n", 'a machine with no PCI');

my @present = sort map { s{.*/}{}r } glob('/sys/bus/pci/devices/*');
my $here = decode_json((penstock('topology', '--all', '--json'))[1]);
is_deeply([ map { $_->{address} } @{ $here->{devices} } ], \@present, 'this machine');

done_testing();
