#include "probes/torch/memory.h"

#include "probes/got.h"
#include "record/events/blocks.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

typedef void *(*map_function)(void *, size_t, int, int, int, off_t);
/* The last argument is a c10::Device: two bytes, passed in a register. */
typedef void (*report_function)(void *, int64_t, size_t, size_t, uint16_t);

static ss_function real_mmap;
static ss_function real_munmap;
static ss_function real_report;

/* PyTorch maps other things too. Only a mapping that it goes on to report to its profiler is a storage. */
static _Thread_local struct {
    const void *address;
    ss_origin origin;
} latest_mapping;

static void *noted_mmap(void *wanted, size_t bytes, int protection, int flags, int descriptor, off_t offset)
{
    void *address = ((map_function)real_mmap)(wanted, bytes, protection, flags, descriptor, offset);
    int saved = errno;
    struct statfs facts;
    bool shared = flags & MAP_SHARED && fstatfs(descriptor, &facts) == 0 && facts.f_type == TMPFS_MAGIC;
    latest_mapping.address = address;
    latest_mapping.origin = shared ? SS_ORIGIN_SHARED : SS_ORIGIN_MAPPED;
    errno = saved;
    return address;
}

static void recorded_report(void *address, int64_t bytes, size_t allocated, size_t reserved, uint16_t device)
{
    if (address && bytes > 0 && address == latest_mapping.address) {
        latest_mapping.address = NULL;
        ss_record_alloc(&(ss_block_fact){
            .address = (uintptr_t)address, .bytes = bytes, .reserved = -1, .origin = latest_mapping.origin});
    }
    ((report_function)real_report)(address, bytes, allocated, reserved, device);
}

/* PyTorch tells its profiler of a release only after munmap(). By then another thread may have the address, so record
 * it here. */
static int recorded_munmap(void *address, size_t bytes)
{
    ss_record_free(&(ss_block_fact){.address = (uintptr_t)address, .reserved = -1});
    return ((int (*)(void *, size_t))real_munmap)(address, bytes);
}

ss_status ss_probe_mapped_storages(ss_error *err)
{
    const char *library = "libtorch_cpu.so";
    SS_TRY(ss_got_redirect(library, "munmap", (ss_function)recorded_munmap, &real_munmap, err));
    /* These are one function on a 64-bit system, and a build may call it by either name. */
    ss_status plain = ss_got_redirect(library, "mmap", (ss_function)noted_mmap, &real_mmap, err);
    ss_status large = ss_got_redirect(library, "mmap64", (ss_function)noted_mmap, &real_mmap, err);
    if (plain != SS_OK && large != SS_OK)
        return large;
    return ss_got_redirect(library, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
                           (ss_function)recorded_report, &real_report, err);
}
