/* Statistics say little about this, so these are guesses from the code that the clauses become. */
#include "pg/recheck.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/compile.h"

#define PREFILTER_SHARE 0.1
#define TOASTED_SHARE 0.5

static bool read_class(Oid relation, Oid *toast_table, int32 *pages)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));

    if (!HeapTupleIsValid(row))
        return false;
    *toast_table = ((Form_pg_class)GETSTRUCT(row))->reltoastrelid;
    *pages = ((Form_pg_class)GETSTRUCT(row))->relpages;
    ReleaseSysCache(row);
    return true;
}

static bool is_mostly_toasted(const RelOptInfo *rel, Oid table)
{
    Oid toast_table;
    int32 pages;

    return read_class(table, &toast_table, &pages) &&
           read_class(toast_table, &toast_table, &pages) && (BlockNumber)pages > rel->pages;
}

/* Whoever compares ->> with '7' probably has numbers there, which a device does not print. */
static bool has_json_like_text(const Builder *builder)
{
    const struct ps_constant *constants = (const struct ps_constant *)builder->constants.data;

    for (Size i = 0; i < builder->constants.len / sizeof(*constants); i++)
        if (constants[i].value_class == PS_BYTES && constants[i].aux > 0 &&
            strchr("0123456789-{[", builder->data.data[constants[i].bits]))
            return true;
    return false;
}

static double instruction_share(const Builder *builder, const struct ps_instruction *step,
                                const RelOptInfo *rel, Oid table)
{
    switch (step->opcode) {
    case PS_OP_LIKE:
    case PS_OP_ILIKE:
        return step->imm & PS_PREFILTER ? PREFILTER_SHARE : 0;
    case PS_OP_JSON_TEXT:
        return has_json_like_text(builder) ? 1 : 0;
    case PS_OP_COLUMN:
        return step->count == PS_BYTES && is_mostly_toasted(rel, table) &&
                       get_attavgwidth(table, (AttrNumber)(step->imm + 1)) >=
                           (int32)TOAST_POINTER_SIZE - 1
                   ? TOASTED_SHARE
                   : 0;
    default:
        return 0;
    }
}

double recheck_share(const RelOptInfo *rel, const RangeTblEntry *entry, List *clauses)
{
    double share = 0;
    ListCell *cell;

    foreach(cell, clauses) {
        Constants *constants = constants_create(NULL);
        Builder builder;

        builder_init(&builder);
        compile_filter(&builder, constants_extract(constants, lfirst(cell)), constants);

        const struct ps_instruction *steps =
            (const struct ps_instruction *)builder.instructions.data;
        for (Size i = 0; i < builder.instructions.len / sizeof(*steps); i++)
            share = Max(share, instruction_share(&builder, &steps[i], rel, entry->relid));
    }
    return share;
}
