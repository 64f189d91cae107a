/* quantile.h - order statistics, which a few disturbed steps cannot move. */
#ifndef SS_ANALYZE_TIME_QUANTILE_H
#define SS_ANALYZE_TIME_QUANTILE_H

#include <stddef.h>

/* The value that `fraction` of the others lie below, interpolated as NumPy does. Reorders `values`. 0 for none. */
double ss_quantile(double *values, size_t count, double fraction);

static inline double ss_median(double *values, size_t count)
{
    return ss_quantile(values, count, 0.5);
}

#endif
