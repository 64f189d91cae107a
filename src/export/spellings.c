#include "export/spellings.h"

#include "base/put.h"
#include "model/stack.h"

ss_spelling ss_spell_anew(ss_spellings *spellings, uint32_t id)
{
    spellings->plain.length = spellings->quoted.length = 0;
    if (spellings->describe)
        spellings->describe(&spellings->plain, spellings->process, id);
    else
        spellings->describe_with(&spellings->plain, spellings, id);
    const char *plain = ss_buffer_text(&spellings->plain);
    spellings->quote(&spellings->quoted, plain, spellings->plain.failed ? 0 : spellings->plain.length);
    size_t length = spellings->quoted.length;
    char *text = ss_arena_alloc(&spellings->arena, length + 1);
    if (!text || spellings->plain.failed || spellings->quoted.failed ||
        !ss_vec_extend(&spellings->known, (size_t)id + 1)) {
        spellings->out_of_memory = true;
        return (ss_spelling){"", 0};
    }
    memcpy(text, ss_buffer_text(&spellings->quoted), length);
    return spellings->known.items[id] = (ss_spelling){text, length};
}

void ss_put_spelling(ss_buffer *out, ss_spellings *spellings, uint32_t id)
{
    ss_spelling spelling = ss_spell(spellings, id);
    ss_put(out, spelling.text, spelling.length);
}

bool ss_spellings_release(ss_spellings *spellings)
{
    ss_vec_release(&spellings->known);
    ss_arena_release(&spellings->arena);
    ss_buffer_release(&spellings->plain);
    ss_buffer_release(&spellings->quoted);
    return !spellings->out_of_memory;
}

void ss_describe_name(ss_buffer *out, const ss_process *process, ss_name name)
{
    ss_put(out, ss_text(process, name), ss_names_length(&process->names, name));
}

void ss_describe_frame(ss_buffer *out, const ss_process *process, ss_stack stack)
{
    const ss_frame *frame = ss_stack_frame(process, stack);
    if (!frame)
        return;
    if (frame->kind == SS_FRAME_MODULE) {
        ss_put_text(out, "nn.Module: ");
    } else if (frame->file && frame->kind != SS_FRAME_LABEL) {
        ss_describe_name(out, process, frame->file);
        ss_put_after(out, "(", frame->line);
        ss_put_text(out, "): ");
    }
    ss_describe_name(out, process, frame->function);
}

void ss_describe_stack(ss_buffer *out, const ss_process *process, ss_stack stack)
{
    const char *separator = "";
    for (const ss_frame *frame; (frame = ss_stack_frame(process, stack)); stack = frame->parent) {
        if (frame->kind == SS_FRAME_MODULE || frame->kind == SS_FRAME_LABEL)
            continue;
        ss_put_text(out, separator);
        ss_describe_frame(out, process, stack);
        separator = ";";
    }
}

void ss_describe_module(ss_buffer *out, const ss_process *process, ss_stack stack)
{
    ss_describe_name(out, process, ss_stack_module(process, stack));
}

static void describe_argument(ss_buffer *out, const ss_process *process, const ss_argument *argument)
{
    if (argument->kind == SS_ARGUMENT_SCALAR && argument->count) {
        ss_put_int(out, argument->values[0]);
    } else if (argument->kind == SS_ARGUMENT_TENSOR || argument->kind == SS_ARGUMENT_INTEGERS) {
        if (argument->kind == SS_ARGUMENT_TENSOR)
            ss_describe_name(out, process, argument->dtype);
        ss_put_byte(out, '[');
        for (uint32_t i = 0; i < argument->count; i++)
            ss_put_after(out, i ? ", " : "", argument->values[i]);
        ss_put_byte(out, ']');
    } else {
        ss_put_byte(out, '_');
    }
}

void ss_describe_arguments(ss_buffer *out, const ss_process *process, const ss_detail *detail)
{
    for (uint32_t i = 0; i < detail->argument_count; i++) {
        const ss_argument *argument = &detail->arguments[i];
        if (i)
            ss_put_text(out, ", ");
        if (argument->in_list && (!i || argument[-1].position != argument->position))
            ss_put_byte(out, '[');
        describe_argument(out, process, argument);
        if (argument->in_list && (i + 1 == detail->argument_count || argument[1].position != argument->position))
            ss_put_byte(out, ']');
    }
}
