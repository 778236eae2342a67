# Readers check invariants against writers, vacuum, checkpoints, DDL, cancels and engine kills, on
# the server that libpq's environment names. It must be an empty, throwaway one, on this machine.
package Soak;

use strict;
use warnings;

use IO::Select;
use JSON::PP;
use List::Util qw(min sum0);
use Test::More;
use Time::HiRes qw(sleep time);

use Soak::Engine;
use Soak::Session;
use Soak::Work;

my $WRITERS = 4;
my $LONGEST_STEP = 300;    # seconds
my $DISTURBED = qr/due to user request|due to administrator command/;

# Only under "auto" may a query outlive the engine.
my @READING = qw(penstock.mode=force penstock.device=auto enable_indexscan=off enable_nestloop=off enable_mergejoin=off
  parallel_setup_cost=0 parallel_tuple_cost=0 min_parallel_table_scan_size=0);
my @WRITING = qw(penstock.mode=off penstock.device=auto);

my (%done, @failures, $pace, $longest_pause);

sub actors
{
	my ($work, $readers) = @_;
	return (
		map({ { name => "reader$_", next => $work->reader("reader$_"), settings => \@READING } } 1 .. $readers),
		map({ { name => "writer$_", next => $work->writer($_, $WRITERS), settings => \@WRITING } } 0 .. $WRITERS - 1),
		map({ { name => $_, next => $work->$_, settings => \@WRITING } } qw(vacuumer checkpointer canceller designer)));
}

sub begin_step
{
	my ($actor) = @_;

	$actor->{session} //= Soak::Session->new($actor->{name}, @{ $actor->{settings} });
	$actor->{step} = $actor->{has_failed} ? { kind => 'rollback', sql => ['ROLLBACK'] } : $actor->{next}->();
	$actor->{since} = time;
	$actor->{session}->start(@{ $actor->{step}{sql} });
	return;
}

sub end_step
{
	my ($actor, $output) = @_;
	my $step = delete $actor->{step};
	my $answer = $step->{answer} // '';
	my $is_reader = $actor->{name} =~ /^reader/;

	$actor->{has_failed} = !$actor->{session}{has_ended} && $output =~ /ERROR:/;
	$actor->{due} = time + min(($step->{pause} // 0) * $pace, $longest_pause);
	if (ref $answer ? $output =~ $answer : $output eq $answer && !$actor->{session}{has_ended})
	{
		$done{ $step->{kind} }++;
	}
	elsif ($is_reader && ($output =~ $DISTURBED || $actor->{session}{has_ended} && $actor->{name} =~ /[02468]$/))
	{
		$done{interrupted}++;
	}
	else
	{
		push(@failures, "$actor->{name}: " . join('; ', @{ $step->{sql} }) . "\nexpected: $answer\ngot: $output\n");
	}
	delete($actor->{session})->quit if $actor->{session}{has_ended};
	return;
}

sub collect_steps
{
	my %busy = map { fileno($_->{session}{from}) => $_ } grep { $_->{step} } @_;

	sleep(0.01) unless %busy;
	for my $actor (@busy{ IO::Select->new(keys %busy)->can_read(0.01) })
	{
		my $output = $actor->{session}->collect;
		end_step($actor, $output) if defined $output;
	}
	time - $_->{since} < $LONGEST_STEP or die "$_->{name} hangs in: @{ $_->{step}{sql} }\n" for grep { $_->{step} } @_;
	return;
}

# A slow machine gets longer, for as long as `lacking` returns something that has yet to happen.
sub drive
{
	my ($actors, $engine, $seconds, $lacking) = @_;
	my ($start, $attended) = (time, 0);

	until (@failures)
	{
		begin_step($_) for grep { !$_->{step} && time >= ($_->{due} // 0) } @$actors;
		collect_steps(@$actors);
		next if time - $attended < 0.5;
		$engine->attend(time - $start);
		$attended = time;
		next if time - $start < $seconds;

		my @lacking = $lacking->() or last;
		push(@failures, "too few of: @lacking") if time - $start > $seconds + $LONGEST_STEP;
	}
	collect_steps(@$actors) while grep { $_->{step} } @$actors;
	$_->{session}->quit for grep { $_->{session} } @$actors;
	return;
}

sub comes_true
{
	my ($control, $condition) = @_;

	for (my $start = time; time - $start < $LONGEST_STEP; sleep(0.05))
	{
		return 1 if $control->ask("SELECT state = 'running' AND $condition FROM penstock.engine") eq 't';
	}
	return 0;
}

sub check_plans
{
	my ($device, %queries) = @_;
	my $session = Soak::Session->new('plans', @READING, 'max_parallel_workers_per_gather=0');

	for my $kind (sort keys %queries)
	{
		my ($sql, undef, $sign) = @{ $queries{$kind} };
		like($session->ask("EXPLAIN ANALYZE $sql"), qr/(?=.*Device: $device).*$sign/s, "$kind is offloaded to the $device");
	}
	return $session->quit;
}

# Names the kinds of offloaded work of which penstock.stats, having grown by so much, has too little.
sub lacking_work
{
	my ($grew, $device, $read_path) = @_;
	my $from_files = sum0(@$grew{ map { "blocks_$_" } $read_path // qw(p2p direct page_cache) });

	return (
		grep({ !$grew->{$_} } "chunks_$device", qw(blocks_cached blocks_shared_buffers)),
		$from_files > $grew->{blocks_shared_buffers} / 20 ? () : 'blocks from files');
}

# A short run is still warming up: its heaps have not reached their high-water marks.
sub check_memory
{
	my ($engine, $seconds) = @_;

	for ($engine->trends)
	{
		my ($measure, $early, $late) = @$_;
		cmp_ok($late, '<=', $early * 1.05 + ($seconds >= 300 ? 32 : 256),
			sprintf('%s: flat, from %.0f to %.0f', $measure, $early, $late));
	}
	return;
}

# Options: seconds, readers, rows, seed, device (that "auto" must choose), and perhaps read_path.
# For a slow machine: fillfactor, and pace, which stretches the pauses between writes, kills and the like.
sub run
{
	my %options = (pace => 1, fillfactor => 90, @_);
	my $work = Soak::Work->new(@options{qw(seed rows fillfactor)});
	my %queries = $work->queries($work->dice('plans'));
	my $control = Soak::Session->new('control', @WRITING);
	my $engine = Soak::Engine->new($control, @options{qw(seconds pace)});
	my $stats = sub { decode_json($control->ask('SELECT to_json(s) FROM penstock.stats s')) };

	($pace, $longest_pause) = ($options{pace}, $options{seconds} / 4);
	local $SIG{PIPE} = 'IGNORE';
	note(join(', ', map { "$_ $options{$_}" } sort keys %options));
	$control->ask($_) for 'CREATE EXTENSION IF NOT EXISTS pg_penstock', $work->schema;
	comes_true($control, 'true') or die "the engine does not start\n";
	check_plans($options{device}, %queries);

	my $before = $stats->();
	my $backend = $control->ask('SELECT pg_backend_pid()');
	my $growth = sub { my $now = $stats->(); +{ map { $_ => $now->{$_} - $before->{$_} } keys %$now } };
	my $lacking = sub {
		return lacking_work($growth->(), @options{qw(device read_path)}), $engine->has_measured ? () : 'samples',
		  grep({ ($done{$_} // 0) < 5 } keys %queries, 'comparison'),
		  grep({ !$done{$_} } qw(write vacuum checkpoint ddl interrupted));
	};
	drive([ actors($work, $options{readers}) ], $engine, $options{seconds}, $lacking);

	note(join(', ', map({ "$_ $done{$_}" } sort keys %done), "engines ended $engine->{ends}"));
	note(JSON::PP->new->canonical->encode($growth->()));
	is(join("\n", @failures), '', 'right answers, from files, the cache and shared buffers, and no error but the cancels');
	is($control->ask('SELECT pg_backend_pid()'), $backend, 'the server never restarted');
	ok(comes_true($control, "restarts >= $engine->{ends} AND connections + open_files + query_memory_bytes + idle_memory_bytes = 0"),
		'the engine runs, and holds nothing');
	is($control->ask('SELECT restarts FROM penstock.engine'), $engine->{ends}, 'it ended only when it was made to');
	check_memory($engine, $options{seconds});
	$control->quit;
	return done_testing();
}

1;
