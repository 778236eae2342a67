# What the TAP tests of the resident cache share.
package Cache;

use strict;
use warnings;

use Exporter 'import';
use Penstock;
use Test::More;

our @EXPORT = qw(share_of agrees_from_cache);

# Runs a query, and returns the share of its blocks that were of a kind, such as 'Cached'.
sub share_of
{
	my ($kind, $node, $query) = @_;
	my $scan = scan_node($node, $query);
	my $total = 0;

	$total += $scan->{$_} for grep { /^Blocks / } keys %$scan;
	return $scan->{"Blocks $kind"} / $total;
}

# The first run meets whatever the cache held, and the second what the first put there.
sub agrees_from_cache
{
	my ($node, $query, $name) = @_;
	my $answer = stock($node, $query);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($node->safe_psql('postgres', "$query; $query"), "$answer\n$answer", $name);
	cmp_ok(share_of('Cached', $node, $query), '>', 0.9, "$name: from the cache");
	return;
}

1;
