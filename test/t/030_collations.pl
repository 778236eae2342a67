# Strings in other collations and encodings: each clause is exact on the device, or is not offloaded.
use strict;
use warnings;

use Penstock;
use Test::More;

my $node = start_node('collations');
my $has_icu = $node->safe_psql('postgres', "SELECT count(*) > 0 FROM pg_collation WHERE collname = 'und-x-icu'") eq 't';

sub run
{
	my ($database, $sql) = @_;
	return $node->safe_psql($database, "SET client_encoding = UTF8; $sql");
}

sub make_database
{
	my ($name, $options, $words) = @_;
	run('postgres', "CREATE DATABASE $name TEMPLATE template0 $options");
	run($name, "CREATE EXTENSION pg_penstock; CREATE TABLE words AS SELECT t FROM $words w(t)");
	return;
}

# $refusal is what penstock.why() must say, or undef if the device must do the work.
sub check
{
	my ($database, $refusal, @clauses) = @_;
	for my $clause (@clauses)
	{
		my $query = "SELECT ctid FROM words WHERE $clause";
		my $digest = "SELECT count(*), sum(hashtid(ctid)) FROM ($query OFFSET 0) found";
		my $reason = run($database,
			"SELECT coalesce(reason, 'offloaded') FROM penstock.why(\$\$$query\$\$) WHERE clause IS NOT NULL");

		is(run($database, $digest), run($database, "SET penstock.mode = off; $digest"), "$database: $clause");
		like($reason, $refusal // qr/^offloaded$/, "$database: $clause: who evaluates it");
	}
	return;
}

# ILIKE relies on knowing every character whose lower case is ASCII or longer, so all are tried.
my $all_characters = q((SELECT 'I' || chr(n) FROM generate_series(1, 131071) n WHERE n NOT BETWEEN 55296 AND 57343));
my @exact = (
	"t = 'Ié'", "t IN ('Ia', 'I語')", "t LIKE '_é'", "t ILIKE 'i_'", "t ILIKE '%K'", "t ILIKE 'ii%'",
	"t ILIKE '%É'", "t ILIKE '%' || chr(8490)", "t ~* '^i[a-s]'", "t ~* 'is'", "t ~* 'iſ'", "t ~ 'I\\w'",
	"length(t) = 2", "strpos(t, 'é') = 2", "t COLLATE \"C\" < 'Ié'", "t COLLATE \"C\" ILIKE '%É'");

make_database('libc', "LC_CTYPE 'C.UTF-8'", $all_characters);
check('libc', undef, @exact);

SKIP:
{
	skip 'this server has no ICU collations', 1 unless $has_icu;

	make_database('icu', "LOCALE_PROVIDER icu ICU_LOCALE 'en-US' LC_CTYPE 'C.UTF-8'", $all_characters);
	run('icu', "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)");
	check('icu', undef, @exact);
	check('icu', qr/does not order by bytes/, "t < 'Ib'", "greatest(t, 'Ib') = t");
	check('icu', qr/not deterministic/, "t COLLATE caseless = 'ia'", "t COLLATE caseless IN ('ia', 'ib')");
	check('icu', qr/case of I/, map { ("t COLLATE \"$_-x-icu\" ILIKE 'i_'", "t COLLATE \"$_-x-icu\" ~* 'ia'") } qw(tr lt));
}

make_database('latin', 'ENCODING LATIN1', q((SELECT 'a' || chr(n) || '©b' FROM generate_series(1, 255) n)));
check('latin', undef, "t LIKE 'a__b'", "t ILIKE 'AÉ%'", "length(t) = 4", "substr(t, 2, 2) = 'é©'",
	"strpos(t, 'b') = 4", "t ~ 'é.b'");

make_database('japanese', 'ENCODING EUC_JP', q(unnest('{日本語,本,abc}'::text[])));
check('japanese', undef, "t = '本'", "octet_length(t) = 6", "starts_with(t, '日')");
check('japanese', qr/in encoding EUC_JP/, "t LIKE '_'", "length(t) = 3", "strpos(t, '本') = 2", "t ~ '本'");

done_testing();
