/*
 * Three-valued logic and conditionals.
 *
 * Every argument has been computed, but an undecided one counts only where PostgreSQL would have
 * evaluated it. That keeps the short-circuits of AND, OR, CASE and COALESCE without branches.
 */
#ifndef PENSTOCK_KERNELS_OP_LOGIC_H
#define PENSTOCK_KERNELS_OP_LOGIC_H

#include "kernels/value.h"

PS_FN bool known_to_be(struct value value, bool truth)
{
    return (value.state == PS_VALID) & ((value.bits != 0) == truth);
}

/* AND or OR, whichever `decisive` settles. With `imm` set, PostgreSQL evaluates both sides. */
PS_FN struct value connective(const struct operands *in, bool decisive)
{
    uint8_t doubt = in->a.state | in->b.state;
    bool cut_short = known_to_be(in->a, decisive) & !in->imm;
    bool settled = known_to_be(in->a, decisive) | known_to_be(in->b, decisive);

    settled = cut_short | (settled & !(doubt & PS_UNDECIDED));
    return make_value(settled == decisive, 0, settled ? (uint8_t)PS_VALID : doubt);
}

PS_FN struct value op_and(const struct operands *in)
{
    return connective(in, false);
}

PS_FN struct value op_or(const struct operands *in)
{
    return connective(in, true);
}

PS_FN struct value op_not(const struct operands *in)
{
    return int_value(in->a.bits == 0);
}

PS_FN struct value op_truth(const struct operands *in)
{
    int truth = in->a.state ? PS_IS_NULL : in->a.bits ? PS_IS_TRUE : PS_IS_FALSE;

    return int_if(!(in->a.state & PS_UNDECIDED), (in->imm & truth) != 0);
}

/* IS NULL, or with `imm` set IS NOT NULL. */
PS_FN struct value op_is_null(const struct operands *in)
{
    return int_if(!(in->a.state & PS_UNDECIDED), (in->a.state != PS_VALID) != (in->imm != 0));
}

/* CASE WHEN a THEN b ELSE c END */
PS_FN struct value op_choose(const struct operands *in)
{
    struct value chosen = known_to_be(in->a, true) ? in->b : in->c;

    chosen.state |= in->a.state & PS_UNDECIDED;
    return chosen;
}

PS_FN struct value op_coalesce(const struct operands *in)
{
    return in->a.state == PS_NULL ? in->b : in->a;
}

#endif
