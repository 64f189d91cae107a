/* Which of the time between passes is spent above the forward pass, by the order of the source lines. */
#include "analyze/time/stack_times.h"
#include "model/stack.h"

static bool is_same_function(const ss_frame *a, const ss_frame *b)
{
    return ss_frame_is_python(a) && a->parent == b->parent && a->file == b->file && a->function == b->function;
}

/* Whether, in the function where the two stacks part, `stack` is not on a later line. */
static bool comes_before(const ss_process *process, ss_stack stack, ss_stack than)
{
    for (const ss_frame *a = ss_stack_frame(process, stack); a; a = ss_stack_frame(process, a->parent))
        for (const ss_frame *b = ss_stack_frame(process, than); b; b = ss_stack_frame(process, b->parent))
            if (is_same_function(a, b))
                return a->line <= b->line; /* on the same line, it makes the argument */
    return false;
}

static ss_stack first_pass(const ss_stack_times *stack_times)
{
    return stack_times->forward ? stack_times->forward : stack_times->backward;
}

bool ss_stack_times_is_above_pass(const ss_stack_times *stack_times, ss_stack stack)
{
    return comes_before(stack_times->timing->process, stack, first_pass(stack_times));
}

void ss_stack_times_find_preparation(ss_stack_times *stack_times)
{
    const ss_process *process = stack_times->timing->process;
    const ss_frame *caller = ss_stack_user_frame(process, first_pass(stack_times));
    /* What a framework runs before the forward pass could be anything. */
    if (!caller || !ss_is_user_file(process, ss_text(process, caller->file)))
        return;
    SS_VEC_EACH (ss_cost, cost, &stack_times->costs) {
        bool is_forward = cost->of[SS_MEASURE_BACKWARD] > 0; /* one that calls no module */
        if (cost->of[SS_MEASURE_LOOSE] > 0 && !is_forward && ss_stack_times_is_above_pass(stack_times, cost->stack))
            cost->of[SS_MEASURE_PREPARING] = cost->of[SS_MEASURE_LOOSE];
    }
}
