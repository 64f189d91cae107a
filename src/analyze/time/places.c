#include "analyze/time/places.h"

#include "model/stack.h"

static double weight_of(const ss_cost *cost, ss_measure measure)
{
    return measure < SS_MEASURE_COUNT ? cost->of[measure]
                                      : cost->of[SS_MEASURE_FORWARD] + cost->of[SS_MEASURE_BACKWARD];
}

static int compare_lines(const void *left, const void *right, void *measure)
{
    double a = weight_of(left, *(ss_measure *)measure);
    double b = weight_of(right, *(ss_measure *)measure);
    return a != b ? SS_COMPARE(b, a) : SS_COMPARE(((const ss_cost *)left)->stack, ((const ss_cost *)right)->stack);
}

/* `heaviest` is the weight of the line's stack. */
static void add_cost(ss_cost *line, double *heaviest, const ss_cost *cost, ss_measure measure)
{
    if (!line->stack || weight_of(cost, measure) > *heaviest) {
        line->stack = cost->stack;
        *heaviest = weight_of(cost, measure);
    }
    for (int i = 0; i < SS_MEASURE_COUNT; i++)
        line->of[i] += cost->of[i];
    line->stalls |= cost->stalls;
}

bool ss_costs_by_line(const ss_stack_times *stack_times, ss_measure measure, ss_line_costs *out)
{
    *out = (ss_line_costs){0};
    ss_map rows = {0};
    double *heaviest = calloc(stack_times->costs.count + 1, sizeof *heaviest); /* by row */
    bool fits = heaviest;
    for (size_t i = 0; fits && i < stack_times->costs.count; i++) {
        const ss_cost *cost = &stack_times->costs.items[i];
        const ss_frame *frame = ss_stack_user_frame(stack_times->timing->process, cost->stack);
        if (!frame)
            continue;
        ss_cost *line = ss_vec_keyed(out, &rows, ss_line_key(frame), (ss_cost){0});
        fits = line;
        if (line)
            add_cost(line, &heaviest[line - out->items], cost, measure);
    }
    free(heaviest);
    ss_map_release(&rows);
    if (out->count)
        qsort_r(out->items, out->count, sizeof *out->items, compare_lines, &measure);
    return fits;
}

ss_cost ss_costliest_line(const ss_stack_times *stack_times, ss_measure measure)
{
    ss_line_costs lines;
    bool found = ss_costs_by_line(stack_times, measure, &lines) && lines.count && weight_of(lines.items, measure) > 0;
    ss_cost first = found ? lines.items[0] : (ss_cost){0};
    ss_vec_release(&lines);
    return first;
}

static int compare_modules(const void *left, const void *right)
{
    const ss_module_cost *a = left;
    const ss_module_cost *b = right;
    int order = SS_COMPARE(b->forward + b->backward, a->forward + a->backward);
    return order ? order : SS_COMPARE(a->path, b->path);
}

/* `rows` holds a row's number in the low half, and in the high half the stack that it last counted, so that a module
 * that calls itself counts once. */
static bool add_to_modules(const ss_process *process, const ss_cost *cost, ss_map *rows, ss_module_costs *out)
{
    bool innermost = true;
    for (const ss_frame *frame = ss_stack_frame(process, cost->stack); frame;
         frame = ss_stack_frame(process, frame->parent)) {
        if (frame->kind != SS_FRAME_MODULE)
            continue;
        uint64_t *row = ss_map_put(rows, frame->function);
        if (!row || (!*row && !ss_vec_push(out, (ss_module_cost){frame->function, frame->file})))
            return false;
        if (*row >> 32 == cost->stack)
            continue;
        *row = ss_map_key(cost->stack, *row ? (uint32_t)*row : (uint32_t)out->count);
        ss_module_cost *module = &out->items[(uint32_t)*row - 1];
        module->forward += cost->of[SS_MEASURE_FORWARD];
        module->backward += cost->of[SS_MEASURE_BACKWARD];
        module->self_forward += innermost ? cost->of[SS_MEASURE_FORWARD] : 0;
        module->self_backward += innermost ? cost->of[SS_MEASURE_BACKWARD] : 0;
        innermost = false;
    }
    return true;
}

bool ss_costs_by_module(const ss_stack_times *stack_times, ss_module_costs *out)
{
    *out = (ss_module_costs){0};
    ss_map rows = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < stack_times->costs.count; i++)
        if (weight_of(&stack_times->costs.items[i], SS_MEASURE_COUNT) > 0)
            fits = add_to_modules(stack_times->timing->process, &stack_times->costs.items[i], &rows, out);
    ss_map_release(&rows);
    ss_vec_sort(out, compare_modules);
    return fits;
}
