/* installation.h - finds what was installed beside this program. */
#ifndef SS_LAUNCH_INSTALLATION_H
#define SS_LAUNCH_INSTALLATION_H

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>

/* The folder of the start-up hook, for PYTHONPATH. */
ss_status ss_find_boot_folder(char path[PATH_MAX], ss_error *err);
/* A file of the stepscope Python package, such as the recorder. */
bool ss_find_package_file(const char *name, char path[PATH_MAX]);
/* The Python of this program's environment, whether or not that is activated; otherwise one to look for on PATH. */
const char *ss_find_python(char path[PATH_MAX]);

#endif
