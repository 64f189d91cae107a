/* threshold.h - the numbers that decide a verdict. Each has a name, a unit and a reason, and the docs list them all.
 *
 *     #define THRESHOLDS(X) X(LEAST_SHARE, 0.05, SHARE, "What it bounds. Why it has this value.") X(...)
 *     SS_DECLARE_THRESHOLDS(THRESHOLDS)
 *
 * LEAST_SHARE is then a constant. A SHARE or a RATIO is a double; COUNT, STEPS, BYTES and NS are integers. */
#ifndef SS_ANALYZE_THRESHOLD_H
#define SS_ANALYZE_THRESHOLD_H

typedef enum ss_unit { SS_UNIT_COUNT, SS_UNIT_STEPS, SS_UNIT_BYTES, SS_UNIT_NS, SS_UNIT_SHARE, SS_UNIT_RATIO } ss_unit;

typedef struct ss_threshold {
    const char *name;
    double value;
    ss_unit unit;
    const char *reason;
} ss_threshold;

#define SS_DECLARE_THRESHOLDS(list) list(SS_THRESHOLD_CONSTANT)
/* An array that ends with a zeroed row. */
#define SS_THRESHOLD_TABLE(list) ((const ss_threshold[]){list(SS_THRESHOLD_ROW){0}})

#define SS_THRESHOLD_ROW(name, value, unit, reason) {#name, value, SS_UNIT_##unit, reason},
#define SS_THRESHOLD_CONSTANT(name, value, unit, reason) SS_CONSTANT_##unit(name, value)
#define SS_CONSTANT_COUNT(name, value) enum { name = (value) };
#define SS_CONSTANT_STEPS SS_CONSTANT_COUNT
#define SS_CONSTANT_BYTES SS_CONSTANT_COUNT
#define SS_CONSTANT_NS SS_CONSTANT_COUNT
#define SS_CONSTANT_SHARE(name, value) static const double name = (value);
#define SS_CONSTANT_RATIO SS_CONSTANT_SHARE

#endif
