/* seal.h - tells the files that stepscope wrote from the user's own, in any format. Editing a file breaks its seal. */
#ifndef SS_EXPORT_SEAL_H
#define SS_EXPORT_SEAL_H

#include <stdbool.h>

/* Call it after the last write. It does what the file system allows. */
void ss_seal(int descriptor);
bool ss_is_own_output(const char *path);

#endif
