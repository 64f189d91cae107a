#include "model/stack.h"

static bool contains_any(const char *file, const char *parts)
{
    while (parts && *parts) {
        size_t length = strcspn(parts, ":");
        if (length && memmem(file, strlen(file), parts, length))
            return true;
        parts += length + (parts[length] == ':');
    }
    return false;
}

/* Whether the path's first part is one of the colon-separated `roots`. */
static bool has_root(const char *file, const char *roots)
{
    size_t wanted = strcspn(file, "/\\");
    while (roots && *roots) {
        size_t length = strcspn(roots, ":");
        if (length == wanted && memcmp(file, roots, length) == 0)
            return true;
        roots += length + (roots[length] == ':');
    }
    return false;
}

/* torch.profiler strips the import path, which leaves "torch/nn/modules/linear.py". */
static bool is_in_package(const char *file, const char *package)
{
    size_t length = strlen(package);
    for (const char *at = strstr(file, package); at; at = strstr(at + 1, package))
        if (at[length] == '/' && (at == file || (at - file >= 10 && ss_starts_with(at - 10, "-packages/"))))
            return true;
    return false;
}

bool ss_is_framework_file(const ss_process *process, const char *file)
{
    bool generated = file[0] == '<' && strcmp(file, "<string>") != 0 && strcmp(file, "<stdin>") != 0 &&
                     !ss_starts_with(file, "<ipython-input") && !ss_starts_with(file, "<python-input");
    return generated || is_in_package(file, "torch") || is_in_package(file, "torch_npu") ||
           strstr(file, "/torchinductor_") || contains_any(file, ss_process_property(process, "framework_paths"));
}

bool ss_is_user_file(const ss_process *process, const char *file)
{
    if (contains_any(file, getenv("STEPSCOPE_USER_CODE")))
        return true;
    return !ss_is_framework_file(process, file) &&
           !contains_any(file, "site-packages/:dist-packages/:/lib/python3.:/lib64/python3.") &&
           !contains_any(file, ss_process_property(process, "library_paths")) &&
           !has_root(file, ss_process_property(process, "library_roots"));
}

/* IPython compiles a %%time cell under a name of its own, and counts lines from its first line of code. A %time line
 * gets that name too, but its place in the cell says more. */
static bool is_in_timed_cell(const ss_process *process, const ss_frame *frame)
{
    if (!ss_starts_with(ss_text(process, frame->file), "<timed e"))
        return false;
    if (frame->line > 1)
        return true;
    while (frame && !ss_ends_with(ss_text(process, frame->function), "run_line_magic")) {
        if (ss_ends_with(ss_text(process, frame->function), "run_cell_magic"))
            return true;
        frame = ss_stack_frame(process, frame->parent);
    }
    return false;
}

const ss_frame *ss_stack_user_frame(const ss_process *process, ss_stack stack)
{
    const ss_frame *innermost = NULL;
    const ss_frame *outside_torch = NULL;
    for (const ss_frame *frame = ss_stack_frame(process, stack); frame;
         frame = ss_stack_frame(process, frame->parent)) {
        if (!ss_frame_is_python(frame))
            continue;
        const char *file = ss_text(process, frame->file);
        if (ss_is_user_file(process, file) || is_in_timed_cell(process, frame))
            return frame;
        if (!outside_torch && !ss_is_framework_file(process, file))
            outside_torch = frame;
        if (!innermost)
            innermost = frame;
    }
    return outside_torch ? outside_torch : innermost;
}

const ss_frame *ss_recall_user_frame(ss_user_frames *known, const ss_process *process, ss_stack stack)
{
    if (stack > process->frames.count || !ss_vec_extend(known, (size_t)stack + 1))
        return ss_stack_user_frame(process, stack);
    ss_stack *answer = &known->items[stack]; /* one more than the frame's stack */
    if (!*answer) {
        const ss_frame *frame = ss_stack_user_frame(process, stack);
        *answer = frame ? (ss_stack)(frame - process->frames.items) + 2 : 1;
    }
    return ss_stack_frame(process, *answer - 1);
}

bool ss_stack_has_frame(const ss_process *process, ss_stack stack,
                        bool (*is_it)(const char *file, const char *function))
{
    for (const ss_frame *frame; (frame = ss_stack_frame(process, stack)); stack = frame->parent)
        if (is_it(ss_text(process, frame->file), ss_text(process, frame->function)))
            return true;
    return false;
}

bool ss_stack_has_file(const ss_process *process, ss_stack stack, const char *part)
{
    for (const ss_frame *frame; (frame = ss_stack_frame(process, stack)); stack = frame->parent)
        if (strstr(ss_text(process, frame->file), part))
            return true;
    return false;
}

static ss_name innermost_of_kind(const ss_process *process, ss_stack stack, ss_frame_kind kind)
{
    for (const ss_frame *frame = ss_stack_frame(process, stack); frame; frame = ss_stack_frame(process, frame->parent))
        if (frame->kind == kind)
            return frame->function;
    return 0;
}

ss_name ss_stack_module(const ss_process *process, ss_stack stack)
{
    return innermost_of_kind(process, stack, SS_FRAME_MODULE);
}

ss_name ss_stack_label(const ss_process *process, ss_stack stack)
{
    return innermost_of_kind(process, stack, SS_FRAME_LABEL);
}

ss_stack ss_stack_without_label(const ss_process *process, ss_stack stack)
{
    const ss_frame *frame = ss_stack_frame(process, stack);
    if (frame && frame->is_labelled)
        return frame->unlabelled;
    /* Older captures and other tools' files do not state it. There a label is the innermost frame. */
    return frame && frame->kind == SS_FRAME_LABEL ? frame->parent : stack;
}
