#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static ss_status read_descriptor(int descriptor, size_t limit, ss_buffer *out, ss_error *err)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return ss_fail_errno(err, "cannot read");
    if (!S_ISREG(facts.st_mode))
        return ss_fail(err, SS_ERR_IO, "not a regular file");
    size_t wanted = (size_t)facts.st_size + 1;
    while (limit) {
        wanted = SS_MIN(SS_MAX(wanted, (size_t)4096), limit);
        uint8_t *room = ss_buffer_reserve(out, wanted);
        if (!room)
            return ss_fail_nomem(err);
        ssize_t got = read(descriptor, room, wanted);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return ss_fail_errno(err, "cannot read");
        if (got == 0)
            break;
        out->length += (size_t)got;
        limit -= (size_t)got;
        wanted -= (size_t)got;
    }
    return SS_OK;
}

ss_status ss_file_read(const char *path, size_t limit, ss_buffer *out, ss_error *err)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return ss_fail_errno(err, "cannot open");
    ss_status status = read_descriptor(descriptor, limit, out, err);
    close(descriptor);
    return status;
}

bool ss_file_write_all(int descriptor, const void *bytes, size_t length)
{
    const char *at = bytes;
    while (length) {
        ssize_t written = write(descriptor, at, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        at += written;
        length -= (size_t)written;
    }
    return true;
}

bool ss_is_folder(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

ss_status ss_folder_create(const char *path, unsigned mode, ss_error *err)
{
    char partial[PATH_MAX];
    int length = snprintf(partial, sizeof partial, "%s", path);
    if (length <= 0 || (size_t)length >= sizeof partial)
        return ss_fail(err, SS_ERR_USAGE, "the folder's name is empty or too long");
    while (length > 1 && partial[length - 1] == '/')
        partial[--length] = '\0';
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(partial, 0777); /* a failure that matters shows in the last mkdir */
        *slash = '/';
    }
    if (mkdir(partial, mode) == 0)
        return SS_OK;
    int cause = errno;
    if (ss_is_folder(partial))
        return SS_OK;
    errno = cause;
    return ss_fail_errno(err, "cannot create the folder %s", path);
}

static int compare_naturally(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *position)
{
    (void)facts, (void)kind, (void)position;
    return remove(path);
}

ss_status ss_folder_remove(const char *path, ss_error *err)
{
    enum { MOST_DESCRIPTORS = 4 };
    bool removed = nftw(path, remove_entry, MOST_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0;
    return removed ? SS_OK : ss_fail_errno(err, "cannot remove %s", path);
}

static bool is_listed(const char *name, const char *prefix)
{
    if (!prefix)
        return name[0] != '.';
    return strncmp(name, prefix, strlen(prefix)) == 0 && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

ss_status ss_folder_list(const char *folder, ss_arena *arena, ss_paths *out, ss_error *err)
{
    return ss_folder_list_prefixed(folder, NULL, arena, out, err);
}

ss_status ss_folder_list_prefixed(const char *folder, const char *prefix, ss_arena *arena, ss_paths *out, ss_error *err)
{
    DIR *stream = opendir(folder);
    if (!stream)
        return ss_fail_errno(err, "cannot open");
    size_t first = out->count;
    bool complete = true;
    for (struct dirent *entry = readdir(stream); entry && complete; entry = readdir(stream)) {
        if (!is_listed(entry->d_name, prefix))
            continue;
        const char *path = ss_arena_printf(arena, "%s/%s", folder, entry->d_name);
        complete = path && ss_vec_push(out, path);
    }
    closedir(stream);
    if (out->count > first)
        qsort((void *)(out->items + first), out->count - first, sizeof *out->items, compare_naturally);
    return complete ? SS_OK : ss_fail_nomem(err);
}

ss_folder_facts ss_folder_measure(const char *path)
{
    ss_folder_facts sum = {0};
    ss_arena arena = {0};
    ss_paths entries = {0};
    ss_folder_list(path, &arena, &entries, NULL);
    for (size_t i = 0; i < entries.count; i++) {
        struct stat facts;
        if (lstat(entries.items[i], &facts) != 0)
            continue;
        if (S_ISDIR(facts.st_mode))
            ss_folder_list(entries.items[i], &arena, &entries, NULL);
        if (S_ISREG(facts.st_mode)) {
            sum.bytes += facts.st_size;
            sum.changed = SS_MAX(sum.changed, facts.st_mtim.tv_sec * INT64_C(1000000000) + facts.st_mtim.tv_nsec);
        }
    }
    ss_vec_release(&entries);
    ss_arena_release(&arena);
    return sum;
}

const char *ss_path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *ss_scratch_folder(void)
{
    const char *chosen = getenv("TMPDIR");
    if (chosen && *chosen)
        return chosen;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

int ss_scratch_open(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/stepscope-XXXXXX", ss_scratch_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}
