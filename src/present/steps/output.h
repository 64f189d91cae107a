/* output.h - the answer of `stepscope steps`, as text and as JSON. */
#ifndef SS_PRESENT_STEPS_OUTPUT_H
#define SS_PRESENT_STEPS_OUTPUT_H

#include "analyze/time/places.h"
#include "present/steps/pace.h"

typedef struct ss_rank_steps {
    ss_stack_times stack_times;
    ss_module_costs modules;
    ss_line_costs lines;
    ss_pace pace;
} ss_rank_steps;

typedef struct ss_steps_view {
    size_t top;
    bool each;
} ss_steps_view;

void ss_print_steps(const ss_trace *trace, const ss_rank_steps *ranks, size_t count, ss_steps_view view);
void ss_write_steps(const ss_trace *trace, const ss_rank_steps *ranks, size_t count, ss_steps_view view);

/* A cost from the time by stack, per step. */
static inline double ss_per_step(const ss_rank_steps *rank, double cost)
{
    return cost / (double)SS_MAX(rank->stack_times.steps_covered, 1U);
}

#endif
