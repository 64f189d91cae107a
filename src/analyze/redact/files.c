/* The files of frames. Each stays what it was to model/stack.h: the user's, a library's or the framework's. */
#include "analyze/redact/rules.h"
#include "model/stack.h"

static const char *after_last(const char *path, const char *part)
{
    const char *last = NULL;
    for (const char *at = path; (at = strstr(at, part)); at++)
        last = at + strlen(part);
    return last;
}

static void keep_base_name(ss_redactor *redactor, const char *path)
{
    const char *base = path;
    for (const char *at = path; *at; at++)
        base = *at == '/' || *at == '\\' ? at + 1 : base;
    ss_word name = ss_whole_text(base);
    bool stays = *base && ss_is_spelt_with(name, " .-+()");
    ss_keep_if(redactor, stays, stays ? name : ss_whole_text(path));
}

/* A library's folders are the names of packages. Other folders hold data or a cache. */
static void keep_inner_path(ss_redactor *redactor, const char *prefix, const char *path)
{
    const char *slash = strrchr(path, '/');
    ss_word folders = {path, slash ? (size_t)(slash + 1 - path) : 0};
    ss_buffer_append_string(&redactor->out, prefix);
    if (ss_starts_with(path, "torch/") && ss_is_spelt_with(ss_whole_text(path), "/.")) {
        ss_buffer_append_string(&redactor->out, path);
        return;
    }
    if (ss_is_spelt_with(folders, "/"))
        ss_append_without_names(redactor->aliases, folders, &redactor->out);
    keep_base_name(redactor, path);
}

/* Code that has no file is named by whoever compiled it. */
static void keep_pseudo_file(ss_redactor *redactor, const char *file)
{
    static const char *const known[] = {"<string>", "<stdin>",  "<ipython-input-", "<python-input-",
                                        "<timed e", "<frozen ", "<eval_with_key>", "<unknown>"};
    for (size_t i = 0; i < SS_COUNT(known); i++) {
        if (!ss_starts_with(file, known[i]))
            continue;
        ss_word rest = {file + strlen(known[i]), strcspn(file + strlen(known[i]), " ")};
        ss_buffer_append_string(&redactor->out, known[i]);
        if (ss_is_spelt_with(rest, "-.>"))
            ss_append_without_names(redactor->aliases, rest, &redactor->out);
        return;
    }
    ss_buffer_append_string(&redactor->out, "<generated>");
}

static void keep_users_file(ss_redactor *redactor, const char *file)
{
    const char *slash = strrchr(file, '/');
    if (slash && !ss_is_user_file(redactor->original, slash + 1)) /* it has the name of a standard module */
        ss_buffer_append_string(&redactor->out, "./");
    keep_base_name(redactor, file);
}

static void keep_framework_file(ss_redactor *redactor, const char *file)
{
    const char *torch = after_last(file, "/torch/");
    const char *npu = after_last(file, "/torch_npu/");
    if (strstr(file, "/torchinductor_")) {
        ss_buffer_append_string(&redactor->out, "site-packages/torchinductor_user/");
        keep_base_name(redactor, file);
    } else if (torch || npu) {
        keep_inner_path(redactor, "site-packages/", torch ? torch - strlen("torch/") : npu - strlen("torch_npu/"));
    } else if (ss_starts_with(file, "torch/") || ss_starts_with(file, "torch_npu/")) {
        keep_inner_path(redactor, "", file);
    } else {
        ss_buffer_append_string(&redactor->out, SS_REDACTED_FRAMEWORK);
        keep_base_name(redactor, file);
    }
}

static void keep_library_file(ss_redactor *redactor, const char *file)
{
    const char *package = after_last(file, "-packages/");
    const char *version = after_last(file, "/python3.");
    const char *standard = version ? version + strspn(version, "0123456789t") : "";
    if (package) {
        keep_inner_path(redactor, "site-packages/", package);
    } else if (*standard == '/') {
        ss_buffer_printf(&redactor->out, "/lib/python3.%.*s", (int)(standard + 1 - version), version);
        keep_inner_path(redactor, "", standard + 1);
    } else if (!ss_process_is_capture(redactor->original) && *file != '/') { /* torch.profiler stripped the rest */
        keep_inner_path(redactor, strchr(file, '/') ? "site-packages/" : "", file);
    } else {
        ss_buffer_append_string(&redactor->out, "site-packages/");
        keep_base_name(redactor, file);
    }
}

void ss_redact_file(ss_redactor *redactor, const char *file)
{
    if (*file == '<')
        keep_pseudo_file(redactor, file);
    else if (!file[strspn(file, "?")]) /* what an unwinder says when it does not know */
        ss_buffer_append_string(&redactor->out, file);
    else if (ss_is_user_file(redactor->original, file))
        keep_users_file(redactor, file);
    else if (ss_is_framework_file(redactor->original, file))
        keep_framework_file(redactor, file);
    else
        keep_library_file(redactor, file);
}
