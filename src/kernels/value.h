/*
 * One lane's value, and what an operator is given. An operator is a function from operands to a
 * value. It never fails: where PostgreSQL might raise an error, or the exact answer is out of
 * reach, it returns undecided().
 */
#ifndef PENSTOCK_KERNELS_VALUE_H
#define PENSTOCK_KERNELS_VALUE_H

#include "kernels/target.h"
#include "protocol/program.h"

struct value {
    int64_t bits; /* an integer, a mantissa, a double's bits or an address */
    int32_t aux;  /* a length or a scale */
    uint8_t state;
};

struct operands {
    struct value a, b, c;
    int32_t imm;
    uint32_t count;
    const struct ps_program *program;
};

PS_FN struct value make_value(int64_t bits, int32_t aux, uint8_t state)
{
    struct value value = {bits, aux, state};
    return value;
}

PS_FN struct value int_value(int64_t number)
{
    return make_value(number, 0, PS_VALID);
}

PS_FN struct value int_if(bool exact, int64_t number)
{
    return make_value(number, 0, exact ? PS_VALID : PS_UNDECIDED);
}

PS_FN struct value undecided(void)
{
    return make_value(0, 0, PS_UNDECIDED);
}

PS_FN struct value null_value(void)
{
    return make_value(0, 0, PS_NULL);
}

PS_FN struct value bytes_value(const uint8_t *bytes, uint32_t length)
{
    return make_value((int64_t)(uintptr_t)bytes, (int32_t)length, PS_VALID);
}

PS_FN const uint8_t *bytes_of(struct value value)
{
    return (const uint8_t *)(uintptr_t)value.bits;
}

PS_FN struct value float_if(bool exact, double number)
{
    int64_t bits;
    PS_COPY(&bits, &number, sizeof(bits));
    return int_if(exact, bits);
}

PS_FN double float_of(struct value value)
{
    double number;
    PS_COPY(&number, &value.bits, sizeof(number));
    return number;
}

PS_FN struct value constant_value(const struct ps_program *program, uint32_t index)
{
    const struct ps_constant *constant = &PS_CONSTANTS(program)[index];
    bool by_address = constant->value_class == PS_BYTES || constant->value_class == PS_NUMERIC;

    return make_value(constant->bits + (by_address ? (int64_t)(uintptr_t)program : 0),
                      constant->aux, constant->state);
}

/* Comparison functions return PS_LT, PS_EQ or PS_GT. */
#define PS_ORDER(a, b) (((a) < (b)) * PS_LT | ((a) == (b)) * PS_EQ | ((a) > (b)) * PS_GT)

PS_FN struct value comparison(const struct operands *in, int order)
{
    return int_value((in->imm & order) != 0);
}

/* Defines a set operator: a binary search of constants that are sorted by `compare`. */
#define PS_SET_OPERATOR(name, compare)                                                 \
    PS_FN struct value name(const struct operands *in)                                 \
    {                                                                                  \
        uint32_t first = (uint32_t)in->imm;                                            \
        if (in->count == 0)                                                            \
            return int_value(false);                                                   \
        for (uint32_t left = in->count; left > 1; left -= left / 2) {                  \
            struct value middle = constant_value(in->program, first + left / 2);       \
            first += compare(in->a, middle) == PS_LT ? 0 : left / 2;                   \
        }                                                                              \
        return int_value(compare(in->a, constant_value(in->program, first)) == PS_EQ); \
    }

#endif
