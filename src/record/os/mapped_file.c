#include "record/os/mapped_file.h"

#include "base/file.h"
#include "capture/framing.h"
#include "record/os/bus_errors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum { GRAIN = 64 * 1024 }; /* a whole number of pages on every system */

static ss_status check_file_size(const char *path, size_t size, ss_error *err)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY && size > limit.rlim_cur)
        return ss_fail(err, SS_ERR_IO, "%s would pass the limit on file size (ulimit -f)", path);
    return SS_OK;
}

ss_status ss_store_bytes(const char *path, int flags, size_t offset, const void *bytes, size_t length, ss_error *err)
{
    SS_TRY(check_file_size(path, offset + length, err));
    int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
    bool written = descriptor >= 0 && lseek(descriptor, (off_t)offset, SEEK_SET) >= 0 &&
                   ss_file_write_all(descriptor, bytes, length);
    ss_status status = written ? SS_OK : ss_fail_errno(err, "cannot write %s", path);
    if (descriptor >= 0 && close(descriptor) != 0 && written)
        status = ss_fail_errno(err, "cannot write %s", path);
    return status;
}

static bool map_more(ss_mapped_file *file, int descriptor, size_t added)
{
    uint8_t *at = file->bytes + (file->size - file->start);
    int access = PROT_READ | PROT_WRITE;
    if (!file->is_private) {
        if (mmap(at, added, access, MAP_SHARED | MAP_FIXED, descriptor, (off_t)file->size) != MAP_FAILED) {
            madvise(at, added, MADV_POPULATE_WRITE); /* far cheaper than a fault for each page, where Linux has it */
            return true;
        }
        if (file->size || errno == ENOMEM)
            return false;
        file->is_private = true;
    }
    return mmap(at, added, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static ss_status extend(ss_mapped_file *file, int descriptor, size_t size, ss_error *err)
{
    size_t added = size - file->size;
    do
        errno = posix_fallocate(descriptor, (off_t)file->size, (off_t)added);
    while (errno == EINTR);
    if (errno)
        return ss_fail_errno(err, "cannot write %s", file->path);
    if (!map_more(file, descriptor, added))
        return ss_fail_errno(err, "cannot map %s", file->path);
    file->size = size;
    return SS_OK;
}

static ss_status open_and_extend(ss_mapped_file *file, int flags, size_t size, ss_error *err)
{
    size = (size + GRAIN - 1) / GRAIN * GRAIN;
    if (size - file->start > file->limit)
        return ss_fail(err, SS_ERR_LIMIT, "%s has reached its limit of %zu MiB", file->path, file->limit >> 20);
    SS_TRY(check_file_size(file->path, size, err));
    int descriptor = open(file->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
    if (descriptor < 0)
        return ss_fail_errno(err, "cannot write %s", file->path);
    ss_status status = extend(file, descriptor, size, err);
    close(descriptor);
    return status;
}

ss_status ss_mapped_file_create(ss_mapped_file *file, const char *folder, const char *name, size_t limit, ss_error *err)
{
    *file = (ss_mapped_file){.limit = limit};
    if (asprintf(&file->path, "%s/%s", folder, name) < 0) {
        file->path = NULL;
        return ss_fail_nomem(err);
    }
    void *addresses = mmap(NULL, limit, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (addresses == MAP_FAILED)
        return ss_fail_nomem(err);
    file->bytes = addresses;
    ss_guard_mapping(addresses, limit);
    SS_TRY(open_and_extend(file, O_CREAT | O_EXCL, 1, err));
    ss_file_header header = ss_file_header_current();
    memcpy(file->bytes, &header, sizeof header);
    return file->is_private ? ss_store_bytes(file->path, 0, 0, &header, sizeof header, err) : SS_OK;
}

SS_HOT ss_status ss_mapped_file_grow(ss_mapped_file *file, size_t size, ss_error *err)
{
    return size <= file->size ? SS_OK : open_and_extend(file, 0, size, err);
}

ss_status ss_mapped_file_slide(ss_mapped_file *file, size_t offset, size_t size, ss_error *err)
{
    size_t shown = file->size - file->start;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    file->start = file->size = offset / GRAIN * GRAIN;
    if (shown && mmap(file->bytes, shown, PROT_NONE, flags, -1, 0) == MAP_FAILED)
        return ss_fail_nomem(err);
    return ss_mapped_file_grow(file, size, err);
}

void ss_mapped_file_trim(ss_mapped_file *file, size_t length)
{
    /* Left untrimmed, the file still reads right. */
    if (file->path && (length ? truncate(file->path, (off_t)length) : unlink(file->path)) == 0)
        file->size = length;
}

void ss_mapped_file_unmap(const ss_mapped_file *file)
{
    if (!file->bytes)
        return;
    ss_unguard_mapping(file->bytes);
    munmap(file->bytes, file->limit);
}

void ss_mapped_file_release(ss_mapped_file *file)
{
    ss_mapped_file_unmap(file);
    free(file->path);
    *file = (ss_mapped_file){0};
}
