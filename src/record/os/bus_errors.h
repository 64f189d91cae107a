/* bus_errors.h - keeps the job alive when a mapped file of ours loses its pages.
 *
 * The kernel sends SIGBUS for a store into a file that was truncated, or deleted from another NFS client, or that a
 * copy-on-write disk has no room for. Our handler puts zeroed memory in the page's place. Any other SIGBUS goes to the
 * action that the job had set. */
#ifndef SS_RECORD_OS_BUS_ERRORS_H
#define SS_RECORD_OS_BUS_ERRORS_H

#include <stdbool.h>
#include <stddef.h>

/* One thread at a time may call these two. */
void ss_guard_mapping(void *start, size_t size);
void ss_unguard_mapping(const void *start);
bool ss_mapping_lost_pages(const void *start);
/* faulthandler and DataLoader workers set handlers of their own. This puts ours in front of them again. */
void ss_renew_bus_handler(void);

#endif
