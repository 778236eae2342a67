# The short form of test/soak/run.
use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/../soak";

use Penstock;
use Soak;

my $device = $ENV{PENSTOCK_DEVICE} // 'cpu';

local $ENV{CUDA_VISIBLE_DEVICES} = '' if $device eq 'cpu';
my $node = start_node('main', conf => "shared_buffers = 4MB\nmax_connections = 60\nlog_min_error_statement = panic");

local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
Soak::run(seconds => 12, readers => 32, rows => 20000, seed => 1, device => $device);
