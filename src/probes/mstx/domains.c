#include "probes/mstx/tool.h"

#include "base/vec.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMED = 256, NAME_SIZE = 1024 }; /* CANN takes no longer name */

typedef struct own_domain {
    const char *name; /* for a tool that comes later */
    ss_mstx_domain_kind kind;
    void *_Atomic other;
} own_domain;

static own_domain allocators[] = {{"ptaCaching", SS_MSTX_POOL},
                                  {"msleaks", SS_MSTX_POOL},
                                  {"mindsporeMemPool", SS_MSTX_POOL},
                                  {"ptaWorkspace", SS_MSTX_WORKSPACE},
                                  {"atb", SS_MSTX_ATB}};
/* The last entry has no name. It is shared by all domains that did not fit. */
static own_domain named[MOST_NAMED + 1];

static bool is_among(const void *domain, const own_domain *table, size_t count)
{
    return (uintptr_t)domain - (uintptr_t)table < count * sizeof *table;
}

static bool is_own(const void *domain)
{
    return is_among(domain, allocators, SS_COUNT(allocators)) || is_among(domain, named, SS_COUNT(named));
}

static own_domain *keep_name(const char *name)
{
    own_domain *found = NULL;
    own_domain *unused = NULL;
    ss_mstx_lock();
    for (own_domain *each = named; !found && each < named + MOST_NAMED; each++) {
        if (!each->name && !unused)
            unused = each;
        if (each->name && strcmp(each->name, name) == 0)
            found = each;
    }
    if (!found && unused && strlen(name) < NAME_SIZE && (unused->name = strdup(name)))
        found = unused;
    ss_mstx_unlock();
    return found ? found : &named[MOST_NAMED];
}

void *ss_mstx_create_domain(const char *name)
{
    if (!name)
        return NULL;
    /* torch_npu asks for these at each allocation, under its allocator's lock. */
    for (own_domain *each = allocators; each < allocators + SS_COUNT(allocators); each++)
        if (strcmp(name, each->name) == 0)
            return each;
    ss_mstx_find_other_tool();
    const ss_mstx_tool *other = ss_mstx_other_tool();
    void *theirs = other->create_domain ? other->create_domain(name) : NULL;
    return theirs ? theirs : keep_name(name);
}

void ss_mstx_destroy_domain(void *domain)
{
    void *theirs = is_own(domain) ? atomic_exchange(&((own_domain *)domain)->other, NULL) : domain;
    if (is_among(domain, named, MOST_NAMED)) {
        ss_mstx_lock();
        free((char *)((own_domain *)domain)->name);
        ((own_domain *)domain)->name = NULL;
        ss_mstx_unlock();
    }
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (theirs && other->destroy_domain)
        other->destroy_domain(theirs);
}

ss_mstx_domain_kind ss_mstx_kind_of(const void *domain)
{
    return is_own(domain) ? ((const own_domain *)domain)->kind : SS_MSTX_UNKNOWN;
}

void *ss_mstx_other_domain(void *domain)
{
    if (!is_own(domain))
        return domain;
    own_domain *own = domain;
    const ss_mstx_tool *other = ss_mstx_other_tool();
    if (own->other || !other->create_domain)
        return own->other;
    char name[NAME_SIZE];
    ss_mstx_lock();
    bool has_name = own->name && memccpy(name, own->name, 0, sizeof name);
    ss_mstx_unlock();
    if (has_name)
        own->other = other->create_domain(name);
    return own->other;
}
