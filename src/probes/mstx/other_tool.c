#include "probes/mstx/tool.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define ENTRY_POINT "InitInjectionMstx"

static const ss_mstx_tool no_tool;
static ss_mstx_slots slots;
static const ss_mstx_tool *_Atomic other = &no_tool;
static atomic_bool was_found;

const ss_mstx_tool *ss_mstx_other_tool(void)
{
    return other;
}

static int get_own_table(int module, ss_mstx_function ***table, unsigned *size)
{
    static ss_mstx_function *tables[SS_MSTX_MODULES][SS_MSTX_MOST_SLOTS + 2]; /* each begins and ends with NULL */
    if (module < 1 || module > SS_MSTX_MODULES || !table || !size)
        return 1;
    *table = tables[module - 1];
    *size = 1;
    for (unsigned index = ss_mstx_first_slot(module); index < ss_mstx_first_slot(module + 1); index++)
        (*table)[(*size)++] = &slots.functions[index];
    return 0;
}

/* The handle of the loaded library that holds the address, to be closed; NULL for the program itself. */
static void *open_library_of(const void *address, int flags)
{
    Dl_info place;
    return dladdr(address, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD | flags) : NULL;
}

static void attach(void *entry_point)
{
    /* The tool may make a mark as it starts, which leads back here. An error-checking mutex then fails and does not
     * deadlock. */
    static pthread_mutex_t attaching = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    (void)open_library_of(entry_point, RTLD_NODELETE); /* its functions must outlast the program's dlclose */
    if (pthread_mutex_lock(&attaching) != 0)
        return;
    if (!was_found && ((__typeof__(&InitInjectionMstx))entry_point)(get_own_table) == 0)
        other = &slots.tool;
    was_found = true;
    pthread_mutex_unlock(&attaching);
}

/* Closes the handle. */
static void search(void *library)
{
    if (!library)
        return;
    void *entry_point = was_found ? NULL : dlsym(library, ENTRY_POINT);
    if (entry_point == (void *)InitInjectionMstx) /* the program is linked with us */
        entry_point = dlsym(RTLD_NEXT, ENTRY_POINT);
    if (entry_point)
        attach(entry_point);
    dlclose(library);
}

void ss_mstx_find_other_tool_for(ss_mstx_get_table get_table)
{
    search(dlopen(NULL, RTLD_LAZY));
    search(open_library_of((void *)get_table, 0));
    (void)dlerror(); /* the program must not take our failures for its own */
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

void ss_mstx_find_other_tool(void)
{
    static _Atomic unsigned long long loads_searched;
    unsigned long long loads = 0;
    if (was_found || !dl_iterate_phdr(count_loads, &loads) || loads == loads_searched)
        return;
    search(dlopen(NULL, RTLD_LAZY));
    (void)dlerror();
    loads_searched = loads;
}
