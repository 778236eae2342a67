# The steps of docs/peer-to-peer.md from bare drives to a first scan, and what udev does at a boot.
use strict;
use warnings;

use Test::More;

use Lab;
use Lab::Postgres;

my $STATUS = 'penstock register --status /dev/md0';

my $lab = Lab->boot;

sub registered { return eval { $lab->wait_until($STATUS); 1 } }

# udev gets our rules, mdadm's, and those of its own that md needs;
# the group "postgres" is the server's.
$lab->run(
	q(echo "postgres:x:$(id -g nobody):" | cat - /etc/group | awk -F: '!seen[$1]++' >/run/group
	mount -n --bind /run/group /etc/group
	mkdir /run/rules.d
	cp $LAB_DIR/rules.d/* /lib/udev/rules.d/50-udev-default.rules /run/rules.d
	mount -n --bind /run/rules.d /lib/udev/rules.d
	[[ ! -d /etc/udev/rules.d ]] || mount -n -t tmpfs none /etc/udev/rules.d
	/lib/systemd/systemd-udevd --daemon &>/run/udev.log
	rmmod penstock
	insmod $LAB_MODULES/penstock.ko
	udevadm settle));
is($lab->run('stat -c "%a %U %G" /dev/penstock'), '660 root postgres', 'only the server may use the module');

$lab->run(
	"mdadm --create /dev/md0 --level 0 --raid-devices 3 --chunk 128 /run/drive{0,1,2}
	mkfs.xfs -L penstock /dev/md0
	mount -n /dev/md0 $Lab::MOUNT");
ok(registered(), 'a labelled file system is registered when it is made');

$lab->run(
	"umount -n $Lab::MOUNT; udevadm settle; mdadm --stop /dev/md0; udevadm settle
	rmmod penstock; insmod \$LAB_MODULES/penstock.ko
	mdadm --assemble /dev/md0 /run/drive{0,1,2}");
ok(registered(), 'and when its array is assembled, as at a boot');

$lab->run("udevadm settle; mount -n /dev/md0 $Lab::MOUNT");
my $server = Lab::Postgres->start($lab);
like(
	$server->sql('SET penstock.read_path = p2p; EXPLAIN ANALYZE SELECT * FROM sales WHERE id = 1'),
	qr/Blocks: p2p=2048\b/,
	'the first scan is peer-to-peer');

$lab->log_is_clean('set-up', qr/^md/);
done_testing();
