#include "pg/serial.h"

#include "libpq/pqformat.h"

#define LIMBS 6 /* of 32 bits: four pieces with their carries, and three more decimal places */
#define DIGIT_BASE 10000
#define DIGIT_PLACES 4
#define MAX_DIGITS 15
#define SIGN_NEGATIVE 0x4000

/* Resolves the carries, and multiplies by a small signed factor, in two's complement. */
static void to_limbs(const ExactSum *sum, int factor, uint32 *limbs)
{
    int128 carry = 0;

    for (int i = 0; i < LIMBS; i++) {
        if (i < sum->piece_count)
            carry += factor * (i + 1 < sum->piece_count ? (int128)sum->pieces[i]
                                                        : (int128)(int64)sum->pieces[i]);
        limbs[i] = (uint32)carry;
        carry >>= 32;
    }
}

/* Least significant first. */
static int to_digits(uint32 *limbs, int16 *digits)
{
    int count = 0;

    for (int used = LIMBS;;) {
        uint64 remainder = 0;

        while (used > 0 && limbs[used - 1] == 0)
            used--;
        if (used == 0)
            return count;
        for (int i = used - 1; i >= 0; i--) {
            uint64 dividend = remainder << 32 | limbs[i];

            limbs[i] = (uint32)(dividend / DIGIT_BASE);
            remainder = dividend % DIGIT_BASE;
        }
        digits[count++] = (int16)remainder;
    }
}

static void send_sum(StringInfo to, const ExactSum *sum)
{
    static const int padding[DIGIT_PLACES] = {1, 1000, 100, 10};
    int fraction_digits = (sum->scale + DIGIT_PLACES - 1) / DIGIT_PLACES;
    uint32 limbs[LIMBS];
    int16 digits[MAX_DIGITS];
    int lowest = 0;

    to_limbs(sum, padding[sum->scale % DIGIT_PLACES], limbs);

    bool negative = (int32)limbs[LIMBS - 1] < 0;
    if (negative)
        to_limbs(sum, -padding[sum->scale % DIGIT_PLACES], limbs);

    int count = to_digits(limbs, digits);
    while (lowest < count && digits[lowest] == 0)
        lowest++;
    pq_sendint32(to, (uint32)(count - lowest));
    pq_sendint32(to, (uint32)(count > 0 ? count - 1 - fraction_digits : 0));
    pq_sendint32(to, negative ? SIGN_NEGATIVE : 0);
    pq_sendint32(to, (uint32)sum->display_scale);
    for (int i = count - 1; i >= lowest; i--)
        pq_sendint16(to, (uint16)digits[i]);
}

Datum serial_state(int64 count, const ExactSum *sums, int sum_count, bool is_numeric)
{
    StringInfoData state;

    pq_begintypsend(&state);
    pq_sendint64(&state, (uint64)count);
    for (int i = 0; i < sum_count; i++)
        send_sum(&state, &sums[i]);
    if (is_numeric) {
        /* The greatest scale and how many values have it, which only window functions use. */
        pq_sendint32(&state, (uint32)sums[0].display_scale);
        pq_sendint64(&state, (uint64)count);
        /* NaNs and the two infinities: a device leaves those rows to PostgreSQL. */
        for (int i = 0; i < 3; i++)
            pq_sendint64(&state, 0);
    }
    return PointerGetDatum(pq_endtypsend(&state));
}
