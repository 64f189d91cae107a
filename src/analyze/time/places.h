/* places.h - the time by stack's costs, summed by the user's source line and by module. */
#ifndef SS_ANALYZE_TIME_PLACES_H
#define SS_ANALYZE_TIME_PLACES_H

#include "analyze/time/stack_times.h"

typedef SS_VEC(ss_cost) ss_line_costs;

/* One cost per line, whose `stack` is the one with most of `measure`. Largest `measure` first; with
 * SS_MEASURE_COUNT, largest forward and backward time first. Time with no stack is left out. False when memory runs
 * out; release *out either way. */
bool ss_costs_by_line(const ss_stack_times *stack_times, ss_measure measure, ss_line_costs *out);
/* The first of those, or a zeroed cost when none is above zero. */
ss_cost ss_costliest_line(const ss_stack_times *stack_times, ss_measure measure);

typedef struct ss_module_cost {
    ss_name path, type;
    double forward, backward; /* with the modules that it calls */
    double self_forward, self_backward;
} ss_module_cost;

typedef SS_VEC(ss_module_cost) ss_module_costs;

/* Largest first, by time with the modules inside. False when memory runs out; release *out either way. */
bool ss_costs_by_module(const ss_stack_times *stack_times, ss_module_costs *out);

#endif
