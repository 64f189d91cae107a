/* A stand-in for the CUDA runtime, loaded by LD_PRELOAD, over which PyTorch's own caching allocator and autograd
 * threads run. Two devices draw on host memory. Kernels compute nothing, and each moves its device's clock on by 1 ms.
 */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { DEVICES = 2, PAGE = 4096, OUT_OF_MEMORY = 2, RELAXED = 2, NOT_READY = 600, NOT_SUPPORTED = 801 };
enum { UNSUPPORTED_IN_CAPTURE = 900, CAPTURE_RUINED, OUTSIDE_CAPTURE = 905, DEFAULT_STREAM_IN_CAPTURE, CAPTURED_EVENT };
enum { CAPACITY = 256 << 20, CONTEXT_BYTES = 16 << 20 };

typedef struct header {
    size_t bytes;
    int device;
} header;

typedef struct event {
    long clock;
    int polls, waits;
    bool is_captured;
} event;

/* A graph's capture, in CUDA's global mode. It takes every launch, whatever the stream. */
static struct {
    void *streams[8];
    int stream_count, kernels;
    unsigned long long id;
    bool is_ruined;
} capture;

static _Thread_local int current, last_error, capture_mode;
static atomic_size_t used[DEVICES];
static atomic_long clocks[DEVICES];

/* For the tests to read and set. `capturing` is 1 for the calling thread's stream, and 2 for another thread's. */
atomic_int stand_in_calls[DEVICES], stand_in_waits, stand_in_capturing, stand_in_calls_in_capture;

void stand_in_trace(const char *kernel, int device);

int stand_in_launch(const char *kernel)
{
    if (capture.stream_count) {
        capture.kernels++;
    } else {
        clocks[current]++;
        stand_in_trace(kernel, current);
    }
    return 0;
}

static bool is_captured(const void *stream)
{
    for (int i = 0; i < capture.stream_count; i++)
        if (capture.streams[i] == stream)
            return true;
    return false;
}

static int ruin_capture(int error)
{
    capture.is_ruined = true;
    return last_error = error;
}

/* For the calls that no thread may make during a capture, unless it has declared itself no part of it. */
static int refuse_if_unsafe(void)
{
    return capture.stream_count && capture_mode != RELAXED ? ruin_capture(UNSUPPORTED_IN_CAPTURE) : 0;
}

#define SUCCEEDS(name) \
    int name(void)     \
    {                  \
        return 0;      \
    }
#define LAUNCHES(name, kernel)          \
    int name(void)                      \
    {                                   \
        return stand_in_launch(kernel); \
    }
#define WAITS(name)                    \
    int name(void)                     \
    {                                  \
        stand_in_waits++;              \
        stand_in_trace(NULL, current); \
        return refuse_if_unsafe();     \
    }
#define GIVES(name, type, value) \
    int name(type *out)          \
    {                            \
        *out = (value);          \
        return 0;                \
    }

// clang-format off
SUCCEEDS(__cudaPushCallConfiguration) SUCCEEDS(__cudaPopCallConfiguration) SUCCEEDS(__cudaGetKernel)
SUCCEEDS(cudaPeekAtLastError) SUCCEEDS(cudaGraphDestroy) SUCCEEDS(cudaGraphExecDestroy) SUCCEEDS(cudaFreeHost)
SUCCEEDS(cudaFuncSetAttribute) SUCCEEDS(cudaFreeAsync)
SUCCEEDS(cudaDeviceGetDefaultMemPool) SUCCEEDS(cudaMemPoolSetAttribute) SUCCEEDS(cudaMemPoolGetAttribute)
SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cublasSetStream_v2) SUCCEEDS(cublasSetWorkspace_v2) SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasSetPointerMode_v2) SUCCEEDS(cublasGetPointerMode_v2) SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasGetMathMode) SUCCEEDS(cuMemSetAccess) SUCCEEDS(cuMemMap) SUCCEEDS(cuMemUnmap)
LAUNCHES(cudaLaunchKernel, "elementwise") LAUNCHES(__cudaLaunchKernel, "elementwise")
LAUNCHES(cudaLaunchKernelExC, "elementwise")
LAUNCHES(cublasSgemm_v2, "gemm") LAUNCHES(cublasGemmEx, "gemm") LAUNCHES(cublasLtMatmul, "gemm")
LAUNCHES(cublasGemmStridedBatchedEx, "gemm") LAUNCHES(cublasSgemmStridedBatched, "gemm")
/* The real CUPTI overflows its stack when it finds half a driver. The rest of it is in cupti_stand_in.c. */
SUCCEEDS(cuptiActivityEnableCudaEventDeviceTimestamps) SUCCEEDS(cuptiActivityEnableDriverApi)
SUCCEEDS(cuptiActivityEnableRuntimeApi) SUCCEEDS(cuptiActivitySetAttribute) SUCCEEDS(cuptiEnableCallback)
SUCCEEDS(cuptiEnableDomain) SUCCEEDS(cuptiFinalize) SUCCEEDS(cuptiSubscribe) SUCCEEDS(cuptiUnsubscribe)
WAITS(cudaStreamSynchronize) WAITS(cudaDeviceSynchronize) WAITS(cudaEventSynchronize)
GIVES(cudaGetDeviceCount, int, DEVICES) GIVES(cudaGetDevice, int, current) GIVES(cudaDriverGetVersion, int, 13020)
GIVES(cudaDeviceCanAccessPeer, int, 0) GIVES(cuCtxGetCurrent, void *, &used)
GIVES(cudaPointerGetAttributes, int, 0) GIVES(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 1)
GIVES(cudaDeviceGetAttribute, int, 1024) GIVES(cuDeviceGetAttribute, int, 0)
GIVES(cublasCreate_v2, void *, malloc(1)) GIVES(cublasLtCreate, void *, malloc(1))
GIVES(cudaStreamCreateWithPriority, void *, malloc(1))
GIVES(cudaEventCreateWithFlags, void *, calloc(1, sizeof(event)))

int cudaSetDevice(int device)
// clang-format on
{
    current = device;
    return 0;
}

int cudaGetLastError(void)
{
    int error = last_error;
    last_error = 0;
    return error;
}

/* The fields that stand at the same place in CUDA 12 and 13. Every later limit is 1024. */
typedef struct properties {
    char name[256], identity[32];
    size_t memory, shared_memory;
    int registers, warp;
    size_t pitch;
    int threads, block[3], grid[3], unused[3], major, minor, limits[80];
} properties;

int cudaGetDeviceProperties(properties *out, int device)
{
    *out = (properties){"Stand-in",
                        {(char)device},
                        CAPACITY,
                        49152,
                        65536,
                        32,
                        INT32_MAX,
                        1024,
                        {1024, 1024, 64},
                        {INT32_MAX, 65535, 65535},
                        {0},
                        8,
                        0};
    for (size_t i = 0; i < sizeof out->limits / sizeof *out->limits; i++)
        out->limits[i] = 1024;
    return 0;
}

int cudaGetDeviceProperties_v2(properties *out, int device)
{
    return cudaGetDeviceProperties(out, device);
}

int cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    *least = 0;
    *greatest = -1;
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    *flags = 0;
    *active = stand_in_calls[device] > 0;
    return 0;
}

int cudaStreamIsCapturing(void *stream, int *status)
{
    *status = stand_in_capturing == 1 || is_captured(stream);
    return 0;
}

int cudaThreadExchangeStreamCaptureMode(int *mode)
{
    int before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return 0;
}

static void count_if_capture_is_ruined(void)
{
    stand_in_calls_in_capture += stand_in_capturing == 1 || (stand_in_capturing && capture_mode != RELAXED);
}

int cudaStreamGetCaptureInfo(void *stream, int *status, unsigned long long *id, void **graph)
{
    *status = is_captured(stream);
    if (*status && id)
        *id = capture.id;
    if (*status && graph)
        *graph = &capture;
    return 0;
}

int cudaStreamBeginCapture(void *stream)
{
    capture = (__typeof__(capture)){{stream}, .stream_count = 1, .id = capture.id + 1};
    return 0;
}

/* A graph is the number of its kernels. */
int cudaStreamEndCapture(void *stream, size_t **graph)
{
    capture.stream_count = 0;
    if (capture.is_ruined)
        return last_error = CAPTURE_RUINED;
    *graph = malloc(sizeof **graph);
    **graph = capture.kernels;
    return 0;
}

int cudaGraphGetNodes(const size_t *graph, void *nodes, size_t *count)
{
    *count = *graph;
    return 0;
}

int cudaGraphInstantiateWithFlags(size_t **executable, size_t *graph)
{
    *executable = graph;
    return 0;
}

int cudaGraphLaunch(const size_t *graph)
{
    for (size_t i = 0; i < *graph; i++)
        stand_in_launch("graphed");
    return 0;
}

/* A stream joins a capture by waiting for one of its events. The default stream cannot. */
int cudaStreamWaitEvent(void *stream, const event *mark)
{
    if (!capture.stream_count || mark->is_captured == is_captured(stream))
        return 0;
    if (!mark->is_captured || !stream)
        return ruin_capture(stream ? OUTSIDE_CAPTURE : DEFAULT_STREAM_IN_CAPTURE);
    capture.streams[capture.stream_count++] = stream;
    return 0;
}

int cudaMalloc(void **out, size_t bytes)
{
    stand_in_calls[current]++;
    if (refuse_if_unsafe())
        return last_error;
    if (used[current] + bytes > CAPACITY - CONTEXT_BYTES)
        return last_error = OUT_OF_MEMORY;
    header *head = mmap(NULL, PAGE + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *head = (header){bytes, current};
    used[current] += bytes;
    *out = (char *)head + PAGE;
    return 0;
}

int cudaMallocAsync(void **out, size_t bytes)
{
    return cudaMalloc(out, bytes);
}

int cudaFree(void *address)
{
    if (address) {
        header *head = (header *)((char *)address - PAGE);
        used[head->device] -= head->bytes;
        munmap(head, PAGE + head->bytes);
    }
    return 0;
}

/* Expandable segments. Their addresses are usable from the start, and a piece of memory is only counted. */
int cuMemAddressReserve(void **out, size_t bytes)
{
    *out = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return 0;
}

int cuMemAddressFree(void *address, size_t bytes)
{
    return munmap(address, bytes);
}

int cuMemCreate(void **piece, size_t bytes)
{
    return cudaMalloc(piece, bytes);
}

int cuMemRelease(void *piece)
{
    return cudaFree(piece);
}

static int unsupported(void)
{
    return NOT_SUPPORTED;
}

int cudaGetDriverEntryPointByVersion(const char *name, void **call, unsigned version, uint64_t flags, int *status)
{
    *call = dlsym(RTLD_DEFAULT, name) ?: (void *)unsupported;
    *status = 0;
    return 0;
}

int cudaHostAlloc(void **out, size_t bytes)
{
    return posix_memalign(out, PAGE, bytes) ? OUT_OF_MEMORY : 0;
}

int cudaMemGetInfo(size_t *free_bytes, size_t *total)
{
    stand_in_calls[current]++;
    count_if_capture_is_ruined();
    *total = CAPACITY;
    *free_bytes = CAPACITY - CONTEXT_BYTES - used[current];
    return refuse_if_unsafe();
}

int cudaMemcpyAsync(void *to, const void *from, size_t bytes)
{
    memmove(to, from, bytes);
    return 0;
}

int cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t bytes)
{
    return cudaMemcpyAsync(to, from, bytes);
}

int cudaMemsetAsync(void *to, int value, size_t bytes)
{
    memset(to, value, bytes);
    return 0;
}

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c, void *d, void *preference,
                                   int wanted, void *results, int *found)
{
    *found = 1;
    return 0;
}

int cudaEventRecord(event *mark, void *stream)
{
    stand_in_calls[current]++;
    count_if_capture_is_ruined();
    *mark = (event){.clock = clocks[current], .waits = stand_in_waits, .is_captured = is_captured(stream)};
    return 0;
}

int cudaEventRecordWithFlags(event *mark, void *stream)
{
    return cudaEventRecord(mark, stream);
}

/* The device is always a little behind: unless it was waited for, no event is ready when first asked about. */
int cudaEventQuery(event *mark)
{
    count_if_capture_is_ruined();
    if (mark->is_captured)
        return ruin_capture(CAPTURED_EVENT);
    if (refuse_if_unsafe())
        return last_error;
    return mark->polls++ || mark->waits != stand_in_waits ? 0 : NOT_READY;
}

int cudaEventElapsedTime(float *milliseconds, const event *begin, const event *end)
{
    *milliseconds = (float)(end->clock - begin->clock);
    return 0;
}

int cudaEventDestroy(event *mark)
{
    free(mark);
    return 0;
}
