/* inet and cidr: a family, the number of bits in the network, and 4 or 16 bytes of address. */
#ifndef PENSTOCK_KERNELS_OP_INET_H
#define PENSTOCK_KERNELS_OP_INET_H

#include "kernels/op_string.h"

#define INET_FAMILY_4 2

struct inet {
    const uint8_t *address;
    int32_t width; /* in bits; 0 if the value is damaged */
    int32_t bits;
};

PS_FN struct inet parse_inet(struct value value)
{
    const uint8_t *stored = bytes_of(value);
    struct inet inet = {stored + 2, stored[0] == INET_FAMILY_4 ? 32 : 128, stored[1]};

    if (value.aux < 2 + inet.width / 8 || inet.bits > inet.width)
        inet.width = 0;
    return inet;
}

PS_FN int compare_prefixes(struct inet a, struct inet b, int32_t bits)
{
    for (int32_t i = 0; 8 * i < bits; i++) {
        int32_t ignored = bits - 8 * i < 8 ? 8 - (bits - 8 * i) : 0;

        if (a.address[i] >> ignored != b.address[i] >> ignored)
            return PS_ORDER(a.address[i], b.address[i]);
    }
    return PS_EQ;
}

PS_FN int compare_networks(struct inet a, struct inet b)
{
    if (a.width != b.width)
        return PS_ORDER(a.width, b.width);
    return compare_prefixes(a, b, a.bits < b.bits ? a.bits : b.bits);
}

PS_RARE_FN struct value op_cmp_inet(const struct operands *in)
{
    struct inet a = parse_inet(in->a);
    struct inet b = parse_inet(in->b);

    if (!a.width || !b.width)
        return undecided();

    int order = compare_networks(a, b);
    if (order == PS_EQ)
        order = a.bits != b.bits ? PS_ORDER(a.bits, b.bits) : compare_prefixes(a, b, a.width);
    return comparison(in, order);
}

/* Whether one network is within the other, and their sizes compare as `imm` says. */
PS_RARE_FN struct value op_subnet(const struct operands *in)
{
    struct inet a = parse_inet(in->a);
    struct inet b = parse_inet(in->b);

    if (!a.width || !b.width)
        return undecided();
    return comparison(in, compare_networks(a, b) == PS_EQ ? PS_ORDER(b.bits, a.bits) : 0);
}

#endif
