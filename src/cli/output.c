#include "cli/output.h"

#include "base/file.h"
#include "base/hash.h"
#include "read/open.h"

#include <fts.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a file is to the command. The highest that applies counts. */
typedef enum use { UNUSED, IN_INPUT_FOLDER, INPUT, SOURCE } use;

/* Files are compared by device and inode, so that no link hides one. */
typedef struct uses {
    ss_map by_file;
    bool is_listed, out_of_memory;
} uses;

static uint64_t key_of(const struct stat *facts)
{
    return ss_hash_pair(facts->st_dev, facts->st_ino);
}

/* False when the file was known already. */
static bool note(uses *self, const struct stat *facts, use how)
{
    uint64_t *known = ss_map_put(&self->by_file, key_of(facts));
    self->out_of_memory |= !known;
    bool is_new = known && !*known;
    if (known)
        *known = SS_MAX(*known, (uint64_t)how);
    return is_new;
}

static void note_path(uses *self, const char *path, use how)
{
    struct stat facts;
    if (stat(path, &facts) == 0)
        note(self, &facts, how);
}

static void note_input(uses *self, const char *path)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, NULL);
    self->out_of_memory |= !tree;
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        bool exists = entry->fts_info == FTS_F || entry->fts_info == FTS_D;
        if (exists && !note(self, entry->fts_statp, entry->fts_level ? IN_INPUT_FOLDER : INPUT))
            fts_set(tree, entry, FTS_SKIP);
    }
    if (tree)
        fts_close(tree);
    char log[PATH_MAX]; /* a database's latest rows */
    if (snprintf(log, sizeof log, "%s-wal", path) < PATH_MAX)
        note_path(self, log, INPUT);
}

static void note_sources(uses *self, const ss_trace *trace)
{
    ss_names files = {0};
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        SS_VEC_EACH (const ss_frame, frame, &process->frames)
            if (frame->kind != SS_FRAME_MODULE && frame->kind != SS_FRAME_LABEL)
                ss_names_intern_string(&files, ss_text(process, frame->file));
    }
    SS_VEC_EACH (const ss_name_entry, file, &files.entries)
        note_path(self, file->text, SOURCE);
    self->out_of_memory |= files.out_of_memory;
    ss_names_release(&files);
}

static void list_uses(uses *self, char *const *inputs, const ss_trace *trace)
{
    self->is_listed = true;
    if (!*inputs)
        note_input(self, trace->path);
    for (; *inputs; inputs++)
        note_input(self, *inputs);
    note_sources(self, trace);
}

/* The stacks do not list every script: a launcher's is missing, and the project may have moved. */
static bool looks_like_script(const char *name)
{
    static const char *const suffixes[] = {".py", ".ipynb", ".sh", ".bash", ".sbatch", ".slurm"};
    ss_buffer head = {0};
    ss_file_read(name, 2, &head, NULL);
    bool is_script = strcmp(ss_buffer_text(&head), "#!") == 0;
    ss_buffer_release(&head);
    char real[PATH_MAX];
    const char *path = realpath(name, real) ? real : name;
    for (size_t i = 0; i < SS_COUNT(suffixes); i++)
        is_script |= ss_ends_with(path, suffixes[i]);
    return is_script;
}

/* Whether a file inside the folder can have added anything to the trace. */
static bool may_have_been_read(const char *name, const ss_trace *trace)
{
    bool has_imports = false;
    for (size_t i = 0; i < trace->processes.count; i++)
        has_imports |= !ss_process_property(trace->processes.items[i], "folder");
    ss_error err;
    ss_trace *alone = NULL;
    bool is_readable = has_imports && ss_trace_open(&name, 1, NULL, &alone, &err) != SS_ERR_FORMAT;
    ss_trace_destroy(alone);
    return is_readable;
}

static ss_status spare(const char *name, use how, const ss_trace *trace, ss_error *err)
{
    bool is_ours = ss_is_own_output(name);
    const char *what = NULL;
    if (how == INPUT)
        what = "the input";
    else if (how == SOURCE)
        what = "a source file of the recorded program";
    else if (how == IN_INPUT_FOLDER && (!is_ours || may_have_been_read(name, trace)))
        what = "in the folder that is the input";
    else if (!is_ours && looks_like_script(name))
        what = "a script";
    return what ? ss_fail(err, SS_ERR_USAGE, "%s is %s; choose another name for the output", name, what) : SS_OK;
}

ss_status ss_spare_inputs(const char *const *names, size_t count, char *const *inputs, const ss_trace *trace,
                          ss_error *err)
{
    uses found = {0};
    ss_status status = SS_OK;
    for (size_t i = 0; i < count && status == SS_OK; i++) {
        struct stat facts;
        if (ss_output_stream(names[i]) >= 0 || stat(names[i], &facts) != 0 || !S_ISREG(facts.st_mode))
            continue;
        if (!found.is_listed)
            list_uses(&found, inputs, trace);
        const uint64_t *how = ss_map_get(&found.by_file, key_of(&facts));
        status = found.out_of_memory ? ss_fail_nomem(err) : spare(names[i], how ? (use)*how : UNUSED, trace, err);
    }
    ss_map_release(&found.by_file);
    return status;
}

ss_status ss_spare_foreign_file(const char *name, ss_error *err)
{
    struct stat facts;
    if (lstat(name, &facts) != 0 || (stat(name, &facts) == 0 && !S_ISREG(facts.st_mode)) || ss_is_own_output(name))
        return SS_OK;
    return ss_fail(err, SS_ERR_USAGE,
                   "%s exists, and stepscope did not write it or it has been changed; move it, or write elsewhere",
                   name);
}

static ss_output output; /* static, so that the signal handler can remove its temporary file */

static void remove_temporary_and_die(int signal_number)
{
    if (output.temporary[0])
        unlink(output.temporary);
    raise(signal_number);
}

ss_status ss_open_guarded_output(const char *name, ss_output **out, ss_error *err)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = remove_temporary_and_die, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < SS_COUNT(fatal); i++) {
        struct sigaction before;
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(fatal[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error like a full disk */
    *out = &output;
    return ss_output_open(&output, name, err);
}
