#include "capture/location.h"

#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

ss_name_template ss_unique_name_template(void)
{
    struct utsname system = {0};
    uname(&system);
    for (char *at = system.nodename; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    ss_name_template name;
    snprintf(name.text, sizeof name.text, "%s-%d-XXXXXX", system.nodename, (int)getpid());
    return name;
}

static ss_status create_captures_folder(ss_error *err)
{
    SS_TRY(ss_folder_create(SS_CAPTURES_FOLDER, 0777, err));
    /* The folder is usually inside the user's repository. */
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

/* `latest` is ours only if it is a link to a folder, or a dangling link. Otherwise another name is used. */
static const char *latest_link(void)
{
    static const char usual[] = SS_CAPTURES_FOLDER "/latest";
    struct stat facts;
    bool is_taken =
        lstat(usual, &facts) == 0 && (!S_ISLNK(facts.st_mode) || (stat(usual, &facts) == 0 && !S_ISDIR(facts.st_mode)));
    return is_taken ? SS_CAPTURES_FOLDER "/.stepscope-latest" : usual;
}

void ss_set_latest_capture(const char *path)
{
    char absolute[PATH_MAX];
    char folder[PATH_MAX];
    char temporary[64];
    snprintf(temporary, sizeof temporary, SS_CAPTURES_FOLDER "/.latest-%d", (int)getpid());
    if (!realpath(path, absolute) || create_captures_folder(NULL) != SS_OK || !realpath(SS_CAPTURES_FOLDER, folder))
        return;
    size_t length = strlen(folder);
    bool is_inside = strncmp(absolute, folder, length) == 0 && absolute[length] == '/';
    if (symlink(is_inside ? absolute + length + 1 : absolute, temporary) == 0 && rename(temporary, latest_link()) != 0)
        unlink(temporary);
}

void ss_move_latest_capture(const char *path)
{
    struct stat link;
    if (lstat(latest_link(), &link) == 0)
        ss_set_latest_capture(path);
}

void ss_forget_latest_capture(void)
{
    unlink(latest_link());
}

ss_status ss_latest_capture(char *path, size_t size, ss_error *err)
{
    snprintf(path, size, "%s", latest_link());
    if (ss_is_folder(path))
        return SS_OK;
    struct stat link;
    if (lstat(path, &link) == 0)
        return ss_fail(err, SS_ERR_IO, "the latest capture made from this folder has been removed; give a path");
    return ss_fail(err, SS_ERR_IO, "no capture was made from this folder; give a path, or start with stepscope run");
}
