#include "probes/torch/cpu_allocator.h"

#include "probes/got.h"
#include "record/cpu_blocks.h"

static ss_function real_alloc SS_HOT_DATA;
static ss_function real_free SS_HOT_DATA;

/* A failed allocation throws, and this runs as the exception passes through. It needs -fexceptions. */
static void report_if_unmet(const size_t *bytes)
{
    if (SS_UNLIKELY(*bytes) && *bytes <= INT64_MAX)
        ss_record_oom(&(ss_block_fact){.bytes = (int64_t)*bytes, .reserved = -1});
}

static SS_HOT void *recorded_alloc(size_t bytes)
{
    __attribute__((cleanup(report_if_unmet))) size_t unmet = bytes;
    void *address = ((void *(*)(size_t))real_alloc)(unmet);
    unmet = 0; // NOLINT(clang-analyzer-deadcode.DeadStores): the cleanup reads it
    if (SS_LIKELY(address))
        ss_record_cpu_alloc(address, bytes);
    return address;
}

static SS_HOT void recorded_free(void *address)
{
    if (SS_LIKELY(address))
        ss_record_cpu_free(address);
    ((void (*)(void *))real_free)(address);
}

ss_status ss_probe_cpu_allocator(ss_error *err)
{
    /* Frees first: allocations alone would look like a leak. */
    SS_TRY(ss_got_redirect("libc10.so", "_ZN3c108free_cpuEPv", (ss_function)recorded_free, &real_free, err));
    return ss_got_redirect("libc10.so", "_ZN3c109alloc_cpuEm", (ss_function)recorded_alloc, &real_alloc, err);
}
