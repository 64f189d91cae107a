/* The names of ranges, functions, modules and threads. */
#include "analyze/redact/rules.h"
#include "analyze/redact/vocabulary.h"
#include "capture/statements.h"

static const char in_signatures[] = " :.<>()[]{},*&#$~=+-!?@";

void ss_keep_if(ss_redactor *redactor, bool stays, ss_word text)
{
    if (stays)
        ss_append_without_names(redactor->aliases, text, &redactor->out);
    else
        ss_append_alias(redactor->aliases, SS_ALIAS_LABEL, text, &redactor->out);
}

void ss_redact_label(ss_redactor *redactor, const char *text)
{
    ss_keep_if(redactor, ss_is_common_label(text), ss_whole_text(text));
}

/* Returns false unless PyTorch or a device's tools made the name. What follows the prefix is from code. */
static bool keep_framework_name(ss_redactor *redactor, const char *text)
{
    static const char *const made_by_pytorch[] = {"aten::", "autograd::", "torch::", "c10d::", "_c10d_functional::"};
    static const struct {
        const char *prefix, *others;
    } known[] = {{"ProfilerStep#", ""},
                 {"Optimizer.", "#."},
                 {"enumerate(DataLoader)#", "."},
                 {"enumerate(DataPipe)#", in_signatures},
                 {"nn.Module: ", ""},
                 {"DataParallel.", ""},
                 {"DistributedDataParallel.", ""},
                 {"FullyShardedDataParallel.", ""},
                 {"FSDP::", " ().,"},
                 {"torch.distributed.", ".:"},
                 {"record_param_comms", ""},
                 {"nccl:", " ->"},
                 {"gloo:", ""},
                 {"hccl:", " ->"},
                 {"xccl:", " ->"},
                 {"mpi:", ""},
                 {"ucc:", ""},
                 {"Torch-Compiled Region", ": /"},
                 {"TorchDynamo Cache Lookup", ""},
                 {"AOTDispatcher Runtime Wrapper Prologue", ""},
                 {"Pregraph bytecode", ""},
                 {"CompiledFunction", ""},
                 {"## Call CompiledFxGraph", " #"},
                 {"triton_", ""},
                 {"void ", in_signatures},
                 {"<forward op>", ""},
                 {"<backward op>", ""},
                 {"aclnn", ""},
                 {"acl_", ""},
                 {"Hccl", ""},
                 {"hcom_", ""},
                 {"empty_tensor", ""},
                 {"format_contiguous", ""},
                 {"Enqueue@", ""},
                 {"Dequeue@", ""},
                 {"<built-in ", " .>"},
                 {"[memory]", ""},
                 {SS_CLOCK_MARK, ""}};
    for (size_t i = 0; i < SS_COUNT(made_by_pytorch); i++) {
        if (ss_starts_with(text, made_by_pytorch[i]) && ss_is_spelt_with(ss_whole_text(text), in_signatures)) {
            ss_buffer_append_string(&redactor->out, text); /* even for a user called max */
            return true;
        }
    }
    for (size_t i = 0; i < SS_COUNT(known); i++) {
        if (!ss_starts_with(text, known[i].prefix))
            continue;
        ss_word rest = ss_whole_text(text + strlen(known[i].prefix));
        ss_buffer_append_string(&redactor->out, known[i].prefix);
        ss_keep_if(redactor, ss_is_spelt_with(rest, known[i].others), rest);
        return true;
    }
    return false;
}

void ss_redact_annotation(ss_redactor *redactor, const char *text)
{
    if (!keep_framework_name(redactor, text))
        ss_redact_label(redactor, text);
}

static bool has_name(const ss_process *process, const char *prefix, const char *text, const char *suffix)
{
    ss_buffer name = {0};
    ss_buffer_printf(&name, "%s%s%s", prefix, text, suffix);
    const char *whole = ss_buffer_text(&name);
    bool found = ss_names_find(&process->names, whole, strlen(whole));
    ss_buffer_release(&name);
    return found;
}

/* Older profilers and torch_npu's file the user's ranges as operators, so there a bare name needs proof: a backward
 * node of that name, or a task in the device's queue. */
void ss_redact_operator(ss_redactor *redactor, const char *text)
{
    const ss_process *process = redactor->original;
    if (keep_framework_name(redactor, text))
        return;
    if (ss_is_spelt_with(ss_whole_text(text), ":.<>") &&
        (ss_process_is_capture(process) || strstr(text, "::") || strstr(text, "Backward") ||
         has_name(process, "", text, "Backward") || has_name(process, "Dequeue@", text, "")))
        ss_keep_if(redactor, true, ss_whole_text(text));
    else
        ss_redact_label(redactor, text);
}

void ss_redact_function(ss_redactor *redactor, const char *text)
{
    ss_keep_if(redactor, ss_is_spelt_with(ss_whole_text(text), ".<>"), ss_whole_text(text));
}

void ss_redact_symbol(ss_redactor *redactor, const char *text)
{
    ss_keep_if(redactor, ss_is_spelt_with(ss_whole_text(text), in_signatures), ss_whole_text(text));
}

void ss_redact_call(ss_redactor *redactor, const char *text)
{
    const char *close = strstr(text, "): ");
    const char *open = close;
    while (open && open > text && ss_is_digit(open[-1]))
        open--;
    if (open == close || open == text || open[-1] != '(') {
        ss_redact_annotation(redactor, text);
        return;
    }
    char *file = strndup(text, (size_t)(open - 1 - text));
    redactor->out.failed |= !file;
    ss_redact_file(redactor, file ? file : "");
    free(file);
    ss_buffer_printf(&redactor->out, "(%.*s): ", (int)(close - open), open);
    ss_redact_function(redactor, close + strlen("): "));
}

/* A ModuleDict's key can be any text. */
void ss_redact_module(ss_redactor *redactor, const char *text)
{
    for (;;) {
        ss_word part = {text, strcspn(text, ".")};
        ss_keep_if(redactor, ss_is_spelt_with(part, "#"), part);
        text += part.length;
        if (!*text)
            return;
        ss_buffer_append(&redactor->out, text++, 1);
    }
}

void ss_redact_block_label(ss_redactor *redactor, const char *text)
{
    if (*text == SS_USER_LABEL_MARK) {
        ss_buffer_append(&redactor->out, text, 1);
        ss_redact_label(redactor, text + 1);
    } else if (ss_process_is_capture(redactor->original)) {
        ss_redact_module(redactor, text);
    } else {
        ss_redact_label(redactor, text);
    }
}

void ss_redact_group(ss_redactor *redactor, const char *text)
{
    if (!text[strspn(text, "0123456789")])
        ss_buffer_append_string(&redactor->out, text);
    else
        ss_redact_label(redactor, text);
}

void ss_redact_thread(ss_redactor *redactor, const char *text)
{
    if (ss_is_common_label(text))
        ss_keep_if(redactor, true, ss_whole_text(text));
}
