#include "export/output.h"

#include "base/file.h"
#include "base/names.h"
#include "export/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { GZIP_WINDOW = 15 + 16, GZIP_MEMORY = 8, GZIP_LEVEL = 2, NAME_ATTEMPTS = 100 };

static int create_temporary(ss_output *output)
{
    int folder_length = (int)(ss_path_base(output->target) - output->target);
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        int length = snprintf(output->temporary, sizeof output->temporary, "%.*s.stepscope-%d-%d.tmp", folder_length,
                              output->target, (int)getpid(), attempt);
        if ((size_t)length >= sizeof output->temporary) {
            errno = ENAMETOOLONG;
            break;
        }
        int descriptor = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0)
            return descriptor;
        if (errno != EEXIST)
            break;
    }
    output->temporary[0] = '\0';
    return -1;
}

bool ss_output_is_stdout(const char *name)
{
    return strcmp(name, "-") == 0 || strcmp(name, "/dev/stdout") == 0;
}

static int open_target(ss_output *output)
{
    if (ss_output_is_stdout(output->name))
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    struct stat facts;
    if (stat(output->name, &facts) != 0) {
        if (errno != ENOENT || !*ss_path_base(output->name))
            return -1;
        snprintf(output->target, sizeof output->target, "%s", output->name);
        return create_temporary(output);
    }
    if (!S_ISREG(facts.st_mode))
        return open(output->name, O_WRONLY | O_CLOEXEC);
    if (!realpath(output->name, output->target) || access(output->target, W_OK) != 0)
        return -1;
    int descriptor = create_temporary(output);
    if (descriptor >= 0)
        fchmod(descriptor, facts.st_mode & 0777); /* a private file stays private */
    return descriptor;
}

ss_status ss_output_open(ss_output *output, const char *name, ss_error *err)
{
    *output = (ss_output){.name = name};
    output->descriptor = open_target(output);
    if (output->descriptor < 0)
        return ss_fail_errno(err, "cannot write %s", name);
    if (!ss_ends_with(name, ".gz"))
        return SS_OK;
    output->gzip = calloc(1, sizeof *output->gzip);
    if (output->gzip &&
        deflateInit2(output->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY, Z_DEFAULT_STRATEGY) == Z_OK)
        return SS_OK;
    ss_output_discard(output);
    return ss_fail_nomem(err);
}

static void write_bytes(ss_output *output, const void *bytes, size_t length)
{
    if (!output->failure && !ss_file_write_all(output->descriptor, bytes, length))
        output->failure = errno ? errno : EIO;
}

static void compress_pending(ss_output *output, int flush)
{
    uint8_t packed[32 * 1024];
    output->gzip->next_in = output->pending.bytes;
    output->gzip->avail_in = (uInt)output->pending.length;
    do {
        output->gzip->next_out = packed;
        output->gzip->avail_out = sizeof packed;
        deflate(output->gzip, flush);
        write_bytes(output, packed, sizeof packed - output->gzip->avail_out);
    } while (!output->gzip->avail_out);
}

void ss_output_flush(ss_output *output)
{
    if (output->pending.failed && !output->failure)
        output->failure = ENOMEM;
    if (output->gzip)
        compress_pending(output, Z_NO_FLUSH);
    else
        write_bytes(output, output->pending.bytes, output->pending.length);
    output->pending.length = 0;
}

ss_status ss_output_commit(ss_output *output, ss_error *err)
{
    ss_output_flush(output);
    if (output->gzip)
        compress_pending(output, Z_FINISH);
    if (output->temporary[0])
        ss_seal(output->descriptor);
    if (close(output->descriptor) != 0 && !output->failure) /* where NFS reports a full disk */
        output->failure = errno;
    output->descriptor = -1;
    if (!output->failure && output->temporary[0]) {
        if (rename(output->temporary, output->target) == 0)
            output->temporary[0] = '\0';
        else
            output->failure = errno;
    }
    ss_output_discard(output);
    errno = output->failure;
    return output->failure ? ss_fail_errno(err, "cannot write %s", output->name) : SS_OK;
}

void ss_output_discard(ss_output *output)
{
    if (output->descriptor >= 0)
        close(output->descriptor);
    output->descriptor = -1;
    if (output->temporary[0])
        unlink(output->temporary);
    output->temporary[0] = '\0';
    if (output->gzip)
        deflateEnd(output->gzip);
    free(output->gzip);
    output->gzip = NULL;
    ss_buffer_release(&output->pending);
}
