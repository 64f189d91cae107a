/* domains.h - the handles of mstx domains.
 *
 * The program gets the other tool's handle when there is one, so we keep nothing. It gets one of ours for an
 * allocator's domain, and while no other tool takes the name. */
#ifndef SS_PROBES_MSTX_DOMAINS_H
#define SS_PROBES_MSTX_DOMAINS_H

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

#endif
