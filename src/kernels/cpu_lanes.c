/* Compaction: from a flag for each lane to the lanes that stay. */
#include "kernels/batch.h"
#include "kernels/op_string.h"

typedef uint32_t eight_places __attribute__((vector_size(32), aligned(4)));

/* For each byte, the numbers of its set bits. */
static eight_places places_of_bits[256];

[[gnu::constructor]]
static void list_bits(void)
{
    for (uint32_t byte = 0; byte < 256; byte++)
        for (uint32_t bit = 0, count = 0; bit < 8; bit++)
            if (byte >> bit & 1)
                places_of_bits[byte][count++] = bit;
}

PS_FN uint64_t pack_flags(const uint8_t *flags)
{
    uint64_t bits = 0;

    for (uint32_t i = 0; i < LIST_BLOCK; i += 8)
        bits |= ((load64(flags + i) & EVERY_BYTE) * 0x0102040810204080u >> 56) << i;
    return bits;
}

FOR_EACH_CPU_LEVEL
uint32_t cpu_list_flags(const uint8_t *flags, uint32_t count, uint32_t *list)
{
    uint32_t listed = 0;

    for (uint32_t first = 0; first < count; first += LIST_BLOCK) {
        uint64_t bits = pack_flags(flags + first);

        if (count - first < LIST_BLOCK)
            bits &= (1ull << (count - first)) - 1;
        if (!bits)
            continue;
        for (uint32_t i = 0; i < LIST_BLOCK; i += 8) {
            uint8_t byte = (uint8_t)(bits >> i);

            *(eight_places *)(list + listed) = places_of_bits[byte] + (first + i);
            listed += (uint32_t)__builtin_popcount(byte);
        }
    }
    return listed;
}

void cpu_compact(struct batch *batch, const uint8_t *outcomes)
{
    uint32_t kept[PS_LANES];
    uint32_t count = cpu_list_flags(outcomes, batch->count, kept);

    for (uint32_t lane = 0; lane < count; lane++) {
        batch->position[lane] = batch->position[kept[lane]];
        batch->row[lane] = batch->row[kept[lane]];
    }
    for (uint32_t lane = 0; !batch->columns && lane < count; lane++) {
        batch->cursor[lane] = batch->cursor[kept[lane]];
        batch->end[lane] = batch->end[kept[lane]];
    }
    batch->dense &= !batch->columns;
    batch->count = count;
}
