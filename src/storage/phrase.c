#include "storage/phrase.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

[[gnu::format(printf, 2, 0)]]
static void append(struct phrase *phrase, const char *format, va_list arguments)
{
    size_t used = strlen(phrase->text);

    vsnprintf(phrase->text + used, sizeof(phrase->text) - used, format, arguments);
    for (char *c = phrase->text + used; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
}

struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase = {""};
    va_list arguments;

    va_start(arguments, format);
    append(&phrase, format, arguments);
    va_end(arguments);
    return phrase;
}

void phrase_add(struct phrase *phrase, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    append(phrase, format, arguments);
    va_end(arguments);
}

void phrase_join(struct phrase *phrase, const char *separator, const char *item)
{
    phrase_add(phrase, "%s%s", phrase->text[0] ? separator : "", item);
}

struct phrase phrase_rate(double bytes_per_second)
{
    bool giga = bytes_per_second >= 1e9;
    double value = bytes_per_second / (giga ? 1e9 : 1e6);

    return phrase_of("%.*f %s", (value < 10) + (value < 100), value, giga ? "GB/s" : "MB/s");
}

struct phrase phrase_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    unsigned unit = 0;

    for (; unit < 3 && bytes > 0 && bytes % 1024 == 0; unit++)
        bytes /= 1024;
    return phrase_of("%" PRIu64 " %s", bytes, units[unit]);
}

struct phrase phrase_time(double seconds)
{
    if (seconds < 1e-3)
        return phrase_of("%.0f us", seconds * 1e6);
    return seconds < 1 ? phrase_of("%.1f ms", seconds * 1e3) : phrase_of("%.1f s", seconds);
}
