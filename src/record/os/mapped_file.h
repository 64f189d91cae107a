/* mapped_file.h - a growing file written through memory, so that what is stored survives SIGKILL.
 *
 * The mapping never moves. No descriptor stays open: if the program closed it, we would write into whatever file took
 * its number. Space is allocated before it is mapped, so a full disk is an error and not a SIGBUS. Where the file
 * system cannot share a mapping, the memory is private, and the caller must write it out. */
#ifndef SS_RECORD_OS_MAPPED_FILE_H
#define SS_RECORD_OS_MAPPED_FILE_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ss_mapped_file {
    char *path;
    uint8_t *bytes;
    size_t start; /* the offset in the file that `bytes` shows */
    size_t size, limit;
    bool is_private;
} ss_mapped_file;

/* Creates the file with a header, and reserves addresses for `limit` bytes. */
ss_status ss_mapped_file_create(ss_mapped_file *file, const char *folder, const char *name, size_t limit,
                                ss_error *err);
/* Grows it to at least `size` bytes. */
ss_status ss_mapped_file_grow(ss_mapped_file *file, size_t size, ss_error *err);
/* Maps the file from about `offset` to its new `size`, and unmaps the rest. Write private memory out first, because its
 * contents are lost. */
ss_status ss_mapped_file_slide(ss_mapped_file *file, size_t offset, size_t size, ss_error *err);
/* Cuts the file to `length`, or removes it when that is 0. */
void ss_mapped_file_trim(ss_mapped_file *file, size_t length);
/* Accepts a zeroed one. */
void ss_mapped_file_release(ss_mapped_file *file);
/* Only the part of that which is safe in a forked child. */
void ss_mapped_file_unmap(const ss_mapped_file *file);

/* Opens the file with `flags` too, writes at `offset` and closes it. It fails rather than pass the process's limit on
 * file size, which the kernel answers with a fatal signal. */
ss_status ss_store_bytes(const char *path, int flags, size_t offset, const void *bytes, size_t length, ss_error *err);

#endif
