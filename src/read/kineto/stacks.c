/* Frames from the names of Python events: "train.py(12): run" and "nn.Module: Linear_3". */
#include "model/stack.h"
#include "read/call_stack.h"
#include "read/kineto/import.h"

enum { MAX_MODULE_PATH = 1024 };

/* The file knows a module only as a class and an instance number, so a path is made of those. */
static ss_stack enter_module(ss_process *process, ss_stack parent, const char *instance)
{
    const char *outer = ss_text(process, ss_stack_module(process, parent));
    const char *number = strrchr(instance, '_');
    ss_buffer path = {0};
    if (*outer && strlen(outer) < MAX_MODULE_PATH)
        ss_buffer_printf(&path, "%s.", outer);
    ss_buffer_append_string(&path, instance);
    ss_frame frame = {.parent = parent,
                      .kind = SS_FRAME_MODULE,
                      .file =
                          ss_process_intern(process, instance, number ? (size_t)(number - instance) : strlen(instance)),
                      .function = ss_names_intern_string(&process->names, ss_buffer_text(&path))};
    ss_allocated(process, !path.failed);
    ss_buffer_release(&path);
    return ss_process_intern_frame(process, frame);
}

ss_stack ss_kineto_call(ss_process *process, ss_stack parent, ss_name name)
{
    ss_span text = {ss_text(process, name), ss_names_length(&process->names, name)};
    if (ss_starts_with(text.text, "nn.Module: "))
        return enter_module(process, parent, text.text + strlen("nn.Module: "));
    ss_frame frame = {.parent = parent};
    return ss_call_frame_parse(process, text, &frame) ? ss_process_intern_frame(process, frame) : parent;
}

ss_stack ss_kineto_move_to(ss_process *process, ss_stack stack, ss_name place)
{
    const ss_frame *frame = ss_stack_frame(process, stack);
    const char *text = ss_text(process, place);
    const char *colon = strrchr(text, ':');
    int64_t line;
    if (!frame || frame->kind != SS_FRAME_PYTHON || !colon ||
        !ss_span_is((ss_span){text, (size_t)(colon - text)}, ss_text(process, frame->file)) ||
        !ss_parse_fixed((ss_span){colon + 1, strlen(colon + 1)}, 0, &line) || line <= 0 || line > UINT32_MAX)
        return stack;
    ss_frame moved = *frame;
    moved.line = (uint32_t)line;
    return ss_process_intern_frame(process, moved);
}

/* PyTorch strips the import path from file names, and with it the "site-packages" that would mark a library. These are
 * the parts of the standard library, and the packages, that commonly stand between a script and its operators. */
void ss_kineto_describe_paths(ss_process *process)
{
    ss_process_set_property(
        process, "library_roots",
        "abc.py:asyncio:collections:concurrent:contextlib.py:copy.py:dataclasses.py:enum.py:functools.py:importlib:"
        "inspect.py:logging:multiprocessing:os.py:pickle.py:queue.py:random.py:re:runpy.py:selectors.py:socket.py:"
        "threading.py:typing.py:warnings.py:weakref.py:_weakrefset.py:IPython:PIL:accelerate:apex:datasets:deepspeed:"
        "diffusers:einops:flash_attn:ipykernel:lightning:lightning_fabric:numpy:peft:pytorch_lightning:timm:"
        "torchaudio:torchmetrics:torchrec:torchvision:tqdm:transformers:triton:vllm");
}
