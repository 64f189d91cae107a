/* The part of the stand-in that answers for NCCL. A collective is one kernel, and no rank hears from another. */
#include <stdlib.h>
#include <string.h>

typedef struct identity {
    char bytes[128];
} identity;

int stand_in_launch(const char *kernel);

int ncclGetUniqueId(identity *out)
{
    memset(out, 1, sizeof *out);
    return 0;
}

int ncclCommInitRankConfig(void **communicator)
{
    *communicator = malloc(1);
    return 0;
}

int ncclCommGetAsyncError(void *communicator, int *error)
{
    *error = 0;
    return 0;
}

#define GIVES(name, result) \
    int name(void)          \
    {                       \
        return result;      \
    }

// clang-format off
GIVES(ncclGroupStart, 0) GIVES(ncclGroupEnd, 0) GIVES(ncclCommFinalize, 0) GIVES(ncclCommDestroy, 0)
GIVES(ncclCommAbort, 0) GIVES(ncclAllReduce, stand_in_launch("ncclDevKernel_AllReduce"))
GIVES(ncclBcast, stand_in_launch("ncclDevKernel_Broadcast"))
GIVES(ncclBroadcast, stand_in_launch("ncclDevKernel_Broadcast"))
