# Runs a cluster's engine with one of the mocks in test/mock/, or in some other changed way.
package Mock;

use strict;
use warnings;

use Exporter 'import';
use File::Basename;
use PostgreSQL::Test::Utils;

our @EXPORT = qw(wrap_engine preload_mock set_fault mock_hits);

# Restarts the server with a shell script in the engine's place. In it, $engine is the real one.
sub wrap_engine
{
	my ($node, $script) = @_;
	my $installed = $node->safe_psql('postgres', "SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'");
	my $folder = $node->basedir;

	$node->stop;
	symlink("$installed/pg_penstock.so", "$folder/pg_penstock.so");
	unlink("$folder/penstock-engine");
	append_to_file("$folder/penstock-engine", "#!/bin/sh\nengine='$installed/penstock-engine'\n$script\n");
	chmod(0700, "$folder/penstock-engine");
	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$folder/pg_penstock'");
	$node->start;
	return;
}

# Returns false if there is no C compiler, as on a host that runs a bundle. Such a host may also have GCC 13,
# which knows C23 only as gnu2x.
sub preload_mock
{
	my ($node, $name) = @_;
	my $library = $node->basedir . "/$name.so";
	my $compiler = $ENV{CC} // 'gcc';
	my $tests = dirname(__FILE__) . '/..';
	my @driver = ('-Wl,-soname,libcuda.so.1', map { "$tests/emulator/$_.c" } qw(memory stream));

	return 0 if system("command -v $compiler >/dev/null") != 0;
	system_or_bail(split(' ', $compiler), qw(-std=gnu2x -D_GNU_SOURCE -shared -fPIC -o), $library,
		$name eq 'libcuda' ? @driver : (), "$tests/mock/$name.c");
	wrap_engine($node,
		qq(ulimit -c 0; ASAN_OPTIONS=\$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD='$library' exec "\$engine" "\$@"));
	return 1;
}

# See test/mock/fault.h. With no fault, the mock behaves again.
sub set_fault
{
	my ($node, $fault) = @_;
	my $data = $node->data_dir;

	unlink("$data/mock_fault", "$data/mock_hits");
	append_to_file("$data/mock_fault", $fault) if $fault;
	return;
}

sub mock_hits
{
	my ($node) = @_;
	my $file = $node->data_dir . '/mock_hits';
	return -e $file ? slurp_file($file) =~ tr/\n// : 0;
}

1;
