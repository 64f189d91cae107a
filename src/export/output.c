#include "export/output.h"

#include "base/file.h"
#include "base/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { NAME_ATTEMPTS = 100 };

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

int ss_output_stream(const char *name)
{
    if (strcmp(name, "-") == 0 || strcmp(name, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(name, "/dev/stderr") == 0)
        return STDERR_FILENO;
    const char *digits = ss_path_base(name);
    char *end;
    long number = strtol(digits, &end, 10);
    bool is_listed = ss_starts_with(name, "/dev/fd/") || ss_starts_with(name, "/proc/self/fd/");
    return is_listed && end > digits && !*end && number <= INT_MAX ? (int)number : -1;
}

static int open_target(ss_output *output)
{
    int stream = ss_output_stream(output->name);
    if (stream >= 0)
        return fcntl(stream, F_DUPFD_CLOEXEC, 0);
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
    if (ss_ends_with(name, ".gz") && !(output->gzip = gzdopen(fcntl(output->descriptor, F_DUPFD_CLOEXEC, 0), "wb2")))
        return ss_output_close(output, ss_fail_errno(err, "cannot write %s", name), err);
    return SS_OK;
}

/* Keeps the first failure. */
static void check(ss_output *output, bool succeeded)
{
    if (!succeeded && !output->failure)
        output->failure = errno ? errno : EIO;
}

void ss_output_flush(ss_output *output)
{
    ss_buffer *pending = &output->pending;
    if (pending->failed && !output->failure)
        output->failure = ENOMEM;
    if (!output->failure && pending->length)
        check(output, output->gzip ? gzwrite(output->gzip, pending->bytes, (unsigned)pending->length) > 0
                                   : ss_file_write_all(output->descriptor, pending->bytes, pending->length));
    pending->length = 0;
}

ss_status ss_output_close(ss_output *output, ss_status status, ss_error *err)
{
    if (status == SS_OK)
        ss_output_flush(output);
    ss_buffer_release(&output->pending);
    if (output->gzip)
        check(output, gzclose(output->gzip) == Z_OK);
    if (output->temporary[0])
        ss_seal(output->descriptor);
    check(output, close(output->descriptor) == 0); /* where NFS reports a full disk */
    if (output->temporary[0] && status == SS_OK && !output->failure)
        check(output, rename(output->temporary, output->target) == 0);
    if (output->temporary[0] && (status != SS_OK || output->failure))
        unlink(output->temporary);
    output->temporary[0] = '\0';
    errno = output->failure;
    return status == SS_OK && output->failure ? ss_fail_errno(err, "cannot write %s", output->name) : status;
}
