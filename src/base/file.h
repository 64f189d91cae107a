/* file.h - whole files and folders. Error messages leave the path to the caller unless they say otherwise. */
#ifndef SS_BASE_FILE_H
#define SS_BASE_FILE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vec.h"

typedef SS_VEC(const char *) ss_paths;

/* Appends at most `limit` bytes of a regular file to `out`. */
ss_status ss_file_read(const char *path, size_t limit, ss_buffer *out, ss_error *err);
/* False, with errno set, unless every byte was written. */
bool ss_file_write_all(int descriptor, const void *bytes, size_t length);
bool ss_is_folder(const char *path);
/* Creates the folder and its missing parents. The last one gets `mode`. The message names the path. */
ss_status ss_folder_create(const char *path, unsigned mode, ss_error *err);

typedef struct ss_folder_facts {
    int64_t bytes;   /* of its files, at any depth */
    int64_t changed; /* when the latest was written, in nanoseconds since 1970 */
} ss_folder_facts;

/* Links and hidden entries are not counted. */
ss_folder_facts ss_folder_measure(const char *path);
/* With all that it holds. Links are removed, never followed. The message names the path. */
ss_status ss_folder_remove(const char *path, ss_error *err);
/* Appends "folder/entry" for each entry that does not start with a dot, in natural order (2 before 10). */
ss_status ss_folder_list(const char *folder, ss_arena *arena, ss_paths *out, ss_error *err);
/* The same for those that start with `prefix`, hidden or not. */
ss_status ss_folder_list_prefixed(const char *folder, const char *prefix, ss_arena *arena, ss_paths *out,
                                  ss_error *err);
/* Where work that does not fit in memory goes: $TMPDIR, or else not /tmp, which is often memory itself. */
const char *ss_scratch_folder(void);
/* A new file there that has no name. Negative, with errno set, on failure. */
int ss_scratch_open(void);
/* The part after the last slash. */
const char *ss_path_base(const char *path);

#endif
