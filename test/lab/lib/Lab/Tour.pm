# `scripts/lab demo` and `scripts/lab shell`.
package Lab::Tour;

use strict;
use warnings;

use Lab;
use Lab::Postgres;

my $QUERY = 'SELECT id, price FROM sales WHERE quantity = 7 AND price < 1';

sub set_up
{
	my (%layout) = @_;
	STDOUT->autoflush(1);
	print "Booting a guest with three NVMe drives and a stand-in GPU behind a PCIe switch\n";
	my $lab = Lab->boot(%layout);
	print "Making a raid0 with ext4 on it, and starting PostgreSQL there\n";
	$lab->make_volume;
	return ($lab, Lab::Postgres->start($lab, conf => 'penstock.read_path = p2p'));
}

sub show
{
	my ($lab, $shown, $command) = @_;
	print "\n$shown\n", $lab->run($command), "\n";
	return;
}

sub demo
{
	my ($lab, $server) = set_up();

	show($lab, "# $_", $_) for 'lspci -tv', "penstock register $Lab::MOUNT";
	show($lab, "=> $_;", qq(psql -X -c "$_"))
	  for "SELECT * FROM penstock.block_map('sales') LIMIT 5",
	  "EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF) $QUERY";
	show($lab, "# $_", $_) for "penstock register --status $Lab::MOUNT";

	my ($rows, $counts) = $server->counted($QUERY);
	die "no block was read peer-to-peer\n" unless $counts->{blocks_p2p};
	die "the answers differ\n" unless $rows eq $server->sql("SET penstock.mode = off; $QUERY");
	print "\nThe drives wrote $counts->{blocks_p2p} blocks into the stand-in's memory, and the rows are ",
	  "PostgreSQL's own.\nThe machine is emulated, so this says nothing about speed.\n";
	return;
}

sub shell
{
	-t STDIN or die "scripts/lab shell needs a terminal\n";
	my ($lab) = set_up(qemu => [ -chardev => 'stdio,id=terminal,signal=off', -serial => 'chardev:terminal' ]);

	print "Try psql, with the table sales, or penstock. The volume is $Lab::MOUNT. exit ends the guest.\n";
	local $Lab::TIMEOUT = undef;
	$lab->attempt(q(PS1='lab:\w# ' setsid --wait --ctty bash --norc -i <>/dev/ttyS1 >&0 2>&0));
	# Killed, QEMU would leave the terminal raw.
	$lab->monitor('quit');
	waitpid delete $lab->{pid}, 0;
	return;
}

1;
