# The installed man page has every command and option that the tool's own help has.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

my ($mandir) = run_command([qw(pg_config --mandir)]);
my $page = slurp_file("$mandir/man1/penstock.1") =~ s/\\-/-/gr;
my ($usage) = run_command([qw(penstock --help)]);
my @commands = $usage =~ /^  (\w+) /mg;

ok(@commands, 'the help lists the commands');
for my $command (@commands)
{
	my ($help) = run_command([ 'penstock', $command, '--help' ]);

	like($page, qr/^\.B $command$/m, "$command is described");
	is(join(' ', grep { $page !~ /^\.BI? $_\b/m } $help =~ /^  (--[\w-]+)/mg), '', "so are its options");
}

done_testing();
