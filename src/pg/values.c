#include "pg/values.h"

#include "common/int.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "pg/compat.h"

int64 value_as_int(Datum datum, int length)
{
    switch (length) {
    case 1:
        return DatumGetUInt8(datum);
    case 2:
        return DatumGetInt16(datum);
    case 4:
        return DatumGetInt32(datum);
    default:
        return DatumGetInt64(datum);
    }
}

double value_as_float(Datum datum, int length)
{
    return length == 4 ? DatumGetFloat4(datum) : DatumGetFloat8(datum);
}

Bytes value_as_bytes(Datum datum, int length, bool unpadded)
{
    if (length > 0)
        return (Bytes){DatumGetPointer(datum), length};

    struct varlena *flat = PG_DETOAST_DATUM_PACKED(datum);
    Bytes bytes = {VARDATA_ANY(flat), (int)VARSIZE_ANY_EXHDR(flat)};

    if (unpadded)
        bytes.length = bpchartruelen((char *)bytes.data, bytes.length);
    return bytes;
}

/* A numeric prints with exactly its display scale, which is the scale that a decimal keeps. */
bool value_as_decimal(Datum numeric, int64 *mantissa, int32 *scale)
{
    const char *text = DatumGetCString(DirectFunctionCall1(numeric_out, numeric));
    const char *point = strchr(text, '.');
    int64 magnitude = 0;

    for (const char *digit = text + (*text == '-'); *digit; digit++)
        if (digit != point &&
            (!isdigit((unsigned char)*digit) || pg_mul_s64_overflow(magnitude, 10, &magnitude) ||
             pg_add_s64_overflow(magnitude, *digit - '0', &magnitude)))
            return false;
    if (point && strlen(point + 1) > PS_MAX_SCALE)
        return false;
    *mantissa = *text == '-' ? -magnitude : magnitude;
    *scale = point ? (int32)strlen(point + 1) : 0;
    return true;
}

Datum value_from_word(enum ps_class value_class, int64 bits, int32 scale, int length)
{
    double number;

    if (value_class == PS_DECIMAL)
        return NumericGetDatum(int64_div_fast_to_numeric(bits, scale));
    if (value_class == PS_INT)
        return length == 1 ? CharGetDatum((char)bits)
                           : Int64GetDatum(value_as_int((Datum)bits, length));
    memcpy(&number, &bits, sizeof(number));
    return length == 4 ? Float4GetDatum((float4)number) : Float8GetDatum(number);
}

Datum value_from_bytes(Bytes bytes, int length)
{
    if (length < 0)
        return PointerGetDatum(cstring_to_text_with_len(bytes.data, bytes.length));
    return PointerGetDatum(memcpy(palloc((Size)length), bytes.data, (Size)length));
}
