#include "probes/torch/memory.h"

#include "probes/got.h"
#include "record/events/cpu_blocks.h"

static _Alignas(64) struct {
    ss_function alloc, free;
} real SS_HOT_DATA;

/* A failed allocation throws, and this runs as the exception passes through. It needs -fexceptions. */
static void report_if_unmet(const size_t *bytes)
{
    if (SS_UNLIKELY(*bytes) && *bytes <= INT64_MAX)
        ss_record_oom(&(ss_block_fact){.bytes = (int64_t)*bytes, .reserved = -1});
}

static SS_HOT void *recorded_alloc(size_t bytes)
{
    __attribute__((cleanup(report_if_unmet))) size_t unmet = bytes;
    void *address = ((void *(*)(size_t))real.alloc)(unmet);
    unmet = 0; // NOLINT(clang-analyzer-deadcode.DeadStores): the cleanup reads it
    if (SS_LIKELY(address))
        ss_record_cpu_alloc(address, bytes);
    return address;
}

static SS_HOT void recorded_free(void *address)
{
    if (SS_LIKELY(address))
        ss_record_cpu_free(address);
    ((void (*)(void *))real.free)(address);
}

ss_status ss_probe_cpu_allocator(ss_error *err)
{
    /* Frees first: allocations alone would look like a leak. */
    SS_TRY(ss_got_redirect("libc10.so", "_ZN3c108free_cpuEPv", (ss_function)recorded_free, &real.free, err));
    return ss_got_redirect("libc10.so", "_ZN3c109alloc_cpuEm", (ss_function)recorded_alloc, &real.alloc, err);
}
