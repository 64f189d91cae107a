/* interface.h - the binary interface between Ascend's mstx library and a tool that attaches to it. */
#ifndef SS_PROBES_MSTX_INTERFACE_H
#define SS_PROBES_MSTX_INTERFACE_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct ss_mstx_extent {
    uint32_t device;
    const void *address;
    uint64_t bytes;
} ss_mstx_extent;

/* torch_npu builds these two structs on its stack, and does not initialise the fields named `unset_`. */
typedef struct ss_mstx_heap {
    int unset_usage, unset_type;
    const ss_mstx_extent *extent;
} ss_mstx_heap;

typedef struct ss_mstx_regions {
    const void *unset_heap;
    int unset_type;
    size_t count;
    const ss_mstx_extent *extents;
    const void **unset_handles; /* other callers have the tool store a handle for each region here */
} ss_mstx_regions;

enum { SS_MSTX_BY_ADDRESS, SS_MSTX_BY_HANDLE };

typedef struct ss_mstx_reference {
    int kind;
    const void *address; /* or handle */
} ss_mstx_reference;

typedef struct ss_mstx_references {
    size_t count;
    const ss_mstx_reference *items;
} ss_mstx_references;

/* What a tool provides, in the order of mstx's three tables: core, domains and memory. */
typedef struct ss_mstx_tool {
    void (*mark)(const char *message, void *stream);
    uint64_t (*begin_range)(const char *message, void *stream);
    void (*end_range)(uint64_t id);
    void (*get_tool_id)(uint64_t *id);

    void *(*create_domain)(const char *name);
    void (*destroy_domain)(void *domain);
    void (*mark_in)(void *domain, const char *message, void *stream);
    uint64_t (*begin_range_in)(void *domain, const char *message, void *stream);
    void (*end_range_in)(void *domain, uint64_t id);

    const void *(*register_heap)(void *domain, const ss_mstx_heap *heap);
    void (*unregister_heap)(void *domain, const void *heap);
    void (*register_regions)(void *domain, const ss_mstx_regions *regions);
    void (*unregister_regions)(void *domain, const ss_mstx_references *references);
    void (*assign_permissions)(void *domain, const void *permissions);
} ss_mstx_tool;

typedef void (*ss_mstx_function)(void);

/* Modules and the slots of their tables are numbered from 1. */
enum { SS_MSTX_MODULES = 3, SS_MSTX_MOST_SLOTS = 5 };

typedef union ss_mstx_slots {
    ss_mstx_tool tool;
    ss_mstx_function functions[sizeof(ss_mstx_tool) / sizeof(ss_mstx_function)];
} ss_mstx_slots;

/* The index in `functions` of a module's first slot. Its slots end where the next module's begin. */
static inline unsigned ss_mstx_first_slot(int module)
{
    static const unsigned first[] = {0, 0, 4, 9, 14};
    return first[module];
}

/* Gives a module's table, whose entries point at the places where a tool stores its functions. 0 is success. */
typedef int (*ss_mstx_get_table)(int module, ss_mstx_function ***table, unsigned *size);

/* mstx finds this in the library named by MSTX_INJECTION_PATH. Each library that uses mstx calls it once. */
SS_API int InitInjectionMstx(ss_mstx_get_table get_table); // NOLINT(readability-identifier-naming)

#endif
