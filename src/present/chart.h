/* chart.h - a series as one line of bars. */
#ifndef SS_PRESENT_CHART_H
#define SS_PRESENT_CHART_H

#include "base/units.h"

#include <stdio.h>

typedef struct ss_chart {
    const char *label;
    const int64_t *first; /* the values lie `stride` bytes apart, as one member of an array of structs does */
    size_t stride, count;
    ss_formatted (*format)(double value);
} ss_chart;

/* Bars rise from zero. One that stands for several values shows their largest, so no peak is lost. A negative
 * value is not known, and a bar of only those is a question mark. Prints nothing for
 * fewer than three values, or when none is above zero. `columns` is the room on the line. */
void ss_chart_print(FILE *out, const ss_chart *chart, size_t columns);

#endif
