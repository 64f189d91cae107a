#include "read/call_stack.h"

bool ss_call_frame_parse(ss_process *process, ss_span text, ss_frame *frame)
{
    const char *close = memmem(text.text, text.length, "): ", strlen("): "));
    const char *open = close ? memrchr(text.text, '(', (size_t)(close - text.text)) : NULL;
    int64_t line;
    if (!open || !ss_parse_fixed((ss_span){open + 1, (size_t)(close - open - 1)}, 0, &line))
        return false;
    const char *function = close + strlen("): ");
    frame->kind = SS_FRAME_PYTHON;
    frame->line = line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
    frame->file = ss_process_intern(process, text.text, (size_t)(open - text.text));
    frame->function = ss_process_intern(process, function, (size_t)(text.text + text.length - function));
    return true;
}

static ss_stack parse_frames(ss_process *process, ss_span frames)
{
    ss_stack stack = 0;
    for (const char *end = frames.text + frames.length; end > frames.text;) {
        const char *start = end;
        while (start > frames.text && start[-1] != ';' && start[-1] != '\n' && start[-1] != '\r')
            start--;
        const char *text = start;
        while (text < end && ss_is_blank(*text))
            text++;
        ss_frame frame = {.parent = stack};
        if (ss_call_frame_parse(process, (ss_span){text, (size_t)(end - text)}, &frame)) {
            stack = ss_process_intern_frame(process, frame);
            process->has |= SS_HAS_STACKS;
        }
        end = start - (start > frames.text);
    }
    return stack;
}

ss_stack ss_call_stack_parse(ss_process *process, ss_memo *known, ss_span frames)
{
    if (!frames.length)
        return 0;
    ss_stack *stack = ss_memo_find(process, known, frames.text, frames.length);
    if (!*stack)
        *stack = parse_frames(process, frames);
    return *stack;
}
