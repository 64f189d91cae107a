/* Allocator snapshots: the pickle reader, its JSON twin and the replay. */
#include "harness.h"
#include "read/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz_read(&ss_snapshot_reader, bytes, length, SIZE_MAX);
    return 0;
}
