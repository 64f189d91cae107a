/* trace_view.json and each of torch_npu.profiler's tables. */
#include "harness.h"
#include "read/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz_read(&ss_ascend_reader, bytes, length, SIZE_MAX);
    return 0;
}
