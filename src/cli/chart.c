#include "cli/chart.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#define BAR_COLUMNS 32
#define PROGRESS_COLUMNS 20

static struct phrase bar(double fraction, int columns)
{
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    long left = lround(fraction * columns * 8);
    struct phrase text = {""};

    for (int i = 0; i < columns; i++, left -= 8)
        phrase_add(&text, "%s", eighths[left < 0 ? 0 : left > 8 ? 8 : left]);
    return text;
}

void chart_print(const struct measurements *measurements)
{
    const struct measure_sample *samples = measurements->samples;
    double top = 0;

    for (unsigned i = 0; i < measurements->count; i++)
        top = fmax(top, samples[i].bytes_per_second);
    printf("%9s %5s  %*s %10s %5s %9s\n", "request", "depth", BAR_COLUMNS, "", "rate", "noise",
           "latency");
    for (unsigned i = 0; i < measurements->count; i++) {
        const struct measure_sample *sample = &samples[i];

        if (i == 0 || !measure_same_series(&sample->series, &samples[i - 1].series))
            puts(measure_series_text(&sample->series).text);
        printf("%9s %5u  %s %10s %4.0f%% %9s\n", phrase_size(sample->request_bytes).text,
               sample->depth, bar(sample->bytes_per_second / top, BAR_COLUMNS).text,
               phrase_rate(sample->bytes_per_second).text,
               100 * sample->noise / sample->bytes_per_second,
               phrase_time(sample->latency_seconds).text);
    }
}

void chart_progress(double fraction, const char *what)
{
    if (!isatty(STDERR_FILENO))
        return;
    fputs("\r\033[K", stderr);
    if (what)
        fprintf(stderr, "%3.0f%% ▕%s▏ %.50s", 100 * fraction, bar(fraction, PROGRESS_COLUMNS).text,
                what);
}
