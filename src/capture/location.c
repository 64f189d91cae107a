#include "capture/location.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LATEST SS_CAPTURES_FOLDER "/latest"

static ss_status create_captures_folder(ss_error *err)
{
    SS_TRY(ss_folder_create(SS_CAPTURES_FOLDER, 0777, err));
    /* It usually appears inside the user's repository. */
    int ignore = open(SS_CAPTURES_FOLDER "/.gitignore", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (ignore >= 0) {
        ss_file_write_all(ignore, "*\n", 2);
        close(ignore);
    }
    return SS_OK;
}

ss_status ss_new_capture(char *path, size_t size, ss_error *err)
{
    SS_TRY(create_captures_folder(err));
    time_t now = time(NULL);
    struct tm local;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    snprintf(path, size, SS_CAPTURES_FOLDER "/%s", stamp);
    for (int number = 2; mkdir(path, 0700) != 0; number++) {
        if (errno != EEXIST)
            return ss_fail_errno(err, "cannot create the folder %s", path);
        snprintf(path, size, SS_CAPTURES_FOLDER "/%s-%d", stamp, number);
    }
    return SS_OK;
}

void ss_set_latest_capture(const char *path)
{
    char absolute[PATH_MAX];
    char temporary[64];
    snprintf(temporary, sizeof temporary, SS_CAPTURES_FOLDER "/.latest-%d", (int)getpid());
    if (!realpath(path, absolute) || create_captures_folder(NULL) != SS_OK)
        return;
    bool is_inside = strncmp(path, SS_CAPTURES_FOLDER "/", sizeof SS_CAPTURES_FOLDER) == 0;
    if (symlink(is_inside ? path + sizeof SS_CAPTURES_FOLDER : absolute, temporary) == 0 &&
        rename(temporary, LATEST) != 0)
        unlink(temporary);
}

ss_status ss_latest_capture(char *path, size_t size, ss_error *err)
{
    snprintf(path, size, LATEST);
    if (ss_is_folder(path))
        return SS_OK;
    struct stat link;
    if (lstat(path, &link) == 0)
        return ss_fail(err, SS_ERR_IO, "the latest capture made from this folder has been removed; give a path");
    return ss_fail(err, SS_ERR_IO, "no capture was made from this folder; give a path, or start with stepscope run");
}
