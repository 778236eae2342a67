/* Measurements for the terminal: a bar for each, with its latency beside it. */
#ifndef PENSTOCK_CLI_CHART_H
#define PENSTOCK_CLI_CHART_H

#include "storage/measure.h"

/* All bars have one scale. */
void chart_print(const struct measurements *measurements);

/* One line on standard error, if that is a terminal. With `what` NULL, erases it. */
void chart_progress(double fraction, const char *what);

#endif
