#include "cli/overwrite.h"

#include "base/file.h"
#include "base/hash.h"
#include "export/output.h"
#include "export/seal.h"
#include "read/open.h"

#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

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

static void list_uses(uses *self, const ss_arguments *arguments, const ss_trace *trace)
{
    self->is_listed = true;
    if (!arguments->operand_count)
        note_input(self, trace->path);
    for (size_t i = 0; i < arguments->operand_count; i++)
        note_input(self, arguments->operands[i]);
    note_sources(self, trace);
}

/* No stack names a launcher's script, or a project that has moved. No output of ours looks like one. */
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

ss_status ss_spare_inputs(const char *const *names, size_t count, const ss_arguments *arguments, const ss_trace *trace,
                          ss_error *err)
{
    uses found = {0};
    ss_status status = SS_OK;
    for (size_t i = 0; i < count && status == SS_OK; i++) {
        struct stat facts;
        if (ss_output_is_stdout(names[i]) || stat(names[i], &facts) != 0 || !S_ISREG(facts.st_mode))
            continue;
        if (!found.is_listed)
            list_uses(&found, arguments, trace);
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
