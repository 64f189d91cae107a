/* Preloaded, it gives files in any folder named "capture" the faults of a file system that a test cannot mount.
 * BAD_DISK_ERRNO: writing fails with this error. BAD_DISK_HANGS: writing waits for as long as this is 1.
 * BAD_DISK_NO_MAPS: shared mappings are refused. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fault(const char *variable, int descriptor)
{
    const char *value = getenv(variable);
    if (!value)
        return 0;
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/capture/") ? atoi(value) : 0;
}

ssize_t write(int descriptor, const void *bytes, size_t length)
{
    while (fault("BAD_DISK_HANGS", descriptor))
        usleep(1000);
    int error = fault("BAD_DISK_ERRNO", descriptor);
    if (!error)
        return syscall(SYS_write, descriptor, bytes, length);
    errno = error;
    return -1;
}

int posix_fallocate(int descriptor, off_t offset, off_t length)
{
    int (*next)(int, off_t, off_t) = dlsym(RTLD_NEXT, "posix_fallocate");
    int error = fault("BAD_DISK_ERRNO", descriptor);
    return error ? error : next(descriptor, offset, length);
}

void *mmap(void *address, size_t length, int access, int flags, int descriptor, off_t offset)
{
    if (!(flags & MAP_SHARED) || !fault("BAD_DISK_NO_MAPS", descriptor))
        return (void *)syscall(SYS_mmap, address, length, access, flags, descriptor, offset);
    errno = ENODEV;
    return MAP_FAILED;
}
