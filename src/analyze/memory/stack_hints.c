#include "analyze/memory/stack_hints.h"

static const ss_stack_hint no_hint = {.phase = SS_PHASE_OTHER};

static bool is_communication_file(const char *file)
{
    static const char *const parts[] = {
        "torch/nn/parallel/distributed.py",          "torch/distributed/fsdp/",
        "torch/distributed/_composable/fsdp/",       "torch/distributed/distributed_c10d.py",
        "torch/distributed/_functional_collectives", "torch/distributed/algorithms/ddp_comm_hooks/",
    };
    for (size_t i = 0; i < SS_COUNT(parts); i++)
        if (strstr(file, parts[i]))
            return true;
    return false;
}

static ss_phase phase_of_frame(const char *file, const char *function, ss_phase outer)
{
    if (outer == SS_PHASE_DATA || strstr(file, "torch/utils/data/"))
        return SS_PHASE_DATA;
    if (outer == SS_PHASE_BACKWARD || (strstr(file, "torch/autograd/") && strstr(function, "backward")))
        return SS_PHASE_BACKWARD;
    if (strstr(file, "torch/nn/modules/") && strstr(function, "call_impl"))
        return SS_PHASE_FORWARD;
    if (strstr(file, "torch/optim/") && strcmp(function, "wrapper") != 0)
        return SS_PHASE_OPTIMIZER;
    return outer;
}

/* A device's backward pass has a thread of its own, where Python starts only for a custom function's backward. */
static bool starts_backward_thread(const ss_frame *frame, const char *file, const char *function)
{
    if (frame->kind == SS_FRAME_NATIVE)
        return ss_starts_with(function, "torch::autograd::Engine::evaluate_function");
    return !frame->parent && ss_ends_with(file, "torch/autograd/function.py") && strcmp(function, "apply") == 0;
}

/* PyTorch wraps the `step` of every optimizer, wherever that is defined. */
static bool is_optimizer_step(const ss_process *process, const ss_frame *frame, const char *function)
{
    if (strcmp(function, "step") != 0)
        return false;
    const ss_frame *caller = ss_stack_frame(process, frame->parent);
    while (caller && (caller->kind == SS_FRAME_NATIVE ||
                      ss_ends_with(ss_text(process, caller->file), "torch/utils/_contextlib.py")))
        caller = ss_stack_frame(process, caller->parent);
    return caller && ss_ends_with(ss_text(process, caller->file), "torch/optim/optimizer.py");
}

static ss_stack_hint hint_of_frame(const ss_process *process, const ss_frame *frame, ss_stack_hint hint)
{
    const char *file = ss_text(process, frame->file);
    const char *function = ss_text(process, frame->function);
    if (starts_backward_thread(frame, file, function))
        hint.phase = SS_PHASE_BACKWARD;
    else if (hint.phase == SS_PHASE_OTHER && is_optimizer_step(process, frame, function))
        hint.phase = SS_PHASE_OPTIMIZER;
    else if (ss_starts_with(function, "at::cuda::getCurrentCUDABlasHandle"))
        hint.phase = SS_PHASE_OTHER; /* a thread's first product makes a workspace that stays */
    if (frame->kind == SS_FRAME_MODULE) {
        hint.module = frame->function;
        hint.communicates = false;
        hint.phase = hint.phase == SS_PHASE_OTHER || hint.phase == SS_PHASE_OPTIMIZER ? SS_PHASE_FORWARD : hint.phase;
    } else if (frame->kind == SS_FRAME_PYTHON || frame->kind == SS_FRAME_ITERATING) {
        hint.phase = (uint8_t)phase_of_frame(file, function, hint.phase);
        /* PyTorch's helpers work for their caller; a module or the user's code starts afresh. */
        bool helps = strstr(file, "torch/") && !strstr(file, "torch/nn/modules/") && !strstr(file, "torch/optim/");
        hint.communicates = is_communication_file(file) || (hint.communicates && helps);
        hint.recomputes |= strstr(file, "torch/utils/checkpoint.py") && strcmp(function, "recompute_fn") == 0;
    }
    return hint;
}

ss_stack_hint ss_stack_hints_get(ss_stack_hints *hints, ss_stack stack)
{
    const ss_process *process = hints->process;
    if (stack > process->frames.count)
        return no_hint;
    /* A parent's id is smaller, so going up from 0 always finds it done. */
    while (hints->known.count <= stack) {
        const ss_frame *frame = ss_stack_frame(process, (ss_stack)hints->known.count);
        ss_stack_hint hint = frame ? hint_of_frame(process, frame, hints->known.items[frame->parent]) : no_hint;
        if (!ss_vec_push(&hints->known, hint))
            return no_hint;
    }
    return hints->known.items[stack];
}
