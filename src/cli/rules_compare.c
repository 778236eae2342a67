/* What got slower between two sets of measurements. */
#include "cli/rules.h"

/* The noise of one run says nothing of the drift between two, which this allows for. */
#define LEAST_REGRESSION 0.03

struct comparison {
    unsigned points, slower;
    uint32_t smallest_size, smallest_slower_size;
    const struct measure_sample *before, *after; /* the fastest of the points that got slower */
};

static const struct measure_sample *same_point(const struct measurements *measurements,
                                               const struct measure_sample *point)
{
    for (unsigned i = 0; i < measurements->count; i++) {
        const struct measure_sample *sample = &measurements->samples[i];

        if (sample->request_bytes == point->request_bytes && sample->depth == point->depth &&
            measure_same_series(&sample->series, &point->series))
            return sample;
    }
    return NULL;
}

static struct comparison compare_series(const struct measure_series *series,
                                        const struct measurements *before,
                                        const struct measurements *after)
{
    struct comparison result = {.smallest_size = UINT32_MAX, .smallest_slower_size = UINT32_MAX};

    for (unsigned i = 0; i < after->count; i++) {
        const struct measure_sample *now = &after->samples[i];
        const struct measure_sample *then =
            measure_same_series(&now->series, series) ? same_point(before, now) : NULL;

        if (!then)
            continue;
        result.points++;
        if (now->request_bytes < result.smallest_size)
            result.smallest_size = now->request_bytes;
        if (!measure_slower(now, then, LEAST_REGRESSION))
            continue;
        result.slower++;
        if (now->request_bytes < result.smallest_slower_size)
            result.smallest_slower_size = now->request_bytes;
        if (!result.before || then->bytes_per_second >= result.before->bytes_per_second) {
            result.before = then;
            result.after = now;
        }
    }
    return result;
}

static void report(struct findings *findings, const struct comparison *result, const char *changes)
{
    double was = result->before->bytes_per_second, is = result->after->bytes_per_second;
    struct phrase text =
        phrase_of("The rate from %s fell by %.0f%%, from %s to %s, with %s requests at depth %u",
                  measure_series_text(&result->after->series).text, 100 * (was - is) / was,
                  phrase_rate(was).text, phrase_rate(is).text,
                  phrase_size(result->after->request_bytes).text, result->after->depth);

    if (result->points > 1)
        phrase_add(&text, "; %u of %u points are slower beyond their noise", result->slower,
                   result->points);
    if (result->smallest_slower_size > result->smallest_size)
        phrase_add(&text, ", none below %s", phrase_size(result->smallest_slower_size).text);
    findings_add(findings, FINDING_WARNING, "regression", text,
                 changes[0] ? phrase_of("undo what changed, one at a time: %s", changes).text
                            : "no recorded setting changed, so look for other load or heat, and "
                              "measure again");
}

bool rules_compare(struct findings *findings, const struct measurements *before,
                   const struct measurements *after)
{
    struct phrase changes = measure_changes(before, after);
    unsigned points = 0, slower = 0;

    for (unsigned i = 0; i < after->count; i++) {
        const struct measure_series *series = &after->samples[i].series;

        /* Each series once. */
        if (measure_best(after, series->path, &series->volume, series->gpu) != &after->samples[i])
            continue;

        struct comparison result = compare_series(series, before, after);
        points += result.points;
        slower += result.slower;
        if (result.before)
            report(findings, &result, changes.text);
    }
    if (points > 0 && slower == 0)
        findings_add(findings, FINDING_OK, "regression",
                     phrase_of("None of the %u points compared is slower beyond its noise", points),
                     "");
    return points > 0;
}
