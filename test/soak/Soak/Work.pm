# The soak's tables, and what its sessions do to them.
#
# "accounts" changes all the time, and "archive" only now and then, so that it stays cached. In both,
# every id is there once, and money moves only within a branch, whose rows are spread over the table.
#
# An actor is a function that returns its next step: `sql`, a list of statements; `kind`; `answer`,
# a text or a pattern, unless it prints nothing; and `pause`, the seconds before the next.
package Soak::Work;

use strict;
use warnings;

use Digest::MD5 'md5';

my $BRANCHES = 50;
my $REGIONS = 5;
my $BALANCE = 100;

sub new
{
	my ($class, $seed, $rows, $fillfactor) = @_;
	return bless { seed => $seed, each => int($rows / $BRANCHES), storage => "WITH (fillfactor = $fillfactor)" }, $class;
}

sub schema
{
	my ($self) = @_;
	return (
		"CREATE TABLE branches AS SELECT n AS branch, n % $REGIONS AS region FROM generate_series(0, $BRANCHES - 1) n",
		"CREATE TABLE accounts $self->{storage} AS
		 SELECT n AS id, n % $BRANCHES AS branch, $BALANCE AS balance, repeat(md5(n::text), 1 + n % 5) AS note
		 FROM generate_series(0, $self->{each} * $BRANCHES - 1) n",
		"CREATE TABLE archive $self->{storage} AS TABLE accounts",
		'ALTER TABLE accounts ADD PRIMARY KEY (id)',
		'VACUUM ANALYZE branches, accounts, archive',
		'CHECKPOINT');
}

# Returns a function that draws a number below its argument. No actor's draws depend on another's.
sub dice
{
	my ($self, $name) = @_;
	my $draws = 0;
	return sub { unpack('N', md5(join(' ', $self->{seed}, $name, $draws++))) % $_[0] };
}

sub pick
{
	my ($draw, @choices) = @_;
	return $choices[ $draw->(scalar @choices) ];
}

# For each kind of query: an example, its answer, and what its plan shows when it is offloaded.
sub queries
{
	my ($self, $draw) = @_;
	my $table = pick($draw, qw(accounts archive));
	my $branch = $draw->($BRANCHES);
	my $each = $self->{each};
	my $total = $each * $BALANCE;
	my $totals = sub { $_[0] * $each . '|' . $_[0] * $total };
	my $last = ($each - 1) * $BRANCHES + $branch;

	return (
		scan => [
			"SELECT count(*), sum(balance), sum(id) FROM (SELECT * FROM $table WHERE branch = $branch OFFSET 0) s",
			$totals->(1) . '|' . $each * ($branch + $last) / 2, 'Device Filter'
		],
		limit => [
			"SELECT count(*) FROM (SELECT note FROM $table WHERE branch = $branch AND note LIKE '%_' LIMIT 9) s",
			9, 'Device Filter'
		],
		aggregate =>
		  [ "SELECT count(*), sum(balance) FROM $table WHERE branch <= $branch", $totals->($branch + 1), 'PenstockAgg' ],
		groups => [
			"SELECT count(*), min(s), max(s) FROM (SELECT sum(balance) s FROM $table GROUP BY branch) g",
			"$BRANCHES|$total|$total", 'PenstockAgg'
		],
		star => [
			"SELECT count(*), sum(balance) FROM $table JOIN branches USING (branch) WHERE region = $branch % $REGIONS",
			$totals->($BRANCHES / $REGIONS), 'Device Join'
		],
		join => [
			"SELECT count(*), sum(a.balance), sum(b.balance) FROM accounts a JOIN archive b USING (id, note)
			 WHERE b.branch = $branch",
			$totals->(1) . "|$total", 'Device Join'
		],
		top => [
			"SELECT id FROM $table WHERE branch = $branch ORDER BY id + 0 DESC LIMIT 2",
			"$last\n" . ($last - $BRANCHES), 'Device Top-N'
		]);
}

# The invariants would pass a stale but consistent answer. This would not.
sub comparison
{
	my ($draw) = @_;
	my $table = pick($draw, qw(accounts archive));
	my $query = "SELECT count(*), sum(id::bigint * balance) FROM $table WHERE balance <> " . ($BALANCE + $draw->(3));

	# The lock comes before the snapshot, since a rewrite hides a table's rows from older ones.
	return [
		'BEGIN ISOLATION LEVEL REPEATABLE READ', "LOCK $table IN ACCESS SHARE MODE",
		$query, 'SET LOCAL penstock.mode = off', $query, 'COMMIT'
	], qr/\A(\d+\|-?\d*)\n\1\z/;
}

sub reader
{
	my ($self, $name) = @_;
	my $draw = $self->dice($name);

	return sub {
		my %queries = $self->queries($draw);
		my $kind = pick($draw, 'comparison', sort keys %queries);
		my ($sql, $answer) = $queries{$kind} ? ([ $queries{$kind}[0] ], $queries{$kind}[1]) : comparison($draw);
		my %settings = (
			'penstock.cache'                => pick($draw, qw(on on off)),
			'penstock.chunk_size'           => pick($draw, qw(256kB 256kB 2MB)),
			max_parallel_workers_per_gather => pick($draw, (0) x 9, 2));

		# A transaction's isolation level has to be set before anything else is.
		splice(@$sql, $queries{$kind} ? 0 : 1, 0, map { "SET $_ = '$settings{$_}'" } sort keys %settings);
		return { kind => $kind, sql => $sql, answer => $answer };
	};
}

sub change
{
	my ($self, $draw, $table, $branch) = @_;
	my ($from, $to) = map { $draw->($self->{each}) * $BRANCHES + $branch } 1, 2;
	my $amount = 1 + $draw->(50);

	return pick(
		$draw,
		(   [   "UPDATE $table SET balance = balance - $amount WHERE id = $from",
				"UPDATE $table SET balance = balance + $amount WHERE id = $to"
			]) x 3,
		["WITH gone AS (DELETE FROM $table WHERE id = $from RETURNING *) INSERT INTO $table TABLE gone"],
		[   'BEGIN', "UPDATE $table SET balance = 1000000 WHERE id = $from",
			"DELETE FROM $table WHERE id = $to", 'ROLLBACK'
		]);
}

# Each has branches of its own, so that writers never deadlock.
sub writer
{
	my ($self, $number, $writers) = @_;
	my $draw = $self->dice("writer $number");

	return sub {
		my $branch = $draw->(int($BRANCHES / $writers)) * $writers + $number;
		return { kind => 'write', sql => $self->change($draw, 'accounts', $branch), pause => $draw->(20) ? 0.01 : 1 };
	};
}

sub repeater
{
	my ($self, $kind, $longest_pause, @statements) = @_;
	my $draw = $self->dice($kind);

	return sub { { kind => $kind, sql => [ pick($draw, @statements) ], pause => $longest_pause * $draw->(100) / 100 } };
}

sub vacuumer
{
	my ($self) = @_;
	return $self->repeater('vacuum', 1, 'VACUUM (INDEX_CLEANUP on) accounts', 'VACUUM (FREEZE) accounts', 'VACUUM archive');
}

# The long gaps let a page be changed and vacuumed while its file still has the old version.
sub checkpointer
{
	my $draw = $_[0]->dice('checkpoint');
	return sub { { kind => 'checkpoint', sql => ['CHECKPOINT'], pause => pick($draw, 0.2, 1, 2, 15) } };
}

# Readers with odd numbers are never terminated, so that their memory can be watched.
sub canceller
{
	my ($self) = @_;
	my $victim = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND state = 'active' AND application_name ~";

	return $self->repeater(
		'cancel', 0.5,
		("SELECT FROM (SELECT pid $victim '^reader' ORDER BY query_start LIMIT 1) v WHERE pg_cancel_backend(pid) IS NULL") x 4,
		"SELECT FROM (SELECT pid $victim '^reader.*[02468]\$' ORDER BY query_start LIMIT 1) v WHERE pg_terminate_backend(pid) IS NULL"
	);
}

sub designer
{
	my ($self) = @_;
	my $draw = $self->dice('ddl');
	my @changes = (
		['VACUUM FULL archive'],
		['ALTER TABLE archive ALTER balance TYPE bigint'],
		['ALTER TABLE archive ALTER balance TYPE int'],
		[ 'ALTER TABLE archive DROP IF EXISTS extra', 'ALTER TABLE archive ADD extra int DEFAULT 7' ],
		[ 'LOCK archive', 'DROP INDEX IF EXISTS ranges', 'CREATE INDEX ranges ON archive USING brin (id, branch)' ],
		[   'LOCK archive', "CREATE TABLE next $self->{storage} AS SELECT id, branch, balance, note FROM archive",
			'DROP TABLE archive', 'ALTER TABLE next RENAME TO archive'
		],
		["DO \$\$ BEGIN PERFORM penstock.evict('archive'), penstock.prewarm('archive'); END \$\$"]);
	my $steps = 0;

	return sub {
		return { kind => 'vacuum', sql => ['VACUUM ANALYZE archive'], pause => 1 + $draw->(4) } if $steps++ % 2;
		return { kind => 'write', sql => $self->change($draw, 'archive', $draw->($BRANCHES)) } if $steps % 4 == 3;
		return { kind => 'ddl', sql => pick($draw, @changes) };
	};
}

1;
