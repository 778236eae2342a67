#include "cli/units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    double factor;
};

static bool parse(const char *text, const struct unit *units, double *value)
{
    char *rest;
    double number = strtod(text, &rest);

    if (rest == text || !isfinite(number) || number < 0)
        return false;
    rest += strspn(rest, " \t");

    size_t length = strlen(rest);
    while (length > 0 && isspace((unsigned char)rest[length - 1]))
        length--;
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncasecmp(rest, units->name, length) == 0) {
            *value = number * units->factor;
            return true;
        }
    }
    return false;
}

bool units_parse_bytes(const char *text, double *bytes)
{
    static const struct unit units[] = {
        {"", 1},         {"b", 1},        {"bytes", 1},   {"k", 0x1p10},   {"kb", 0x1p10},
        {"kib", 0x1p10}, {"m", 0x1p20},   {"mb", 0x1p20}, {"mib", 0x1p20}, {"g", 0x1p30},
        {"gb", 0x1p30},  {"gib", 0x1p30}, {NULL, 0},
    };

    return parse(text, units, bytes) && *bytes == floor(*bytes);
}

bool units_parse_seconds(const char *text, double *seconds)
{
    static const struct unit units[] = {
        {"", 1}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"seconds", 1}, {"min", 60}, {NULL, 0},
    };

    return parse(text, units, seconds);
}

bool units_parse_count(const char *text, double *count)
{
    static const struct unit units[] = {{"", 1}, {NULL, 0}};

    return parse(text, units, count) && *count == floor(*count);
}
