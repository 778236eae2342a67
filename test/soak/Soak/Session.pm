# A psql process that is never waited for, so that one program can drive dozens.
package Soak::Session;

use strict;
use warnings;

use IPC::Open3;

my $END = '-- end of step';

# `settings` are for the server, as NAME=VALUE.
sub new
{
	my ($class, $name, @settings) = @_;
	my $self = bless { output => '' }, $class;

	local $ENV{PGAPPNAME} = $name;
	local $ENV{PGOPTIONS} = join(' ', map { "-c $_" } qw(client_min_messages=error jit=off), @settings);
	$self->{pid} = open3($self->{to}, $self->{from}, undef, qw(psql -XAtq -d postgres));
	return $self;
}

# The statements go to the server together, so that the first error ends them all.
sub start
{
	my ($self, @statements) = @_;
	syswrite($self->{to}, join(' \; ', @statements) . ";\n\\echo $END\n");
	return;
}

# Call it when `from` is readable. Returns all the output once the step or the session has ended.
sub collect
{
	my ($self) = @_;

	$self->{has_ended} = !sysread($self->{from}, $self->{output}, 65536, length $self->{output});
	return unless $self->{output} =~ s/\n?\Q$END\E\n// || $self->{has_ended};
	return substr($self->{output}, 0, length $self->{output}, '');
}

sub ask
{
	my ($self, @statements) = @_;
	my $output;

	$self->start(@statements);
	$output = $self->collect until defined $output;
	die "@statements: $output\n" if $self->{has_ended} || $output =~ /ERROR:/;
	return $output;
}

sub quit
{
	my ($self) = @_;
	close($self->{$_}) for qw(to from);
	waitpid($self->{pid}, 0);
	return;
}

1;
