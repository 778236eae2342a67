/*
 * Matching a byte at a time mispredicts branches. So each word that a pattern searches for first
 * rules out, without any, the strings that lack its first and last bytes at that distance.
 */
#include "kernels/batch.h"
#include "kernels/op_like.h"

#define MOST_WORDS 4

/* Of a longer word only so much is used, or a short string's window would pass its slack. */
#define LONGEST_WORD (PS_READ_SLACK - PAIR_WINDOW)

PS_FN bool is_uniform(const struct batch *batch, uint32_t reg)
{
    struct value first = batch_get(batch, reg, 0);
    uint32_t count = batch->count;
    uint64_t differences = 0;

    FOR_LANES(lane, count) {
        struct value value = batch_get(batch, reg, lane);

        differences |=
            (uint64_t)(value.bits ^ first.bits) | (uint32_t)(value.aux ^ first.aux) | value.state;
    }
    return !differences;
}

/* The runs of two or more plain bytes after the first %. A pattern with an escape has none. */
static uint32_t list_words(struct value pattern, struct value *words)
{
    const uint8_t *end = bytes_of(pattern) + pattern.aux;
    const uint8_t *at = __builtin_memchr(bytes_of(pattern), '%', (size_t)pattern.aux);
    uint32_t count = 0;

    if (!at || __builtin_memchr(bytes_of(pattern), '\\', (size_t)pattern.aux))
        return 0;
    for (; at < end && count < MOST_WORDS; at++) {
        const uint8_t *start = at;

        while (at < end && is_plain_in_pattern(*at))
            at++;
        if (at - start >= 2)
            words[count++] = bytes_value(start, min32((uint32_t)(at - start), LONGEST_WORD));
    }
    return count;
}

PS_FN bool may_contain(struct value text, struct value word)
{
    int32_t last_place = text.aux - word.aux;

    for (int32_t at = 0;; at += PAIR_WINDOW) {
        int32_t found = (int32_t)find_pair(bytes_of(text) + at, bytes_of(word),
                                           (uint32_t)word.aux - 1, 0xff, 0xff);

        if (at + PAIR_WINDOW > last_place || found < PAIR_WINDOW)
            return at + found <= last_place;
    }
}

FOR_EACH_CPU_LEVEL
static bool match_lanes(struct batch *batch, struct ps_instruction step)
{
    struct operands in = {
        .b = batch_get(batch, step.args[1], 0), .imm = step.imm, .program = batch->program};
    struct value words[MOST_WORDS];
    uint32_t word_count = is_uniform(batch, step.args[1]) ? list_words(in.b, words) : 0;
    uint32_t count = batch->count;
    uint8_t valid[PS_LANES];
    uint32_t lanes[PS_LANES];
    struct value results[PS_LANES];

    if (word_count == 0)
        return false;
    FOR_LANES(lane, count)
        valid[lane] = batch->registers->state[step.args[0]][lane] == PS_VALID;

    uint32_t left = cpu_list_flags(valid, count, lanes);
    for (uint32_t word = 0; word < word_count; word++) {
        uint32_t kept = 0;

        for (uint32_t i = 0; i < left; i++) {
            lanes[kept] = lanes[i];
            kept += may_contain(batch_get(batch, step.args[0], lanes[i]), words[word]);
        }
        left = kept;
    }
    for (uint32_t i = 0; i < left; i++) {
        in.a = batch_get(batch, step.args[0], lanes[i]);
        results[i] = op_like(&in);
    }

    int64_t mismatch = like_result(&in, false).bits;
    FOR_LANES(lane, count)
        batch->registers->bits[step.dst][lane] = mismatch;
    FOR_LANES(lane, count)
        batch->registers->state[step.dst][lane] = batch->registers->state[step.args[0]][lane];
    for (uint32_t i = 0; i < left; i++)
        batch_put(batch, step.dst, lanes[i], results[i], PS_INT);
    return true;
}

bool cpu_like(struct batch *batch, struct ps_instruction step)
{
    return step.opcode == PS_OP_LIKE && match_lanes(batch, step);
}
