#include "pg/guess.h"

#include "pg/best.h"

/* Fewer pieces take no longer to read than to ask about. */
#define FEWEST_PIECES 8

/* With less of the range summarized, the rest is likely to flood the round with rows. */
#define LEAST_SUMMARIZED 0.75

/* The class in which a key loads if it is a column that ranks by its stored number, or PS_NONE. */
static enum ps_class zone_class(const Operand *key)
{
    bool is_plain = key->value_class == PS_INT || key->steps[0] == PS_OP_MANTISSA;

    return IsA(key->expression, Var) && is_plain ? key->value_class : PS_NONE;
}

/* Returns their number. They are in slot 0. */
static uint32 fetch_zones(const Operand *key, const Source *source, BlockNumber first,
                          BlockNumber end)
{
    struct ps_request request = {
        .type = PS_REQUEST_ZONES,
        .first_block = first,
        .page_count = end - first,
        .cache = source->cache,
        .zones = {(uint16)((const Var *)key->expression)->varattno, (uint8)zone_class(key)}};
    struct ps_reply reply;

    if (!link_call(source->link, &request, &reply))
        return 0;
    link_note_use(source->link, request.slot, reply.entries * (uint32)sizeof(struct ps_zone));
    return reply.entries;
}

/*
 * Each piece has a row at its better extreme, which serves where the key is scattered. All its rows
 * reach its worse extreme, which serves where the table is in the key's order.
 */
static void offer_zones(Threshold *guess, const struct ps_zone *zones, uint32 count)
{
    Best *best = best_create(guess, 0);
    bool descending = threshold_is_descending(guess);

    for (uint32 i = 0; i < count; i++)
        best_offer(best, descending ? zones[i].greatest : zones[i].least);
    for (uint32 i = 0; i < count; i++)
        if (zones[i].rows >= (uint32)guess->limit)
            best_tighten(best, descending ? zones[i].least : zones[i].greatest);
}

/* As ties make them do, so many pieces may reach the bound that their rows would overflow. */
static bool is_selective(const Threshold *guess, const struct ps_zone *zones, uint32 count)
{
    bool descending = threshold_is_descending(guess);
    int reaching = 0;

    for (uint32 i = 0; i < count; i++)
        reaching += descending ? zones[i].greatest >= guess->bound : zones[i].least <= guess->bound;
    return reaching <= 2 * guess->limit + FEWEST_PIECES;
}

bool guess_threshold(Threshold *threshold, const Operand *key, const Source *source,
                     BlockNumber first, BlockNumber end)
{
    uint32 pieces = (end - first) / source->cache.piece_blocks;

    if (!source->uses_cache || !source->visibility || !link_is_up(source->link) ||
        zone_class(key) == PS_NONE || pieces < FEWEST_PIECES)
        return false;

    const struct ps_zone *zones = link_slot(source->link, 0)->zones;
    uint32 count = fetch_zones(key, source, first, end);
    Threshold guess = *threshold;

    if (count < LEAST_SUMMARIZED * pieces)
        return false;
    offer_zones(&guess, zones, count);
    if (!guess.is_known || !is_selective(&guess, zones, count))
        return false;
    *threshold = guess;
    return true;
}
