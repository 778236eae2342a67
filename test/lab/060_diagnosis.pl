# penstock topology against lspci, and penstock bandwidth and doctor on drives of known speed.
use strict;
use warnings;

use JSON::PP;
use Test::More;

use Lab;

my $FILE = "$Lab::MOUNT/file";
my $HEAP = '--heap /dev/lab_bar0';
my $lab;

# Each device's parent, from the drawing: the nearest bridge or root bus to its left.
sub parents_by_lspci
{
	my (%parents, @above);
	for my $line (split /\n/, $lab->run('lspci -tv'))
	{
		$line =~ s/(\.\d)  .*/$1/;
		while ($line =~ /\[0000:(\w\w)\]|(\w\w\.\d)(?:-\[(\w\w)[-\w]*\])?/g)
		{
			my ($root, $slot, $bus, $column) = ($1, $2, $3, $-[0]);

			pop @above while @above && ($root || $above[-1]{column} >= $column);
			my $name = $root ? "0000:$root" : "0000:$above[-1]{bus}:$slot";
			$parents{$name} = $above[-1]{name} unless $root;
			push @above, { name => $name, bus => $root // $bus, column => $column } if $root // $bus;
		}
	}
	return \%parents;
}

sub check_topology
{
	my ($name) = @_;
	my @devices = @{ $lab->json('penstock topology --all --json')->{devices} };
	my %kinds = ('Root Port' => 'root port', 'Upstream Port' => 'switch', 'Downstream Port' => 'port');
	my %details = map { /^(\S+)/ => $_ } split /\n\n/, $lab->run('lspci -Dvv 2>/dev/null');
	my (%ours, %theirs);

	is_deeply({ map { $_->{address} => $_->{parent} // $_->{root_complex} } @devices },
		parents_by_lspci(), "$name: the tree is lspci's");
	for my $device (grep { $_->{kind} ne 'device' } @devices)
	{
		my $text = $details{ $device->{address} };
		my ($type) = $text =~ /Express \(v\d\) (\w+ Port)/;

		$ours{ $device->{address} } = join ' ', @$device{qw(kind payload_bytes read_request_bytes)},
		  @{ $device->{link} }{qw(gigatransfers lanes)}, $device->{acs_redirects} ? '+' : '-';
		$theirs{ $device->{address} } = join ' ', $type ? $kinds{$type} : 'drive',
		  $text =~ /MaxPayload (\d+) bytes, MaxReadReq (\d+)/,
		  $text =~ /LnkSta:\s+Speed ([\d.]+)GT.*Width x(\d+)/, $text =~ /ACSCtl:.*ReqRedir\+/ ? '+' : '-';
	}
	is_deeply(\%ours, \%theirs, "$name: so are the kinds, sizes, links and ACS");
	return @devices;
}

sub doctor
{
	my ($arguments) = @_;
	my ($status, $output) = $lab->attempt("as_nobody penstock doctor --json $arguments");
	my $report = eval { decode_json($output) } // die "exit status $status: $output";

	return { %$report, status => $status, map { $_->{check} => $_ } @{ $report->{findings} } };
}

sub fill_volume
{
	$lab->make_volume(@_);
	return $lab->run("lab-probe fill $FILE 12M 1; sync");
}

$lab = Lab->boot(iommu => 1);
my @drives = grep { $_->{kind} eq 'drive' } check_topology('one switch');
is($drives[0]{iommu}, 'translated', 'the IOMMU is seen');
like($lab->run('as_nobody penstock topology'), qr/ACS unknown.*payload unknown/s, 'a plain user sees less');

fill_volume(register => 0);
my $report = doctor("--no-measure $HEAP $FILE");
is("$report->{status} $report->{registration}{level}", '3 missing', 'an unregistered volume is noticed');
like($report->{routes}[0]{reason}, qr/staged through RAM because the volume is not registered/,
	'and staged');

$lab->run("penstock register $Lab::MOUNT");
$lab->run("echo -n $drives[2]{address} >/sys/module/lab_bar/parameters/lose_from");
like(doctor("--no-measure $HEAP $FILE")->{delivery}{text}, qr/from $drives[2]{disk} does not arrive/,
	'so is a drive whose writes go astray');
$lab->run('echo -n none >/sys/module/lab_bar/parameters/lose_from');

# Slow enough that the limits set the rates, and not the emulator or its host.
my $slow = ($lab->drive_names)[1];
$lab->throttle($_, $_ == 1 ? 1e6 : 8e6) for 0 .. 2;
note $lab->run("as_nobody penstock bandwidth $HEAP $FILE --sizes 128k --depths 2 --time 750ms --save /run/tmp/saved");
is(scalar(grep { $_->{bytes} > 1e6 } $lab->counters), 3, 'the module has read from every drive');

$report = doctor("--load /run/tmp/saved $HEAP $FILE");
is($report->{status}, 1, 'a throttled drive gets a warning');
like(join("\n", map { $_->{text} } grep { $_->{check} eq 'slow-drive' } @{ $report->{findings} }),
	qr/\ADrive $slow \(\S+, serial LAB1\)[^\n]*\z/, 'that names it and no other');
like($report->{bottleneck}{text}, qr/is $slow:/, 'and it is the bottleneck');
ok($report->{routes}[0]{peer_to_peer}, 'the route is peer-to-peer');

$lab->throttle($_, 0) for 0 .. 2;
is(($lab->attempt("penstock bandwidth $HEAP $FILE --sizes 8k --depths 50 --time 5ms"))[0],
	0, "a queue may be deeper than the module's limit for a descriptor");
$lab->nothing_leaked('diagnosis');
$lab->log_is_clean('diagnosis');

undef $lab;
$lab = Lab->boot(switches => 2, drives => [ {}, { switch => 1, multipath => 1 }, { switch => undef } ]);
@drives = grep { $_->{kind} eq 'drive' } check_topology('two switches');
is_deeply([ map { $_->{disk} } @drives ], [ $lab->drive_names ], 'each drive has its name');

undef $lab;
$lab = Lab->boot(nodes => 2, switches => [ { node => 0 }, { node => 1 } ], drives => 2,
	gpus => [ { switch => 1 } ]);
my %places = map { $_->{root_complex} => "$_->{socket} $_->{numa_node}" }
  grep { $_->{kind} eq 'switch' } check_topology('two NUMA nodes');
is_deeply([ @places{ sort keys %places } ], [ '0 0', '1 1' ], 'each switch has its socket and node');

fill_volume();
like(doctor("--no-measure $HEAP $FILE")->{sockets}{text}, qr/crosses the inter-socket link/, 'a crossing is seen');
is(doctor("--no-measure --same-socket $HEAP $FILE")->{routes}[0]{gpu}, undef, 'and can be forbidden');

done_testing();
