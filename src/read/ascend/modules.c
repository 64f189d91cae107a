/* An operator's "Call stack" has the true lines but no modules, which come as Python events of their own. */
#include "read/ascend/profile.h"
#include "read/kineto/import.h"

typedef struct ss_ascend_module {
    ss_time end;
    ss_stack stack;
} open_module;

/* The same stack, placed on top of `modules`. */
static ss_stack graft(ss_ascend_profile *profile, ss_stack modules, ss_stack stack)
{
    ss_process *process = profile->process;
    uint64_t *known = ss_slot(process, &profile->grafted, ss_map_key(modules, stack));
    if (*known)
        return (ss_stack)*known;
    for (const ss_frame *frame; (frame = ss_stack_frame(process, stack)); stack = frame->parent)
        ss_allocated(profile->process, ss_vec_push(&profile->graft_frames, *frame));
    for (*known = modules; profile->graft_frames.count; profile->graft_frames.count--) {
        ss_frame *frame = ss_vec_last(&profile->graft_frames);
        frame->parent = (ss_stack)*known;
        *known = ss_process_intern_frame(process, *frame);
    }
    return (ss_stack)*known;
}

void ss_ascend_add_modules(ss_ascend_profile *profile, ss_ascend_lane *lane, ss_ascend_span *span)
{
    ss_process *process = profile->process;
    while (lane->modules.count && ss_vec_last(&lane->modules)->end <= span->begin)
        lane->modules.count--;
    ss_stack modules = lane->modules.count ? ss_vec_last(&lane->modules)->stack : 0;
    if (span->track == SS_TRACK_PYTHON && ss_starts_with(ss_text(process, span->name), "nn.Module: "))
        ss_allocated(
            profile->process,
            ss_vec_push(&lane->modules, (open_module){span->end, ss_kineto_call(process, modules, span->name)}));
    else if (modules && span->stack)
        span->stack = graft(profile, modules, span->stack);
}
