/*
 * jsonb. A scalar inside a document has no stored form of its own, so a part of a document takes
 * two registers: a container, and the number of a child or PS_JSON_WHOLE.
 *
 * A container is a header, an entry for each child, and the children. An object's children are its
 * keys, sorted by length and then by bytes, followed by its values. A document that is a scalar is
 * stored as a marked array of one.
 */
#ifndef PENSTOCK_KERNELS_OP_JSON_H
#define PENSTOCK_KERNELS_OP_JSON_H

#include "kernels/op_array.h"
#include "kernels/op_numeric.h"

#define JSON_SIZE_MASK 0x0fffffffu
#define JSON_IS_SCALAR 0x10000000u
#define JSON_IS_OBJECT 0x20000000u
#define JSON_ENTRY_IS_END 0x80000000u /* else the entry has the child's length */

#define MAX_JSON_DEPTH 6
#define MAX_JSON_STEPS (1 << 14)

/* As in an entry. */
enum {
    JSON_STRING,
    JSON_NUMBER,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NULL,
    JSON_CONTAINER,
    JSON_DAMAGED,
};

struct json {
    const uint8_t *bytes;
    uint32_t length;
    uint32_t kind;
};

PS_FN struct value json_bytes(struct json json)
{
    return bytes_value(json.bytes, json.length);
}

/* These three are for a container that has passed checked_container(). */
PS_FN bool json_is(struct json container, uint32_t flag)
{
    return load32(container.bytes) & flag;
}

PS_FN uint32_t json_count(struct json container)
{
    return load32(container.bytes) & JSON_SIZE_MASK;
}

PS_FN uint32_t json_child_count(struct json container)
{
    return json_count(container) << json_is(container, JSON_IS_OBJECT);
}

PS_FN struct json checked_container(struct value stored)
{
    struct json json = {bytes_of(stored), (uint32_t)stored.aux, JSON_CONTAINER};

    if (json.length < 4 || json_child_count(json) > (json.length - 4) / 4)
        json.kind = JSON_DAMAGED;
    return json;
}

PS_RARE_FN struct json json_child(struct json container, uint64_t index)
{
    struct json child = {container.bytes, 0, JSON_DAMAGED};

    if (container.kind != JSON_CONTAINER || index >= json_child_count(container))
        return child;

    const uint8_t *entries = container.bytes + 4;
    uint32_t entry = load32(entries + 4 * index);
    uint32_t kind = entry >> 28 & 7;
    uint64_t data = 4 + 4 * (uint64_t)json_child_count(container);
    uint64_t start = data;

    for (uint32_t earlier = 0; index > 0 && !(earlier & JSON_ENTRY_IS_END);) {
        earlier = load32(entries + 4 * --index);
        start += earlier & JSON_SIZE_MASK;
    }

    uint64_t end = (entry & JSON_ENTRY_IS_END ? data : start) + (entry & JSON_SIZE_MASK);
    if (kind == JSON_NUMBER || kind == JSON_CONTAINER)
        start = (start + 3) & ~(uint64_t)3;
    if (kind == JSON_NUMBER && start < end) /* past its varlena header */
        start += end <= container.length && container.bytes[start] & 1 ? 1 : 4;
    if (start > end || end > container.length || kind > JSON_CONTAINER)
        return child;

    child.bytes += start;
    child.length = (uint32_t)(end - start);
    child.kind = kind;
    return kind == JSON_CONTAINER ? checked_container(json_bytes(child)) : child;
}

/* A scalar document counts as that scalar. */
PS_FN struct json json_part(struct value stored, int64_t index)
{
    struct json container = checked_container(stored);

    if (index != PS_JSON_WHOLE)
        return json_child(container, (uint64_t)index);
    return container.kind == JSON_CONTAINER && json_is(container, JSON_IS_SCALAR)
               ? json_child(container, 0)
               : container;
}

/* The number of the child that is the key's value. */
PS_RARE_FN struct value json_field(struct json json, struct value key)
{
    if (json.kind != JSON_CONTAINER || !json_is(json, JSON_IS_OBJECT))
        return json.kind == JSON_DAMAGED ? undecided() : null_value();

    for (uint32_t low = 0, high = json_count(json); low < high;) {
        uint32_t middle = (low + high) / 2;
        struct json name = json_child(json, middle);

        if (name.kind != JSON_STRING)
            return undecided();

        int order = name.length != (uint32_t)key.aux ? PS_ORDER(name.length, (uint32_t)key.aux)
                                                     : compare_bytes(json_bytes(name), key);
        if (order == PS_EQ)
            return int_value(json_count(json) + middle);
        if (order == PS_LT)
            low = middle + 1;
        else
            high = middle;
    }
    return null_value();
}

/* The container that a part is, or no bytes for a scalar inside a document. */
PS_FN struct value op_json_open(const struct operands *in)
{
    struct json json = json_part(in->a, in->b.bits);

    if (json.kind == JSON_DAMAGED)
        return undecided();
    return bytes_value(json.bytes, json.kind == JSON_CONTAINER ? json.length : 0);
}

PS_FN struct value op_json_field(const struct operands *in)
{
    return in->a.aux == 0 ? null_value() : json_field(checked_container(in->a), in->b);
}

PS_RARE_FN struct value op_json_element(const struct operands *in)
{
    int64_t index = (int32_t)in->b.bits;

    if (in->a.aux == 0) /* a scalar acts as an array of itself */
        return index == 0 || index == -1 ? undecided() : null_value();

    struct json json = checked_container(in->a);
    if (json.kind == JSON_DAMAGED)
        return undecided();
    index += index < 0 ? json_count(json) : 0;
    return json_is(json, JSON_IS_OBJECT) || index < 0 || index >= json_count(json)
               ? null_value()
               : int_value(index);
}

PS_TABLE uint8_t json_words[2][PS_READ_SLACK] = {"false", "true"};

/* As ->> gives it. There is nowhere to print a number or a container. */
PS_RARE_FN struct value json_text(struct json json)
{
    if (json.kind == JSON_FALSE || json.kind == JSON_TRUE)
        return bytes_value(json_words[json.kind == JSON_TRUE], json.kind == JSON_TRUE ? 4 : 5);
    return json.kind == JSON_STRING ? json_bytes(json)
           : json.kind == JSON_NULL ? null_value()
                                    : undecided();
}

PS_FN struct value op_json_text(const struct operands *in)
{
    return json_text(json_part(in->a, in->b.bits));
}

/* A cast to numeric, or with `imm` set a cast of the text that ->> gives. */
PS_RARE_FN struct value op_json_number(const struct operands *in)
{
    struct json json = json_part(in->a, in->b.bits);

    if (json.kind == JSON_NUMBER)
        return decode_decimal(json_bytes(json));

    struct value text = in->imm ? json_text(json) : undecided();
    return text.state ? text : parse_decimal(text);
}

/* False unless both are scalars. */
PS_RARE_FN struct value json_scalars_equal(struct json a, struct json b)
{
    if (a.kind == JSON_DAMAGED || b.kind == JSON_DAMAGED)
        return undecided();
    if (a.kind != b.kind || a.kind == JSON_CONTAINER)
        return int_value(false);
    if (a.kind == JSON_NUMBER)
        return compare_whole(json_bytes(a), json_bytes(b), PS_EQ);
    return int_value(a.kind != JSON_STRING || same_bytes(json_bytes(a), json_bytes(b)));
}

/* Whether `have` is the scalar, or an array with it as an element. */
PS_FN struct value json_has_scalar(struct json have, struct json scalar)
{
    struct value found = json_scalars_equal(have, scalar);

    if (have.kind == JSON_CONTAINER && !json_is(have, JSON_IS_OBJECT))
        for (uint32_t i = 0; i < json_count(have) && !found.bits && !found.state; i++)
            found = json_scalars_equal(json_child(have, i), scalar);
    return found;
}

PS_RARE_FN struct value json_exists(struct json json, struct value key)
{
    struct json string = {bytes_of(key), (uint32_t)key.aux, JSON_STRING};

    if (json.kind != JSON_CONTAINER || !json_is(json, JSON_IS_OBJECT))
        return json_has_scalar(json, string);

    uint8_t state = json_field(json, key).state;
    return int_if(state != PS_UNDECIDED, state == PS_VALID);
}

PS_FN struct value op_json_exists(const struct operands *in)
{
    return json_exists(json_part(in->a, in->b.bits), in->c);
}

/* ?& of the array `c`, or with PS_ANY_OF ?|. Both skip NULLs. */
PS_RARE_FN struct value op_json_exists_each(const struct operands *in)
{
    struct json json = json_part(in->a, in->b.bits);
    struct array keys = open_array(in->c, 0);
    bool any = in->imm & PS_ANY_OF;

    while (keys.index < keys.count) {
        struct value key = next_element(&keys);
        struct value found = key.state ? key : json_exists(json, key);

        if (key.state != PS_NULL && (found.state || (found.bits != 0) == any))
            return found;
    }
    return int_if(keys.count >= 0, !any);
}

/* Two containers of one kind, and how far the search for the children of `want` has got. */
struct containment {
    struct json have;
    struct json want;
    uint32_t wanted;
    uint32_t candidate; /* in an array */
};

PS_FN bool json_same_shape(struct json a, struct json b)
{
    return a.kind == JSON_CONTAINER && b.kind == JSON_CONTAINER &&
           json_is(a, JSON_IS_OBJECT) == json_is(b, JSON_IS_OBJECT);
}

/* Sets the next pair of children to compare. False if no candidate is left for the wanted one. */
PS_FN struct value next_pair(const struct containment *level, struct containment *pair)
{
    struct value child = int_value(level->candidate);
    bool object = json_is(level->want, JSON_IS_OBJECT);

    if (level->candidate >= (object ? 1 : json_count(level->have)))
        return int_value(false);
    pair->want = json_child(level->want, level->wanted);
    if (object) {
        child = json_field(level->have, json_bytes(pair->want));
        pair->want = json_child(level->want, json_count(level->want) + level->wanted);
    }
    if (child.state)
        return int_if(child.state == PS_NULL, false);
    pair->have = json_child(level->have, (uint64_t)child.bits);
    return int_value(true);
}

/* A depth-first search with its own stack, since a GPU thread's is small. */
PS_FN struct value json_contains(struct json have, struct json want)
{
    struct containment root = {have, want, 0, 0};
    struct containment stack[MAX_JSON_DEPTH + 1];
    int32_t depth = 0;

    stack[0] = root;
    for (int32_t steps = 0; steps < MAX_JSON_STEPS && depth < MAX_JSON_DEPTH; steps++) {
        struct containment pair = root;
        bool complete = stack[depth].wanted == json_count(stack[depth].want);
        struct value more = complete ? int_value(false) : next_pair(&stack[depth], &pair);
        struct value found = int_if(!more.state, complete);

        if (more.bits && json_same_shape(pair.have, pair.want)) {
            stack[++depth] = pair;
            continue;
        }
        if (more.bits)
            found = json_scalars_equal(pair.have, pair.want);
        else
            depth--;
        if (found.state || depth < 0)
            return found;
        stack[depth].wanted += found.bits != 0;
        stack[depth].candidate = found.bits ? 0 : stack[depth].candidate + 1;
    }
    return undecided();
}

/* Whether the part contains the document `c`, or with PS_SWAPPED the reverse. */
PS_RARE_FN struct value op_json_contains(const struct operands *in)
{
    struct json part = json_part(in->a, in->b.bits);
    struct json other = json_part(in->c, PS_JSON_WHOLE);
    struct json have = in->imm & PS_SWAPPED ? other : part;
    struct json want = in->imm & PS_SWAPPED ? part : other;

    return json_same_shape(have, want) ? json_contains(have, want) : json_has_scalar(have, want);
}

/* For = and <>. Equal containers contain each other, but their bytes may differ, as 1 and 1.0 do.
 */
PS_RARE_FN struct value op_eq_json(const struct operands *in)
{
    struct json a = json_part(in->a, in->b.bits);
    struct json b = json_part(in->c, PS_JSON_WHOLE);
    struct value equal = json_scalars_equal(a, b);

    if (json_same_shape(a, b) && json_count(a) == json_count(b)) {
        bool identical = same_bytes(json_bytes(a), json_bytes(b));
        struct value contains = identical ? int_value(true) : op_json_contains(in);

        equal = int_if(identical || !(contains.state || contains.bits), identical);
    }
    return equal.state ? equal : comparison(in, equal.bits ? PS_EQ : PS_LT);
}

#endif
