/* tool.h - what the files of the mstx tool share. tool.c has the functions that mstx calls. */
#ifndef SS_PROBES_MSTX_TOOL_H
#define SS_PROBES_MSTX_TOOL_H

#include "probes/mstx/interface.h"

/* lock.c. Guards the tool's tables. It is never held during a call to the recorder or to another tool. */
void ss_mstx_lock(void);
void ss_mstx_unlock(void);

/* other_tool.c. mstx attaches only one tool. So we attach the one that it would have chosen, such as CANN's profiling
 * library, to tables of our own, and pass every call on to it. */

/* Looks where mstx would: among the global symbols, and in the dependencies of the library that holds `get_table`. */
void ss_mstx_find_other_tool_for(ss_mstx_get_table get_table);
/* Looks again if a library has been loaded since. That waits for the loader, so do not call it under an allocator's
 * lock. */
void ss_mstx_find_other_tool(void);
/* Never NULL. A function that the tool lacks is NULL, and all are NULL while there is no other tool. */
const ss_mstx_tool *ss_mstx_other_tool(void);

/* domains.c. The program gets the other tool's handle for a domain when there is one, so we store nothing. It gets one
 * of ours for an allocator's domain, and for a name that no other tool takes. */

typedef enum ss_mstx_domain_kind {
    SS_MSTX_UNKNOWN,
    SS_MSTX_POOL,      /* a framework's allocator, which states its reserved total as a heap before each change */
    SS_MSTX_WORKSPACE, /* kernel workspaces, which the framework's own totals leave out */
    SS_MSTX_ATB,       /* parts of blocks that a pool has counted already */
} ss_mstx_domain_kind;

void *ss_mstx_create_domain(const char *name);
void ss_mstx_destroy_domain(void *domain);
ss_mstx_domain_kind ss_mstx_kind_of(const void *domain);
/* The other tool's handle for it, which is created if need be. NULL when that tool has none. */
void *ss_mstx_other_domain(void *domain);

/* marks.c. These record a call and pass it on. A NULL domain is the default one. */
void ss_mstx_mark(void *domain, const char *message, void *stream);
uint64_t ss_mstx_begin_range(void *domain, const char *message, void *stream);
void ss_mstx_end_range(void *domain, uint64_t id);

/* memory.c. These record the blocks that an allocator reports, and run under that allocator's lock. */
void ss_mstx_record_heap(ss_mstx_domain_kind kind, const ss_mstx_extent *heap);
void ss_mstx_record_region(ss_mstx_domain_kind kind, const ss_mstx_extent *region);
void ss_mstx_record_release(ss_mstx_domain_kind kind, const ss_mstx_reference *region);

#endif
