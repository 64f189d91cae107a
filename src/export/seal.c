/* Several formats have no room for a signature, so the seal is a hash of the file's size and modification time.
 * It is stored twice: in the last digits of that time, and in an extended attribute. Lustre drops the first, and NFS 3
 * lacks the second. */
#include "export/output.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ATTRIBUTE "user.stepscope"

enum { SEAL_RANGE = 10000000, EDGE_BYTES = 4096 };

/* Never 0, because a time from a coarse clock ends in zeros. */
static long seal_of(const struct stat *facts)
{
    uint64_t mixed = ((uint64_t)facts->st_size * 0x9e3779b97f4a7c15U + (uint64_t)facts->st_mtime) * 0xd6e8feb86659fd93U;
    return (long)((mixed >> 32) % (SEAL_RANGE - 1)) + 1;
}

/* An edit in place keeps the attribute, so it includes the nanoseconds, which the edit changes. */
static int64_t attribute_of(const struct stat *facts)
{
    return (int64_t)seal_of(facts) << 32 | facts->st_mtim.tv_nsec;
}

void ss_seal(int descriptor)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return;
    facts.st_mtim.tv_nsec += seal_of(&facts) - facts.st_mtim.tv_nsec % SEAL_RANGE;
    futimens(descriptor, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, facts.st_mtim});
    if (fstat(descriptor, &facts) == 0)
        fsetxattr(descriptor, ATTRIBUTE, &(int64_t){attribute_of(&facts)}, sizeof(int64_t), 0);
}

static bool is_sealed(int descriptor, const struct stat *facts)
{
    int64_t stored;
    return facts->st_mtim.tv_nsec % SEAL_RANGE == seal_of(facts) ||
           (fgetxattr(descriptor, ATTRIBUTE, &stored, sizeof stored) == sizeof stored && stored == attribute_of(facts));
}

static bool holds_at(int descriptor, off_t offset, const char *words)
{
    char bytes[EDGE_BYTES];
    ssize_t length = pread(descriptor, bytes, sizeof bytes, offset < 0 ? 0 : offset);
    return length > 0 && memmem(bytes, (size_t)length, words, strlen(words));
}

/* A report and a Chrome trace name stepscope in their text, so even a copy of one is recognised. */
static bool is_signed(int descriptor, off_t size)
{
    return holds_at(descriptor, 0, "\n<title>stepscope report</title>\n<link rel=\"icon\"") ||
           holds_at(descriptor, size - EDGE_BYTES, "\n\"stepscope\": {\"version\": \"");
}

bool ss_is_own_output(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    struct stat facts;
    bool is_ours = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode) &&
                   (is_sealed(descriptor, &facts) || is_signed(descriptor, facts.st_size));
    close(descriptor);
    return is_ours;
}
