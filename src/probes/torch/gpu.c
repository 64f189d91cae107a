/* What PyTorch does on CUDA and ROCm devices. */
#include "probes/torch/memory.h"

#include "probes/got.h"
#include "record/events/blocks.h"
#include "record/events/ranges.h"

#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_FAILURE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

/* c10::Device. Its type is CUDA or HIP, which we treat alike. */
typedef struct torch_device {
    int8_t type, index;
} torch_device;

static ss_function real_report_usage;
static ss_function real_report_failure;

/* These two run under the device's allocator lock, so events for one address are recorded in their true order. */

static void report_usage(void *address, int64_t change, size_t allocated, size_t reserved, torch_device device)
{
    ss_block_fact fact = {(uintptr_t)address, change, (int64_t)reserved, ss_device_of(SS_DEVICE_CUDA, device.index)};
    if (change > 0)
        ss_record_alloc(&fact);
    else if (change < 0)
        ss_record_free(&fact);
    ((__typeof__(&report_usage))real_report_usage)(address, change, allocated, reserved, device);
}

static void report_failure(int64_t bytes, size_t allocated, size_t reserved, torch_device device)
{
    ss_record_oom(&(ss_block_fact){0, bytes, (int64_t)reserved, ss_device_of(SS_DEVICE_CUDA, device.index)});
    ((__typeof__(&report_failure))real_report_failure)(bytes, allocated, reserved, device);
}

static bool is_rocm(void)
{
    return ss_find_function("libc10_hip.so", REPORT_USAGE) != NULL;
}

static const char *allocator_library(void)
{
    return is_rocm() ? "libc10_hip.so" : "libc10_cuda.so";
}

ss_status ss_probe_gpu_allocator(ss_error *err)
{
    const char *library = allocator_library();
    SS_TRY(ss_got_redirect(library, REPORT_FAILURE, (ss_function)report_failure, &real_report_failure, err));
    return ss_got_redirect(library, REPORT_USAGE, (ss_function)report_usage, &real_report_usage, err);
}

typedef struct wait_call {
    const char *cuda_name, *hip_name;
    ss_function replacement, real;
    const char *name;
} wait_call;

static int wait_for_stream(void *stream);
static int wait_for_event(void *event);
static int wait_for_device(void);
static int wait_for_copy(void *to, const void *from, size_t bytes, int direction, void *stream);

enum { STREAM, EVENT, DEVICE, COPY };

static wait_call waits[] = {
    [STREAM] = {"cudaStreamSynchronize", "hipStreamSynchronize", (ss_function)wait_for_stream},
    [EVENT] = {"cudaEventSynchronize", "hipEventSynchronize", (ss_function)wait_for_event},
    [DEVICE] = {"cudaDeviceSynchronize", "hipDeviceSynchronize", (ss_function)wait_for_device},
    /* On ROCm this one call is how .item() and blocking copies wait. */
    [COPY] = {NULL, "hipMemcpyWithStream", (ss_function)wait_for_copy},
};

static uint64_t begin_wait(int kind)
{
    const char *name = waits[kind].name;
    return ss_record_range_begin(
        &(ss_range_fact){.name = name, .name_length = strlen(name), .category = SS_CATEGORY_RUNTIME});
}

static int end_wait(uint64_t range, int result)
{
    ss_record_range_end(range);
    return result;
}

static int wait_for_stream(void *stream)
{
    uint64_t range = begin_wait(STREAM);
    return end_wait(range, ((__typeof__(&wait_for_stream))waits[STREAM].real)(stream));
}

static int wait_for_event(void *event)
{
    uint64_t range = begin_wait(EVENT);
    return end_wait(range, ((__typeof__(&wait_for_event))waits[EVENT].real)(event));
}

static int wait_for_device(void)
{
    uint64_t range = begin_wait(DEVICE);
    return end_wait(range, ((__typeof__(&wait_for_device))waits[DEVICE].real)());
}

static int wait_for_copy(void *to, const void *from, size_t bytes, int direction, void *stream)
{
    uint64_t range = begin_wait(COPY);
    return end_wait(range, ((__typeof__(&wait_for_copy))waits[COPY].real)(to, from, bytes, direction, stream));
}

ss_status ss_probe_gpu_waits(ss_error *err)
{
    bool rocm = is_rocm();
    const char *const libraries[] = {allocator_library(), rocm ? "libtorch_hip.so" : "libtorch_cuda.so",
                                     "libtorch_python.so"};
    for (wait_call *call = waits; call < waits + SS_COUNT(waits); call++) {
        call->name = rocm ? call->hip_name : call->cuda_name;
        if (!call->name)
            continue;
        bool redirected = false;
        for (size_t i = 0; i < SS_COUNT(libraries); i++)
            redirected |= ss_got_redirect(libraries[i], call->name, call->replacement, &call->real, NULL) == SS_OK;
        if (!redirected)
            return ss_fail(err, SS_ERR_NO_DATA, "PyTorch has no call to %s that can be redirected", call->name);
    }
    return SS_OK;
}

bool ss_gpu_exchange_capture_mode(int *mode)
{
    static _Atomic(ss_function) exchange;
    if (!exchange)
        exchange = ss_find_function(allocator_library(), is_rocm() ? "hipThreadExchangeStreamCaptureMode"
                                                                   : "cudaThreadExchangeStreamCaptureMode");
    return exchange && ((int (*)(int *))exchange)(mode) == 0;
}
