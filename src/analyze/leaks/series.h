/* series.h - what each site (a stack on a device) holds as each step ends. Only changes are kept. */
#ifndef SS_ANALYZE_LEAKS_SERIES_H
#define SS_ANALYZE_LEAKS_SERIES_H

#include "model/process.h"

/* From the end of `step` on. */
typedef struct ss_live_total {
    int64_t step, bytes, blocks;
} ss_live_total;

typedef SS_VEC(ss_live_total) ss_live_totals;

typedef struct ss_site_series {
    ss_stack stack;
    ss_device device;
    ss_live_totals levels;
    ss_live_total afterwards; /* the most that it held after the last step */
} ss_site_series;

typedef struct ss_memory_series {
    SS_VEC(ss_site_series) sites;
    ss_map index;
    const ss_step *steps; /* borrowed */
    int64_t step_count;
} ss_memory_series;

/* From the step log, or from events when the process has none. Release *out even after a failure. */
ss_status ss_memory_series_build(ss_process *process, const ss_step *steps, size_t count, ss_memory_series *out,
                                 ss_error *err);
void ss_memory_series_release(ss_memory_series *series);
/* The first step that ends at or after `time`; step_count when none does. */
int64_t ss_memory_series_step_at(const ss_memory_series *series, ss_time time);

/* Zero before the first level. */
ss_live_total ss_live_totals_at(const ss_live_totals *levels, int64_t step);
/* Appends the changes of `levels` to `changes`. ss_live_totals_total() turns those into the levels of their sum. */
bool ss_live_totals_add_changes(ss_live_totals *changes, const ss_live_totals *levels);
void ss_live_totals_total(ss_live_totals *changes);

#endif
