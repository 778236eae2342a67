# A topology and measurements go in; the diagnosis and the route come out.
use strict;
use warnings;

use Machine;
use Test::More;

# Rates for each drive alone, then for two, three and so on together.
sub measure_drives
{
	my ($machine, $gpu, $drives, $alone, @together) = @_;
	my @target = $gpu ? (gpu => $gpu) : ();
	my $path = $gpu ? 'drive-to-gpu' : 'drive-to-ram';

	$machine->measured($path, ref $alone ? $alone->[$_] : $alone, @target, drives => [ $drives->[$_] ])
	  for 0 .. $#$drives;
	$machine->measured($path, $together[$_], @target, drives => [ @$drives[ 0 .. $_ + 1 ] ])
	  for 0 .. $#together;
	return;
}

sub measure_copies
{
	my ($machine, @gpus) = @_;
	for my $gpu (@gpus)
	{
		$machine->measured('ram-to-gpu', 11.9, gpu => $gpu, depth => 2);
		$machine->measured('ram-to-gpu', 12.1, gpu => $gpu, depth => 4);
		$machine->measured('gpu-to-ram', 13.0, gpu => $gpu, depth => 4);
		$machine->measured('both-ways', 21.0, gpu => $gpu, depth => 4);
	}
	return;
}

# Three drives and a GPU, under a switch or straight on the root complex.
sub three_drives
{
	my (%options) = @_;
	my $machine = Machine->new(%options);
	my $top = $machine->root_complex;

	$top = $machine->switch($top, %{ $options{switch} }) if $options{switch};
	my @drives = $machine->array(map { $machine->drive($top, %{ $options{drive} // {} }) } 1 .. 3);
	return ($machine, \@drives, $machine->gpu($top, %{ $options{gpu} // {} }));
}

sub route_is
{
	my ($report, $gpu, $way, $name) = @_;
	my $route = $report->{route};
	return is(($route->{gpu} // 'CPU') . ' ' . ($route->{peer_to_peer} ? 'p2p' : 'staged'),
		($gpu ? $gpu->{address} : 'CPU') . " $way", $name);
}

subtest 'a healthy machine' => sub {
	# An idle GPU slows its link down.
	my ($machine, $drives, $gpu) =
	  three_drives(sockets => 2, switch => {}, gpu => { link => [ 2, 16 ], max => [ 8, 16 ] });
	my $far = $machine->gpu($machine->root_complex(1));

	measure_drives($machine, undef, $drives, [ 3.2, 3.1, 3.15 ], 6.2, 9.3);
	measure_drives($machine, $gpu, $drives, 3.1, 6.2, 9.1);
	measure_drives($machine, $far, $drives, 1.0, 1.0, 1.0);
	measure_copies($machine, $gpu, $far);
	for my $report ($machine->doctor('--load', $machine->save), $machine->doctor)
	{
		is($report->{warnings}, '', 'gets no warning');
		is($report->{status}, 0, 'exits with 0');
		route_is($report, $gpu, 'p2p', 'reads peer-to-peer');
		is($report->{route}{path}, 'nvme0n1, nvme1n1, nvme2n1 > switch 0000:01:00.0 > GPU 0000:06:00.0');
		like($report->{said}{sockets}, qr/does not use the inter-socket link/);
	}
};

subtest 'the root complex caps peer traffic' => sub {
	my ($machine, $drives, $gpu) = three_drives();

	route_is($machine->doctor, $gpu, 'p2p', 'by distance, peer-to-peer');
	measure_drives($machine, undef, $drives, 3.17, 6.3, 9.5);
	measure_drives($machine, $gpu, $drives, 3.17, 6.3, 7.1);
	measure_copies($machine, $gpu);

	my $report = $machine->doctor('--load', $machine->save);
	is($report->{warnings}, 'peer-cap');
	is($report->{status}, 1);
	like($report->{said}{'peer-cap'},
		qr/capped by the root complex.* 7.10 GB.* 9.50 GB.*2 of its 3 drives.* 6.30 GB.*one PCIe switch/);
	route_is($report, $gpu, 'staged', 'by measurement, through RAM');
	like($report->{route}{reason}, qr/7.10 GB\/s against 9.50 GB\/s through RAM/);

	measure_drives($machine, $_, $drives, 3.17, 6.3, 8.5) for undef, $gpu;
	measure_copies($machine, $gpu);
	$report = $machine->doctor('--load', $machine->save);
	is($report->{warnings}, 'shared-limit', 'a cap on both ways is another finding');
	like($report->{said}{'shared-limit'}, qr/root complex holds them to 8.50.*staging would not help/);
	like($report->{said}{bottleneck}, qr/is the root complex/);
	route_is($report, $gpu, 'p2p', 'and no reason to stage');

	measure_drives($machine, undef, $drives, 3.17, 6.3, 9.5);
	$machine->measured('drive-to-gpu', 8.6, gpu => $gpu, drives => $drives, noise => 1e9);
	measure_copies($machine, $gpu);
	route_is($machine->doctor('--load', $machine->save), $gpu, 'p2p', 'nor is a gap within the noise');
};

subtest 'direction and latency' => sub {
	my $machine = Machine->new;
	my $switch = $machine->switch($machine->switch($machine->root_complex));
	my ($drive, $gpu) = ($machine->drive($switch), $machine->gpu($switch));

	$machine->measured('ram-to-gpu', 13.5, gpu => $gpu, depth => $_) for 2, 4;
	$machine->measured('gpu-to-ram', 2 * $_, gpu => $gpu, depth => $_) for 1, 2, 4;
	$machine->measured('both-ways', 0.9, gpu => $gpu, depth => 4);
	measure_drives($machine, $_, [$drive], 3.2) for undef, $gpu;

	my $report = $machine->doctor('--load', $machine->save);
	is($report->{warnings}, 'both-ways direction in-flight');
	like($report->{said}{direction}, qr/at 13.5 GB.*to RAM at only 8.00 GB.*read request size \(now 512 B/);
	like($report->{said}{'both-ways'}, qr/falls to 900 MB/);
	like($report->{said}{'in-flight'}, qr/Too few requests.*takes 262 us.*a depth of 8 would fill/);
	route_is($report, $gpu, 'p2p', 'scans only write to the GPU, which is fast');
};

subtest 'an upgrade costs 8%' => sub {
	my $machine = Machine->new;
	my $top = $machine->root_complex;
	my ($drive, $gpu) = ($machine->drive($top), $machine->gpu($top));
	my $sweep = sub {
		my ($kernel, $large, @noise) = @_;
		my %rates = (8 => 0.31, 64 => 1.1, 512 => $large, 4096 => $large);

		$machine->measured('drive-to-gpu', $rates{$_}, gpu => $gpu, drives => [$drive],
			request_bytes => $_ * 1024, @noise) for sort { $a <=> $b } keys %rates;
		return $machine->save(kernel => $kernel, BIOS => '2.1');
	};
	my ($old, $new) = ($sweep->('6.1', 1.471), $sweep->('6.12', 1.350));

	is($machine->doctor('--load', $new)->{warnings}, '', 'one sweep shows nothing');

	my $report = $machine->doctor('--load', $new, '--compare', $old);
	is($report->{warnings}, 'regression');
	like($report->{said}{regression},
		qr/fell by 8%, from 1.47 GB\/s to 1.35 GB.*none below 512 KiB.*: kernel from 6.1 to 6.12\.$/);
	route_is($report, $gpu, 'p2p', 'the route stays');

	my $compare = sub { ($machine->run('bandwidth', '--load', $_[0], '--compare', $_[1]))[0] };
	is($compare->($new, $old), 1, 'bandwidth flags it too');
	is($compare->($old, $new), 0, 'but not a gain');
	is($compare->($sweep->('6.12', 1.350, noise => 0.12e9), $old), 0, 'nor a loss within the noise');
};

subtest 'traffic crosses sockets' => sub {
	my $machine = Machine->new(sockets => 2);
	my @roots = map { $machine->root_complex($_) } 0, 1;
	my @drives = $machine->array(map { $machine->drive($roots[0]) } 1, 2);
	my $far = $machine->gpu($roots[1]);

	my $report = $machine->doctor;
	is($report->{warnings}, 'sockets');
	like($report->{said}{sockets}, qr/\(socket 0\) to GPU \S+ \(socket 1\) crosses.*gives md0 to the CPU/);
	like($report->{route}{path}, qr/inter-socket link > RAM/);
	route_is($report, $far, 'staged', 'peer-to-peer is not tried across sockets unmeasured');
	is($report->{route}{numa_node}, 1, "memory goes on the GPU's node");

	$report = $machine->doctor('--same-socket');
	route_is($report, undef, 'staged', 'forbidding it leaves the CPU');
	like($report->{route}{reason}, qr/crossing sockets is forbidden/);
	is($report->{route}{numa_node}, 0, "on the drives' node");

	my $near = $machine->gpu($roots[0]);
	route_is($machine->doctor, $near, 'p2p', "a GPU on the drives' socket is preferred");
	route_is($machine->doctor('--gpus', $_), $far, 'staged', "unless only \"$_\" is allowed")
	  for $far->{address}, " 0000$far->{address},", substr($far->{address}, 5);

	measure_drives($machine, $far, \@drives, 3.1, 6.2);
	measure_drives($machine, $near, \@drives, 2.8, 5.6);
	my $saved = $machine->save;
	route_is($machine->doctor('--load', $saved), $far, 'p2p', 'a faster crossing is taken');
	route_is($machine->doctor('--load', $saved, '--same-socket'), $near, 'p2p', 'unless forbidden');

	$machine->put("$near->{path}/numa_node", -1);
	$machine->put("$far->{path}/numa_node", -1);
	route_is($machine->doctor('--same-socket', '--gpus', $far->{address}), undef, 'staged',
		'an unknown socket is not taken for the same one');
};

subtest 'near is slower than far' => sub {
	my $machine = Machine->new;
	my $top = $machine->root_complex;
	my ($one, $two) = map { $machine->switch($top) } 1, 2;
	my $far = $machine->gpu($two);
	my ($drive, $near) = ($machine->drive($one), $machine->gpu($one));

	route_is($machine->doctor, $near, 'p2p', 'by distance, the near GPU');

	# A copy of 21 GB takes 34 s and 7 s.
	measure_drives($machine, $near, [$drive], 21 / 34);
	measure_drives($machine, $_, [$drive], 21 / 7) for undef, $far;
	measure_copies($machine, $near, $far);

	my $report = $machine->doctor('--load', $machine->save);
	is($report->{warnings}, 'near-slower');
	like($report->{said}{'near-slower'},
		qr/nearer GPU $near->{address} at 618 MB\/s, through switch $one->{address}.*4.9 times/);
	route_is($report, $far, 'p2p', 'by measurement, the far one');
	like($report->{route}{reason}, qr/3.00 GB\/s against 618 MB\/s for the nearer/);
};

subtest 'one slow drive' => sub {
	my ($machine, $drives, $gpu) = three_drives(switch => {});

	measure_drives($machine, $_, $drives, [ 3.1, 0.8, 3.2 ], 1.6, 2.4) for undef, $gpu;

	my $report = $machine->doctor('--load', $machine->save);
	is($report->{warnings}, 'slow-drive');
	like($report->{said}{'slow-drive'}, qr/^Drive nvme1n1 \($drives->[1]{address}, serial S1\) reads at 800 MB/);
	like($report->{said}{bottleneck}, qr/is nvme1n1/);
};

subtest 'links and ACS' => sub {
	my ($machine, $drives, $gpu) = three_drives(gpu => { link => [ 8, 4 ], max => [ 8, 16 ] });

	measure_drives($machine, undef, $drives, 3.17, 6.3, 9.5);
	measure_drives($machine, $gpu, $drives, 3.17, 3.2, 3.2);
	$machine->measured('ram-to-gpu', 3.2, gpu => $gpu);

	my $report = $machine->doctor('--load', $machine->save);
	like($report->{said}{'link-downgraded'}, qr/runs at 8 GT\/s x4, though both its ends support 8 GT\/s x16/);
	like($report->{said}{bottleneck}, qr/is the link of GPU $gpu->{address}/, 'not the root complex');

	($machine, $drives, $gpu) =
	  three_drives(switch => { link => [ 8, 8 ] }, drive => { port => { acs => 1 } });
	$report = $machine->doctor;
	is($report->{warnings}, 'acs');
	like($report->{said}{acs}, qr/ACS on port 0000:02:00.0.*pci=disable_acs_redir=0000:02:00.0/);
	like($report->{route}{path}, qr/switch \S+ > root complex \S+ > switch/, 'traffic goes up and back');
	like($report->{said}{'shared-uplink'}, qr/allows them 7.88 GB/, 'and so shares the uplink');

	($machine) = three_drives(unprivileged => 1, switch => {}, drive => { port => { acs => 1 } });
	like($machine->doctor->{said}{acs}, qr/is unknown.*as root/);
};

done_testing();
