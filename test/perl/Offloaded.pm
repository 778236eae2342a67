# Tests that a statement was offloaded, by a server's own counters. Unlike EXPLAIN, they also see a
# cursor, and a query that another server sent.
package Offloaded;

use strict;
use warnings;

use Exporter 'import';
use JSON::PP;
use Penstock;
use Test::More;

our @EXPORT = qw(counters growth offloads);

sub counters
{
	my ($node) = @_;
	return decode_json($node->safe_psql('postgres', 'SELECT to_json(s) FROM penstock.stats s'));
}

# How much each counter has grown since an earlier reading. `engine_blocks` is those that the engine
# got without the backend.
sub growth
{
	my ($node, $before) = @_;
	my $now = counters($node);
	my %growth = map { $_ => $now->{$_} - $before->{$_} } keys %$now;

	$growth{engine_blocks} += $growth{"blocks_$_"} for qw(p2p direct page_cache cached);
	return \%growth;
}

# Tests that a query has an answer, by default stock's, and that the device filtered a table's file.
sub offloads
{
	my ($node, $query, $name, $answer) = @_;
	my $before = counters($node);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($node->safe_psql('postgres', $query), $answer // stock($node, $query), "$name: right rows");

	my $growth = growth($node, $before);
	ok($growth->{engine_blocks} && $growth->{rows_removed}, "$name: offloaded") or diag explain $growth;
	return;
}

1;
