# PostgreSQL in a guest, on the volume that Lab's make_volume made.
package Lab::Postgres;

use strict;
use warnings;

use Digest::MD5 'md5_hex';
use Fcntl 'LOCK_EX';
use JSON::PP;

use Lab;

our $DATA = "$Lab::MOUNT/cluster";

my $as_user = "$ENV{LAB_AS_SERVER_USER} env -C /";

# SQL that makes the table "sales", of at least so many megabytes. Its pages are mostly empty,
# because the guest is slow at rows.
sub sales_table
{
	my ($mb) = @_;
	return qq(
		CREATE TABLE sales (id int, quantity int, price numeric, note text) WITH (fillfactor = 10);
		INSERT INTO sales SELECT n, n % 50, n % 9973 / 100.0, repeat(md5(n::text), 7)
		  FROM generate_series(1, $mb * 128 * 2) n;);
}

# Tests run side by side, and share clusters. The lock lasts as long as what this returns.
sub lock_cluster
{
	my ($dir) = @_;
	open(my $lock, '>', "$dir.lock") or die "$dir.lock: $!";
	flock($lock, LOCK_EX) or die "$dir.lock: $!";
	return $lock;
}

sub single_user
{
	my ($dir, @statements) = @_;
	open(my $server, '|-', "$as_user postgres --single -F -D $dir -c exit_on_error=on -c wal_level=minimal "
		  . '-c max_wal_senders=0 -c log_checkpoints=off -c shared_preload_libraries=pg_penstock '
		  . '-c penstock.mode=off postgres >/dev/null') or die "postgres: $!";
	print $server s/\n/ /gr, "\n" for @statements;
	close($server) or die "this failed: @statements";
	return;
}

# Loads a cluster on the host, which is many times faster, and keeps it for other guests.
sub prepare
{
	my ($sql) = @_;
	my $dir = "$ENV{LAB_DIR}/clusters/" . md5_hex($sql);
	my $lock = lock_cluster($dir);
	return $dir if -f "$dir.tar";

	system("$as_user initdb -D $dir -U postgres -A trust -E UTF8 --no-locale -k -N --wal-segsize 1 >/dev/null") == 0
	  or die 'initdb failed';
	single_user($dir, 'CREATE EXTENSION pg_penstock', $sql, 'VACUUM (FREEZE, ANALYZE)');

	# The templates are not needed, and large files are copied one by one.
	system(
		qq(cd $dir && rm -r base/1 base/4 && $as_user pg_resetwal $dir >/dev/null &&
		   find . ! '(' -path './base/*' -size +2M ')' | tar -c --no-recursion -T - -f $dir.tar)) == 0
	  or die 'tar failed';
	return $dir;
}

# Options: sql (what to load; large tables end up fragmented), conf (more settings), and gpu (the
# number of the stand-in that the engine reads into, or undef for none).
sub start
{
	my ($class, $lab, %options) = @_;
	my $origin = prepare($options{sql} // sales_table(16));
	my $gpu = exists $options{gpu} ? $options{gpu} : 0;
	my $self = bless {
		lab         => $lab,
		origin      => $origin,
		environment => defined $gpu ? "PENSTOCK_DMA_HEAP=/dev/lab_bar$gpu" : ''
	}, $class;

	$lab->run("mkdir $DATA; tar -x -C $DATA -f $origin.tar");
	for my $file (split ' ', qx(cd $origin && find base -size +2M))
	{
		$lab->run("lab-probe scatter $DATA/$file ${\ -s qq($origin/$file)}
			dd if=$origin/$file of=$DATA/$file bs=4M iflag=direct oflag=direct conv=notrunc status=none");
	}
	$lab->run(
		qq(chown -R nobody: $DATA
		cat >>$DATA/postgresql.conf <<-'END'
		shared_preload_libraries = pg_penstock
		listen_addresses = ''
		unix_socket_directories = '/run/tmp'
		shared_buffers = 16MB
		fsync = off
		autovacuum = off
		jit = off
		max_parallel_workers_per_gather = 0
		penstock.mode = force
		penstock.cache = off
		${\ ($options{conf} // '')}
		END));
	$self->resume;
	return $self;
}

sub resume
{
	my ($self) = @_;
	$self->{lab}->run("$self->{environment} as_nobody pg_ctl start -s -t 300 -D $DATA -l /run/tmp/server.log");
	return $self->wait_for_engine;
}

sub wait_for_engine
{
	my ($self) = @_;
	return $self->{lab}->wait_until(command('SELECT state FROM penstock.engine') . ' | grep running');
}

sub stop
{
	my ($self) = @_;
	return $self->{lab}->run("as_nobody pg_ctl stop -s -D $DATA -m fast");
}

# The shell command that runs some SQL.
sub command
{
	my ($sql) = @_;
	return "$ENV{LAB_SERVER_BIN}/psql -XAtq -v ON_ERROR_STOP=1 -c '" . $sql =~ s/'/'\\''/gr . "'";
}

sub sql
{
	my ($self, $sql) = @_;
	return $self->{lab}->run(command($sql));
}

# Returns the error of a statement, or nothing if it succeeds.
sub error_of
{
	my ($self, $sql) = @_;
	my ($status, $output) = $self->{lab}->attempt(command($sql));
	return $status ? $output : '';
}

# Runs a query. Returns its rows, and how the columns of penstock.stats grew.
sub counted
{
	my ($self, $query) = @_;
	my $stats = 'SELECT to_json(s) FROM penstock.stats s';
	my @lines = split /\n/, $self->sql("$stats; $query; $stats");
	my ($before, $after) = map { decode_json($_) } shift @lines, pop @lines;
	return (join("\n", @lines), { map { $_ => $after->{$_} - $before->{$_} } keys %$after });
}

# What PostgreSQL alone answers on the host, from the cluster as it was loaded. For one row only.
sub stock_answer
{
	my ($self, $query) = @_;
	my $file = "$self->{origin}.answer";
	my $lock = lock_cluster($self->{origin});

	single_user($self->{origin}, "COPY ($query) TO '$file' (DELIMITER '|')");
	open(my $answer, '<', $file) or die "$file: $!";
	return <$answer> =~ s/\n//r;
}

sub server_log { return $_[0]{lab}->run('cat /run/tmp/server.log') }

# A table's first file, below the data directory.
sub table_path { return $_[0]->sql("SELECT pg_relation_filepath('$_[1]')") }

# The host's original of a file of the cluster.
sub original { return "$_[0]{origin}/$_[1]" }

1;
